import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, Phase, settings
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Reference fits on small tables are several times slower with more."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    if "DFEATSEL_DATA" not in os.environ:
        pytest.skip("DFEATSEL_DATA does not name the folder of real tables")
    return Path(os.environ["DFEATSEL_DATA"])


@pytest.fixture(scope="session")
def caravan(real_data):
    frame = pd.read_csv(real_data / "caravan.csv").drop(columns="ORIGIN")
    y = frame.pop("CARAVAN")
    return pd.DataFrame(scale(frame.astype(float)), columns=frame.columns), y


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))


@pytest.fixture
def noise(rng, X):
    return rng.normal(scale=0.1, size=len(X))


def local_cluster(n_workers, threads_per_worker=1, **options):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=threads_per_worker,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        **options,
    )


@pytest.fixture(scope="session")
def three_processes():
    with local_cluster(3) as cluster:
        yield cluster


@pytest.fixture
def connect(three_processes):
    return lambda: Client(three_processes.scheduler_address)


@pytest.fixture
def client(connect):
    with connect() as client:
        client.wait_for_workers(3)
        yield client


@pytest.fixture
def one_thread_client():
    with local_cluster(1, processes=False) as cluster, Client(cluster) as client:
        yield client
