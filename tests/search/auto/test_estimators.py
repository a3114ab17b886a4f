"""The default trees, beside LightGBM's own estimators and the true model."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import KFold, cross_val_score

from dfeatsel.search.auto.estimators import BoostedTreesClassifier, BoostedTreesRegressor

CV = KFold(2, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("own", "peer", "table"),
    [
        (BoostedTreesRegressor(), LGBMRegressor, make_friedman1(3000, noise=1, random_state=0)),
        (BoostedTreesClassifier(), LGBMClassifier, load_digits(n_class=4, return_X_y=True)),
    ],
)
def test_they_score_about_as_default_lightgbm_does(own, peer, table):
    theirs = cross_val_score(peer(verbose=-1, n_jobs=1), *table, cv=CV).mean()
    assert cross_val_score(own, *table, cv=CV).mean() == pytest.approx(theirs, abs=0.03)


def test_target_encoding_does_not_read_a_rows_own_target(rng):
    X = pd.DataFrame(
        {"a": rng.normal(size=3000), "code": rng.integers(1000, size=3000).astype(str)}
    )
    y = X.a + rng.normal(size=3000)
    assert cross_val_score(BoostedTreesRegressor(), X, y, cv=CV).mean() == pytest.approx(
        0.5, abs=0.05
    )


def test_with_times_they_stop_on_the_latest_rows(rng):
    X = rng.normal(size=(2000, 1))
    y = np.where(np.arange(2000) < 1700, X[:, 0], -X[:, 0])
    assert BoostedTreesRegressor().fit(X, y, times=np.arange(2000)).trees_.n_trees == 2
    assert BoostedTreesRegressor().fit(X, y).trees_.n_trees > 10
