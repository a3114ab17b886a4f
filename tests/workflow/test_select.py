"""`select` and its `Study`, on each kind of table and with each kind of model."""

import json

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import dfeatsel
from dfeatsel.workflow.spelling import respelled
from tests.cli.test_commands import answer_of, no_drawing  # noqa: F401

QUICK = {"cv": 2, "n_jobs": 1}
LINEAR = {"model": "linear", "method": "forward", **QUICK}
FACTS = "selected", "holdout_score", "holdout_loss_interval", "cv_score"


@pytest.fixture
def table(X, rng, noise):
    kind = rng.choice(["x", "z"], len(X))
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, len(X)), "D")
    return X.round(4).assign(kind=kind, day=day, y=(X.b + 2 * (kind == "x") + noise).round(4))


def facts(summary):
    return [summary[fact] for fact in FACTS]


def test_every_way_in_gives_the_same_answer(table, tmp_path, request, no_drawing):  # noqa: F811
    table.to_csv(tmp_path / "t.csv", index=False)
    job = 'version = 2\n[data]\npath = "t.csv"\ntarget = "y"\n[output]\nfolder = "out"\n'
    (tmp_path / "job.toml").write_text(job)
    before = table.copy()
    expected = dfeatsel.select(table, "y").summary()
    pd.testing.assert_frame_equal(table, before)
    assert (expected["selected"], expected["method"]) == (["b", "kind"], "auto")

    as_read = pd.read_csv(tmp_path / "t.csv")
    for data in (pl.from_pandas(table), as_read, dd.from_pandas(table, 3), tmp_path / "t.csv"):
        assert facts(dfeatsel.select(data, "y", n_jobs=1).summary()) == facts(expected)
    assert facts(answer_of("select", tmp_path / "t.csv", "--target", "y")) == facts(expected)
    assert facts(answer_of("run", tmp_path / "job.toml")) == facts(expected)
    client = request.getfixturevalue("one_thread_client")
    on_cluster = dfeatsel.select(pa.table(table), "y")
    assert facts(on_cluster.summary()) == facts(expected)
    assert on_cluster.result.tables["run"]["value"]["Dashboard"] == client.dashboard_link


def test_transform_keeps_the_kind_of_table_and_its_values(table):
    study = dfeatsel.select(table, "y", **LINEAR)
    new = table.iloc[:, ::-1].astype({"kind": "category", "b": "float32"})
    expected = new[["b", "kind"]]
    pd.testing.assert_frame_equal(study.transform(new), expected)
    assert study.transform(pl.from_pandas(new)).equals(pl.from_pandas(expected))
    assert study.transform(pa.table(new)).equals(pa.table(expected))
    lazy = study.transform(dd.from_pandas(table, 2))
    assert (lazy.npartitions, [*lazy.compute()]) == (2, ["b", "kind"])
    with pytest.raises(ValueError, match="lacks the selected column.*'b'"):
        study.transform(new.drop(columns="b"))


@pytest.mark.parametrize("names", [range(7), [("x", at) for at in range(7)]])
def test_names_that_are_not_text_survive(table, names, tmp_path, no_drawing):  # noqa: F811
    table = table.assign(a=2 * table.b).set_axis(pd.Index(names), axis=1)
    study = dfeatsel.select(table, names[6], drop=names[2], **LINEAR)
    study.save(tmp_path)
    for each in (study, dfeatsel.load_study(tmp_path)):
        assert each.selected == [names[0], names[4]] == [*each.transform(table)]
        assert each.reasons["stand_in"].to_dict()[names[1]] == names[0]
        assert each.reasons["reason"].to_dict()[names[2]] == "dropped"


