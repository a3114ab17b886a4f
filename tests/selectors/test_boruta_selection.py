"""What Boruta finds, with its default forest and with other measures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from dfeatsel import (
    BorutaSelector,
)
from dfeatsel.importance import Permutation


def test_boruta_finds_interactions_categories_and_twins_despite_gaps(rng):
    X = pd.DataFrame(rng.normal(size=(1000, 8)), columns=list("abcdefgh"))
    X = X.assign(c=X.a + 0.1 * X.c, kind=rng.choice(list("uvw"), len(X)))
    y = 2 * np.sign(X.a * X.b) + 2 * (X.kind == "v") + rng.normal(size=len(X))
    X.loc[::9, ["b", "e", "kind"]] = np.nan
    selector = BorutaSelector(max_iter=40, random_state=0).fit(X, y)
    assert selector.confirmed_ == selector.result_.selected == ["a", "b", "c", "kind"]
    assert len(selector.rejected_) + len(selector.tentative_) == 5
    assert selector.fit(X, rng.normal(size=len(X))).result_.selected == []


@pytest.mark.parametrize("method", ["model", Permutation(1), "spearman"])
def test_boruta_with_any_measure_groups_and_a_pipeline_that_names_columns(X, noise, method):
    scaled = ColumnTransformer([("some", StandardScaler(), ["a", "d"])], remainder="passthrough")
    options = {"feature_groups": {"cd": ["c", "d"]}, "fixed_features": ["b"], "random_state": 0}
    model = make_pipeline(scaled, Ridge())
    selector = BorutaSelector(model, method=method, max_iter=8, cv=2, **options)
    selector.fit(X, X.d + noise, sample_weight=1 + X.index % 2)
    assert selector.result_.selected == ["b", "c", "d"]


def test_boruta_gives_an_eval_set_shadows_too(X, noise):
    model, y = XGBRegressor(n_estimators=9, max_depth=2, early_stopping_rounds=2), X.d + noise
    selector = BorutaSelector(model, max_iter=8, random_state=0)
    selector.fit(X[:150], y[:150], eval_set=[(X[150:], y[150:])], verbose=False)
    assert selector.confirmed_ == ["d"]


def test_madelon_boruta(real_data):
    from benchmarks.tables import MADELON_RELEVANT

    X = pd.read_csv(real_data / "madelon.csv.gz")[:2000]
    picked = set(BorutaSelector(random_state=1).fit(X.drop(columns="y"), X["y"]).confirmed_)
    assert len(picked & {*MADELON_RELEVANT}) >= 19
    assert len(picked - {*MADELON_RELEVANT}) <= 1
