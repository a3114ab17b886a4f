"""What all layers share: jobs and plans, errors, option checks and array types."""
