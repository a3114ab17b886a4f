"""Permutation of a linear model: only the shuffled feature's term is recomputed."""

from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import as_floats, is_finite, take_columns
from dfeatsel.scoring.predictions import LARGEST_USUAL_LOGIT, Predictions, linear_response_of


def linear_engine(model: Any, X: Any, n_shuffles: int) -> "LinearTerms | None":
    if type(model) in (LinearRegression, Ridge, LogisticRegression) and is_finite(X):
        engine = LinearTerms(model, X, classifies=type(model) is LogisticRegression)
        return None if engine.has_outlier else engine
    return None


class LinearTerms:
    name = "linear"

    def __init__(self, model: Any, X: Any, classifies: bool) -> None:
        self._X, self._classifies = X, classifies
        self._coefs = np.atleast_2d(as_floats(model.coef_))
        values = X if hasattr(X, "nnz") else as_floats(X)
        self._unshuffled = (values @ self._coefs.T + model.intercept_).T
        self.nbytes = self._unshuffled.nbytes
        # Subtracting a huge term from its row's sum would leave only rounding error.
        self.has_outlier = classifies and np.abs(self._unshuffled).max() > 100 * LARGEST_USUAL_LOGIT

    def outputs(self, columns: Indices, sources: Indices) -> Floats:
        own = self._coefs[:, columns] @ as_floats(take_columns(self._X, columns)).T
        return self._unshuffled + (own[:, sources].transpose(1, 0, 2) - own)

    def to_predictions(self, outputs: Floats) -> Predictions:
        return linear_response_of(outputs, self._classifies)
