"""Narrows the parameters that name columns, so that they fit a subset of those columns."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Indices

# Parameters that hold one value per column, as a sequence or as a dict by name.
_PER_COLUMN = ("monotonic_cst", "monotone_constraints", "feature_types", "feature_weights")


class Narrowing:
    """The columns that some step was written for, and those of them that it will receive."""

    def __init__(self, names: Sequence[Hashable], kept: Indices, positions_hold: bool = True):
        self._names = names
        self._kept = kept
        self._new_position = {old: new for new, old in enumerate(kept.tolist())}
        # False behind a step that may have moved or mixed the columns.
        self._positions_hold = positions_hold

    def apply(self, estimator: Any) -> None:
        """Change `estimator`, which must be a clone, and everything inside it."""
        if isinstance(estimator, Pipeline):
            narrowing = self
            for _, step in estimator.steps:
                narrowing.apply(step)
                if not _keeps_positions(step):
                    narrowing = Narrowing(self._names, self._kept, positions_hold=False)
        elif isinstance(estimator, ColumnTransformer):
            estimator.transformers = [self._branch(*branch) for branch in estimator.transformers]
        elif hasattr(estimator, "get_params"):
            params = estimator.get_params(deep=False)
            if narrowed := self._column_params(params):
                estimator.set_params(**narrowed)
            for inner in _inner_estimators(params):
                self.apply(inner)

    def _branch(self, name: str, transformer: Any, columns: Any) -> tuple[str, Any, Any]:
        positions = self._resolve(columns)
        if positions is None:
            return name, transformer, columns
        stays = [at for at, position in enumerate(positions) if position in self._new_position]
        if not stays:
            return name, "drop", []
        Narrowing([self._names[p] for p in positions], np.array(stays)).apply(transformer)
        narrowed = self._respell([positions[at] for at in stays], like=columns)
        return name, transformer, narrowed[0] if np.isscalar(columns) else narrowed

    def _resolve(self, columns: Any) -> list[int] | None:
        """The positions that a column selector means, or None if it needs no narrowing."""
        if callable(columns) or columns is None:
            return None
        if _is_by_name(columns):
            index = {name: position for position, name in enumerate(self._names)}
            if isinstance(columns, slice):
                start = 0 if columns.start is None else index[columns.start]
                stop = len(index) if columns.stop is None else index[columns.stop] + 1
                return list(range(start, stop))
            listed = [columns] if isinstance(columns, str) else list(columns)
            return [index[name] for name in listed] if index.keys() >= set(listed) else None
        if not self._positions_hold or not (isinstance(columns, slice) or np.size(columns)):
            return None
        key = columns if isinstance(columns, slice) else np.asarray(columns)
        return np.atleast_1d(np.arange(len(self._names))[key]).tolist()

    def _respell(self, positions: list[int], like: Any) -> list[Any]:
        if _is_by_name(like):
            return [self._names[position] for position in positions]
        return [self._new_position[position] for position in positions]

    def _column_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        narrowed: dict[str, Any] = {}
        for name in _PER_COLUMN:
            value: Any = params.get(name)
            if isinstance(value, Mapping):
                gone = set(self._names) - {self._names[position] for position in self._kept}
                narrowed[name] = {key: item for key, item in value.items() if key not in gone}
            elif self._positions_hold and _is_list(value) and len(value) == len(self._names):
                kind = tuple if isinstance(value, tuple) else list
                narrowed[name] = kind(value[position] for position in self._kept)
        categorical = params.get("categorical_features")
        if _is_list(categorical) and (positions := self._resolve(categorical)) is not None:
            stays = [position for position in positions if position in self._new_position]
            narrowed["categorical_features"] = self._respell(stays, like=categorical) or None
        return narrowed


def names_columns(estimator: Any) -> bool:
    """Whether `Narrowing` could have anything to change."""
    if isinstance(estimator, ColumnTransformer):
        return True
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    return any(
        _is_list(params.get(name)) or isinstance(params.get(name), Mapping)
        for name in (*_PER_COLUMN, "categorical_features")
    ) or any(names_columns(inner) for inner in _inner_estimators(params))


def drops_everything(estimator: Any) -> bool:
    """Whether a narrowed pipeline has a ColumnTransformer with nothing left to put out."""
    if isinstance(estimator, Pipeline):
        return any(drops_everything(step) for _, step in estimator.steps)
    return isinstance(estimator, ColumnTransformer) and all(
        part == "drop" for part in (estimator.remainder, *(t for _, t, _ in estimator.transformers))
    )


def _inner_estimators(params: Mapping[str, Any]) -> Iterator[Any]:
    for value in params.values():
        is_named_list = isinstance(value, list) and all(isinstance(v, tuple) for v in value)
        for item in (part for pair in value for part in pair) if is_named_list else [value]:
            if hasattr(item, "get_params") and not isinstance(item, type):
                yield item


def _keeps_positions(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return all(_keeps_positions(inner) for _, inner in step.steps)
    return step is None or isinstance(step, str | OneToOneFeatureMixin | SimpleImputer)


def _is_list(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | Mapping)


def _is_by_name(columns: Any) -> bool:
    if isinstance(columns, slice):
        return isinstance(columns.start, str) or isinstance(columns.stop, str)
    return any(isinstance(item, str) for item in (columns if _is_list(columns) else [columns]))
