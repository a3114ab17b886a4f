"""What a block of models predicts for one set of rows. The first axis is the model."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from dfeatsel.core.arrays import Floats

LARGEST_USUAL_LOGIT = 1e4


class Predictions(Protocol):
    def __len__(self) -> int: ...

    @property
    def predictions(self) -> Floats:
        """Models x rows: values, or positions in the sorted classes."""

    @property
    def probabilities(self) -> Floats:
        """Models x classes x rows."""

    @property
    def decisions(self) -> Floats:
        """Models x rows for two classes, higher for the second. Otherwise as `probabilities`."""


class FittedPredictions:
    """A block of one: a real fitted estimator, asked only for what the metric needs."""

    def __init__(self, model: Any, X: Any, classes: Any) -> None:
        self._model, self._X, self._classes = model, X, classes

    def __len__(self) -> int:
        return 1

    @property
    def predictions(self) -> Floats:
        predicted = np.asarray(self._model.predict(self._X)).reshape(1, -1)
        return predicted if self._classes is None else np.searchsorted(self._classes, predicted)

    @property
    def probabilities(self) -> Floats:
        return np.asarray(self._model.predict_proba(self._X)).T[None]

    @property
    def decisions(self) -> Floats:
        if hasattr(self._model, "decision_function"):
            return np.asarray(self._model.decision_function(self._X)).T[None]
        return self.probabilities[:, 1] if len(self._classes) == 2 else self.probabilities


class RegressionPredictions:
    def __init__(self, predictions: Floats) -> None:
        self.predictions = predictions

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def probabilities(self) -> Floats:
        raise AttributeError("A regressor predicts no probabilities.")

    decisions = probabilities


class LogitPredictions:
    """From log-odds against the first class, models x (classes - 1) x rows. It rounds them in
    place."""

    def __init__(self, logits: Floats) -> None:
        # Matrix products may round equal rows differently. Rounding off 12 bits keeps them tied.
        # The limit stops one outlier from making the grid too coarse for all the other rows.
        largest = np.maximum(logits.max(axis=2), -logits.min(axis=2))
        grid = 4096 * np.minimum(largest, LARGEST_USUAL_LOGIT)[..., None]
        logits += grid
        logits -= grid
        self._logits = logits
        self._binary = logits.shape[1] == 1

    def __len__(self) -> int:
        return len(self._logits)

    @cached_property
    def predictions(self) -> Floats:
        return (self.decisions > 0).view(np.int8) if self._binary else self.decisions.argmax(axis=1)

    @cached_property
    def probabilities(self) -> Floats:
        if self._binary:
            second = expit(self._logits)
            return np.concatenate([1 - second, second], axis=1)
        return softmax(self.decisions, axis=1)

    @cached_property
    def decisions(self) -> Floats:
        if self._binary:
            return self._logits[:, 0]
        logits = np.concatenate([np.zeros_like(self._logits[:, :1]), self._logits], axis=1)
        return logits - logits.mean(axis=1, keepdims=True)


def linear_response_of(outputs: Floats, classifies: bool) -> Predictions:
    """From a linear model's predictions or decision values: models x outputs x rows."""
    if not classifies:
        return RegressionPredictions(outputs[:, 0])
    logits = outputs.copy() if outputs.shape[1] == 1 else outputs[:, 1:] - outputs[:, :1]
    return LogitPredictions(logits)


class ProbabilityPredictions:
    def __init__(self, probabilities: Floats, decisions: Floats | None = None) -> None:
        self.probabilities = probabilities
        if decisions is None:
            decisions = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
        self.decisions = decisions

    def __len__(self) -> int:
        return len(self.probabilities)

    @cached_property
    def predictions(self) -> Floats:
        if self.probabilities.shape[1] == 2:
            return (self.probabilities[:, 1] > self.probabilities[:, 0]).view(np.int8)
        return self.probabilities.argmax(axis=1)


class LikelihoodPredictions(ProbabilityPredictions):
    """From joint log-likelihoods: models x classes x rows."""

    def __init__(self, logs: Floats) -> None:
        super().__init__(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))


class _StoredModel(BaseEstimator):
    """Gives one model's predictions from a block, in the form that scikit-learn's scorers take."""

    def __init__(self, block: Predictions, at: int, classes: Any) -> None:
        self.block, self.at, self.classes = block, at, classes


class _StoredRegressor(RegressorMixin, _StoredModel):
    def predict(self, X: object) -> Any:
        return self.block.predictions[self.at]


class _StoredClassifier(ClassifierMixin, _StoredModel):
    @property
    def classes_(self) -> Any:
        return self.classes

    def predict(self, X: object) -> Any:
        return self.classes[self.block.predictions[self.at]]

    def predict_proba(self, X: object) -> Any:
        return self.block.probabilities[self.at].T


class _StoredClassifierWithDecisions(_StoredClassifier):
    def decision_function(self, X: object) -> Any:
        return self.block.decisions[self.at].T


def replay(block: Predictions, at: int, classes: Any, has_decisions: bool) -> Any:
    """An estimator that predicts as model `at` of the block does.

    `has_decisions` says whether the real model has a decision function.
    """
    classifier = _StoredClassifierWithDecisions if has_decisions else _StoredClassifier
    return (_StoredRegressor if classes is None else classifier)(block, at, classes)
