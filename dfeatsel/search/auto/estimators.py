"""The default trees as scikit-learn estimators, which take a table as it is."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from dfeatsel.core.arrays import Floats
from dfeatsel.data.binning import Codes, ColumnBinner, each_column
from dfeatsel.data.hashing import row_keys
from dfeatsel.data.splitting import shuffled_places, time_places, unit_keys
from dfeatsel.search.auto.trees import BoostingRows, Target, Trees, WeightedRows


class BoostedTrees(BaseEstimator):
    """LightGBM that stops early on a part of its training rows, which `groups` and `times` bind."""

    def __init__(self, learning_rate: float = 0.1, random_state: int | None = 0) -> None:
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        target, seed = self._target(y), self.random_state or 0
        if times is None:
            keys = unit_keys(row_keys(X), groups)
            places = shuffled_places(keys, target.values if target.n_classes else None, seed)
        else:
            places = time_places(times)
        weights = np.ones(len(places)) if sample_weight is None else np.asarray(sample_weight)
        rows = BoostingRows.of(WeightedRows(np.arange(len(places)), weights), places)
        binners = [ColumnBinner(column) for column in each_column(X, np.arange(X.shape[1]))]
        trees = Trees(_codes(binners, X), target, rows, seed, self.learning_rate)
        return self.holding(trees, binners, target)

    def holding(self, trees: Trees, binners: list[ColumnBinner], target: Target) -> Self:
        """Become the fitted estimator for trees that were grown on columns binned already."""
        self.trees_, self.binners_, self.target_ = trees, binners, target
        self.n_features_in_ = len(binners)
        return self

    def _target(self, y: Any) -> Target:
        return Target.of_numbers(y)

    def _predict(self, X: Any) -> Floats:
        matrix = self.trees_.matrix(_codes(self.binners_, X), np.arange(X.shape[0]))
        return self.target_.for_scorer(self.trees_.predict(matrix))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class BoostedTreesRegressor(RegressorMixin, BoostedTrees):
    def predict(self, X: Any) -> Floats:
        return self._predict(X)


class BoostedTreesClassifier(ClassifierMixin, BoostedTrees):
    classes_: Any

    def predict(self, X: Any) -> Any:
        return self.classes_[self._predict(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X)[:, : len(self.classes_)]

    def _target(self, y: Any) -> Target:
        codes, self.classes_ = pd.factorize(np.asarray(y), sort=True)
        return Target(codes, max(len(self.classes_), 2))


def _codes(binners: list[ColumnBinner], X: Any) -> list[Codes]:
    columns = each_column(X, np.arange(X.shape[1])) if binners else ()
    pairs = zip(binners, columns, strict=True)
    return [codes for binner, column in pairs for codes in binner.codes(column)]
