"""The same answer everywhere, on real Dask clusters and local process pools."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import pytest
from distributed import Client, default_client
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVR

from dfeatsel import FitError, SequentialFeatureSelector
from dfeatsel.cluster import shipping
from tests.conftest import local_cluster
from tests.helpers import Allergic, Slow, assert_same_result, logged_fits, select, wait_until

TABLE = make_classification(400, 7, n_informative=4, random_state=0)


def is_clean(client):
    no_tasks = not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    return no_tasks and not any(client.run(lambda: len(shipping._loaded)).values())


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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_liblinear_gives_the_same_scores_on_a_worker_with_several_threads():
    search = partial(select, LinearSVR(random_state=0), *TABLE, direction="backward", n=6, cv=2)
    alone = search(n_jobs=1)
    with local_cluster(1, processes=False, threads_per_worker=3) as cluster, Client(cluster):
        assert_same_result(search(), alone)
