"""The command on folders and globs."""

import json
import re

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from dfeatsel.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture
def table(X, rng, noise):
    X = X.assign(id=np.arange(len(X)), kind=rng.choice(["x", "y"], len(X)))
    return X.assign(y=X.b + 2 * (X.kind == "x") + 5 * noise)


@pytest.fixture
def folder(table, tmp_path):
    dd.from_pandas(table, 3).to_parquet(tmp_path / "table", write_index=False)
    return tmp_path / "table"


@pytest.mark.parametrize("limit", [1, 10**9])
@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_partitions_give_what_one_file_gives(table, folder, tmp_path, form, limit):
    table.to_parquet(tmp_path / "one.parquet")
    dd.from_pandas(table, 2).to_csv(str(tmp_path / "part-*.csv"), index=False)
    options = ["--target", "y", "--method", "forward", "--model", "ridge", "--json"]
    expected = json.loads(run("select", tmp_path / "one.parquet", *options).stdout)
    with dask.config.set({"dfeatsel.load-limit": limit}):
        done = run("select", folder if form == "parquet" else tmp_path / "part-*.csv", *options)
    assert done.exit_code == 0, done.output
    found = json.loads(done.stdout)
    assert found["selected"] == expected["selected"] == ["b", "kind"]
    for score in ("cv_score", "holdout_score"):
        assert found[score] == pytest.approx(expected[score])


def test_what_does_not_fit_is_refused_until_a_sample_is_asked_for(folder, tmp_path):
    options = ["select", folder, "--target", "y", "--n-features", 2, "--model", "forest"]
    options += ["--method", "forward"]
    with dask.config.set({"dfeatsel.load-limit": 2000}):
        refused = run(*options)
        sampled = run(*options, "--max-rows", 80, "--cv", 2, "--out", tmp_path / "out")
    assert refused.exit_code != 0
    assert "--max-rows" in refused.stderr
    assert "a sample of 80 of 200 rows" in sampled.stdout
    assert run("apply", tmp_path / "out", folder, "--out", tmp_path / "kept").exit_code == 0
    assert list(pd.read_parquet(tmp_path / "kept")) == ["b", "kind"]


def test_a_table_too_large_for_auto_gets_advice_that_works(folder):
    options = ["select", folder, "--target", "y", "--n-jobs", 1, "--json"]
    with dask.config.set({"dfeatsel.load-limit": 7000}):
        refused = run(*options)
        assert (refused.exit_code, "Selecting" in refused.stderr) == (1, False)
        advice = re.search(r"(--max-rows \d+).* (--method \w+) and (--model \w+)", refused.stderr)
        for remedy in (advice[1], f"{advice[2]} {advice[3]}"):
            answer = json.loads(run(*options, *remedy.split()).stdout)
            assert {"b", "kind"} <= {*answer["selected"]}
            assert answer["holdout_score"] > 0.5


@pytest.mark.parametrize("model", ["incremental", "dask-xgboost"])
def test_models_that_learn_from_partitions(folder, three_processes, model):
    options = [
        "--method",
        "forward",
        "--model",
        model,
        "--n-features",
        1,
        "--cv",
        2,
        "--holdout",
        0,
        "--json",
    ]
    options += [part for name in ("kind", "a", "c") for part in ("--drop", name)]
    options += ["--scheduler", three_processes.scheduler_address] * (model == "dask-xgboost")
    done = run("select", folder, "--target", "y", *options)
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["selected"] == ["b"]
