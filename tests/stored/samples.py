"""The runs whose output folders and checkpoints are stored here, and the script that stores them.

Run it with a release installed, once for each stack of libraries:

    python tests/stored/samples.py

It writes VERSION/python-X.Y.tar.xz beside itself. Never run it with unreleased code: the point
of a sample is that a release wrote it. So this file uses only what every release offers.
"""

import json
import sys
import tarfile
import tempfile
from contextlib import chdir, contextmanager, nullcontext
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from distributed import Client, LocalCluster

import dfeatsel

LIBRARIES = (
    *("scikit-learn", "numpy", "scipy", "pandas", "pyarrow", "dask", "dask-ml"),
    *("xgboost", "lightgbm", "catboost"),
)
MEASURES = (
    *("chi2", "conditional_permutation", "drop_column", "f_test", "lasso", "model", "mrmr"),
    *("mutual_info", "pca", "pearson", "permutation", "shap", "spearman"),
)
_NUMBER = "table.csv --target amount --drop churned"
_CLASS = "table.csv --target churned --drop amount"
_FOLDER = "parts --target amount --holdout 0 --method forward --n-features 1"
_FEW_TREES = "--model-param n_estimators=3"

# The command that wrote each output folder.
COMMANDS = {
    "xgboost-boruta": f"select {_CLASS} --model xgboost --method boruta --param max_iter=8",
    "xgboost-forward": f"select {_NUMBER} --model xgboost {_FEW_TREES} --method forward",
    "linear-forward": f"select {_NUMBER} --model linear --method forward",
    "linear-exhaustive": f"select {_NUMBER} --model linear --method exhaustive --n-features 2",
    "linear-stepwise": f"select {_NUMBER} --model linear --method stepwise",
    "linear-consensus": f"select {_NUMBER} --model linear --method consensus --n-features 2",
    "ridge-rfecv": f"select {_NUMBER} --model ridge --method rfecv",
    "ridge-boruta": f"select {_NUMBER} --model ridge --method boruta --measure model "
    "--param max_iter=2",
    "ridge-stability": f"select {_NUMBER} --model ridge --method stability --param n_resamples=4",
    "logistic-pruning": f"select {_CLASS} --model logistic --method pruning",
    "forest-backward": f"select {_CLASS} --model forest {_FEW_TREES} --method backward",
    "incremental": f"select {_FOLDER} --model incremental",
    "dask-xgboost": f"select {_FOLDER} --model dask-xgboost {_FEW_TREES}",
    **{name: f"importance {_CLASS} --model logistic --method {name}" for name in MEASURES},
    "bootstrap": f"importance {_NUMBER} --model ridge --method f_test --bootstrap 3",
}


def versions():
    """Keys include these, so a sample is sure to be reused only under the same."""
    python = {"python": "{}.{}".format(*sys.version_info)}
    return python | {name: metadata.version(name) for name in LIBRARIES}


def run_command(name):
    """Run it on the tables in the current folder, and return what it prints."""
    (script,) = metadata.entry_points(group="console_scripts", name="dfeatsel")
    arguments = [*COMMANDS[name].split(), "--cv", "2", "--n-jobs", "1", "--out", name, "--json"]
    with _cluster() if name == "dask-xgboost" else nullcontext():
        done = CliRunner().invoke(script.load(), arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def _cluster():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local)
    with cluster, Client(cluster):
        yield


def _write_tables():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(80, 2)).round(3), columns=["a", "b"])
    table["kind"] = rng.choice(["x", "z"], len(table))
    table["amount"] = (3 * table.b + (table.kind == "x") + rng.normal(0, 0.2, len(table))).round(3)
    table["churned"] = np.where(table.amount > 2, "yes", "no")
    table.to_csv("table.csv", index=False)
    Path("parts").mkdir()
    for part in (0, 1):
        table[["a", "b", "amount"]][part::2].to_parquet(f"parts/{part}.parquet", index=False)


def _anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main():
    import mended

    name = f"python-{versions()['python']}.tar.xz"
    archive = Path(__file__).resolve().parent / dfeatsel.__version__ / name
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("versions.json").write_text(json.dumps(versions()))
        _write_tables()
        for name in COMMANDS:
            run_command(name)
        for case in (*mended.WRONG, *mended.RIGHT):
            _, numbers = mended.run_case(case, case.__name__)
            Path(case.__name__, "numbers.json").write_text(json.dumps(numbers))
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(".", filter=_anonymous)


if __name__ == "__main__":
    main()
