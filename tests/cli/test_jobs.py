import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

from dfeatsel import SelectionResult, load_result
from dfeatsel.cli.job_files import read_job
from dfeatsel.workflow.estimators import choose_model
from tests.cli.test_commands import answer_of, no_drawing, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_drawing")
ROOT = Path(__file__).parents[2]
JOB = """version = 2
[data]
path = "table.csv"
target = "y"
[model]
name = "linear"
[method]
name = "forward"
[validation]
cv = 2
[cluster]
n_jobs = 1
[output]
folder = "out"
"""


class Moody(Ridge):
    """Prints, fails on a column of large numbers, and can be made to hang halfway."""

    def fit(self, X, y):
        print("fitting")
        if abs(X).max(axis=None) > 1000:
            raise ValueError("too large")
        if X.shape[1] == 2 and "HANG_FILE" in os.environ:
            Path(os.environ["HANG_FILE"]).touch()
            time.sleep(100)
        return super().fit(X, y)


MOODY = 'name = "linear"', 'class = "tests.cli.test_jobs.Moody"\nprepare = "none"'


@pytest.fixture
def job(tmp_path, X, noise):
    def write(*changes, table=None):
        text = JOB
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "job.toml").write_text(text)
        table = X.assign(y=X.a + X.b + noise) if table is None else table
        table.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "job.toml"

    return write


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_resuming_and_changes_since_the_previous_run(job, X, noise):
    first, again = answer_of("run", job()), answer_of("run", job())
    assert (first["selected"], first["gained"]) == (["a", "b"], None)
    assert (again["n_computed"], again["gained"], again["lost"]) == (0, [], [])
    changed = answer_of("run", job(table=X.assign(y=X.a + X.c + noise)))
    assert (changed["gained"], changed["lost"]) == (["c"], ["b"])


def test_any_model_and_several_methods(job, tmp_path):
    model = 'class = "sklearn.svm.SVR"\nparams = { kernel = "linear", C = 0.5 }'
    methods = "".join(
        f'[[method]]\nname = "{name}"\nn_features = {size}\n'
        for name, size in [("forward", [1, 2]), ("mrmr", 2), ("mrmr", 3)]
    )
    changes = ('name = "linear"', model), ('[method]\nname = "forward"', methods)
    answer = answer_of("run", job(*changes, ("[output]", "[search]\nmin_votes = 3\n[output]")))
    assert answer["selected"] == ["a", "b"]
    assert [*load_result(tmp_path / "out").tables["votes"]] == [
        "forward",
        "mrmr",
        "mrmr 2",
        "votes",
    ]


def test_a_degraded_run_leaves_the_last_good_output(job, X, noise, tmp_path):
    out = tmp_path / "out"
    answer_of("run", job())
    good = files_in(out)
    assert run("run", job(table=X.assign(y=noise))).exit_code == 3
    assert load_result(out / "degraded").selected == []

    skipping = MOODY, ("[output]", '[search]\non_error = "skip"\n[output]')
    one = '"forward"', '"forward"\nn_features = 1'
    done = run("run", job(*skipping, one, table=X.assign(y=X.a + noise, d=X.d * 1e6)), "--json")
    assert done.exit_code == 3
    assert "too large" in json.loads(done.stdout)["notes"][0]

    done = run("run", job(("[output]", "[search]\nmax_time = 1e-9\n[output]")))
    assert (done.exit_code, files_in(out)) == (3, good)

    replacing = ('folder = "out"', 'folder = "out"\non_degraded = "replace"')
    assert run("run", job(replacing, table=X.assign(y=noise))).exit_code == 3
    assert load_result(out).selected == []
    assert not (out / "degraded").exists()


