"""Features: the units that are selected, each one column or a named group of columns."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Indices, Subset
from dfeatsel.data.table import Table


class Features:
    """Numbers the features by their first column. A column in no group is a feature alone."""

    def __init__(self, table: Table, groups: Any = None, fixed: Any = None) -> None:
        named = _resolve_groups(table, groups)
        grouped = {column for columns in named.values() for column in columns}
        alone = [(name, (at,)) for at, name in enumerate(table.names) if at not in grouped]
        for name, _ in alone:
            if name in named:
                raise ValueError(
                    f"feature_groups has a group called {name!r}, and so is a column outside "
                    "it. Rename the group."
                )
        ordered = sorted([*named.items(), *alone], key=lambda feature: feature[1])
        self.names: list[Hashable] = [name for name, _ in ordered]
        self.members: list[tuple[int, ...]] = [columns for _, columns in ordered]
        self.column_names = table.names
        self.of_column: Indices = np.empty(table.n_columns, np.intp)
        for feature, columns in enumerate(self.members):
            for column in columns:
                self.of_column[column] = feature
        chosen = {
            self.names.index(item)
            if isinstance(item, str) and item in named
            else int(self.of_column[table.position(item, "fixed_features")])
            for item in _as_list(fixed)
        }
        self.fixed: Subset = tuple(sorted(chosen))

    def __len__(self) -> int:
        return len(self.names)

    def columns(self, subset: Iterable[int]) -> Indices:
        """The positions of the subset's columns, in input order."""
        return np.array(sorted(c for feature in subset for c in self.members[feature]), np.intp)

    def labels(self, subset: Iterable[int]) -> list[Hashable]:
        return [self.column_names[column] for column in self.columns(subset)]


def _as_list(items: Any) -> list[Any]:
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _resolve_groups(table: Table, groups: Any) -> dict[Hashable, tuple[int, ...]]:
    if groups is None:
        return {}
    if not isinstance(groups, Mapping):
        raise ValueError(
            f"feature_groups must be a dict of {{name: [columns]}}, got {type(groups).__name__}."
        )
    resolved: dict[Hashable, tuple[int, ...]] = {}
    homes: dict[int, Hashable] = {}
    for name, members in groups.items():
        columns = sorted({table.position(item, "feature_groups") for item in _as_list(members)})
        if not columns:
            raise ValueError(f"feature_groups has an empty group, {name!r}.")
        for column in columns:
            if homes.setdefault(column, name) != name:
                raise ValueError(
                    f"feature_groups puts {table.names[column]!r} in both {homes[column]!r} and "
                    f"{name!r}. A column can be in one group only."
                )
        resolved[name] = tuple(columns)
    return resolved
