"""Rewrites an estimator that was written for the whole table, so that it suits other columns."""
