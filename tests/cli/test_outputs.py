"""What the command writes: only the answer on standard output, and never over another's file."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from dfeatsel import load_result
from dfeatsel.core.files import replacing
from tests.cli.test_commands import LINEAR, QUICK, no_drawing, run, saved, table  # noqa: F401
from tests.cli.test_jobs import ROOT, job  # noqa: F401

FILES = "result.json", "report.html", "features.csv", "summary.json"
IMPORTANCE = *QUICK, "--method", "pearson"


@pytest.fixture
def data(table, saved):  # noqa: F811
    return saved(table)


@pytest.fixture
def model_job(job):  # noqa: F811
    def write(path, params="", *changes):
        model = f'class = "{path}"\nprepare = "none"\nparams = {{ {params} }}'
        return job(('name = "linear"', model), *changes)

    return write


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


LOUD = """
import atexit, ctypes, os, subprocess, sys
from lightgbm import LGBMRegressor

print("on import")
atexit.register(print, "at exit")

class Loud(LGBMRegressor):
    def fit(self, X, y):
        os.write(1, b"unbuffered\\n")
        ctypes.CDLL(None).puts(b"in the buffer of C")
        subprocess.run(["echo", "from a child"])
        print("in the buffer of Python", file=sys.__stdout__)
        return super().fit(X, y)
"""


def test_standard_output_holds_only_the_answer(model_job, tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    path = model_job("loud.Loud", "n_estimators = 5", ('"forward"', '"forward"\nn_features = 2'))
    done = subprocess.run(
        [sys.executable, "-m", "dfeatsel", "run", path, "--json"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path)])},
    )
    assert json.loads(done.stdout)["selected"] == ["a", "b"], done.stderr
    for line in ("on import", "unbuffered", "of C", "child", "of Python", "[LightGBM]", "at exit"):
        assert line in done.stderr


@pytest.mark.usefixtures("no_drawing")
class TestWithoutDrawing:
    @pytest.mark.parametrize(
        ("model", "params"),
        [
            ("lightgbm.LGBMRegressor", "verbose = -1, num_iterations = 9, min_data_in_leaf = 5"),
            ("catboost.CatBoostRegressor", "iterations = 9, depth = 3, verbose = 0"),
        ],
    )
    def test_parameters_that_get_params_omits(self, model_job, monkeypatch, model, params):
        path = model_job(model, params, ('"forward"', '"forward"\nn_features = 2'))
        monkeypatch.chdir(path.parent)
        done = run("run", path, "--json")
        assert done.exit_code == 0, done.stderr
        assert json.loads(done.stdout)["selected"] == ["a", "b"]
        assert {each.name for each in Path().iterdir()} == {"job.toml", "table.csv", "out"}

        refused = run("run", model_job(model, "verbos = 0"))
        assert (refused.exit_code, "Did you mean 'verbose'?" in refused.stderr) == (2, True)

    @pytest.mark.parametrize(
        ("source", "out"),
        [
            ("dir", "dir"),
            ("dir", "dir/out"),
            ("dir", "link"),
            ("link", "dir"),
            ("dir/*.csv", "dir"),
            ("link/f*.csv", "dir"),
            ("dir/features.csv", "dir"),
            ("file://{}/dir/features.csv", "dir"),
        ],
    )
    def test_no_output_goes_into_the_input(self, data, tmp_path, monkeypatch, source, out):
        monkeypatch.chdir(tmp_path)
        Path("dir").mkdir()
        Path("link").symlink_to("dir")
        data.rename("dir/features.csv")
        before = snapshot(tmp_path)
        done = run("select", source.format(tmp_path), *LINEAR, "--out", out)
        assert (done.exit_code, "the input" in done.stderr) == (1, True)
        assert snapshot(tmp_path) == before

    def test_output_may_lie_beside_the_input(self, data, tmp_path):
        for source in (data, tmp_path / "tab*.csv"):
            assert run("select", source, *LINEAR, "--out", tmp_path).exit_code == 0

    @pytest.mark.parametrize("name", [*FILES, "importances.csv", "importances.json"])
    def test_another_programs_file_is_not_replaced(self, data, tmp_path, name):
        command = ("select", data, *LINEAR) if name in FILES else ("importance", data, *IMPORTANCE)
        for _ in range(2):
            assert run(*command, "--out", tmp_path / "out").exit_code == 0
        (tmp_path / "out" / name).write_text('{"feature": 1}' if "json" in name else "feature,x\n")
        before = snapshot(tmp_path)
        done = run(*command, "--out", tmp_path / "out")
        assert (done.exit_code, f"{name} exists, and dfeatsel did not" in done.stderr) == (1, True)
        assert snapshot(tmp_path) == before

    def test_a_job_deletes_no_other_programs_file(self, job, tmp_path):  # noqa: F811
        theirs = tmp_path / "out" / "degraded" / "features.csv"
        theirs.parent.mkdir(parents=True)
        theirs.write_text("mine")
        assert run("run", job()).exit_code == 1
        assert theirs.read_text() == "mine"


def test_a_rerun_keeps_each_files_mode(data, tmp_path):
    out = tmp_path / "out"
    commands = [
        ("select", data, *LINEAR, "--out", out),
        ("importance", data, *IMPORTANCE, "--out", out),
        ("apply", out, data, "--out", tmp_path / "slim.csv.gz"),
        ("apply", out, data, "--out", tmp_path / "slim.parquet"),
    ]
    for command in commands:
        assert run(*command).exit_code == 0
    load_result(out).save(tmp_path / "saved.json")
    modes = {path: (0o600, 0o664, 0o440)[at % 3] for at, path in enumerate(snapshot(tmp_path))}
    modes = {path: mode for path, mode in modes.items() if path.suffix != ".journal"}
    for path, mode in modes.items():
        path.chmod(mode)
    for command in commands:
        assert run(*command).exit_code == 0
    load_result(out).save(tmp_path / "saved.json")
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes

    (out / "report.html").write_text("<p>mine")
    assert run("report", out).exit_code == 1
    assert (out / "report.html").read_text() == "<p>mine"


def test_a_private_file_is_private_while_it_is_replaced(tmp_path):
    (tmp_path / "secret").touch(0o600)
    with replacing(tmp_path / "secret") as temporary:
        temporary.write_text("new")
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600


@pytest.mark.usefixtures("no_drawing")
@pytest.mark.parametrize(
    ("model", "name", "value"),
    [("xgboost", "a", 1e39), ("xgboost", "y", 1e160), ("ridge", "a", -1e160)],
)
def test_a_number_too_large_for_the_model(table, saved, model, name, value):  # noqa: F811
    table.loc[3, name] = value
    command = "select", saved(table), *QUICK, "--model", model, "--n-features", 1
    done = run(*command)
    assert (done.exit_code, f"{name!r} holds {value!r}" in done.stderr) == (1, True)
    assert f"--missing={value!r}" in done.stderr
    assert json.loads(run(*command, f"--missing={value!r}", "--json").stdout)["selected"] in (
        ["b"],
        ["kind"],
    )
