"""What a benchmark is, and how one is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

WORKLOADS = {}


def same(ours, theirs):
    return "same" if ours == theirs else f"DIFFERENT: {ours} against {theirs}"


@dataclass
class Race:
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    compare: Callable[[Any, Any], str] = same


def workload(title, target):
    """Register a function that builds a Race. `target` is the ratio to reach."""

    def register(build):
        WORKLOADS[build.__name__.replace("_", "-")] = title, target, build
        return build

    return register


def timed(call):
    started = time.perf_counter()
    answer = call()
    return time.perf_counter() - started, answer


def warm_time(call):
    """The median of three calls, or one call if it is slow."""
    first, answer = timed(call)
    return first if first > 5 else sorted([first, timed(call)[0], timed(call)[0]])[1], answer


def measure(name, with_peers, with_cluster):
    """Run in a fresh process, so that the first call is really cold."""
    race = WORKLOADS[name][2]()
    row = {"cold": timed(race.ours)[0]}
    row["warm"], answer = warm_time(race.ours)
    if with_peers:
        _warm_up_joblib()
        times = {peer: warm_time(call) for peer, call in race.peers.items()}
        row["peer"] = min(times, key=lambda peer: times[peer][0])
        row["peer_seconds"], theirs = times[row["peer"]]
        row["answers"] = race.compare(answer, theirs)
    if with_cluster:
        with loopback_client():
            race.ours()
            row["cluster"] = warm_time(race.ours)[0]
    return row


def loopback_client(**options):
    from distributed import Client

    defaults = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(**{**defaults, **options})


def _warm_up_joblib():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    cross_val_score(DecisionTreeClassifier(), *load_iris(return_X_y=True), cv=20, n_jobs=-1)
