"""Runs searches across three hosts in network namespaces, and compares them with local runs.

As root, with iproute2 and openssl: python -m benchmarks.three_hosts

The table exists only in the client's memory, and every process has temporary folders that no
other can see. The namespaces have no link to this machine's own network.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADDRESSES = {"client": "10.77.0.1", "head": "10.77.0.2", "node": "10.77.0.3"}
WORKER_HOSTS = ("head", "node")
SCHEDULER = f"tls://{ADDRESSES['head']}:8786"
PATIENCE_SECONDS = 300
# `ip netns exec` gives each process its own mounts, so these are private and vanish with it.
WITH_PRIVATE_FOLDERS = (
    'mount -t tmpfs none "$TMPDIR" && mount -t tmpfs none /dev/shm && cd "$TMPDIR" && exec "$@"'
)


def namespace(host):
    return f"dfeatsel-{os.getpid()}-{host}"


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def make_network(cleanup):
    for host in ADDRESSES:
        ip(f"netns add {namespace(host)}")
        cleanup.callback(ip, f"netns delete {namespace(host)}")
    # The bridge lives in a namespace too, so deleting the three removes every device.
    switch = namespace("head")
    ip(f"-n {switch} link add bridge0 up type bridge")
    for host, address in ADDRESSES.items():
        ip(f"-n {switch} link add to-{host} type veth peer name eth0 netns {namespace(host)}")
        ip(f"-n {switch} link set to-{host} master bridge0 up")
        ip(f"-n {namespace(host)} address add {address}/24 dev eth0")
        ip(f"-n {namespace(host)} link set eth0 up")
        ip(f"-n {namespace(host)} link set lo up")


def make_environment(folder):
    """The image's Dask settings, with a new certificate."""
    script = ROOT / "deploy/make-certificate.sh"
    subprocess.run(["sh", script, folder], check=True, capture_output=True)
    settings = (ROOT / "deploy/dask.yaml").read_text().replace("/etc/dfeatsel/tls", str(folder))
    (folder / "dask.yaml").write_text(settings)
    (folder / "private").mkdir()
    return os.environ | {
        "DASK_CONFIG": str(folder / "dask.yaml"),
        "DASK_LOGGING__DISTRIBUTED": "warning",
        "PYTHONPATH": str(ROOT),
        "TMPDIR": str(folder / "private"),
    }


def stop(process):
    with suppress(ProcessLookupError):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_hosts():
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dfeatsel-hosts-"))
        environment = make_environment(Path(folder))
        make_network(cleanup)

        def start(host, *arguments):
            enter = ["ip", "netns", "exec", namespace(host), "sh", "-c", WITH_PRIVATE_FOLDERS, "sh"]
            command = [*enter, sys.executable, "-m", *arguments]
            process = subprocess.Popen(command, env=environment, start_new_session=True)
            cleanup.callback(stop, process)
            return process

        def start_dask(host, *arguments):
            listen = [f"--host={ADDRESSES[host]}", "--dashboard-address=127.0.0.1:0"]
            start(host, "dask", *arguments, *listen)
            print(f"{host} ({ADDRESSES[host]}) runs a {arguments[0]}", flush=True)

        start_dask("head", "scheduler", "--protocol=tls", "--port=8786")
        for host in WORKER_HOSTS:
            start_dask(host, "worker", SCHEDULER, "--nthreads=1", "--no-nanny")
        print(f"client ({ADDRESSES['client']}) holds the table", flush=True)
        status = start("client", "benchmarks.three_hosts", "--client").wait(PATIENCE_SECONDS)
    print("Removed the processes, the namespaces and the certificate.")
    return status


def run_client():
    import numpy as np
    from distributed import Client
    from sklearn.datasets import make_friedman1
    from sklearn.linear_model import Ridge
    from sklearn.tree import DecisionTreeRegressor

    from dfeatsel import SequentialFeatureSelector

    X, y = make_friedman1(n_samples=3000, n_features=12, noise=0.5, random_state=0)

    def search(model):
        selector = SequentialFeatureSelector(model, n_features_to_select=5, random_state=0)
        return selector.fit(X, y).result_

    models = [DecisionTreeRegressor(max_depth=8), Ridge()]
    with Client(SCHEDULER, timeout=60) as client:
        client.wait_for_workers(len(WORKER_HOSTS), timeout=60)
        remote_results = [search(model) for model in models]
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    for address, count in sorted(n_tasks.items()):
        print(f"{address} ran {count} tasks")
    passed = len(n_tasks) == len(WORKER_HOSTS) and all(n_tasks.values())
    for model, remote in zip(models, remote_results, strict=True):
        local = search(model)
        here, there = local.evaluations, remote.evaluations
        is_same = (
            remote.selected == local.selected
            and there["features"].tolist() == here["features"].tolist()
            and np.allclose(there["score"], here["score"], rtol=0, atol=1e-12)
        )
        verdict = "the same as" if is_same else "DIFFERENT from"
        print(f"{model}: {remote.selected} and {len(there)} scores, {verdict} a local run's")
        passed = passed and is_same
    return 0 if passed else 1


def main():
    if sys.argv[1:] == ["--client"]:
        return run_client()
    if sys.argv[1:] or os.geteuid() != 0 or not all(map(shutil.which, ["ip", "openssl"])):
        return __doc__
    # So that being terminated also removes the namespaces.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    return run_hosts()


if __name__ == "__main__":
    sys.exit(main())
