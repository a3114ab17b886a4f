"""The tasks behind a Dask collection's partitions.

A shuffle (a merge, a sort, `set_index`) can order the rows differently each time that it runs,
and Dask optimises X and y into a shuffle each. `aligned_graphs` runs it once for all of them.
"""

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import dask
from dask.delayed import Delayed
from dask.local import convert_legacy_graph
from dask.task_spec import Task, TaskRef

from dfeatsel.core import slots

# How Dask names the tasks of its shuffles (on disk, between workers, and as plain tasks), and of
# a broadcast join, whose order depends on how the optimiser has joined partitions.
_SHUFFLE = re.compile(
    r"zpartd-|(shuffle|hash-join)-transfer-|group-(simple|task)shuffle|inter-broadcastjoin"
)
_WRITES_TO_DISK = "shuffle-partition-"
_optimising = threading.Lock()


@dataclass(frozen=True)
class Graph:
    """One delayed value for each partition."""

    parts: list[Any]
    tasks: dict[Any, Any]
    # The names of the shuffles that the rows have been through.
    shuffles: frozenset[str] = frozenset()
    # Whether an array's chunks were changed since then, so that their lengths cannot pair rows.
    is_rechunked: bool = False
    # Its size to a `Cache`, whose limit is then a number of graphs.
    nbytes = 1

    @classmethod
    def of_parts(cls, parts: list[Any]) -> "Graph":
        tasks = _tasks_of(parts)
        return cls(parts, tasks, _shuffles_in(tasks))

    @classmethod
    def of(cls, collection: Any) -> "Graph":
        graph = cls.of_parts(_delayed(collection, optimize=True))
        if hasattr(collection, "divisions"):
            return graph
        # Optimising an array renames its tasks.
        return replace(graph, shuffles=_shuffles_in(collection.__dask_graph__()))

    @property
    def has_shared_tasks(self) -> bool:
        """Whether computing one partition takes many of the other partitions' tasks."""
        share = len(self.tasks) / len(self.parts)
        return len(_needed(self.tasks, [self.parts[-1].key])) > 2 * share + 2

    def compute(self, number: int) -> Any:
        """One partition: in this thread, unless a cluster holds what it is made from."""
        key = self.parts[number].key
        tasks = _needed(self.tasks, [key])
        if any(_is_remote(each, tasks) for each in tasks):
            return slots.compute_on_cluster(self.parts[number])
        return dask.get(tasks, key)


def aligned_graphs(collections: list[Any]) -> list[Graph]:
    """Their graphs. If any was shuffled, all are computed now, together, and kept."""
    graphs = []
    for collection in collections:
        graphs.append(Graph.of(collection))
        if graphs[-1].shuffles:
            return _persisted_together(collections)
    return graphs


def _persisted_together(collections: list[Any]) -> list[Graph]:
    # Without optimising, columns of one frame share the tasks that make it.
    parts = [_delayed(collection, optimize=False) for collection in collections]
    keys = [[part.key for part in own] for own in parts]
    tasks = _tasks_of(part for own in parts for part in own)
    tasks = _in_input_order(_needed(tasks, [key for own in keys for key in own]))
    (kept,) = dask.persist([[Delayed(key, tasks) for key in own] for own in keys])
    return [
        Graph(own, _tasks_of(own), _shuffles_in(used), any("rechunk" in _name(k) for k in used))
        for own, used in zip(kept, (_needed(tasks, own) for own in keys), strict=True)
    ]


def _in_input_order(tasks: dict[Any, Any]) -> dict[Any, Any]:
    """Make a shuffle on disk write its inputs in turn, and not as its threads happen to finish.

    It then orders the rows in the same way every time, and as a cluster's shuffle does.
    """
    for key, task in tasks.items():
        if _name(key).startswith(_WRITES_TO_DISK) and (before := (key[0], key[1] - 1)) in tasks:
            tasks[key] = Task(key, _after, TaskRef(before), task)
    return tasks


def _after(_: object, result: Any) -> Any:
    return result


def _delayed(collection: Any, optimize: bool) -> list[Any]:
    if not hasattr(collection, "divisions"):
        if collection.ndim > 1:
            collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return collection.to_delayed(optimize_graph=optimize).ravel().tolist()
    # Tuning would join partitions when few columns are read, and so move their bounds.
    with _optimising, dask.config.set({"optimization.tune.active": False}):
        return list(collection.to_delayed(optimize_graph=optimize))


def _tasks_of(parts: Iterable[Any]) -> dict[Any, Any]:
    graphs = {id(graph): graph for graph in [part.__dask_graph__() for part in parts]}
    given = {key: task for graph in graphs.values() for key, task in graph.items()}
    # Converting leaves out the futures of persisted partitions.
    return given | convert_legacy_graph(given)


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles_in(tasks: Mapping[Any, Any]) -> frozenset[str]:
    return frozenset(filter(_SHUFFLE.search, set(map(_name, tasks))))


def _is_remote(key: Any, tasks: dict[Any, Any]) -> bool:
    """Whether the task stands for a result that a cluster holds."""
    task = tasks[key]
    if isinstance(task, TaskRef):
        return True
    return key in task.dependencies or not task.dependencies <= tasks.keys()


def _needed(tasks: dict[Any, Any], keys: list[Any]) -> dict[Any, Any]:
    needed, waiting = {}, list(keys)
    while waiting:
        key = waiting.pop()
        if key in tasks and key not in needed:
            needed[key] = tasks[key]
            waiting.extend(getattr(tasks[key], "dependencies", ()))
    return needed
