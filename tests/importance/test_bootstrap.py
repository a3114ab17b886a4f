"""Error bars from resamples."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from dfeatsel import feature_importance


@pytest.mark.parametrize("method", ["permutation", "drop_column"])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_row_or_group_is_both_trained_on_and_scored(method, grouped):
    class Witness(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.seen_ = y
            return self

        def predict(self, X):
            return np.zeros(len(X))

    def scorer(model, X, y):
        seen = getattr(model, "seen_", [])
        assert not set(seen) & set(y)
        sizes.append(len(seen))
        return 0.0

    sizes, y = [], np.arange(120.0) // (4 if grouped else 1)
    options = {"groups": y if grouped else None, "scoring": scorer, "n_jobs": 1}
    found = feature_importance(
        np.eye(120, 2), y, method, estimator=Witness(), n_bootstrap=5, **options
    )
    assert found.importances.shape == (2, 5)
    assert set(sizes) == {120}


def test_the_bootstrap_interval_matches_theory(rng):
    X = pd.DataFrame(rng.normal(size=(400, 1)))
    y = X[0] + rng.normal(size=400)
    row = feature_importance(X, y, "pearson", n_bootstrap=400, random_state=0).to_frame().iloc[0]
    expected = np.tanh(np.arctanh(row["correlation"]) + np.array([-1.96, 1.96]) / np.sqrt(397))
    assert row[["ci_low", "ci_high"]].tolist() == pytest.approx(expected, abs=0.015)
