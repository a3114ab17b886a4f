"""AutoSelector gives one answer wherever it runs, resumes, and keeps to its time."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from dfeatsel import AutoSelector, load_result
from tests.helpers import Slow, assert_same_result
from tests.selectors.test_auto import fit, normal


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = normal(rng, 1200, 40).assign(kind=rng.choice([*"uvw"], 1200))
    return X, X.x3 + X.x35.abs() + (X.kind == "u") + rng.normal(scale=0.5, size=1200)


@pytest.fixture(scope="module")
def alone(table):
    result = fit(*table).result_
    assert result.selected == ["x3", "x35", "kind"]
    return result


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, lambda X: X.astype({"kind": "category"}), lambda X: dd.from_pandas(X, 3)],
    ids=["polars", "categories", "dask"],
)
def test_every_kind_of_table(table, alone, convert):
    assert_same_result(fit(convert(table[0]), table[1]).result_, alone)


def test_the_order_of_the_rows_does_not_change_the_folds(table, alone):
    result = fit(table[0][::-1], table[1][::-1]).result_
    assert result.selected == alone.selected
    assert result.baseline_score == pytest.approx(alone.baseline_score)


@pytest.mark.parametrize("options", [{"n_jobs": 2}, {"n_jobs": 8}, {"max_fit_time": 60}], ids=str)
def test_every_local_place(table, alone, options):
    assert_same_result(fit(*table, **options).result_, alone, 1e-12)


def test_a_cluster(table, alone, client):
    assert_same_result(fit(*table).result_, alone, 1e-12)


def test_a_checkpoint_is_resumed_with_no_fit_redone(table, alone, tmp_path):
    first = fit(*table, checkpoint=tmp_path).result_
    again = fit(*table, checkpoint=tmp_path).result_
    assert_same_result(again, alone)
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    assert fit(*table, checkpoint=tmp_path, random_state=1).result_.n_reused == 0


def test_a_result_is_stored_whole(alone, tmp_path):
    alone.save(tmp_path / "result.json")
    loaded = load_result(tmp_path / "result.json")
    assert_same_result(loaded, alone)
    for name, frame in alone.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], frame)


def test_max_time_keeps_what_the_completed_rounds_found(table):
    X, y = table
    found = AutoSelector(Slow(0.5), max_time=3, n_jobs=1).fit(X.drop(columns="kind"), y).result_
    assert found.stop_reason == "max_time"
    assert {"x3", "x35"} <= set(found.selected)


def test_max_time_before_any_round_is_an_error(table):
    with pytest.raises(TimeoutError, match="before there was any result"):
        fit(*table, max_time=1e-9)
