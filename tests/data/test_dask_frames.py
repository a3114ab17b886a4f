"""Dask frames as users have them: merged, sorted, persisted, with text, on all kinds of cluster."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, Security, system
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from dfeatsel import ClusterError, feature_importance
from tests.conftest import local_cluster
from tests.helpers import assert_same_result, scores_by_subset, select

N_ROWS = 600
LIMITS = {"loaded": "1GB", "streamed": 1}
LOOKUP = pd.DataFrame({"g": range(12), "extra": np.arange(12.0)})
SHUFFLES = {
    "sort": lambda frame: frame.sort_values("g"),
    "shuffle": lambda frame: frame.shuffle("g"),
    "set_index": lambda frame: frame.set_index("g", drop=False),
    "merge": lambda frame: frame.merge(dd.from_pandas(LOOKUP, 3), on="g", broadcast=False),
    "broadcast": lambda frame: frame.merge(dd.from_pandas(LOOKUP, 2), on="g", broadcast=True),
    "shuffle by tasks": lambda frame: frame.shuffle("g", shuffle_method="tasks"),
    "persist, then sort": lambda frame: frame.persist().sort_values("g"),
}


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 2)), columns=["a", "b"])
    table["y"] = 3 * table.a + rng.normal(scale=0.1, size=N_ROWS)
    return table.assign(g=rng.integers(12, size=N_ROWS), w=rng.uniform(0.1, 5, N_ROWS))


@pytest.fixture(params=LIMITS)
def loaded_or_streamed(request):
    with dask.config.set({"dfeatsel.load-limit": LIMITS[request.param]}):
        yield request.param


@pytest.fixture(scope="module")
def two_workers():
    with local_cluster(2, silence_logs=50) as cluster:
        yield cluster


@pytest.fixture
def two_worker_client(two_workers):
    with Client(two_workers) as client:
        client.wait_for_workers(2)
        yield client


def assert_finds_a(result):
    assert result.selected in (["a"], ["x0"])
    assert result.score > 0.99


def assert_all_in_step(frame, table):
    """Folds of whole groups give scores that do not depend on the order of the rows."""
    options = {"cv": GroupKFold(2), "scoring": "neg_mean_squared_error"}
    found, expected = (
        select(
            Ridge(),
            each[["a", "b"]],
            each.y,
            fit_params={"groups": each.g, "sample_weight": each.w},
            **options,
        )
        for each in (frame, table)
    )
    assert found.selected == ["a"]
    assert_same_result(found, expected, 1e-8)


@pytest.mark.parametrize("how", SHUFFLES)
def test_target_groups_and_weights_stay_in_step(table, how, loaded_or_streamed):
    assert_all_in_step(SHUFFLES[how](dd.from_pandas(table, 5)), table)


@pytest.mark.parametrize(("how", "limit"), [("merge", "1GB"), ("persist, then sort", 1)])
def test_they_stay_in_step_on_a_cluster(table, how, limit, two_worker_client):
    with dask.config.set({"dfeatsel.load-limit": limit}):
        assert_all_in_step(SHUFFLES[how](dd.from_pandas(table, 3)), table)


def test_a_shuffled_frame_gets_the_same_folds_every_time(table, two_workers):
    def fit():
        frame = dd.from_pandas(table, 6).shuffle("g")
        return select(Ridge(), frame[["a", "b"]], frame.y)

    first = fit()
    assert_same_result(fit(), first)
    with Client(two_workers):
        assert_same_result(fit(), first, 1e-12)


class ChecksItsRows(LinearRegression):
    def fit(self, X, y, copy_of_y, eval_set):
        np.testing.assert_array_equal(copy_of_y, y)
        ((X_held_out, y_held_out),) = eval_set
        assert list(X_held_out) == list(X)
        assert "a" not in X or np.corrcoef(X_held_out["a"], y_held_out)[0, 1] > 0.99
        return super().fit(X, y)


def test_fit_parameters_stay_in_step(table):
    frame, held_out = (dd.from_pandas(t, 4).sort_values("g") for t in (table[:400], table[400:]))
    params = {"copy_of_y": frame.y, "eval_set": [(held_out[["a", "b"]], held_out.y)]}
    assert_finds_a(select(ChecksItsRows(), frame[["a", "b"]], frame.y, fit_params=params, cv=2))


@pytest.mark.parametrize(("how", "lengths"), [("sort", True), ("merge", None), ("set_index", None)])
def test_arrays_made_from_a_shuffled_frame(table, how, lengths):
    frame = SHUFFLES[how](dd.from_pandas(table, 5))
    X, y = (each.to_dask_array(lengths) for each in (frame[["a", "b"]], frame.y))
    assert_finds_a(select(Ridge(), X, y))
    assert_finds_a(select(Ridge(), X, frame.y))


@pytest.mark.parametrize("by_id", [False, True])
def test_a_computed_side_is_paired_by_its_index(table, by_id):
    frame = dd.from_pandas(table.assign(id=table.b.argsort()), 5)
    frame = frame.set_index("id") if by_id else frame.sort_values("g")
    assert_finds_a(select(Ridge(), frame[["a", "b"]], frame.y.compute()))
    assert_finds_a(select(Ridge(), frame[["a", "b"]].compute(), frame.y))


@pytest.mark.parametrize(
    ("how", "pair"),
    [
        ("merge", lambda X, y: (X, y.compute())),
        ("merge", lambda X, y: (X.compute(), y)),
        ("broadcast", lambda X, y: (X, y.compute())),
        ("sort", lambda X, y: (X, y.compute().to_numpy())),
        ("sort", lambda X, y: (X, y.compute().reset_index(drop=True))),
        ("sort", lambda X, y: (X.reset_index(drop=True), y.shuffle(on_index=True))),
        ("sort", lambda X, y: (e.to_dask_array(True).rechunk({0: 100}) for e in (X, y))),
    ],
)
def test_rows_that_cannot_be_paired_are_refused_with_advice_that_works(table, how, pair):
    frame = SHUFFLES[how](dd.from_pandas(table, 4))
    with pytest.raises(ValueError, match=r"X and y cannot be paired.*persist"):
        select(Ridge(), *pair(frame[["a", "b"]], frame.y))
    frame = frame.persist()
    assert_finds_a(select(Ridge(), frame[["a", "b"]], frame.y.compute().to_numpy()))


def test_sides_that_were_persisted_apart_are_paired_by_their_index(table, rng):
    first, second = (
        dd.from_pandas(table.iloc[rng.permutation(N_ROWS)], 4, sort=False) for _ in "Xy"
    )
    X, y = first[["a", "b"]].persist(), second.y.persist()
    for pair in [(X, y), (X * 2, y.compute()), (X.compute(), y), (X, second.y)]:
        assert_finds_a(select(Ridge(), *pair, cv=2))
    # Labels that count the rows may have been given before the shuffle or after it.
    with pytest.raises(ValueError, match="X and y cannot be paired"):
        select(Ridge(), X, table.y)


def test_a_frame_that_was_not_shuffled_pairs_by_position(table):
    X = dd.from_pandas(table[["a", "b"]], 4)
    y = table.y.set_axis(table.index[::-1])
    assert_finds_a(select(Ridge(), X - X.mean(), y))


def test_many_fits_in_a_row_on_two_one_thread_workers(table, two_worker_client):
    for number in range(50 if os.environ.get("DFEATSEL_THOROUGH") else 12):
        frame = dd.from_pandas(table, 4).shuffle("g")
        frame = frame.persist() if number % 3 == 2 else frame
        with dask.config.set({"dfeatsel.load-limit": 1 if number % 4 == 3 else "1GB"}):
            result = select(LinearRegression(), frame[["a", "b"]], frame.y, engine="refit", cv=2)
        assert_finds_a(result)


def test_a_partition_that_is_lost_with_its_worker_comes_back_in_step(
    table, tmp_path, two_worker_client
):
    class KillsOnce(LinearRegression):
        def fit(self, X, y):
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return super().fit(X, y)
            return os.kill(os.getpid(), signal.SIGKILL)

    frame = SHUFFLES["merge"](dd.from_pandas(table, 4))
    with dask.config.set({"dfeatsel.load-limit": 1}):
        assert_finds_a(select(KillsOnce(), frame[["a", "b"]], frame.y, cv=2))
    assert (tmp_path / "killed").exists()


def test_a_sandbox_reads_partitions_that_the_cluster_holds(table, two_worker_client):
    frame = dd.from_pandas(table, 3).persist()
    options = {"engine": "refit", "max_fit_time": 60, "cv": 2}
    assert_finds_a(select(Ridge(), frame[["a", "b"]], frame.y, **options))


@pytest.mark.parametrize("as_category", [False, True])
@pytest.mark.parametrize("imputes", [False, True])
def test_text_with_missing_values(rng, tmp_path, as_category, imputes, loaded_or_streamed):
    kind = rng.choice(["u", "v", "w", None], 200)
    y = 2.0 * pd.isna(kind) + (kind == "v") + rng.normal(scale=0.1, size=200)
    pd.DataFrame({"kind": kind, "b": rng.normal(size=200)}).to_csv(tmp_path / "t.csv", index=False)
    X, lazy = pd.read_csv(tmp_path / "t.csv"), dd.read_csv(tmp_path / "t.csv", blocksize=2000)
    if as_category:
        X, lazy = (each.astype({"kind": "category"}) for each in (X, lazy))
    imputer = [SimpleImputer(strategy="most_frequent")] * imputes
    text = make_pipeline(*imputer, OneHotEncoder(sparse_output=False))
    branch = text, make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer(branch, remainder="passthrough"), Ridge())
    scores = scores_by_subset(select(model, lazy, y, 2, cv=KFold(2)))
    for columns in (["kind"], ["kind", "b"]):
        expected = cross_val_score(model, X[columns], y, cv=KFold(2))
        np.testing.assert_allclose(scores[tuple(columns)], expected, atol=1e-8)


@pytest.mark.parametrize("name", ["resources", "workers"])
def test_a_function_as_an_annotation_is_refused(table, name, one_thread_client):
    with dask.annotate(**{name: lambda key: {}}), pytest.raises(ValueError, match=f"{name}=.*func"):
        select(Ridge(), table[["a", "b"]], table.y)


def placement(n_rows):
    """Whether a table of 800 bytes a row is loaded or streamed."""
    X = dd.from_pandas(pd.DataFrame(np.eye(n_rows, 100)), 2)
    return select(Ridge(), X, np.arange(n_rows) % 7.5, cv=2).engine_reason


def test_a_containers_memory_limit_decides_loading(monkeypatch):
    assert "loaded" in placement(200)
    monkeypatch.setattr(system, "memory_limit", lambda: 1_000_000)
    assert "streamed" in placement(200)


def test_a_cluster_with_no_worker_yet_is_asked_for_one(monkeypatch):
    """The client's own memory would have the table streamed."""
    with local_cluster(0, processes=False, memory_limit="100GB") as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        monkeypatch.setattr(system, "memory_limit", lambda: 1_000_000)
        # The first pass then runs here, and wakes no worker.
        with dask.config.set(scheduler="sync"):
            assert "loaded" in placement(200)


def test_distributed_xgboost_on_a_tls_cluster_needs_consent(table):
    from xgboost.dask import DaskXGBRegressor

    options = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0"}
    frame, model = dd.from_pandas(table, 2), DaskXGBRegressor(n_estimators=2)
    X, y = frame[["a", "b"]], frame.y
    with (
        LocalCluster(n_workers=1, processes=False, security=Security.temporary(), **options) as tls,
        Client(tls),
    ):
        with pytest.raises(ClusterError, match="TLS.*allow-plain-traffic"):
            select(model, X, y, cv=2)
        with pytest.raises(ClusterError, match="TLS"):
            feature_importance(X, y, "permutation", estimator=model, cv=2)
        with dask.config.set({"dfeatsel.allow-plain-traffic": True}):
            assert select(model, X, y, cv=2).selected == ["a"]
