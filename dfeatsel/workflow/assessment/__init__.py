"""How good a selection is, and why each column is in or out."""
