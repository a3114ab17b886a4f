"""Boruta on wide tables, where only some features get shadows, and with any model."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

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
