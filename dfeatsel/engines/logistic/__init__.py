"""The engine for logistic regression."""
