"""Runs an algorithm's jobs (the coordinator), and remembers its scores (the score cache)."""
