"""Results as plain values."""
