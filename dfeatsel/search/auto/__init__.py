"""The search behind `AutoSelector`: the fewest features that keep the score."""
