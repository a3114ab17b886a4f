"""Scorers and metrics, for one fitted model or for a block of models at once."""
