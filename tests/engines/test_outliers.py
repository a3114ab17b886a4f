"""One huge cell does not change any engine's scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from tests.engines.comparing import (
    assert_matches_refit,
    make_table,
    permuted_both_ways,
)
from tests.helpers import scores_by_subset, select


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("outlier", [1e7, -1e13])
@pytest.mark.parametrize(
    ("model", "scoring", "engine"),
    [
        (LinearRegression(), "neg_mean_absolute_error", "least squares"),
        (Ridge(), "r2", "least squares"),
        (GaussianNB(), "roc_auc", "naive Bayes"),
        (XGBClassifier(n_estimators=3), "roc_auc", "boosting"),
    ],
)
def test_one_huge_cell_changes_no_engines_scores(model, scoring, engine, outlier, direction):
    X, signals, _ = make_table(0, [])
    X.loc[70, "a"] = outlier
    y = (signals[:, 0] > 0) * 1 if scoring == "roc_auc" else signals[:, 0]
    model, options = make_pipeline(StandardScaler(), model), {"direction": direction, "cv": 3}
    assert_matches_refit(model, X, y, engine, 1e-8, scoring=scoring, **options)


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
@pytest.mark.parametrize(("outlier", "share"), [(1e13, 0.5), (-1e10, 0.2), (1e6, 0.2)])
def test_one_huge_cell_does_not_blur_the_logistic_engine(rng, scoring, outlier, share):
    X = pd.DataFrame(rng.normal(size=(500, 3)))
    y = 2 * X[0] + X[1] + rng.logistic(size=len(X)) > (0 if share == 0.5 else 2)
    X.loc[np.flatnonzero(y == (outlier > 0))[0], 0] = outlier
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=1000))
    result = select(model, X, y, 1, scoring=scoring)
    assert result.engine == "logistic"
    by_hand = {(c,): cross_val_score(model, X[[c]], y, scoring=scoring) for c in X}
    assert tuple(result.selected) == max(by_hand, key=lambda subset: by_hand[subset].mean())
    for subset, expected in by_hand.items():
        np.testing.assert_allclose(scores_by_subset(result)[subset], expected, atol=1e-5)
    permuted_both_ways(model.fit(X[250:], y[250:]), X[:250], y[:250], scoring=scoring)