def test_every_column_has_a_reason(table, rng, tmp_path):
    n = len(table)
    table = table.assign(
        like_b=np.exp(table.b + rng.normal(0, 0.3, n)),
        like_kind=table.kind.map({"x": "p", "z": "q"}).mask(rng.random(n) < 0.02, "r"),
        flag=(table.kind == "x") ^ (rng.random(n) < 0.02),
        band=pd.cut(table.b, [-9, -0.5, 0.5, 9], labels=["low", "middle", "high"]),
        customer=[f"{7590 + at}-{''.join(rng.permutation([*'VHUEG']))}" for at in range(n)],
        same=1,
        shop=table.index // 4,
        weight=1.0,
    )
    roles = {"group_column": "shop", "weight_column": "weight", "time_column": "day"}
    study = dfeatsel.select(table, "y", drop="c", keep="d", **roles, **LINEAR)
    expected = {
        "a": ["adds nothing", None],
        "b": ["needed", None],
        "c": ["dropped", None],
        "d": ["always kept", None],
        "kind": ["needed", None],
        "day": ["time column", None],
        "like_b": ["replaced", "b"],
        "like_kind": ["replaced", "kind"],
        "flag": ["replaced", "kind"],
        "band": ["replaced", "b"],
        "customer": ["identifier", None],
        "same": ["constant", None],
        "shop": ["group column", None],
        "weight": ["weight column", None],
    }
    assert study.reasons[["reason", "stand_in"]].T.to_dict("list") == expected
    assert not any("amounts" in note for note in study.summary()["notes"])

    out = tmp_path / "new" / "out"
    study.save(out)
    loaded = dfeatsel.load_study(out)
    assert loaded.summary() == study.summary() == json.loads((out / "summary.json").read_text())
    pd.testing.assert_frame_equal(loaded.reasons, study.reasons)
    written = pd.read_csv(out / "features.csv", index_col="feature")
    assert written["reason"].to_dict() == study.reasons["reason"].to_dict()
    assert "Keep 3 of the 14 columns" in repr(loaded)
    assert "Keep 3 of the 14 columns" in loaded._repr_html_()


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        XGBRegressor(n_estimators=15, max_depth=3),
        LGBMRegressor(n_estimators=20, min_child_samples=5, verbose=-1),
        HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=5),
        CatBoostRegressor(iterations=15, depth=3, learning_rate=0.4, verbose=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_bare_estimator_gets_its_preparation(table, model):
    table = table[["a", "b", "kind", "y"]].copy()
    table.loc[:4, "b"], table.loc[5:7, "kind"] = np.nan, None
    before = model.get_params()
    study = dfeatsel.select(table, "y", model=model, n_features=2, **QUICK)
    assert study.selected == ["b", "kind"]
    assert study.summary()["holdout_score"] > 0.7
    assert len(study.result.tables["importances"]) == 2
    assert repr(model.get_params()) == repr(before)


def test_a_booster_sees_categories_and_unscaled_missing_values(table):
    class Spy(XGBRegressor):
        def fit(self, X, y):
            seen.append(X)
            return super().fit(X, y)

    seen, table = [], table[["b", "kind", "y"]].assign(b=(table.b + 100).mask(table.index < 9))
    dfeatsel.select(table, "y", **LINEAR | {"model": Spy(n_estimators=2)})
    both = [X for X in seen if X.shape[1] == 2]
    assert all(X.kind.dtype == "category" and X.b.mean() > 90 for X in both)
    assert any(X.b.isna().any() for X in both)


def test_a_pipeline_sees_the_raw_columns(table):
    table = table.assign(
        row=range(len(table)),
        review=[f"{kind * 3} number{at}" for at, kind in enumerate(table.kind)],
        code=np.resize(["007", "010"], len(table)),
    ).drop(columns="kind")
    steps = make_column_transformer(
        (CountVectorizer(vocabulary=["xxx"]), "review"),
        (CountVectorizer(vocabulary=["007"]), "code"),
        ("passthrough", ["row", "a", "b"]),
    )
    study = dfeatsel.select(table, "y", **LINEAR | {"model": make_pipeline(steps, Ridge())})
    assert study.selected == ["b", "review"]
    assert study.reasons.loc["row", "reason"] == "identifier"
    assert {*study.result.tables["importances"].index} == {"b", "review"}


def test_parameters_by_position_follow_the_selected_columns(table):
    table = table[["a", "b", "c", "y"]].assign(y=-table.b)
    model = XGBRegressor(n_estimators=15, monotone_constraints=(1, -1, 1))
    study = dfeatsel.select(table, "y", model=model, method="f_test", n_features=1, **QUICK)
    assert min(study.result.score, study.summary()["holdout_score"]) > 0.9
    assert study.result.tables["importances"].loc["b", "mean"] > 1


def test_a_shuffled_dask_frame_that_is_streamed(table):
    frame = dd.from_pandas(table, 3).sort_values("c")
    with dask.config.set({"dfeatsel.load-limit": 4000}):
        study = dfeatsel.select(frame, "y", **LINEAR)
    assert (study.selected, study.summary()["holdout_score"] > 0.95) == (["b", "kind"], True)


def test_a_selector_as_the_method(table):
    selector = dfeatsel.RFE(LinearRegression(), n_features_to_select=2)
    study = dfeatsel.select(table, "y", method=selector, n_jobs=1)
    assert study.selected == ["b", "kind"]
    assert study.result.tables["run"]["value"]["Model"] == "LinearRegression"
    assert not hasattr(selector, "result_")
    study = dfeatsel.select(table, "y", method=dfeatsel.AutoSelector(max_loss=0.7, cv=2), n_jobs=1)
    assert (len(study.selected), study.summary()["max_loss"]) == (1, 0.7)


def test_class_weights_and_scorers_may_name_the_users_labels(table):
    table["y"] = np.where(table.b > 0, "lost", "won")
    model = LogisticRegression(class_weight={"lost": 2, "won": 1})
    scoring = make_scorer(f1_score, pos_label="lost")
    study = dfeatsel.select(table, "y", **LINEAR | {"model": model}, scoring=scoring)
    assert (study.selected, study.summary()["holdout_score"] > 0.9) == (["b"], True)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.assign(y="yes"), {}, "only one class"),
        (lambda t: t.assign(y=1.5), {}, "'y' is constant"),
        (lambda t: t[:6], {}, "too few rows: 6"),
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t[["y"]], {}, "No column is left"),
        (lambda t: t[["y"]].assign(a=1, row=t.index), {}, "No column is left.*'a'.*'row'.*keep="),
        (lambda t: t.rename(columns={"a": "b"}), {}, "duplicate column names: 'b'"),
        (lambda t: t, {"max_loss": -0.1}, "^max_loss=: .*greater than or equal to 0"),
        (lambda t: t, {"gap": 3}, "with time_column="),
        (lambda t: t, {"params": {"max_iter": 3}}, 'Add method="boruta"'),
        (lambda t: t, {"model": Ridge}, "an estimator such as"),
        (lambda t: t, {"model": "rigde"}, "Did you mean 'ridge'"),
        (lambda t: t, {"method": Ridge()}, "one of dfeatsel's selectors"),
        (lambda t: t, {"drop": "--drop"}, "no column '--drop'"),
    ],
)
def test_bad_input_names_its_cause(table, change, options, cause):
    with pytest.raises(ValueError, match=cause):
        dfeatsel.select(change(table), "y", **options)


