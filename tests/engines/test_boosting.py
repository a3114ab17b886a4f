"""The XGBoost engine gives the scores of refitting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xgboost import XGBClassifier, XGBRegressor

from tests.engines.comparing import (
    SEEDS,
    assert_matches_refit,
    draw_options,
    make_table,
)
from tests.helpers import select


@given(SEEDS, st.sampled_from([0, 2, 3]), st.sampled_from(["plain", "few", "category"]), st.data())
def test_boosting_matches_refit(seed, n_classes, columns, data):
    X, signals, rng = make_table(seed, [], n_rows=400)
    y = signals[:, :n_classes].argmax(axis=1) if n_classes else signals[:, 0].round()
    X = X.mask(rng.random(X.shape) < 0.05)
    if columns == "few":
        X = np.sign(X)
    elif columns == "category":
        X["c"] = pd.cut(X.c, 5, labels=list("vwxyz"))
    model = (XGBClassifier if n_classes else XGBRegressor)(
        n_estimators=5, max_depth=data.draw(st.integers(1, 3)), enable_categorical=True
    )
    options = draw_options(data, X, rng) | {"floating": False, "cv": 2}
    scoring = "neg_log_loss" if n_classes else "r2"
    assert_matches_refit(model, X, y, "boosting", 1e-8, scoring=scoring, **options)


@pytest.mark.parametrize("params", [{"subsample": 0.5}, {"colsample_bytree": 0.5}])
def test_xgboost_with_sampling_is_refitted(X, params):
    assert select(XGBRegressor(n_estimators=2, **params), X, X.a).engine == "refit"
