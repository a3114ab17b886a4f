"""What a benchmark is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Command(NamedTuple):
    """The same work for the `dfeatsel` command, which gets X and y as a Parquet file."""

    X: Any
    y: Any
    arguments: str


def same(ours, theirs):
    return "same" if ours == theirs else f"DIFFERENT: {ours} against {theirs}"


@dataclass
class Race:
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    compare: Callable[[Any, Any], str] = same
    command: Command | None = None


class Workload(NamedTuple):
    title: str
    # The ratio to reach, and the one to aim for after that.
    targets: tuple[float, ...]
    build: Callable[[], Race]


WORKLOADS: dict[str, Workload] = {}


def workload(title, *targets):
    """Register a function that builds a Race."""

    def register(build):
        WORKLOADS[build.__name__.replace("_", "-")] = Workload(title, targets, build)
        return build

    return register
