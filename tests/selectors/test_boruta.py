"""Boruta on wide tables, where only some features get shadows, and with any model."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from click.testing import CliRunner
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

from dfeatsel import BorutaSelector
from dfeatsel.cli.main import main


def confirmed(model, X, y, fit_params=None, **options):
    selector = BorutaSelector(model, max_iter=16, random_state=0, n_jobs=1, **options)
    return selector.fit(X, y, **(fit_params or {})).result_.selected


@pytest.fixture
def wide(rng):
    X = pd.DataFrame(rng.normal(size=(500, 110))).add_prefix("x")
    return X, X.x3 + X.x108 + rng.normal(scale=0.1, size=len(X))


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("groups", [None, {"pair": [3, 105]}])
def test_over_a_hundred_features(wide, form, groups):
    X, y = wide
    expected = ["x3", "x105", "x108"] if groups else ["x3", "x108"]
    assert confirmed(Ridge(), form(X), y, feature_groups=groups) == expected


def test_the_command_on_over_a_hundred_columns_with_a_date(wide, rng, tmp_path):
    X, y = wide
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, len(X)), "D")
    X.assign(day=days, y=y)[:250].to_csv(tmp_path / "wide.csv", index=False)
    options = ["--target", "y", "--method", "boruta", "--model", "ridge", "--n-jobs", "1", "--json"]
    done = CliRunner().invoke(main, ["select", str(tmp_path / "wide.csv"), *options])
    assert done.exit_code == 0, done.stderr
    assert json.loads(done.stdout)["selected"] == ["x3", "x108"]


def test_with_a_sampler(X, noise):
    model = with_samplers(StandardScaler(), SMOTE(), LogisticRegression())
    assert confirmed(model, X, X.b + noise > 0.8) == ["b"]


def encoding(model):
    columns = ColumnTransformer([("kind", OneHotEncoder(), ["kind"])], remainder="passthrough")
    return make_pipeline(columns, model)


@pytest.mark.parametrize(
    "model",
    [
        TransformedTargetRegressor(encoding(Ridge())),
        GridSearchCV(encoding(Ridge()), {"ridge__alpha": [1.0]}, cv=2),
        CatBoostRegressor(15, depth=2, learning_rate=0.5, cat_features=["kind"], verbose=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_with_a_model_that_names_a_column_of_text(X, rng, noise, model):
    X = X.assign(kind=rng.choice(["x", "z"], len(X)))
    assert confirmed(model, X, X.b + 2 * (X.kind == "x") + noise) == ["b", "kind"]


def test_constraints_bind_the_columns_that_they_name(X, noise):
    """The model may only rise with a, where the target falls."""
    model = XGBRegressor(n_estimators=3, max_depth=1, monotone_constraints=(1, 0, 0, 0))
    assert confirmed(model, X, X.b - 3 * X.a + noise) == ["b"]


def test_categories_named_in_fit(X, rng, noise):
    X = X.assign(c=rng.integers(0, 8, len(X)))
    options = {"min_data_per_group": 1, "cat_smooth": 0, "cat_l2": 0, "min_child_samples": 2}
    model = LGBMRegressor(n_estimators=1, num_leaves=2, verbose=-1, **options)
    assert confirmed(model, X, X.c % 2 + noise, {"categorical_feature": ["c"]}) == ["c"]