def test_an_array_or_an_unknown_option_is_refused(table):
    with pytest.raises(TypeError, match="named columns"):
        dfeatsel.select(table.to_numpy(), 0)
    with pytest.raises(TypeError, match="Did you mean 'max_loss'"):
        dfeatsel.select(table, "y", maxloss=1)


@pytest.mark.parametrize(
    ("written", "python", "job"),
    [
        ("use --shuffle.", "use shuffle=True.", "use validation.shuffle = true."),
        ("give --no-header", "give header=False", "give data.header = false"),
        ("give --missing=-200.", "give missing=[-200].", "give data.missing = [-200]."),
        ("--text-column 'a b' if", "text_columns=['a b'] if", "data.text_columns = ['a b'] if"),
        ("with --decimal , or", 'with decimal="," or', 'with data.decimal = "," or'),
        ("--task regression and", 'task="regression" and', 'data.task = "regression" and'),
        ("Set max_rows", "Set max_rows", "Set data.max_rows"),
        ("it's '--cv' or --cv.", "it's '--cv' or cv=.", "it's '--cv' or validation.cv."),
    ],
)
def test_options_are_spelled_for_the_interface(written, python, job):
    assert (respelled(written, "python"), respelled(written, "job")) == (python, job)
    assert respelled(written, "command") == written.replace("max_rows", "--max-rows")
