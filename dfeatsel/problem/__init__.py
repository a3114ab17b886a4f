"""The user's estimator on the user's data: pipelines, narrowing, routing and fold data."""
