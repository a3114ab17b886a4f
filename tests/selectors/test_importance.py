"""Selection from one measurement of importance."""

import pytest
from sklearn.linear_model import LinearRegression

from dfeatsel import ImportanceSelector


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({}, "ab"),
        ({"threshold": 2.5}, "ab"),
        ({"threshold": 0}, "abc"),
        ({"threshold": "median"}, "ab"),
        ({"threshold": 9}, ""),
        ({"cumulative": 0.5}, "a"),
        ({"cumulative": 0.6}, "ab"),
        ({"n_features_to_select": 0.75}, "abc"),
        ({"n_features_to_select": 1, "threshold": 0}, "a"),
        ({"n_features_to_select": 2, "fixed_features": ["d"]}, "ad"),
    ],
)
def test_the_limits_of_importance_selector(X, limits, kept):
    X = (X / X.std(ddof=0)).assign(d=1.0)
    selector = ImportanceSelector("model", estimator=LinearRegression(), **limits)
    assert selector.fit(X, 5 * X.a + 3 * X.b + 1 * X.c).result_.selected == list(kept)
