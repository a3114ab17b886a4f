"""Pairs X with y, groups, weights and fit parameters, when some of them are Dask collections."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import dask
import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.data.fit_params import leaf_name, length_of
from dfeatsel.data.matrices import has_partitions, is_lazy, take_rows, with_pandas_text
from dfeatsel.data.partitioned.graphs import Graph, aligned_graphs
from dfeatsel.data.partitioned.lazy_table import LazyTable
from dfeatsel.data.partitioned.partitions import Partitions, SomeRows
from dfeatsel.data.table import Table


def pair(X: Any, arguments: list[tuple[str, Any]]) -> tuple[Table, list[Any]]:
    """X stays where it is. The other arguments of `fit` come to this process, in its order."""
    X, rows = (X.frame, X.rows) if isinstance(X, SomeRows) else (X, None)
    if is_lazy(X) and X.ndim != 2:
        raise ValueError(f"X must have rows and columns, got a {X.ndim}-D Dask collection.")
    others = {at: value for at, (name, value) in enumerate(arguments) if not _is_validation(name)}
    validation = {at: value for at, (_, value) in enumerate(arguments) if at not in others}
    lazy = {at: value for at, value in others.items() if has_partitions(value)}
    graphs = aligned_graphs([X] * is_lazy(X) + [*lazy.values()])
    own = graphs.pop(0) if is_lazy(X) else None
    # The arguments are computed in the same pass that summarises X.
    arrays = [[*map(dask.delayed(np.asarray), graph.parts)] for graph in graphs]
    table: Table
    if own is None:
        table, ours, (computed,) = Table(X), _Rows(X), dask.compute(arrays)
    else:
        partitions, computed = Partitions.surveyed(X, own, arrays)
        table, ours = LazyTable(partitions, rows), _Rows(X, own, np.diff(partitions.offsets))
    theirs = {at: _Rows(value) for at, value in others.items()}
    for at, graph, parts in zip(lazy, graphs, computed, strict=True):
        theirs[at] = _Rows(lazy[at], graph, np.array([*map(len, parts)]))
        others[at] = _joined(parts)
    for at, value in others.items():
        if length_of(value) == table.n_rows:
            order = _order(ours, theirs[at], arguments[at][0])
            others[at] = value if order is None else take_rows(value, order)
    found = others | _computed_together(validation)
    return table, [found[at] for at in range(len(arguments))]


@dataclass(frozen=True)
class _Rows:
    """What tells the order of an argument's rows. Only a Dask collection has the last two."""

    given: Any
    graph: Graph | None = None
    lengths: Indices | None = None

    @property
    def shuffles(self) -> frozenset[str]:
        return self.graph.shuffles if self.graph else frozenset()

    @property
    def persisted(self) -> frozenset[str]:
        """The persisted frames that it comes from, which may have been shuffled before that."""
        steps = self.given.expr.walk() if hasattr(self.given, "divisions") else ()
        return frozenset(step._name for step in steps if type(step).__name__ == "FromGraph")

    @cached_property
    def labels(self) -> pd.Index | None:
        if self.graph is None or not hasattr(self.given, "divisions"):
            return self.given.index if isinstance(self.given, pd.Series | pd.DataFrame) else None
        first, *rest = dask.compute(*map(dask.delayed(attrgetter("index")), self.graph.parts))
        return first.append(rest)


def _order(ours: _Rows, theirs: _Rows, name: str) -> Indices | None:
    """For each row of X, its position in the other argument. None stands for the same order."""
    if ours.shuffles == theirs.shuffles and not _shows_shuffle(ours, theirs):
        return None
    our_labels, their_labels = ours.labels, theirs.labels
    if our_labels is None or their_labels is None:
        if _are_cut_alike(ours, theirs):
            return None
    elif _are_cut_alike(ours, theirs) and our_labels.equals(their_labels):
        return None
    elif _identifies_rows(our_labels) and _identifies_rows(their_labels):
        order = their_labels.get_indexer(our_labels)
        if (order >= 0).all():
            return order
    raise ValueError(
        f"The rows of X and {name} cannot be paired. A Dask merge, sort, shuffle or set_index can "
        "order rows differently each time that it is computed, and these two do not come from the "
        f"same computation. Give X and {name} as columns of one Dask DataFrame, not yet computed. "
        "Or fix the order first, with frame = frame.persist(), and take both from that."
    )


def _shows_shuffle(ours: _Rows, theirs: _Rows) -> bool:
    """Whether frames that were not persisted together have the same labels in another order."""
    if ours.persisted == theirs.persisted or theirs.labels is None or ours.labels is None:
        return False
    first, second = (pd.util.hash_pandas_object(each.labels).to_numpy() for each in (ours, theirs))
    return not np.array_equal(first, second) and np.array_equal(np.sort(first), np.sort(second))


def _are_cut_alike(ours: _Rows, theirs: _Rows) -> bool:
    """Shuffles keep the order of their input, so two that fill each partition alike agree.

    Dask arrays need this: each has its own copy of the shuffle of the frame that it was made from.
    """
    are_as_shuffled = all(each.graph and not each.graph.is_rechunked for each in (ours, theirs))
    return are_as_shuffled and np.array_equal(np.asarray(ours.lengths), np.asarray(theirs.lengths))


def _identifies_rows(labels: pd.Index) -> bool:
    """Unnamed labels that merely count the rows may have been given after the shuffle."""
    are_positions = labels.name is None and labels.equals(pd.RangeIndex(len(labels)))
    return bool(labels.is_unique and not are_positions)


def _is_validation(key: str) -> bool:
    return "eval_" in leaf_name(key) or key.endswith("_val")


def _joined(parts: list[Any]) -> Any:
    # An empty partition may have another type than the rest.
    parts = [part for part in parts if len(part)] or parts
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return with_pandas_text(pd.concat(parts))


def _computed_together(validation: dict[int, Any]) -> dict[int, Any]:
    """Validation sets have rows of their own, and are held in memory."""
    lazy: dict[int, Any] = {}
    _replace_collections(validation, lambda each: lazy.setdefault(id(each), each))
    if not lazy:
        return validation
    (computed,) = dask.compute([graph.parts for graph in aligned_graphs([*lazy.values()])])
    joined = dict(zip(lazy, map(_joined, computed), strict=True))
    return _replace_collections(validation, lambda each: joined[id(each)])


def _replace_collections(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_collections(item, replace) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replace_collections(item, replace) for item in value)
    return replace(value) if has_partitions(value) else value
