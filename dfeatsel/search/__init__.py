"""The selection algorithms, as plain loops."""
