"""What is being scored: data, features, folds, model and scorer. Workers cache its folds."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer

from dfeatsel.core.resident import Resident
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.folds import make_folds
from dfeatsel.data.matrices import by_column, take_rows
from dfeatsel.engines.columnwise import Origins, trace
from dfeatsel.engines.design import Design, Layout
from dfeatsel.engines.model import Model
from dfeatsel.engines.routing import route
from dfeatsel.engines.scoring import Holdout, Scorer, resolve_scorer

T = TypeVar("T")


class Problem(Resident):
    def __init__(
        self, data: Dataset, features: Features, estimator: Any, scoring: Any, cv: Any, seed: int
    ) -> None:
        super().__init__()
        self.data = data
        self.features = features
        self.seed = seed
        routes = route(data, estimator, resolve_scorer(estimator, scoring), cv)
        self.model = Model(estimator, routes, seed)
        if self.model.classifies:
            data.check_classes()
        self.scorer = Scorer(estimator, scoring, data, routes.score)
        self.folds = make_folds(cv, data, self.model.classifies, seed, routes.split)
        self.input_layout = Layout(features.of_column, len(features))

    @property
    def encodes_once(self) -> bool:
        """Whether the final step can be fitted alone on slices of a fold's `encoded` design."""
        return self.model.has_columnwise_steps and self.scorer.sees_only_predictions

    def cached(self, what: str, fold: int, build: Callable[[], T]) -> T:
        return self.data.table.cache.get((self.token, what, fold), build)

    def holdout(self, fold: int) -> Holdout:
        return self.cached("holdout", fold, lambda: self.scorer.holdout(self.folds[fold].test))

    def as_given(self, fold: int) -> Design:
        """The fold's rows in the table's own form."""
        return self.cached("as given", fold, lambda: self._sliced(self.data.table.values, fold))

    def encoded(self, fold: int) -> Design | None:
        """The fold's rows as the final step receives them, or None if some column does not pass
        the steps before it. Fitting subset by subset then shows which."""
        table = self.data.table
        if self.model.steps:
            return self.cached("encoded", fold, lambda: self._encode(fold))
        if table.is_numeric and self.model.ignores_labels:
            return self.cached("numbers", fold, lambda: self._sliced(table.numbers, fold))
        return self.as_given(fold)

    def encoded_test_rows(self, fold: int) -> Any:
        """`encoded(fold).test` of a numeric design, with no copy of training rows if possible."""
        if self.model.steps:
            return getattr(self.encoded(fold), "test", None)
        numbers, rows = self.data.table.numbers, self.folds[fold].test
        return self.cached("test rows", fold, lambda: by_column(numbers, rows))

    def _sliced(self, values: Any, fold: int) -> Design:
        rows = self.folds[fold]
        return Design(
            by_column(values, rows.train), by_column(values, rows.test), self.input_layout
        )

    def _encode(self, fold: int) -> Design | None:
        table, rows = self.data.table, self.folds[fold]
        steps = self.model.first_steps()
        given = take_rows(table.values, rows.train)
        try:
            with self.model.configured():
                train = by_column(steps.fit_transform(given))
                test = by_column(steps.transform(take_rows(table.values, rows.test)))
        except Exception:
            return None
        fitted = [step for _, step in steps.steps]
        start = Origins(
            np.arange(table.n_columns), np.full(table.n_columns, sparse.issparse(given))
        )
        origins = trace(fitted, start, given)
        if isinstance(train, pd.DataFrame) and self.model.ignores_labels:
            train, test = by_column(train.to_numpy()), by_column(test.to_numpy())
        layout = Layout(self.features.of_column[origins.column], len(self.features))
        # An encoder behind the branches decides the form by itself.
        by_density = type(fitted[0]) is ColumnTransformer and not any(
            hasattr(step, "sparse_output") for step in fitted[1:]
        )
        threshold = fitted[0].sparse_threshold if by_density else None
        return Design(train, test, layout, origins.is_sparse, threshold)
