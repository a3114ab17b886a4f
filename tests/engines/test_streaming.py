"""Dask collections, loaded on each worker or streamed, give what the table in memory gives."""

import os
import signal
import tracemalloc
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from dfeatsel import (
    RFECV,
    BorutaSelector,
    ImportanceSelector,
    SequentialFeatureSelector,
    StepwiseSelector,
    feature_importance,
    permutation_importance,
)
from dfeatsel.core.errors import ChangedFileError, TooLargeError
from dfeatsel.data.partitioned.partitions import Partitions
from dfeatsel.data.partitioned.sources import open_partitioned
from dfeatsel.engines.streaming import scoring
from dfeatsel.importance import MRMR, Permutation
from tests.conftest import local_cluster
from tests.helpers import assert_same_result, mixed_pipeline, scores_by_subset, select

N_ROWS = 300


def streaming(limit=1):
    return dask.config.set({"dfeatsel.load-limit": limit})


def partitioned(values, cuts=(40, 40, 170)):
    """The default has an empty partition. Each partition knows only its own categories."""
    bounds = [0, *sorted(cuts), len(values)]
    parts = [values.iloc[a:b] for a, b in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007
    if isinstance(values, pd.DataFrame) and "kind" in values:
        parts = [part.astype({"kind": str}).astype({"kind": "category"}) for part in parts]
    return dd.from_map(lambda part: part, parts, meta=parts[-1][:0], enforce_metadata=False)


def make_table(seed=0, n_classes=0):
    """Sorted by a category, so that partitions lack some."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(N_ROWS, 4)) * [1, 50, 1, 1] + [0, 1e3, 0, 0], columns=[*"abcd"]
    )
    X["kind"] = pd.Categorical(np.sort(rng.choice(list("uvw"), N_ROWS)))
    y = X.a + X.b / 80 + (X.kind == "v") + rng.normal(size=N_ROWS)
    X.loc[::11, "a"] = np.nan
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


@contextmanager
def summing(is_on=True):
    """Score from sums over partitions, as a large table does."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_MOST_GATHERED", 0 if is_on else 10**6)
        yield


@settings(max_examples=12)
@given(st.integers(0, 2**30), st.lists(st.integers(1, N_ROWS - 1), max_size=3), st.data())
def test_sequential_search_is_the_same_however_partitioned(seed, cuts, data):
    n_classes = data.draw(st.sampled_from([0, 2, 3]))
    X, y = make_table(seed, n_classes)
    model = LogisticRegression(tol=1e-8, class_weight="balanced") if n_classes else Ridge()
    metrics = (
        ["neg_log_loss", "f1_macro", "accuracy"] if n_classes else ["r2", "neg_mean_absolute_error"]
    )
    splitters = [3, KFold(2, shuffle=True), GroupKFold(2), TimeSeriesSplit(2)]
    cv = data.draw(
        st.sampled_from(splitters + [StratifiedKFold(2, shuffle=True)] * bool(n_classes))
    )
    params = {"groups": X.index % 7} if isinstance(cv, GroupKFold) else {}
    params |= {"sample_weight": 1 + X.index % 3} if data.draw(st.booleans()) else {}
    options = {
        "direction": data.draw(st.sampled_from(["forward", "backward"])),
        "scoring": data.draw(st.sampled_from(metrics)),
        "fit_params": params,
        "cv": cv,
        "random_state": 0,
    }
    model = mixed_pipeline(model, sparse_output=False)
    expected = select(model, X, y, 3, **options)
    lazy = partitioned(X, cuts), partitioned(y, [99])
    with streaming(), summing(data.draw(st.booleans())):
        streamed = select(model, *lazy, 3, **options)
    assert "over partitions" in streamed.engine
    assert "streamed" in streamed.engine_reason
    assert_same_result(streamed, expected, 1e-7)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_ranking_metrics_come_from_histograms(rng, scoring):
    X = rng.normal(size=(30_000, 3))
    y = (X @ [1, 0.3, 0] + rng.logistic(size=len(X)) > 1) * 1
    options = {"scoring": scoring, "cv": 2}
    with streaming(), summing():
        streamed = select(LogisticRegression(), da.from_array(X, (7000, 2)), y, 2, **options)
    assert_same_result(
        streamed,
        select(LogisticRegression(), X, y, 2, **options),
        2e-5 if scoring == "roc_auc" else 5e-4,
    )


