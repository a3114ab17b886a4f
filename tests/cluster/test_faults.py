"""Workers that die, fits that crash, schedulers that vanish, and clusters that do not match."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, Security
from sklearn.linear_model import LinearRegression

from dfeatsel import BorutaSelector, ClusterError, FitError, load_result
from dfeatsel.cluster import local
from tests.conftest import local_cluster
from tests.helpers import Deadly, Slow, assert_same_result, logged_fits, select, wait_until
from tests.hosts import hosts_in


@pytest.fixture
def hosts(tmp_path):
    with hosts_in(tmp_path) as hosts:
        yield hosts


def test_over_tls_with_every_worker_killed_and_another_joining_late(tmp_path, X, noise):
    temporary = Security.temporary()
    (tmp_path / "cert.pem").write_text(temporary.tls_ca_file)
    (tmp_path / "key.pem").write_text(temporary.tls_client_key)
    settings = {"require-encryption": True, "tls.ca-file": str(tmp_path / "cert.pem")}
    for role in ("client", "scheduler", "worker"):
        settings |= {
            f"tls.{role}.{part}": str(tmp_path / f"{part}.pem") for part in ("cert", "key")
        }
    settings = {f"distributed.comm.{key}": value for key, value in settings.items()}
    env = {
        "DASK_" + key.upper().replace(".", "__").replace("-", "_"): str(value)
        for key, value in settings.items()
    }
    log, y = tmp_path / "fits", X.a + X.b + noise
    with hosts_in(tmp_path, env=env) as hosts, dask.config.set(settings):
        hosts.start_scheduler("--protocol", "tls")
        assert hosts.address.startswith("tls://")
        workers = [hosts.start_worker("--no-nanny") for _ in range(2)]
        with Client(hosts.address) as client, ThreadPoolExecutor() as pool:
            client.wait_for_workers(2)
            search = pool.submit(select, Slow(0.05, log), X, y, 3)
            wait_until(lambda: len(logged_fits(log)) > 22)
            for worker in workers:
                worker.kill()
            hosts.start_worker("--no-nanny")
            assert_same_result(search.result(), select(Slow(0), X, y, 3))
    assert len(set(logged_fits(log))) == 3


def test_a_lost_scheduler_is_a_clear_error_and_the_checkpoint_serves(hosts, tmp_path, X, noise):
    log, y = tmp_path / "fits", X.a + X.b + noise
    hosts.start_scheduler()
    hosts.start_worker("--no-nanny")
    search = partial(select, Slow(0.05, log), X, y, 3, checkpoint=tmp_path / "checkpoint")
    with Client(hosts.address, timeout=2), ThreadPoolExecutor() as pool:
        running = pool.submit(search)
        wait_until(lambda: len(logged_fits(log)) > 22)
        hosts.scheduler.kill()
        with pytest.raises(ClusterError, match="scheduler was lost"):
            running.result()
    resumed = search()
    assert resumed.n_reused >= 20
    assert_same_result(resumed, select(Slow(0), X, y, 3))


@pytest.mark.parametrize(
    ("shadow", "message"),
    [
        ("__version__ = '0.1'", "has scikit-learn 0.1, and this process has"),
        ("raise ImportError", "cannot import scikit-learn.*Install scikit-learn"),
    ],
)
def test_a_worker_with_other_software_is_named_before_any_work(hosts, tmp_path, X, shadow, message):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "sklearn.py").write_text(shadow)
    hosts.start_scheduler()
    hosts.start_worker("--no-nanny", env={"PYTHONPATH": str(tmp_path / "other")})
    with Client(hosts.address) as client:
        client.wait_for_workers(1)
        with pytest.raises(ClusterError, match=f"The worker tcp://.*{message}"):
            select(Slow(0, tmp_path / "fits"), X, X.a)
    assert not logged_fits(tmp_path / "fits")


@pytest.mark.parametrize(("how", "cause"), [("segfault", "SIGSEGV"), ("hoard", "memory")])
def test_a_fit_that_kills_workers_is_named_and_the_innocent_are_retried(X, noise, how, cause):
    y = X.b + 0.5 * X.c + noise
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(2, memory_limit="700MB", silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        result = select(Deadly(how), X, y, cv=2, on_error="skip")
        assert not any(client.run(lambda: len(psutil.Process().children())).values())
    assert result.selected == ["c"]
    assert result.failures["features"].tolist() == [("b",), ("b",)]
    assert cause in result.failures["cause"][0]


def test_a_crash_in_a_local_pool_is_named(monkeypatch, X, noise):
    monkeypatch.setattr(local, "_WORTH_WAITING_FOR_PROCESSES", 0)
    with pytest.raises(FitError, match=r"\['b'\] in fold \d failed. It crashed with SIGSEGV"):
        select(Deadly(seconds=0.05), X, noise, n_jobs=2)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_fit_past_its_time_limit_is_killed_and_named(request, X, noise, on_cluster):
    if on_cluster:
        request.getfixturevalue("one_thread_client")
    children = set(psutil.Process().children())
    result = select(
        Deadly("hang"), X, X.b + 0.5 * X.c + noise, cv=2, on_error="skip", max_fit_time=2
    )
    assert result.selected == ["c"]
    assert result.failures["cause"].str.contains("max_fit_time=2").tolist() == [True, True]
    assert set(psutil.Process().children()) <= children


class Hanging(LinearRegression):
    def fit(self, X, y):
        time.sleep(60)


def test_boruta_keeps_the_time_limit_too(X, noise):
    with pytest.raises(FitError, match="Boruta failed.*max_fit_time=0.2"):
        BorutaSelector(Hanging(), max_fit_time=0.2, n_jobs=1).fit(X, noise)


SCRIPT = """
import sys
import numpy as np
from tests.helpers import Slow, select
X = np.random.default_rng(0).normal(size=(60, 6))
select(Slow(0.06, "fits"), X, X @ np.arange(6), 4, checkpoint="run", n_jobs=1).save("out.json")
"""


def test_killed_again_and_again_only_the_fit_in_flight_is_redone(hosts, tmp_path, rng):
    for how, n_fits in ((signal.SIGKILL, 7), (signal.SIGTERM, 40), (signal.SIGKILL, 70)):
        run = hosts.start(sys.executable, "-c", SCRIPT, stderr=subprocess.PIPE)
        wait_until(lambda n=n_fits: len(logged_fits(tmp_path / "fits")) >= n)
        time.sleep(rng.uniform(0, 0.06))
        run.send_signal(how)
        if how == signal.SIGTERM:
            assert run.wait() == 143
            assert b"SIGTERM" in run.stderr.read()
        run.wait()
    assert hosts.start(sys.executable, "-c", SCRIPT).wait() == 0
    assert len(logged_fits(tmp_path / "fits")) <= (6 + 5 + 4 + 3) * 5 + 3
    X = np.random.default_rng(0).normal(size=(60, 6))
    assert_same_result(load_result(tmp_path / "out.json"), select(Slow(0), X, X @ range(6), 4))


def test_annotations_and_a_cap_on_concurrency_are_honoured(hosts, tmp_path, X, noise):
    def watch(dask_scheduler):
        tasks = [t for t in dask_scheduler.tasks.values() if t.prefix.name == "dfeatsel-refit"]
        return [-task.priority[0] for task in tasks if task.state != "memory"]

    hosts.start_scheduler()
    hosts.start_worker("--no-nanny")
    special = hosts.start_worker("--no-nanny", "--nthreads", "4", "--resources", "GPU=4")

    def search():
        with dask.annotate(priority=7, resources={"GPU": 1}):
            return select(Slow(0.05, tmp_path / "fits"), X, X.a + noise, 2)

    with Client(hosts.address) as client, ThreadPoolExecutor() as pool:
        client.wait_for_workers(2)
        with dask.config.set({"dfeatsel.max-tasks": 2}):
            running, seen = pool.submit(search), []
            while not running.done():
                seen.append(client.run_on_scheduler(watch))
    assert running.result().selected[0] == "a"
    assert max(seen, key=len) == [7, 7]
    assert set(logged_fits(tmp_path / "fits")) == {str(special.pid)}


def test_an_adaptive_cluster_grows_from_nothing(X, noise):
    with local_cluster(0, processes=False) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=4, interval="100ms", target_duration="200ms")
        assert select(Slow(0.1), X, X.a + noise, 2).selected[0] == "a"
        assert len(cluster.scheduler.workers) > 1
