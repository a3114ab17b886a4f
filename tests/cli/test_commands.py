import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.impute import SimpleImputer

from dfeatsel import SelectionResult, load_result
from dfeatsel.cli.main import main
from dfeatsel.importance.names import MEASURES, as_measure
from dfeatsel.workflow.models import with_scaling

QUICK = ("--target", "y", "--cv", 2, "--n-jobs", 1)
LINEAR = (*QUICK, "--model", "linear", "--method", "forward")


def run(*arguments):
    return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


def answer_of(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


@pytest.fixture
def table(X, rng, noise):
    X = X.assign(kind=rng.choice(["x", "z"], len(X)))
    return X.assign(y=X.b + 2 * (X.kind == "x") + noise)


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


@pytest.fixture
def no_drawing(monkeypatch):
    """Drawing is most of the time of a small run."""
    monkeypatch.setattr(SelectionResult, "to_html", lambda _, path: path.write_text(""))


def test_demo():
    done = run("demo")
    assert done.exit_code == 0
    assert "optimistic" in done.stdout
    assert "all features" in done.stdout


def test_help_imports_nothing_heavy():
    check = (
        "import sys; from dfeatsel.cli.main import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "print({'numpy', 'dask', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).endswith("set()\n")


def test_names_match_the_library():
    assert [as_measure(name).name for name in MEASURES] == [*MEASURES]


@pytest.mark.parametrize("method", [None, "boruta"])
def test_a_messy_table(table, saved, rng, method):
    table = table.assign(row=range(len(table)), same=1, flag=rng.random(len(table)) < 0.5)
    table.loc[:9, "a"], table.loc[10:12, "kind"] = np.nan, None
    table.loc[13, "y"], table.loc[14, "c"] = np.nan, np.inf
    answer = answer_of("select", saved(table), *QUICK, *["--method", method] * bool(method))
    assert answer["selected"] == ["b", "kind"]
    assert answer["method"].startswith("Boruta" if method else "auto")
    assert (
        min(answer["cv_score"], answer["holdout_score"]) > 0.7 > answer["holdout_score_no_features"]
    )
    notes = " ".join(answer["notes"])
    for fact in ("identifiers", "'row'", "'same'", "1 row with no 'y'", "Infinite"):
        assert fact in notes


@pytest.mark.parametrize("model", ["linear", "ridge", "logistic", "forest", "xgboost"])
def test_each_model(table, saved, model):
    if model == "logistic":
        table["y"] = (table.y > 1).map({True: "yes", False: "no"})
    fewer = ["--model-param", "n_estimators=15"] * (model in ("forest", "xgboost"))
    options = "--method", "forward", "--model", model, "--n-features", 2
    answer = answer_of("select", saved(table), *QUICK, *options, *fewer)
    assert (answer["method"], answer["selected"]) == ("forward", ["b", "kind"])
    assert min(answer["cv_score"], answer["holdout_score"]) > 0.8
    assert model == "forest" or answer["engine"] != "refit"


@pytest.mark.parametrize(
    "method",
    [
        "auto",
        "backward",
        "floating_forward --n-features 1-3 --race",
        "floating_backward --n-features 0.4",
        "exhaustive --n-features 2",
        "stepwise --param criterion=bic",
        "rfe --n-features 2 --measure permutation",
        "rfecv",
        "pruning --measure shap",
        "stability --n-features 2 --measure f_test --param n_resamples=4",
        "consensus --n-features 2 --voter forward --voter stepwise --voter mrmr",
        "boruta --measure model",
        "lasso --n-features 2",
        "drop_column",
    ],
)
def test_each_method_with_dates_weights_and_groups(table, saved, rng, method):
    days = pd.to_timedelta(rng.integers(0, 400, len(table)), "D")
    table = table.drop(columns="d").assign(
        day=pd.Timestamp("2024-01-01") + days, w=rng.uniform(1, 2, len(table)), g=table.index // 4
    )
    roles = "--weight-column", "w", "--group-column", "g"
    answer = answer_of("select", saved(table), *LINEAR, *roles, "--method", *method.split())
    assert answer["selected"] == ["b", "kind"]
    assert answer["n_candidates"] == 5
    assert min(answer["cv_score"], answer["holdout_score"]) > 0.9


def test_a_date_is_one_feature(table, saved, rng, tmp_path, no_drawing):
    day = pd.Series(rng.permutation(pd.date_range("2024-01-01", periods=len(table))))
    table = table.assign(day=day, y=table.y + day.dt.day_of_week)
    answer = answer_of("select", saved(table), *LINEAR, "--out", tmp_path / "out")
    assert answer["selected"] == ["b", "kind", "day"]
    assert load_result(tmp_path / "out").path.set_index("n_features").features[1] == ("day",)


def test_parquet_on_a_cluster(table, tmp_path, one_thread_client):
    table.astype({"kind": "category", "a": "Float64"}).to_parquet(tmp_path / "t.parquet")
    address = one_thread_client.scheduler.address
    answer = answer_of("select", tmp_path / "t.parquet", *LINEAR, "--scheduler", address)
    assert answer["selected"] == ["b", "kind"]
    done = run("select", tmp_path / "t.parquet", *LINEAR, "--scheduler", address)
    assert f"Dashboard: {one_thread_client.dashboard_link}" in done.stderr


def test_the_default_method(table, saved):
    options = "select", saved(table), *QUICK, "--model", "linear", "--n-features", 2
    assert answer_of(*options)["method"] == "auto"
    assert answer_of(*options, "--race")["method"].startswith("forward")


def test_stepwise_refuses_several_classes(table, saved):
    path = saved(table.assign(y=np.resize(["p", "q", "r"], len(table))))
    done = run("select", path, *QUICK, "--method", "stepwise")
    assert (done.exit_code, "3 classes" in done.stderr) == (1, True)


def test_no_holdout_and_nothing_selected(table, saved, noise):
    path = saved(table.assign(y=noise))
    answer = answer_of("select", path, *LINEAR, "--method", "stepwise", "--holdout", 0)
    assert (answer["selected"], answer["holdout_score"], answer["degraded"]) == ([], None, True)
    assert answer["cv_score"] < 0.01


def test_reading_options(table, saved):
    table.loc[:4, "y"] = -200
    path = saved(table, sep="|", decimal=",")
    options = "--separator", "|", "--decimal", ",", "--missing", "-200"
    answer = answer_of("select", path, *LINEAR, *options, "--keep", "a")
    assert answer["selected"] == ["a", "b", "kind"]
    assert any("5 rows with no 'y'" in note for note in answer["notes"])


def test_outputs_report_and_apply(table, saved, tmp_path):
    table = table.rename(columns={"b": "=1+1", "kind": "\x1b[31mkind"})
    out, path = tmp_path / "new" / "out", saved(table)
    done = run("select", path, *LINEAR, "--method", "stepwise", "--out", out)
    assert "\\x1b[31mkind" in done.stdout
    assert "optimistic" in done.stdout
    result = load_result(out)
    assert {"holdout", "notes", "run", "importances"} <= result.tables.keys()
    assert result.tables["holdout"].index.name == "r2"
    assert "\n'=1+1,True," in (out / "features.csv").read_text()

    (out / "report.html").unlink()
    assert run("report", out).exit_code == 0
    assert "=1+1" in (out / "report.html").read_text("utf-8")

    assert run("apply", out, path, "--out", tmp_path / "o.parquet", "--keep", "y").exit_code == 0
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "o.parquet"), table[["y", *result.selected]]
    )
    assert "--escape-formulas" in run("apply", out, path, "--out", tmp_path / "o.csv.gz").stderr
    assert [*pd.read_csv(tmp_path / "o.csv.gz")] == result.selected
    run("apply", out, path, "--out", tmp_path / "o.csv", "--escape-formulas")
    assert (tmp_path / "o.csv").read_text().startswith("'=1+1,")

    before, lacking = path.read_bytes(), saved(table[["a", "y"]], "lacking.csv")
    for arguments, cause in [
        (["apply", out, path, "--out", path], "overwrite the input"),
        (["apply", out, path, "--out", tmp_path / "o.doc"], "format"),
        (["apply", out, lacking, "--out", tmp_path / "o.csv"], "no column '=1+1'"),
        (["report", out, "--out", out / "result.json"], "overwrite the input"),
        (["report", out, "--out", path], "did not write it"),
        (["apply", out, path, "--out", out / "features.csv"], "belongs to a saved result"),
        (["report", tmp_path], "no result"),
    ]:
        done = run(*arguments)
        assert (done.exit_code, cause in done.stderr) == (1, True)
    assert path.read_bytes() == before


def test_importance(table, saved, tmp_path):
    options = *QUICK, "--model", "ridge", "--bootstrap", 5, "--out", tmp_path / "out"
    first, second, *_ = answer_of("importance", saved(table), *options)["importances"]
    assert {first["feature"], second["feature"]} == {"b", "kind"}
    assert 0 < first["ci_low"] < first["ci_high"]
    assert len(pd.read_csv(tmp_path / "out" / "importances.csv")) == 5
    done = run("importance", saved(table), *QUICK, "--method", "pearson")
    assert re.search(r"^kind +0\.\d", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("mistake", "code", "cause"),
    [
        ("--target Y", 1, "Did you mean 'y'?"),
        ("--drop y", 2, "is the target"),
        ("--target kind", 1, "cannot predict classes"),
        ("--model logistic", 1, "--task regression"),
        ("--target kind --task regression", 1, "holds text"),
        ("--n-features many", 2, "--n-features"),
        ("--n-features 99", 1, "the table has 5 to choose from"),
        ("--method boruta --n-features 2", 2, "finds the number"),
        ("--method rfecv --n-features 2", 2, "'best'"),
        ("--max-loss -1", 2, "--max-loss"),
        ("--gap 5", 1, "--time-column"),
        ("--method auto --param max_iter=5", 2, "Add --method boruta"),
        ("--method auto --param patience=5", 2, "Add --method forward"),
        ("--method auto --model incremental", 2, "Add --method forward"),
        ("--measure shap", 2, "does not apply"),
        ("--method lasso --max-time 5", 2, "does not apply"),
        ("--scoring r3", 2, "Did you mean 'r2'?"),
        ("--param patiense=2", 2, "Did you mean 'patience'?"),
        ("--model xgboost --model-param max_dept=2", 2, "Did you mean 'max_depth'?"),
        ("--method mrmr --scoring roc_auc", 1, "does not suit"),
        ("--method mrmr --model-param fit_intercept=maybe", 1, "'fit_intercept' parameter"),
        ("--holdout 1", 2, "--holdout"),
        ("--holdout nan", 2, "--holdout"),
        ("--holdout 0.999", 1, "too few"),
        ("--cv 150", 1, "200 usable rows"),
        ("--time-column kind", 1, "dates or numbers"),
        ("--group-column kind", 1, "1 group"),
        ("--weight-column a", 1, "from 0 up"),
        ("--drop a --drop b --drop c --drop d --drop kind", 1, "No column is left"),
    ],
)
def test_mistakes_name_their_cause(table, saved, mistake, code, cause):
    done = run("select", saved(table), *LINEAR, *mistake.split(), "--json")
    assert (done.exit_code, done.stdout) == (code, "")
    assert cause in done.stderr


def test_an_absent_scheduler_and_its_password(table, saved, monkeypatch):
    import distributed

    def refuse(address, **_):
        raise OSError(f"Timed out trying to connect to {address}")

    monkeypatch.setattr(distributed, "Client", refuse)
    done = run("select", saved(table), *LINEAR, "--scheduler", "tcp://me:secret@127.0.0.1:1")
    assert done.exit_code == 4
    assert "127.0.0.1" in done.stderr
    assert "secret" not in done.stderr


def test_the_commands_imputer_gives_scikit_learns_medians(X, rng):
    X = X.mask(rng.random(X.shape) < 0.2).assign(d=np.nan)
    ours = with_scaling("passthrough")["prepare"].transformers[0][1][0]
    theirs = SimpleImputer(strategy="median", keep_empty_features=True)
    np.testing.assert_array_equal(ours.fit_transform(X), theirs.fit_transform(X))
