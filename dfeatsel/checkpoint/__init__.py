"""The append-only journal that lets a run continue, and the keys that it is filed by."""
