"""What is being scored: data, features, folds, model and scorer. Workers cache its folds."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from dfeatsel.checkpoint.fingerprint import fingerprint
from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import ChangedFileError, describe
from dfeatsel.core.options import require
from dfeatsel.core.shared import SharedObject
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.folds import make_folds
from dfeatsel.data.matrices import by_column, is_numeric, take_rows
from dfeatsel.problem.fold_data import FoldData, Layout, SubsetFoldData
from dfeatsel.problem.model import AlreadyFitted, UserModel
from dfeatsel.problem.routing import route
from dfeatsel.problem.tracing import trace
from dfeatsel.scoring.scorer import Scorer, ScoringRows, resolve_scorer

T = TypeVar("T")


class Problem(SharedObject):
    def __init__(
        self,
        data: Dataset,
        features: Features,
        estimator: Any,
        scoring: Any,
        cv: Any,
        seed: int,
        and_all_rows: bool = False,
    ) -> None:
        super().__init__()
        self.data, self.features, self.seed = data, features, seed
        is_fitted = isinstance(estimator, AlreadyFitted)
        estimator = estimator.model if is_fitted else estimator
        require("estimator", estimator, hasattr(estimator, "fit"), "an object with a fit method")
        scorer = resolve_scorer(estimator, scoring)
        routes = route(data, None if is_fitted else estimator, scorer, cv)
        self.model = UserModel(estimator, routes, seed, is_fitted)
        if self.model.classifies and not is_fitted:
            data.check_classes()
        self.scorer = Scorer(estimator, scoring, data, routes.score)
        self.folds = make_folds(cv, data, self.model.classifies, seed, routes.split)
        if and_all_rows:
            self.folds = self.folds.and_all_rows(data.table.n_rows)
        self.input_layout = Layout(features.of_column, len(features))
        # Equal for problems whose jobs take about as long, such as those on resamples.
        size = max((fold.n_train or len(fold.test) for fold in self.folds), default=0)
        self.timing_key = f"{self.model.timing_key} {self.scorer.name} {size.bit_length()}"

    def identity(self) -> tuple[Any, ...]:
        """All that scores depend on, beside the table and the target that the user gave."""
        data, folds = self.data, [fold.identity() for fold in self.folds]
        setting = self.model.identity(), self.scorer.identity(), self.features.members, folds
        return data.lineage, data.weights, *setting

    @cached_property
    def setting_key(self) -> str:
        return fingerprint(self.identity())

    @property
    def encodes_once(self) -> bool:
        """Whether the final step can be fitted alone on columns of `encoded(fold)`."""
        return self.model.has_columnwise_steps and self.scorer.sees_only_predictions

    def cached(self, what: Hashable, fold: int, build: Callable[[], T], version: Any = None) -> T:
        return self.data.table.cache.get(self, (what, fold), build, version)

    def holdout(self, fold: int) -> ScoringRows:
        return self.cached("holdout", fold, lambda: self.scorer.holdout(self.folds[fold].test))

    def as_given(self, fold: int) -> FoldData:
        """The fold's rows in the table's own form."""
        return self.cached("as given", fold, lambda: self._sliced(self.data.table.values, fold))

    def score(self, model: Any, X: Any, fold: int) -> float | str:
        """The model's score on X, which holds the fold's test rows, or why it has none."""
        scorer, holdout = self.scorer, self.holdout(fold)
        try:
            with self.model.configured():
                score = scorer.of_model(model, X, holdout)
        except ChangedFileError:
            raise
        except Exception as error:
            cause = f"Scoring by {scorer.name} raised {describe(error)}"
        else:
            if math.isfinite(score):
                return score
            cause = f"The score by {scorer.name} is {'NaN' if math.isnan(score) else score}."
        return cause + scorer.failure_hint(holdout)

    def of_columns(self, fold: int, columns: Indices) -> FoldData:
        """The fold's rows in some columns of a streamed table."""

        def load() -> FoldData:
            table = self.data.table.lazy
            values, rows = table.load(columns), self.folds[fold]
            parts = take_rows(values, rows.train), take_rows(values, rows.test)
            return SubsetFoldData(*parts, self.input_layout)

        return self.data.table.cached("subset", load, (self.token, fold, columns.tobytes()))

    def training_data(self, fold: int) -> tuple[Any, Any] | None:
        """X and y of the fold's training rows. Of a streamed table, only a sample."""
        if self.data.table.is_streamed:
            return self._training_sample(fold)
        y = self.data.y
        return self.as_given(fold).train, None if y is None else y[self.folds[fold].train]

    def _training_sample(self, fold: int) -> tuple[Any, Any] | None:
        """All columns of a streamed table, and the target, in one partition's training rows.

        Rows from later partitions are added until a column is empty only if it is in all training
        rows, so that an imputer drops the same columns as it would from the table.
        """
        table, y = self.data.table.lazy, self.data.y
        pieces: list[Any] = []
        taken, is_empty = [], np.ones(table.n_columns, bool)
        for rows, piece in table.read(np.arange(table.n_columns)):
            kept = np.flatnonzero(np.isin(rows, self.folds[fold].train))
            fills = np.asarray(pd.notna(piece))[kept] & is_empty
            if fills.any():
                kept = kept[np.unique(fills.argmax(axis=0))] if pieces else kept
                pieces.append(take_rows(piece, kept))
                taken.append(rows[kept])
                is_empty &= ~fills.any(axis=0)
            if not is_empty.any():
                break
        if not pieces:
            return None
        X = pd.concat(pieces) if table.is_frame else np.concatenate(pieces)
        return X, None if y is None else y[np.concatenate(taken)]

    def without_columns(self, fold: int) -> FoldData:
        n_rows, is_frame = len(self.folds[fold].test), self.data.table.is_frame
        test = pd.DataFrame(index=range(n_rows)) if is_frame else np.empty((n_rows, 0))
        return FoldData(test, test, self.input_layout)

    def encoded(self, fold: int) -> FoldData | None:
        """The fold's rows as the final step receives them, or None if the steps before it fail on
        some column. Fitting subset by subset then shows which."""
        table = self.data.table
        if self.model.steps:
            return self.cached("encoded", fold, lambda: self._encode(fold))
        if table.is_numeric and self.model.ignores_labels:
            return self.cached("numbers", fold, lambda: self._sliced(table.numbers, fold))
        return self.as_given(fold)

    def encoded_test_rows(self, fold: int) -> Any:
        """`encoded(fold).test` for numeric data, without copying the training rows if possible."""
        if self.model.steps:
            return getattr(self.encoded(fold), "test", None)
        numbers, rows = self.data.table.numbers, self.folds[fold].test
        return self.cached("test rows", fold, lambda: by_column(numbers, rows))

    def _sliced(self, values: Any, fold: int) -> FoldData:
        train, test = self.folds[fold].train, self.folds[fold].test
        return FoldData(by_column(values, train), by_column(values, test), self.input_layout)

    def _encode(self, fold: int) -> FoldData | None:
        table, rows = self.data.table, self.folds[fold]
        steps = self.model.first_steps()
        if self.model.is_fitted:
            given = take_rows(table.values, rows.test)
            test = by_column(steps.transform(given.copy()))
            return self._traced(self.model.steps, given, test, test)
        # Steps go through an array several times faster if its columns are contiguous.
        take = by_column if isinstance(table.values, np.ndarray) else take_rows
        given = take(table.values, rows.train)
        try:
            with self.model.configured():
                train = by_column(steps.fit_transform(given))
                test = by_column(steps.transform(take(table.values, rows.test)))
        except Exception:
            return None
        if isinstance(train, pd.DataFrame) and self.model.ignores_labels and is_numeric(train):
            train, test = by_column(train.to_numpy()), by_column(test.to_numpy())
        return self._traced([step for _, step in steps.steps], given, train, test)

    def _traced(self, steps: list[Any], given: Any, train: Any, test: Any) -> FoldData:
        """Label the output of fitted column-wise steps by feature. `given` is like their input."""
        origins = trace(steps, given)
        layout = Layout(self.features.of_column[origins.column], len(self.features))
        # An encoder after the ColumnTransformer decides by itself whether the output is sparse.
        by_density = type(steps[0]) is ColumnTransformer and not any(
            hasattr(step, "sparse_output") for step in steps[1:]
        )
        threshold = steps[0].sparse_threshold if by_density else None
        return FoldData(train, test, layout, origins.is_sparse, threshold)
