"""A paired 95% interval for the difference of two models' scores on the same held-out rows.

It is a jackknife: each model is scored again without each block of the rows in turn. That serves
any scorer. A block holds whole groups or a stretch of time, since such rows are not independent.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import take_rows
from dfeatsel.data.splitting import shuffled_places, time_places, unit_keys
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.workflow.preparation.prepare import Prepared

# Neighbours in time are alike, so their blocks are few and long.
_BLOCKS, _BLOCKS_IN_TIME, _FEWEST_IN_TIME, _FEWEST_ROWS = 40, 10, 4, 4
_PREDICTING = "predict", "predict_proba", "predict_log_proba", "decision_function"


@dataclass(frozen=True)
class HoldoutScore:
    score: float
    # Why there is no score, if there is none.
    cause: str = ""
    # For each way to cut the rows into blocks, the score without each block.
    without_blocks: tuple[Floats, ...] = ()

    def minus(self, other: "HoldoutScore") -> tuple[float, float, float]:
        """The difference and its interval: the wider, if rows are blocked by time and by group."""
        margins = [
            stats.t.isf(0.025, len(own) - 1) * np.sqrt((len(own) - 1) * np.var(own - others))
            for own, others in zip(self.without_blocks, other.without_blocks, strict=False)
        ]
        difference, margin = self.score - other.score, float(np.max(margins or math.nan))
        return difference, difference - margin, difference + margin


def cut_into_blocks(table: Prepared, rows: Indices, seed: int) -> list[Indices]:
    """Ways to number these rows by block: by time, by group, or else at random."""
    ways = []
    if table.times is not None:
        by_time = _numbered(time_places(table.times.iloc[rows]), _BLOCKS_IN_TIME)
        ways += [by_time] * bool(by_time.max() + 1 >= _FEWEST_IN_TIME)
    if table.groups is not None or not ways:
        keys = rows.astype(np.uint64) if table.row_keys is None else table.row_keys[rows]
        units = keys if table.groups is None else unit_keys(None, table.groups.iloc[rows])
        classes = table.y.to_numpy()[rows] if table.classify else None
        ways.append(_numbered(shuffled_places(units, classes, seed), _BLOCKS))
    return [blocks for blocks in ways if blocks.max() and len(rows) >= _FEWEST_ROWS]


def _numbered(places: Floats, n_blocks: int) -> Indices:
    return np.unique((places * n_blocks).astype(int), return_inverse=True)[1]


def score_with_blocks(ways: list[Indices], fitted: FittedModel) -> HoldoutScore:
    """Runs on the worker that has fitted the model."""
    scorer, rows = fitted.problem.scorer, fitted.problem.folds[fitted.fold].test
    model, X = fitted.estimator, fitted.test()
    if scorer.sees_only_predictions:
        model, X = _PredictsOnce(model, X), np.arange(len(rows))
    score = fitted.problem.score(model, X, fitted.fold)
    if isinstance(score, str):
        return HoldoutScore(math.nan, score)

    def score_on(positions: Indices) -> float:
        try:
            return scorer.of_model(model, take_rows(X, positions), scorer.holdout(rows[positions]))
        except ValueError:
            # The block that was left out may have held all rows of a class.
            return math.nan

    without_blocks = (
        np.array([score_on(np.flatnonzero(blocks != block)) for block in range(blocks.max() + 1)])
        for blocks in ways
    )
    return HoldoutScore(score, "", tuple(without_blocks))


class _PredictsOnce:
    """A fitted model that takes positions in X in place of rows, and remembers its predictions."""

    def __init__(self, model: Any, X: Any) -> None:
        self._model, self._X, self._known = model, X, dict[str, Any]()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in _PREDICTING:
            return found

        def predict(positions: Indices) -> Any:
            if name not in self._known:
                self._known[name] = np.asarray(found(self._X))
            return self._known[name][positions]

        # scikit-learn's scorers look at it.
        predict.__name__ = name
        return predict