@pytest.mark.parametrize("by_histogram", [False, True])
@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3)], ids=["k-fold", "always in training"])
@pytest.mark.parametrize("outlier", [1e13, -1e10])
def test_one_huge_cell_does_not_blur_streamed_logistic_regression(rng, outlier, cv, by_histogram):
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=[*"abc"])
    y = 2 * X.a + X.b + rng.logistic(size=len(X)) > 0
    X.loc[np.flatnonzero(y == (outlier > 0))[0], "a"] = outlier
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=1000))
    options = {"scoring": "roc_auc", "cv": cv}
    with streaming(), summing(by_histogram):
        result = select(model, partitioned(X), y, 1, **options)
        # Two columns cannot be loaded here, so the engine must go on serving them.
        assert len(select(model, partitioned(X), y, 2, **options).selected) == 2
    assert result.engine == "logistic over partitions"
    expected = cross_val_score(model, X[["a"]], y, **options)
    np.testing.assert_allclose(scores_by_subset(result)["a",], expected, atol=1e-9)


@pytest.mark.parametrize("limit", [1, 10**9])
def test_on_a_cluster_from_files_with_a_checkpoint(connect, tmp_path, limit, monkeypatch):
    X, y = make_table(n_classes=2)
    partitioned(X.assign(y=y)).to_parquet(tmp_path / "table")
    frame = open_partitioned(str(tmp_path / "table"))
    model = mixed_pipeline(LogisticRegression(tol=1e-8))
    selector = RFECV(
        model, step=3, cv=2, scoring="neg_log_loss", checkpoint=tmp_path / "checkpoint"
    )
    monkeypatch.setattr(Partitions, "load", lambda *_: pytest.fail("the client read the table"))
    with connect(), streaming(limit):
        first, again = (selector.fit(frame[list(X)], frame["y"]).result_ for _ in range(2))
    assert ("streamed" if limit == 1 else "loaded on each worker") in first.engine_reason
    assert again.n_computed == 0
    assert_same_result(first, selector.set_params(checkpoint=None).fit(X, y).result_, 1e-7)


@pytest.mark.parametrize("prepare", [lambda X: X.persist(), lambda X: X.sort_values("d")])
def test_persisted_and_shuffled_frames(client, X, noise, prepare):
    frame = prepare(dd.from_pandas(X.assign(y=X.b + noise), 4))
    with streaming():
        assert select(LinearRegression(), frame[list(X)], frame["y"]).selected == ["b"]


@pytest.mark.parametrize("n_bootstrap", [0, 2])
@pytest.mark.parametrize(
    "method",
    [
        Permutation(2),
        "drop_column",
        "model",
        "pearson",
        "spearman",
        "f_test",
        "pca",
        "mrmr",
        "lasso",
    ],
    ids=str,
)
def test_measures_are_the_same(method, n_bootstrap):
    X, y = make_table()
    options = {
        "estimator": mixed_pipeline(Ridge(), sparse_output=False),
        "cv": 2,
        "random_state": 0,
    }
    options |= {"n_bootstrap": n_bootstrap, "sample_weight": 1 + X.index % 2}
    with streaming():
        streamed = feature_importance(partitioned(X), y, method, **options)
    expected = feature_importance(X, y, method, **options).importances
    np.testing.assert_allclose(
        streamed.importances, expected, atol=0.01 if method == "lasso" else 1e-8
    )


def test_stepwise_and_steps_that_need_whole_columns():
    X, y = make_table()
    model = make_pipeline(SimpleImputer(strategy="median"), RobustScaler(), Ridge(30))
    numbers = X.drop(columns="kind")
    with streaming():
        steps = StepwiseSelector().fit(partitioned(X), y).steps_
        streamed = select(model, partitioned(numbers), y, 2)
    pd.testing.assert_frame_equal(steps, StepwiseSelector().fit(X, y).steps_)
    assert_same_result(streamed, select(model, numbers, y, 2), 1e-8)


def test_permutation_of_a_column_by_which_the_files_are_sorted(X, noise):
    y, X = (X.a + X.b + noise)[X.a.argsort()], X.sort_values("a")
    model = RandomForestRegressor(3).fit(X, y)
    with streaming():
        streamed = permutation_importance(
            model, dd.from_pandas(X, 8, sort=False), y, n_repeats=2, random_state=0
        )
    expected = permutation_importance(model, X, y, n_repeats=2, random_state=0)
    np.testing.assert_allclose(streamed.importances, expected.importances, atol=1e-10)
    assert streamed.importances_mean[0] > 0.6


