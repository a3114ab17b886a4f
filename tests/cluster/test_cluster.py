"""The same answer everywhere, on real Dask clusters and local process pools."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from distributed import Client, default_client
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from dfeatsel import FitError, SequentialFeatureSelector, feature_importance
from dfeatsel.cluster import local, shipping
from dfeatsel.data.table import Table
from dfeatsel.importance import Model
from tests.conftest import local_cluster
from tests.helpers import Allergic, Slow, assert_same_result, logged_fits, select, wait_until

TABLE = make_classification(400, 7, n_informative=4, random_state=0)


@pytest.fixture
def eager_processes(monkeypatch):
    monkeypatch.setattr(local, "_WORTH_WAITING_FOR_PROCESSES", 0)
    monkeypatch.setattr(local, "_WORTH_WARM_PROCESSES", 0)


def is_clean(client):
    no_tasks = not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    return no_tasks and not any(client.run(lambda: len(shipping._guests)).values())


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LogisticRegression(), "neg_log_loss"),
        (Ridge(), "neg_mean_absolute_error"),
        (RandomForestClassifier(3), "roc_auc"),
    ],
)
def test_identical_everywhere(three_processes, eager_processes, model, scoring):
    def run(**options):
        cv = KFold(3, shuffle=True)
        return select(
            model, *TABLE, 3, scoring=scoring, cv=cv, floating=True, random_state=0, **options
        )

    alone = run(n_jobs=1)
    assert_same_result(run(n_jobs=2), alone)
    with local_cluster(1, processes=False) as cluster, Client(cluster):
        assert_same_result(run(), alone)
    with Client(three_processes.scheduler_address) as client:
        assert_same_result(run(), alone)
        with dask.config.set({"dfeatsel.pack": False}):
            assert_same_result(run(), alone)
        assert default_client() is client
        wait_until(lambda: is_clean(client))


def test_one_task_per_subset_and_fold_unless_cheap_work_is_packed(client):
    def count_tasks(pack):
        def seen(dask_scheduler):
            return {t.key for t in dask_scheduler.transition_log if "refit" in str(t.key)}

        before = client.run_on_scheduler(seen)
        with dask.config.set({"dfeatsel.pack": pack}):
            select(LinearRegression(), *TABLE, 3, engine="refit")
        return len(client.run_on_scheduler(seen) - before)

    assert count_tasks(pack=False) == (7 + 6 + 5) * 5
    assert count_tasks(pack=True) < (7 + 6 + 5) * 5


class Counted(str):
    """A label that logs each time that it, and so its table, is unpickled."""

    def __reduce__(self):
        return arrive, (str(self),)


def arrive(log):
    with open(log, "a") as file:  # noqa: PTH123
        file.write(f"{os.getpid()}\n")
    return log


def test_data_reaches_each_worker_once(client, X, noise, tmp_path):
    X.index.name = Counted(tmp_path / "arrivals")
    stop = threading.Event()

    def drop_spare_replicas():
        while not stop.wait(0.02):
            client.amm.run_once()

    with ThreadPoolExecutor() as pool:
        pool.submit(drop_spare_replicas)
        select(Slow(0.03, tmp_path / "fits"), X, noise, 4)
        stop.set()
    workers = set(logged_fits(tmp_path / "fits"))
    assert len(workers) == 3
    assert sorted(logged_fits(tmp_path / "arrivals")) == sorted(workers)


def test_the_search_survives_the_loss_of_every_worker(X, noise, tmp_path):
    log, y = tmp_path / "fits", X.a + X.b + noise
    with local_cluster(2) as cluster, Client(cluster) as client, ThreadPoolExecutor() as pool:
        workers = client.run(os.getpid).values()
        search = pool.submit(select, Slow(0.05, log), X, y, 3)
        wait_until(lambda: len(logged_fits(log)) > 22)
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        assert_same_result(search.result(), select(Slow(0), X, y, 3))
    assert len(set(logged_fits(log))) > 2


def test_an_error_on_a_worker_arrives_whole_and_leaves_nothing(client, X, noise):
    with pytest.raises(FitError, match="allergic to b"):
        select(Allergic(), X, noise)
    wait_until(lambda: is_clean(client))


def test_ctrl_c_cancels_outstanding_tasks(client, X, noise, tmp_path, request):
    # A shell starts background jobs with this signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt():
        wait_until(lambda: logged_fits(tmp_path / "fits"))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        select(Slow(0.5, tmp_path / "fits"), X, noise, 4)
    wait_until(lambda: is_clean(client))
    assert len(logged_fits(tmp_path / "fits")) < 12


def test_inside_a_task_of_a_one_thread_cluster(one_thread_client, X, noise):
    future = one_thread_client.submit(select, Slow(0), X, X.b + noise)
    assert future.result(timeout=60).selected == ["b"]


def test_inside_a_task_of_a_process_cluster(client, X, noise):
    futures = client.map(lambda name: select(Slow(0), X, X[name] + noise).selected, list("abcd"))
    assert client.gather(futures) == [["a"], ["b"], ["c"], ["d"]]


def test_inside_grid_search(X, noise):
    model = make_pipeline(SequentialFeatureSelector(Slow(0)), LinearRegression())
    grid = {"sequentialfeatureselector__n_features_to_select": [1, 2]}
    search = GridSearchCV(model, grid, n_jobs=2, cv=2, error_score="raise").fit(
        X, X.a + X.d + noise
    )
    assert search.best_estimator_[0].result_.selected == ["a", "d"]


def test_inside_another_selector(client, X, noise):
    inner = SequentialFeatureSelector(LinearRegression(), n_features_to_select=1)
    assert select(make_pipeline(inner, LinearRegression()), X, X.c + noise).selected == ["c"]


def test_a_script_needs_no_main_guard_and_opens_no_port(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, time, numpy as np, psutil
from sklearn.linear_model import LinearRegression
from dfeatsel import SequentialFeatureSelector
print("started")

class Slow(LinearRegression):
    def fit(self, X, y):
        time.sleep(0.1)
        open(f"fit-{os.getpid()}", "w").close()
        return super().fit(X, y)

X = np.random.default_rng(0).normal(size=(50, 8))
environment = dict(os.environ)
selector = SequentialFeatureSelector(Slow(), n_features_to_select=1, n_jobs=2)
print(selector.fit(X, X[:, 3]).result_.selected)
family = [psutil.Process(), *psutil.Process().children(recursive=True)]
print(sum(len(process.net_connections()) for process in family), environment == os.environ)
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout.splitlines(), done.stderr) == (["started", "['x3']", "0 True"], "")
    assert len(list(tmp_path.glob("fit-*"))) > 1


def test_a_scorer_that_cannot_be_pickled_runs_here(eager_processes, X, noise):
    lock = threading.Lock()

    def scorer(model, X, y):
        with lock:
            return -np.abs(model.predict(X) - y).mean()

    assert select(LinearRegression(), X, X.b + noise, scoring=scorer, n_jobs=2).selected == ["b"]


def test_other_fits_do_not_wait_for_a_slow_first_one(X, noise, tmp_path):
    log = tmp_path / "fits"
    select(Slow(0.6, log), X[["a"]], noise, cv=3, n_jobs=2)
    here, *others = logged_fits(log)
    assert here == str(os.getpid())
    assert len(others) == 2
    assert here not in others


class Threaded(Slow):
    def __init__(self, n_jobs=None, log=None):
        super().__init__(0, log)
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.coef_ = np.full(X.shape[1], self.n_jobs)
        return self


@pytest.mark.parametrize(("n_bootstrap", "threads"), [(0, 2), (2, 1)])
def test_a_fit_gets_the_cores_that_no_other_needs(X, noise, n_bootstrap, threads):
    options = {"estimator": Threaded(-1), "n_jobs": 2, "n_bootstrap": n_bootstrap}
    found = feature_importance(X, noise, Model("coef_"), **options)
    assert (found.importances == threads).all()


class Grower:
    """Being pickled, it does to its owner what a job on another thread may."""

    def __init__(self, owner):
        self.owner = owner

    def __reduce__(self):
        self.owner.cached_meanwhile = True
        return int, ()


def test_a_table_is_shipped_while_a_job_caches_on_it(X):
    table, sent = Table(X), {}
    table.grower = Grower(table)
    shipping.Shipper(sent.__setitem__).pack([partial(id, table)])
    assert b"cached_meanwhile" in b"".join(sent[table.token])


@pytest.mark.parametrize(("busy_cores", "is_raised"), [(1.1, True), (1.8, False)])
def test_threads_that_leave_cores_idle_get_only_longer_jobs(monkeypatch, busy_cores, is_raised):
    wall, cpu = iter([0, 1]), iter([0, busy_cores])
    clocks = SimpleNamespace(perf_counter=wall.__next__, process_time=cpu.__next__)
    monkeypatch.setattr(local, "time", clocks)
    trial = local._ThreadTrial()
    with trial.watching(seconds_each=0.002):
        pass
    assert (trial.least_seconds > 0.002) == is_raised
