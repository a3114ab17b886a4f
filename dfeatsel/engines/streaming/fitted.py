"""Fitted models whose test rows do not fit in memory. Only their predictions are held."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import Matrix, take_columns, take_rows
from dfeatsel.engines.blocks import score_block
from dfeatsel.engines.streaming.basis import Basis, Encoding
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.scoring.predictions import linear_response_of

_STEP = 1 << 14


@dataclass(frozen=True)
class StreamedFit(FittedModel):
    """Any estimator, which predicts partition by partition. `columns` are the table's."""

    def score(self, X: Any = None) -> float | str:
        return self.score_with(None)

    def score_with(self, swap: tuple[Indices, Matrix] | None) -> float | str:
        """`swap` holds some columns, and the values that replace theirs in each test row."""
        return self.problem.score(_Predicting(self, swap), None, self.fold)

    @property
    def owners(self) -> Indices:
        return self.problem.features.of_column[self.columns]

    def with_no_hint(self) -> tuple[FittedModel, None]:
        """Serves as an engine's `fitter`."""
        return self, None

    def train(self) -> None:
        """None, because the training rows do not fit in memory."""

    def drops(self, columns: Indices, values: Matrix, sources: Indices, baseline: Any) -> Floats:
        scores = [self.score_with((columns, take_rows(values, each))) for each in sources]
        return np.array([np.nan if isinstance(s, str) else baseline - s for s in scores])

    def over_test_rows(self, apply: Any, swap: tuple[Indices, Matrix] | None = None) -> Any:
        """What `apply` gives for the test rows, which it is handed a few at a time."""
        table = self.problem.data.table.lazy
        test, outputs = table.view(self.problem.folds[self.fold].test), None
        for positions, values in test.read(self.columns):
            for start in range(0, len(positions), _STEP):
                part = np.arange(start, min(start + _STEP, len(positions)))
                piece, places = take_rows(values, part), positions[part]
                output = apply(piece if swap is None else self._swapped(piece, swap, places))
                if outputs is None:
                    outputs = np.empty((test.n_rows, *output.shape[1:]), output.dtype)
                outputs[places] = output
        return outputs

    def _swapped(self, piece: Matrix, swap: tuple[Indices, Matrix], places: Indices) -> Matrix:
        targets, values = self.columns.searchsorted(swap[0]), take_rows(swap[1], places)
        if isinstance(piece, pd.DataFrame):
            for at, target in enumerate(targets.tolist()):
                piece.isetitem(target, values.iloc[:, at].array)
        else:
            piece[:, targets] = values
        return piece


class _Predicting(BaseEstimator):
    """What a scorer is given. It ignores X, and predicts the fold's test rows."""

    def __init__(self, fitted: StreamedFit, swap: Any) -> None:
        self.fitted, self.swap = fitted, swap

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.fitted.estimator.classes_
        if name not in ("predict", "predict_proba", "decision_function"):
            raise AttributeError(name)
        found = getattr(self.fitted.estimator, name)

        def method(X: object) -> Any:
            return self.fitted.over_test_rows(found, self.swap)

        method.__name__ = name
        return method

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.fitted.estimator)


@dataclass(frozen=True)
class StreamedLinear(StreamedFit):
    """A linear model of a fold's `design_columns`, with their covariances on its training rows."""

    basis: Basis
    encoding: Encoding
    design_columns: Indices
    covariances: Floats

    @property
    def owners(self) -> Indices:
        return self.encoding.layout.feature_of_column[self.design_columns]

    def score(self, X: Any = None) -> float | str:
        """Scoring takes a pass over the table, so it is left to one that many models share."""
        return "not scored yet"

    def score_with(self, swap: Any) -> float | str:
        score = float(self._score_of(self._unshuffled()[None])[0])
        return score if np.isfinite(score) else f"The score by {self.problem.scorer.name} failed."

    def drops(self, columns: Indices, values: Matrix, sources: Indices, baseline: Any) -> Floats:
        own, unshuffled = self._terms(columns, values).T, self._unshuffled()
        scores = [self._score_of((unshuffled + (own[:, each] - own))[None])[0] for each in sources]
        return baseline - np.array(scores)

    def _unshuffled(self) -> Floats:
        def predict() -> Floats:
            coefs = np.atleast_2d(self.estimator.coef_)
            offsets = coefs @ self.encoding.offsets[self.design_columns] + self.estimator.intercept_
            return (self.over_test_rows(lambda piece: self._terms(self.columns, piece)) + offsets).T

        version = self.estimator.coef_.tobytes()
        return self.problem.cached("predictions", self.fold, predict, version)

    def _terms(self, columns: Indices, values: Matrix) -> Floats:
        """Rows x outputs: what these columns of the table add to the prediction."""
        on_basis = np.atleast_2d(self.estimator.coef_) @ self.encoding.matrix[self.design_columns]
        on_basis = on_basis[:, self.basis.layout.columns(columns)]
        pieces = (values[start : start + _STEP] for start in range(0, len(values), _STEP))
        return np.concatenate([(on_basis @ self.basis.expand(part, columns)).T for part in pieces])

    def _score_of(self, outputs: Floats) -> Floats:
        predictions = linear_response_of(outputs, self.problem.model.classifies)
        return score_block(self.problem, self.fold, predictions)


class StreamedShuffler:
    """Loads a feature's column alone, and so shuffles it across the whole table."""

    engine = "streamed"

    def __init__(self, fitted: StreamedFit, baseline: float | None) -> None:
        self._fitted = fitted
        self._test = fitted.problem.folds[fitted.fold].test
        self.n_rows, self.nbytes = len(self._test), self._test.nbytes
        started = time.perf_counter()
        self.baseline = fitted.score_with(None) if baseline is None else baseline
        self.seconds = time.perf_counter() - started

    def drops(self, feature: int, sources: Indices) -> Floats:
        problem = self._fitted.problem
        columns = np.intersect1d(problem.features.columns([feature]), self._fitted.columns)
        if not len(columns):
            return np.zeros(len(sources))
        return self._fitted.drops(columns, self._load(columns), sources, self.baseline)

    def _load(self, columns: Indices) -> Matrix:
        """Opening a partition costs more than reading a column, so read the next few too."""
        problem, used = self._fitted.problem, self._fitted.columns
        table = problem.data.table.lazy
        width = max(table.limit // (24 * self.n_rows), 1)
        first = used.searchsorted(columns[0]) // width * width
        block, test = np.union1d(used[first : first + width], columns), table.view(self._test)
        block = block if test.has_room(block.tolist()) else columns
        version = problem.token, self._fitted.fold, block.tobytes()
        values = table.cached("shuffled columns", lambda: test.load(block), version)
        return take_columns(values, block.searchsorted(columns))
