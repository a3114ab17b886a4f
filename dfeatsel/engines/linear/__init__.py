"""The engine for least squares and ridge."""
