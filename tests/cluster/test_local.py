"""With no client: where jobs run, and how many cores each gets."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from catboost import CatBoost
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, Ridge

from dfeatsel import feature_importance
from dfeatsel.cluster import local, processes, shipping
from dfeatsel.cluster.packing import Batch, RunState
from dfeatsel.core.plans import Job, JobKind
from dfeatsel.data.table import Table
from dfeatsel.importance import Model
from tests.helpers import Slow, logged_fits, select
from tests.model_cases import cat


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


def run_jobs(runs_on, calls):
    state = RunState()
    batch = Batch([Job(JobKind("test", runs_on), call) for call in calls], state, Mock())
    with closing(local.LocalRunner(2, state)) as runner:
        runner.run(batch)
    return batch.results


@pytest.mark.parametrize("runs_on", ["threads", "either"])
@pytest.mark.parametrize("n_jobs", [2, 40])
def test_jobs_that_release_the_gil_start_side_by_side(runs_on, n_jobs):
    meet = partial(threading.Barrier(2).wait, 20)
    assert sorted(run_jobs(runs_on, [meet, meet, *[int] * (n_jobs - 2)])[:2]) == [0, 1]


def test_small_jobs_start_no_process(monkeypatch):
    monkeypatch.setattr(processes, "_spare_pools", {})
    assert set(run_jobs("processes", [os.getpid] * 50)) == {os.getpid()}
    assert not processes._spare_pools


def seeded_draw():
    np.random.seed(0)  # noqa: NPY002
    time.sleep(0.3)
    return np.random.random()  # noqa: NPY002


def test_fits_that_seed_a_global_generator_do_not_disturb_each_other():
    assert run_jobs("processes", [seeded_draw] * 2) == [np.random.RandomState(0).random()] * 2


def test_catboost_predicts_on_one_thread_in_a_task_and_as_before_outside(monkeypatch, X, noise):
    threads, base_predict, predict = set(), CatBoost._base_predict, CatBoost._predict

    def watched(self, pool, kind, start, end, thread_count, *rest):
        threads.add(thread_count)
        return base_predict(self, pool, kind, start, end, thread_count, *rest)

    monkeypatch.setattr(CatBoost, "_base_predict", watched)
    stack = StackingRegressor([("trees", cat())], Ridge(), cv=2)
    select(stack, X[["a", "b"]], noise, cv=2, n_jobs=1)
    assert threads == {1}
    assert CatBoost._predict is predict
