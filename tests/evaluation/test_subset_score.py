"""The score of one given set of columns."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score

from dfeatsel import FitError
from dfeatsel.evaluation.subset_score import score_subset


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("features", [None, ["c", "a"], []])
def test_scores_are_scikit_learns(X, noise, engine, features):
    y = X.a + X.b + noise
    found = score_subset(Ridge(), X, y, features, engine=engine)
    baseline = cross_val_score(DummyRegressor(), X, y)
    expected = baseline if features == [] else cross_val_score(Ridge(), X[features or [*X]], y)
    np.testing.assert_allclose(found.by_fold, expected)
    np.testing.assert_allclose(found.baseline_by_fold, baseline)
    assert (found.score, found.baseline_score) == pytest.approx((expected.mean(), baseline.mean()))


@pytest.mark.parametrize("binding", ["groups", "times"])
def test_groups_times_and_weights_count(X, noise, rng, binding):
    y, weights, rows = (X.a + noise).to_numpy(), rng.uniform(1, 5, len(X)), np.arange(len(X))
    labels, splitter = (
        (rows % 7, GroupKFold(3)) if binding == "groups" else (rows, TimeSeriesSplit(3))
    )
    expected = []
    for train, test in splitter.split(X, y, labels if binding == "groups" else None):
        model = Ridge().fit(X.iloc[train, :1], y[train], weights[train])
        expected.append(
            r2_score(y[test], model.predict(X.iloc[test, :1]), sample_weight=weights[test])
        )
    found = score_subset(Ridge(), X, y, ["a"], cv=3, sample_weight=weights, **{binding: labels})
    np.testing.assert_allclose(found.by_fold, expected)


def test_columns_with_no_score_are_an_error(X, noise):
    with pytest.raises(FitError, match="In fold 0: The score .* is NaN"):
        score_subset(Ridge(), X, noise, scoring=lambda *_: np.nan)
