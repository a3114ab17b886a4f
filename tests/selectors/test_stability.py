"""Stability selection."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression

from dfeatsel import (
    SequentialFeatureSelector,
    StabilitySelector,
)


def forward(model, n, **options):
    return SequentialFeatureSelector(model, n_features_to_select=n, **options)


@pytest.mark.parametrize("inner", [forward(LinearRegression(), 3), SelectKBest(f_regression, k=3)])
def test_stability_selection_and_its_bound(rng, inner):
    X = rng.normal(size=(200, 30))
    selector = StabilitySelector(inner, n_resamples=20, random_state=0)
    selector.fit(X, X[:, 3] + X[:, 8] + rng.normal(size=200))
    assert selector.result_.selected == ["x3", "x8"]
    assert selector.frequencies_.sum() == pytest.approx(3)
    assert selector.false_pick_bound_ == pytest.approx(3**2 / (0.5 * 30))


def test_halves_are_complementary_and_keep_groups_whole():
    class Witness(SelectKBest):
        def fit(self, X, y):
            seen.append(np.bincount(y.astype(int), minlength=30))
            return super().fit(X, y)

    seen, groups = [], np.arange(90.0) // 3
    selector = StabilitySelector(Witness(f_regression, k=1), n_resamples=4, n_jobs=1)
    selector.fit(np.random.default_rng(0).normal(size=(90, 2)), groups, groups=groups)
    assert [sorted(half) for half in seen] == [[0] * 15 + [3] * 15] * 4
    assert (seen[0] + seen[1] == 3).all()
    assert (seen[0] != seen[2]).any()
