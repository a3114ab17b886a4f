"""scikit-learn estimators: parameters in, `result_` out."""
