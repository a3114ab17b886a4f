"""Tables, targets, features and folds."""
