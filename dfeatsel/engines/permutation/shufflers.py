"""Scores a fitted model on test rows in which one feature is shuffled.

By default the model predicts each shuffle. Linear models and trees have permutation engines, which
reach the same predictions by working out only what the shuffled feature changes.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.shared import size_in_bytes
from dfeatsel.data.matrices import take_rows, with_shuffled
from dfeatsel.engines.blocks import score_block
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.scoring.predictions import FittedPredictions, Predictions

# An engine whose unshuffled score is further than this from the model's own is not used.
_SCORE_TOLERANCE = 1e-6
# Nor is one whose predictions differ from the model's on a trial shuffle of some rows and columns.
_TRIAL_ROWS, _TRIAL_COLUMNS, _TRIAL_TOLERANCE = 256, 32, 1e-5


class PermutationEngine(Protocol):
    name: str
    nbytes: int

    def outputs(self, columns: Indices, sources: Indices) -> Floats:
        """The model's raw outputs, as repeats x outputs x rows. In each repeat, row i takes its
        values in `columns` from row `sources[repeat, i]`."""

    def to_predictions(self, outputs: Floats) -> Predictions:
        """Raw outputs, such as margins, in the form that scorers take."""


class Shuffler:
    """One fitted model and its test rows. `baseline` is their score, or why there is none."""

    def __init__(
        self,
        fitted: FittedModel,
        n_shuffles: int,
        baseline: float | None,
        engines: Sequence[Callable[[Any, Any, int], PermutationEngine | None]],
    ) -> None:
        """`n_shuffles` is the work ahead, from which engines judge whether they pay."""
        self._problem, self._fold, self._fitted = fitted.problem, fitted.fold, fitted
        self._X, self._owners = fitted.test(), fitted.owners
        self.n_rows = self._X.shape[0]
        started = time.perf_counter()
        self.baseline = fitted.score() if baseline is None else baseline
        # About what one shuffle will take.
        self.seconds = time.perf_counter() - started
        self._engine: PermutationEngine | None = None
        if n_shuffles and not isinstance(self.baseline, str) and self._sees_only_predictions():
            model, X = fitted.estimator, self._X
            # Engines read a library's fitted state, which a release may change in any way.
            with suppress(Exception):
                offers = (engine_for(model, X, n_shuffles) for engine_for in engines)
                if engine := next(filter(None, offers), None):
                    self._try(engine, self.baseline)
        self.nbytes = size_in_bytes(self._X) + size_in_bytes(self._engine)

    @property
    def engine(self) -> str:
        return self._engine.name if self._engine else "refit"

    def drops(self, feature: int, sources: Indices) -> Floats:
        """The score lost under each shuffle, and NaN where scoring fails."""
        columns = np.flatnonzero(self._owners == feature)
        if not len(columns):
            return np.zeros(len(sources))
        if self._engine is None:
            return np.array([self._predict_again(columns, each) for each in sources])
        outputs = self._engine.outputs(columns, sources)
        scores = score_block(self._problem, self._fold, self._engine.to_predictions(outputs))
        # A feature that the model ignores must get exactly 0, not a rounding error.
        is_same = (outputs == self._unshuffled).all(axis=(1, 2))
        return np.where(is_same, 0, self._own_baseline - scores)

    def _predict_again(self, columns: Indices, sources: Indices) -> float:
        score = self._fitted.score(with_shuffled(self._X, columns, sources))
        return np.nan if isinstance(score, str) else float(self.baseline) - score

    def _sees_only_predictions(self) -> bool:
        scorer, y = self._problem.scorer, self._problem.data.y
        if y is None or y.ndim != 1:
            return False
        return scorer.sees_only_predictions and scorer.knows_classes(self._fitted.estimator)

    def _try(self, engine: PermutationEngine, baseline: float) -> None:
        started = time.perf_counter()
        self._unshuffled = engine.outputs(np.empty(0, np.intp), np.arange(self.n_rows)[None])
        predictions = engine.to_predictions(self._unshuffled)
        self._own_baseline = score_block(self._problem, self._fold, predictions)[0]
        seconds = time.perf_counter() - started
        allowed = _SCORE_TOLERANCE * max(abs(baseline), 1)
        if abs(self._own_baseline - baseline) <= allowed and self._matches_model(engine):
            self._engine, self.seconds = engine, seconds

    def _matches_model(self, engine: PermutationEngine) -> bool:
        """Equal scores can hide unequal predictions, so compare those too, on a trial shuffle."""
        rows = np.arange(0, self.n_rows, 1 + self.n_rows // _TRIAL_ROWS)
        columns = np.arange(0, len(self._owners), 2 + len(self._owners) // _TRIAL_COLUMNS)
        order, sources = np.random.default_rng(0).permutation(len(rows)), np.arange(self.n_rows)
        sources[rows] = rows[order]
        ours = engine.to_predictions(engine.outputs(columns, sources[None])[..., rows])
        shuffled = with_shuffled(take_rows(self._X, rows), columns, order)
        theirs = FittedPredictions(self._fitted.estimator, shuffled, self._problem.scorer.classes)
        what = "probabilities" if self._problem.model.classifies else "predictions"
        with self._problem.model.configured():
            expected = getattr(theirs, what)
        allowed = _TRIAL_TOLERANCE * expected.std()
        return np.allclose(getattr(ours, what), expected, rtol=_TRIAL_TOLERANCE, atol=allowed)
