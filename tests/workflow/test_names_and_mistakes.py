"""Columns are found by the names and positions that the user means, and mistakes are named."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import dfeatsel
from dfeatsel.cli.main import main
from dfeatsel.core.errors import FitError

QUICK = {"model": "linear", "method": "f_test", "n_features": 2, "n_jobs": 1}


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=[*"abcd"])
    return X.assign(y=2 * X.a + X.b + rng.normal(0, 0.3, 400))


@pytest.mark.parametrize("drop", [[], ["id"], ["id", "d"]])
@pytest.mark.parametrize("role", ["group_column", "time_column", "weight_column"])
def test_positions_count_all_but_the_target_and_the_roles(table, drop, role):
    table = table.assign(id=range(400), r=np.arange(400) // 10 + 1)[["y", "r", "id", *"dabc"]]
    model = make_pipeline(make_column_transformer(("passthrough", [2, 3])), Ridge())
    study = dfeatsel.select(table, "y", **QUICK | {"model": model, role: "r"}, drop=drop)
    assert (study.selected, study.summary()["holdout_score"] > 0.95) == (["a", "b"], True)


def test_positions_in_a_selector(table):
    method = dfeatsel.RFE(Ridge(), n_features_to_select=2, fixed_features=[2])
    assert dfeatsel.select(table, "y", method=method, drop="b", n_jobs=1).selected == ["a", "c"]


def test_a_polars_lazy_frame(table):
    lazy = pl.from_pandas(table.rename(columns={"a": "^a$"})).lazy()
    slim = dfeatsel.select(lazy, "y", **QUICK).transform(lazy)
    assert np.array_equal(slim.collect().to_numpy(), table[["a", "b"]])


def test_spaces_around_a_name(table, tmp_path):
    padded, path, out = table.rename(columns={"a": "a "}), tmp_path / "t.parquet", tmp_path / "o"
    padded.to_parquet(path)
    for source in (path, padded):
        study = dfeatsel.select(source, "y", **QUICK)
        assert study.transform(padded).equals(padded[["a ", "b"]])
        assert study.transform(table).equals(table[["a", "b"]])
        study.save(out)
        slim = tmp_path / "slim.parquet"
        assert (
            not CliRunner().invoke(main, ["apply", str(out), str(path), f"--out={slim}"]).exit_code
        )
        assert pd.read_parquet(slim).equals(table[["a", "b"]].set_axis(study.selected, axis=1))
    both = padded.rename(columns={"c": "a"})
    with pytest.raises(ValueError, match="lacks"):
        dfeatsel.select(both, "y", **QUICK).transform(both.drop(columns="a "))
    with pytest.raises(TypeError, match="dfeatsel apply"):
        study.transform(path)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"seed": 1}, TypeError, "mean 'random_state'"),
        ({"groups": "c"}, TypeError, "mean 'group_column'"),
        ({"sample_weight": "c"}, TypeError, "mean 'weight_column'"),
        ({"times": "c"}, TypeError, "mean 'time_column'"),
        ({"n_features": 99}, ValueError, "99 columns: the table has 4 .* Lower n_features"),
        ({"scoring": "roc_auc"}, FitError, "does not suit"),
        ({"scoring": "neg_mean_squared_log_error"}, FitError, "does not suit"),
    ],
)
def test_mistakes(table, options, kind, message):
    with pytest.raises(kind, match=message):
        dfeatsel.select(table, "y", n_jobs=1, **options)


def test_infinity_gives_no_warning(table):
    table.loc[:20, "c"] = np.inf
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert dfeatsel.select(table, "y", **QUICK).selected == ["a", "b"]


def test_an_empty_selection_under_a_large_limit(table):
    study = dfeatsel.select(table, "y", max_loss=5, n_jobs=1)
    assert study.selected == []
    assert "no columns is within max_loss" in study.summary()["notes"][0]
