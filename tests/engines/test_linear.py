"""The least squares engine gives the scores of refitting."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

from dfeatsel.engines.linear import engine as least_squares
from dfeatsel.scoring import metrics
from tests.engines.comparing import (
    QUIRKS,
    SEEDS,
    UNITS,
    assert_matches_refit,
    draw_options,
    make_table,
    with_categories,
)
from tests.helpers import mixed_pipeline


@given(SEEDS, st.lists(st.sampled_from([*QUIRKS, *UNITS]), max_size=2, unique=True), st.data())
def test_least_squares_matches_refit(seed, quirks, data):
    X, signals, rng = make_table(seed, quirks)
    model = LinearRegression(fit_intercept=data.draw(st.booleans()))
    scoring = data.draw(st.sampled_from([*metrics.REGRESSION, "explained_variance"]))
    options = draw_options(data, X, rng)
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans(), label="as if too wide for Gram matrices"):
            patch.setattr(least_squares, "_GRAM_BYTES", 0)
        y = signals[:, 0]
        assert_matches_refit(model, X, y, "least squares", 1e-8, scoring=scoring, **options)


@given(SEEDS, st.lists(st.sampled_from([*QUIRKS]), max_size=2), st.data())
def test_ridge_and_pipelines_match_refit(seed, quirks, data):
    X, signals, rng = make_table(seed, quirks)
    model = data.draw(st.sampled_from([LinearRegression(), Ridge(0.01), Ridge(30, solver="svd")]))
    if data.draw(st.booleans()):
        X, model = with_categories(X, rng), mixed_pipeline(model, sparse_output=False)
        X = X.drop(columns=["e"])
    options = draw_options(data, X, rng)
    assert_matches_refit(model, X, signals[:, 0], "least squares", 1e-8, **options)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_more_columns_than_rows(rng, direction):
    X = pd.DataFrame(rng.normal(size=(9, 10)))
    y = rng.normal(size=9)
    assert_matches_refit(LinearRegression(), X, y, "least squares", 1e-7, direction=direction, cv=3)