def test_a_failed_write_replaces_nothing(job, X, noise, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    answer_of("run", job())
    good = files_in(tmp_path / "out")
    monkeypatch.setattr(SelectionResult, "to_html", fail)
    done = run("run", job(table=X.assign(y=X.c + noise)))
    assert (done.exit_code, files_in(tmp_path / "out")) == (1, good)
    assert "No space left" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 2", "", "no version"),
        ("version = 2", "version = 3", "version 3"),
        ("[data]", "[data", "not TOML"),
        ("target =", "tagret =", "data: Unknown key 'tagret'. Did you mean 'target'?"),
        ("[validation]", "[validate]", "Did you mean 'validation'?"),
        ('folder = "out"', "", "output.folder: This is required"),
        ('"out"', '"memory://out"', "not a URL"),
        ("cv = 2", 'cv = "2"', "validation.cv"),
        ('"forward"', '"froward"', "Did you mean 'forward'?"),
        ('"forward"', '"forward"\nparams = { toll = 1 }', "Did you mean 'tol'?"),
        ('name = "linear"', 'class = "sklearn.svm.Nothing"', "Cannot import"),
        ('name = "linear"', 'class = "pathlib.Path"', "not a scikit-learn estimator"),
        ('name = "linear"', 'class = "xgboost.XGBRegressor"\nparams.dept = 1', "no parameter"),
    ],
)
def test_a_wrong_job_stops_before_any_work(job, tmp_path, old, new, cause):
    done = run("run", job((old, new)))
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_version_1_keeps_its_method_and_model(job):
    def defaults(version, *changes):
        unnamed = ('name = "linear"', ""), ('name = "forward"', "")
        read = read_job(job(("version = 2", f"version = {version}"), *unnamed, *changes))
        model = choose_model(read)
        return read.method[0].name, model.label, model.prepare

    sized = "[method]", "[method]\nn_features = 2"
    own = "[model]", '[model]\nclass = "lightgbm.LGBMRegressor"'
    assert defaults(1) == ("boruta", "xgboost", "codes")
    assert defaults(1, ("[model]", ""), ("[method]", "")) == ("boruta", "xgboost", "codes")
    assert defaults(1, sized, own) == ("forward", "lightgbm.LGBMRegressor", "scale")
    assert defaults(2) == defaults(2, sized) == ("auto", "boosted trees", "trees")
    assert defaults(2, own) == ("auto", "lightgbm.LGBMRegressor", "native")


def test_a_stored_version_2_job():
    read = read_job(ROOT / "tests/stored/v2/job.toml")
    assert (read.method[0].name, read.method[0].max_loss) == ("auto", 0.002)
    assert (read.validation.gap, read.data.reading.missing) == ("30D", ("-200",))


def test_advice_names_the_jobs_keys(job):
    done = run("run", job(("cv = 2", "cv = 2\ngap = 5")))
    assert "with data.time_column." in done.stderr


def test_the_documented_job_is_valid(tmp_path):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)[1]
    (tmp_path / "job.toml").write_text(example)
    assert run("run", tmp_path / "job.toml", "--check").exit_code == 0


def test_credentials_reach_no_log_or_result(job, X, noise, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "dfeatsel.workflow.preparation.opening.load_table", lambda _: X.assign(y=X.a + X.b + noise)
    )
    done = run("run", job(("table.csv", "memory://me:secret@store/table.csv?token=secret")))
    written = b"".join(files_in(tmp_path / "out").values())
    assert b"store/table.csv" in written
    assert b"secret" not in written + done.output.encode()


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_job_finishes_with_the_same_result(job, tmp_path):
    whole = answer_of("run", job(MOODY, ('"out"', '"whole"')))
    path, hanging = job(MOODY), tmp_path / "hanging"
    command = [sys.executable, "-m", "dfeatsel", "run", path]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"HANG_FILE": hanging}) as process:
        try:
            while not hanging.exists() and process.poll() is None:
                time.sleep(0.05)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert files_in(tmp_path / "out") == {}
    resumed = answer_of("run", path)
    assert 0 < resumed["n_computed"] < whole["n_computed"]
    for fact in ("selected", "cv_score", "holdout_score"):
        assert resumed[fact] == whole[fact]


@pytest.mark.parametrize("version", [1, 2])
def test_version_1_splits_by_groups_alone(job, version):
    changes = ("version = 2", f"version = {version}"), ("[data]", '[data]\ngroup_column = "a"')
    assert read_job(job(*changes)).validation.shuffle == (version == 1)
