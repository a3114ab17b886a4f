"""How a workload is timed, through each interface, and how the times are printed."""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
from joblib import Parallel, delayed

_ENOUGH_SECONDS = 1.5


def timed(call):
    started = time.perf_counter()
    answer = call()
    return time.perf_counter() - started, answer


def warm_time(call):
    """The median of three calls, or one call if it is slow."""
    first, answer = timed(call)
    more = [timed(call)[0] for _ in range(2 * (first < _ENOUGH_SECONDS))]
    return statistics.median([first, *more]), answer


@contextmanager
def peak_memory(row):
    """Note in `row` how far the private memory of this process and its children rises."""

    def used():
        total = 0
        for process in (me, *me.children()):
            with suppress(psutil.Error):
                info = process.memory_info()
                total += info.rss - info.shared
        return total

    def watch():
        while not is_over.wait(0.05):
            samples.append(used())

    me, is_over = psutil.Process(), threading.Event()
    samples = [used()]
    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        is_over.set()
    row["megabytes"] = (max(*samples, used()) - samples[0]) / 1e6


def time_locally(race, with_peers, with_one_core):
    """Call it in a fresh process, so that the first call is really cold."""
    row = {}
    with peak_memory(row):
        row["cold"] = timed(race.ours)[0]
    row["warm"], answer = warm_time(race.ours)
    if with_one_core:
        # Inside a joblib worker, dfeatsel keeps to one core.
        (row["one core"],) = Parallel(2, prefer="threads")(
            [delayed(lambda: warm_time(race.ours)[0])()]
        )
    if with_peers:
        _warm_up_joblib()
        times = {peer: warm_time(call) for peer, call in race.peers.items()}
        row["peer"] = min(times, key=lambda peer: times[peer][0])
        row["peer seconds"], theirs = times[row["peer"]]
        row["answers"] = race.compare(answer, theirs)
    return row


def time_command(command):
    """From start to exit, which includes the imports, reading the file and the leak check."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        pd.DataFrame(command.X).rename(columns=str).assign(target=command.y).to_parquet(path)
        verb, *options = command.arguments.split()
        line = [sys.executable, "-m", "dfeatsel", verb, path, "--target", "target", "--quiet"]
        line += ["--holdout", "0"] * (verb == "select") + options
        return timed(lambda: subprocess.check_output(line))[0]


def loopback_client(**options):
    from distributed import Client

    defaults = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(**{**defaults, **options})


def print_table(columns, rows):
    print(f"| {columns} |\n" + "|---" * (columns.count("|") + 1) + "|")
    for cells in rows:
        print("|", " | ".join(cells), "|", flush=True)
    print()


def _warm_up_joblib():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    cross_val_score(DecisionTreeClassifier(), *load_iris(return_X_y=True), cv=20, n_jobs=-1)