def test_any_estimator_gets_just_its_columns_or_a_refusal_that_names_max_rows(X, noise):
    model, lazy, y = DecisionTreeRegressor(random_state=0), partitioned(X), X.a + X.c + noise
    with streaming(200 * 8 * 2):
        streamed = select(model, lazy, y, 2, cv=2)
        with pytest.raises(TooLargeError, match="max_rows.*DaskXGB.*Incremental"):
            select(model, lazy, y, 3)
        with pytest.raises(TooLargeError, match="Boruta.*max_rows"):
            BorutaSelector().fit(lazy, y)
        sampled = select(model, lazy, y, 3, max_rows=100, random_state=0)
    assert_same_result(streamed, select(model, X, y, 2, cv=2))
    assert "a sample of 100 of 200 rows" in sampled.method
    assert_same_result(sampled, select(model, X, y, 3, max_rows=100, random_state=0))


def test_transform_stays_lazy(X, noise):
    selector = SequentialFeatureSelector(Ridge(), n_features_to_select=1).set_output(
        transform="pandas"
    )
    kept = selector.fit_transform(partitioned(X), X.c + noise)
    assert isinstance(kept, dd.DataFrame)
    pd.testing.assert_frame_equal(kept.compute(), X[["c"]])
    np.testing.assert_array_equal(
        selector.transform(da.from_array(X.to_numpy())).compute(), X[["c"]]
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_new_file_is_ignored_and_a_rewritten_one_is_an_error(X, tmp_path, suffix):
    def write(number, part):
        getattr(part, f"to_{suffix}")(tmp_path / f"part-{number}.{suffix}", index=False)

    def scorer(model, X_test, y):
        write(number, X[100:].assign(d=X.d[::-1].to_numpy()[100:]))
        return 0.0

    write(0, X[:100]), write(1, X[100:])
    (tmp_path / "_SUCCESS").touch()
    frame, number = open_partitioned(str(tmp_path)), 2
    with streaming():
        assert select(Ridge(), frame, X.a, scoring=scorer, n_jobs=1).n_computed == 25
        number = 1
        with pytest.raises(ChangedFileError, match="rewritten"):
            select(Ridge(), frame, X.a, scoring=scorer, n_jobs=1)


def test_incremental_learners(X):
    from dask_ml.wrappers import Incremental

    model, y = Incremental(SGDClassifier(loss="log_loss")), (X.b > 0) * 1
    first, again = (select(model, partitioned(X), y, cv=2, random_state=0) for _ in range(2))
    assert first.selected == ["b"]
    assert first.score > 0.9
    assert_same_result(again, first)


def test_distributed_xgboost_is_retried_after_a_lost_worker(tmp_path):
    from xgboost.callback import TrainingCallback
    from xgboost.dask import DaskXGBRegressor

    class KillsOnce(TrainingCallback):
        def after_iteration(self, *_):
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return False
            return os.kill(os.getpid(), signal.SIGKILL)

    X, _ = make_table()
    model = DaskXGBRegressor(n_estimators=3, enable_categorical=True, callbacks=[KillsOnce()])
    with local_cluster(2, silence_logs=50) as cluster, Client(cluster):
        result = select(
            model, partitioned(X[["kind", "d"]]), 3.0 * (X.kind == "v"), cv=KFold(2, shuffle=True)
        )
    assert (tmp_path / "killed").exists()
    assert result.selected == ["kind"]


def test_reading_from_and_checkpointing_to_s3(X, noise, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        settings = {"endpoint_url": endpoint, "key": "test", "secret": "test"}
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        s3fs.S3FileSystem(**settings).mkdir("bucket")
        partitioned(X.assign(y=X.d + noise)).to_parquet("s3://bucket/table")
        frame = open_partitioned("s3://bucket/table")
        with streaming():
            first, again = (
                select(Ridge(), frame[list(X)], frame["y"], checkpoint="s3://bucket/run")
                for _ in range(2)
            )
    finally:
        server.stop()
    assert first.selected == again.selected == ["d"]
    assert (again.n_computed, again.n_reused) == (0, 25)


@pytest.mark.parametrize(
    "selector",
    [
        ImportanceSelector("f_test", n_features_to_select=2),
        ImportanceSelector(MRMR(form="difference"), n_features_to_select=2),
        SequentialFeatureSelector(LinearRegression(), n_features_to_select=2, cv=2),
    ],
    ids=["filter", "mrmr", "forward"],
)
def test_wide_tables_need_no_table_of_columns_by_columns(rng, selector):
    X = rng.normal(size=(200, 50_000))
    tracemalloc.start()
    selected = selector.fit(X, X[:, 7] + X[:, 40_000]).result_.selected
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selected == ["x7", "x40000"]
    assert peak < 4 * X.nbytes
