"""Functions that measure and compare, without selecting."""
