import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from dfeatsel.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture
def table(X, rng, noise):
    X = X.assign(kind=rng.choice(["x", "y"], len(X)))
    return X.assign(y=X.b + 2 * (X.kind == "x") + noise)


def test_demo():
    done = run("demo")
    assert done.exit_code == 0
    assert "optimistic" in done.stdout


def test_help_imports_nothing_heavy():
    check = "import sys, dfeatsel.cli.main; print({'numpy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize("model", ["linear", "ridge", "logistic", "forest", "xgboost"])
def test_select_with_each_model(table, tmp_path, model):
    if model == "logistic":
        table["y"] = (table.y > 1).map({True: "yes", False: "no"})
    table.to_csv(tmp_path / "t.csv", index=False)
    options = ["--method", "forward", "--model", model, "--n-features", 2, "--cv", 2, "--json"]
    answer = json.loads(run("select", tmp_path / "t.csv", "--target", "y", *options).stdout)
    assert answer["selected"] == ["b", "kind"]
    assert min(answer["cv_score"], answer["holdout_score"]) > 0.8


def test_select_from_parquet_on_a_cluster(table, tmp_path, three_processes):
    table.to_parquet(tmp_path / "t.parquet")
    options = ["--method", "backward", "--scheduler", three_processes.scheduler_address, "--json"]
    answer = json.loads(run("select", tmp_path / "t.parquet", "--target", "y", *options).stdout)
    assert answer["selected"] == ["b", "kind"]
