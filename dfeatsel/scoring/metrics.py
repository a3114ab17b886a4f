"""scikit-learn's usual metrics, computed for a block of models at once.

A block is several models that predict the same rows. A share is a weight divided by the total.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.scoring.predictions import LogitPredictions, Predictions


class TrueValues:
    """The target on the scored rows: values, or positions in the sorted classes."""

    def __init__(self, y: Any, weights: Floats | None, n_classes: int | None) -> None:
        self.y = y
        self.n_classes = n_classes
        self.is_weighted = weights is not None
        total = len(y) if weights is None else weights.sum()
        self.shares = (np.ones(len(y)) if weights is None else weights) / (total or np.nan)

    @cached_property
    def variance(self) -> float:
        return float(np.square(self.y - self.y @ self.shares) @ self.shares)

    @cached_property
    def class_shares(self) -> Floats:
        return np.bincount(self.y, self.shares, self.n_classes or 0)

    @cached_property
    def class_rows(self) -> list[tuple[Indices, Indices]]:
        """For each class, its rows and the other rows."""
        is_class = self.y == np.arange(self.n_classes or 0)[:, None]
        return [(np.flatnonzero(mask), np.flatnonzero(~mask)) for mask in is_class]

    @cached_property
    def is_regular(self) -> bool:
        """False where metrics have special cases, which are left to scikit-learn."""
        if self.n_classes:
            return bool((self.class_shares > 0).all())
        counted = self.y[self.shares > 0]
        return len(counted) > 1 and bool(counted.min() < counted.max())


Metric: TypeAlias = Callable[[Predictions, TrueValues], Floats]

# Metrics that follow from the mean squared error and the target's variance.
FROM_SQUARED_ERROR: dict[str, Callable[[Floats, float], Floats]] = {
    "r2": lambda error, variance: 1 - error / variance,
    "neg_mean_squared_error": lambda error, _: -error,
    "neg_root_mean_squared_error": lambda error, _: -np.sqrt(error),
}


def _by_squared_error(block: Predictions, truth: TrueValues, name: str) -> Floats:
    error = np.square(block.predictions - truth.y) @ truth.shares
    return FROM_SQUARED_ERROR[name](error, truth.variance)


def _neg_absolute_error(block: Predictions, truth: TrueValues) -> Floats:
    return -(np.abs(block.predictions - truth.y) @ truth.shares)


def _accuracy(block: Predictions, truth: TrueValues) -> Floats:
    right = block.predictions == truth.y
    return right @ truth.shares if truth.is_weighted else right.mean(axis=1)


def _by_class(block: Predictions, truth: TrueValues, measure: str, average: str) -> Floats:
    predictions = block.predictions
    labels = [1] if average == "binary" else range(len(truth.class_shares))
    values = []
    for label in labels:
        predicted = predictions == label
        hit = predicted @ (truth.shares * (truth.y == label))
        predicted_share, true_share = predicted @ truth.shares, truth.class_shares[label]
        whole = {
            "precision": predicted_share,
            "recall": true_share,
            "f1": (predicted_share + true_share) / 2,
        }[measure]
        values.append(hit / np.where(whole > 0, whole, 1))
    return np.average(values, axis=0, weights=truth.class_shares if average == "weighted" else None)


def _neg_log_loss(block: Predictions, truth: TrueValues) -> Floats:
    if isinstance(block, LogitPredictions) and truth.n_classes == 2:
        with np.errstate(over="ignore"):
            of_truth = 1 / (1 + np.exp(block.decisions * (1.0 - 2 * truth.y)))
    else:
        of_truth = block.probabilities[:, truth.y, np.arange(len(truth.y))]
    eps = np.finfo(of_truth.dtype).eps
    return np.log(np.clip(of_truth, eps, 1 - eps), dtype=np.float64) @ truth.shares


def _neg_brier_score(block: Predictions, truth: TrueValues) -> Floats:
    return -(np.square(block.probabilities[:, 1] - truth.y) @ truth.shares)


def _sorted_with_shares(scores: Floats, rows: Indices, truth: TrueValues) -> tuple[Floats, Floats]:
    """Each model's scores on `rows` in rising order, and the share of all rows before each."""
    taken = scores.take(rows, axis=1)
    if truth.is_weighted:
        order = taken.argsort(axis=1)
        before = np.zeros((len(taken), len(rows) + 1))
        truth.shares[rows][order].cumsum(axis=1, out=before[:, 1:])
        return np.take_along_axis(taken, order, axis=1), before
    taken.sort(axis=1)
    before = np.arange(len(rows) + 1) * truth.shares[0]
    return taken, np.broadcast_to(before, (len(taken), len(before)))


