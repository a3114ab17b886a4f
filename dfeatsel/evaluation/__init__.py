"""The coordinator, and the memory of what has been scored."""