def _places(ordered: Floats, values: Floats, side: Any) -> Indices:
    return np.array([each.searchsorted(v, side) for each, v in zip(ordered, values, strict=True)])


def _share_below(ordered: Floats, before: Floats, values: Floats) -> Floats:
    return np.take_along_axis(before, _places(ordered, values, "left"), axis=1)


def _auc(scores: Floats, truth: TrueValues, label: int) -> Floats:
    inside, outside = truth.class_rows[label]
    # Searching for the rarer side's scores among the other's is cheaper, and symmetric.
    few, many = sorted((inside, outside), key=len)
    values, few_before = _sorted_with_shares(scores, few, truth)
    ordered, before = _sorted_with_shares(scores, many, truth)
    models, starts = np.arange(len(scores))[:, None], _places(ordered, values, "left")
    ends = starts.copy()
    has_ties = (ordered[models, np.minimum(starts, len(many) - 1)] == values).any(axis=1)
    if has_ties.any():
        ends[has_ties] = _places(ordered[has_ties], values[has_ties], "right")
    below = (before[models, starts] + before[models, ends]) / 2
    auc = (below * np.diff(few_before)).sum(axis=1) / (few_before[:, -1] * before[:, -1])
    return np.where(np.isfinite(scores).all(axis=1), auc if few is inside else 1 - auc, np.nan)


def _roc_auc(block: Predictions, truth: TrueValues) -> Floats:
    return _auc(block.decisions, truth, 1)


def _roc_auc_ovr(block: Predictions, truth: TrueValues, weighted: bool) -> Floats:
    probabilities = block.probabilities
    if truth.n_classes == 2:
        return _auc(probabilities[:, 1], truth, 1)
    each = [_auc(probabilities[:, c], truth, c) for c in range(len(truth.class_shares))]
    return np.average(each, axis=0, weights=truth.class_shares if weighted else None)


def _average_precision(block: Predictions, truth: TrueValues) -> Floats:
    scores = block.decisions
    values, before = _sorted_with_shares(scores, truth.class_rows[1][0], truth)
    others, others_before = _sorted_with_shares(scores, truth.class_rows[1][1], truth)
    hits = before[:, -1:] - _share_below(values, before, values)
    misses = others_before[:, -1:] - _share_below(others, others_before, values)
    precision = hits / np.maximum(hits + misses, np.finfo(float).tiny)
    average = (precision * np.diff(before)).sum(axis=1) / before[:, -1]
    return np.where(np.isfinite(scores).all(axis=1), average, np.nan)


_MEASURES = ("precision", "recall", "f1")

REGRESSION: dict[str, Metric] = {
    **{name: partial(_by_squared_error, name=name) for name in FROM_SQUARED_ERROR},
    "neg_mean_absolute_error": _neg_absolute_error,
}
ANY_CLASSES: dict[str, Metric] = {
    "accuracy": _accuracy,
    "balanced_accuracy": partial(_by_class, measure="recall", average="macro"),
    "neg_log_loss": _neg_log_loss,
    "roc_auc_ovr": partial(_roc_auc_ovr, weighted=False),
    "roc_auc_ovr_weighted": partial(_roc_auc_ovr, weighted=True),
    **{f"{measure}_micro": _accuracy for measure in _MEASURES},
    **{
        f"{measure}_{average}": partial(_by_class, measure=measure, average=average)
        for measure in _MEASURES
        for average in ("macro", "weighted")
    },
}
TWO_CLASSES: dict[str, Metric] = {"roc_auc": _roc_auc}
# scikit-learn takes the label 1 as the positive class for these.
POSITIVE_IS_ONE: dict[str, Metric] = {
    "average_precision": _average_precision,
    "neg_brier_score": _neg_brier_score,
    **{measure: partial(_by_class, measure=measure, average="binary") for measure in _MEASURES},
}
