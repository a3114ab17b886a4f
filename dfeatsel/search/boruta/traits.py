"""Finds what sets a table apart from independent rows, which plain Boruta would get wrong."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import VALIDATION_X, leaf_name
from dfeatsel.data.hashing import row_keys
from dfeatsel.data.matrices import Matrix, as_floats, take_columns
from dfeatsel.data.numeric import MOST_LEVELS, Numeric, ranked
from dfeatsel.data.splitting import time_blocks, time_places
from dfeatsel.problem.problem import Problem

# Each iteration sees this share of the rows, so that a chance pattern cannot win every time.
ROW_SHARE = 0.632
_MOST_ROWS, _RARE_SHARE = 10_000, 0.02
# More common rows for each rare one would add little, and can make boosting diverge.
_ROWS_PER_RARE_ROW, _FEWEST_ROWS = 10, 1000
_CLUSTERING_LEVEL = 0.01
# Fit parameters in the target's units, which would no longer match a rescaled target.
_IN_TARGET_UNITS = (*VALIDATION_X, "base_margin", "init_score", "baseline")


@dataclass(frozen=True)
class Traits:
    """Any values but the defaults change the importances, and so go into checkpoint keys."""

    has_groups: bool = False
    is_ordered: bool = False
    has_copies: bool = False
    # The number of rows in the rarest class, if it is rare in a large table.
    n_rare: int = 0
    # The features whose values are alike within a group, and within a stretch of time.
    by_group: Subset = ()
    by_time: Subset = ()
    # The columns with too many levels for the default forest to take as codes.
    many_levels: tuple[int, ...] = ()
    # What to subtract from the target and divide it by, where its units would defeat a model.
    target_units: tuple[Any, Any] | None = None

    @property
    def is_ordinary(self) -> bool:
        """Whether plain Boruta suits the rows and columns, whatever the target's units."""
        return replace(self, target_units=None) == Traits()

    def most_rows(self, n_rows: int, is_default_model: bool) -> int:
        """The limit on an iteration's sample."""
        if is_default_model:
            return _MOST_ROWS
        return max(_FEWEST_ROWS, _ROWS_PER_RARE_ROW * self.n_rare) if self.n_rare else n_rows

    @property
    def clustered(self) -> Indices:
        return np.union1d(self.by_group, self.by_time).astype(np.intp)


class RowStructure:
    """Each row's group, place in time and original, as numbers. Workers cache it."""

    def __init__(self, data: Dataset, is_ordered: bool) -> None:
        self._data, n_rows = data, data.table.n_rows
        self.nbytes = 64 * n_rows
        self.groups = None if data.groups is None else pd.factorize(data.groups)[0]
        times = np.arange(n_rows) if data.times is None else data.times
        self.places = time_places(times) if is_ordered else None

    @classmethod
    def of(cls, problem: Problem, is_ordered: bool) -> "RowStructure":
        return problem.cached("row structure", is_ordered, lambda: cls(problem.data, is_ordered))

    @cached_property
    def originals(self) -> Indices:
        """Equal for rows that are copies of one another."""
        data, keys = self._data, np.arange(self._data.table.n_rows, dtype=np.uint64)
        # Cells such as lists cannot be compared, and only the user's pipeline can read them.
        with suppress(TypeError):
            keys = row_keys(data.table.values)
        if (self.groups is not None or self.places is not None) and data.y is not None:
            # Features that seldom change repeat, and each new outcome still tells something.
            keys = keys + pd.util.hash_pandas_object(pd.DataFrame(data.y), index=False).to_numpy()
        return pd.factorize(keys)[0]


def find_traits(problem: Problem, is_ordered: bool, is_default_model: bool) -> tuple[Traits, int]:
    """The table's traits, and its number of distinct rows."""
    data, structure = problem.data, RowStructure.of(problem, is_ordered)
    n_rows, n_distinct = data.table.n_rows, int(structure.originals.max()) + 1
    has_classes = problem.model.classifies and data.y.ndim == 1
    rarest = int(np.bincount(data.codes).min()) if has_classes else n_rows
    is_rare = rarest < _RARE_SHARE * n_rows and ROW_SHARE * n_rows > _MOST_ROWS
    blocks = None if structure.places is None else time_blocks(structure.places)
    traits = Traits(
        has_groups=structure.groups is not None,
        is_ordered=is_ordered,
        has_copies=n_distinct < n_rows,
        n_rare=rarest if is_rare else 0,
        by_group=_alike_within(problem, structure.groups),
        by_time=_alike_within(problem, blocks),
        many_levels=_many_levels(problem) if is_default_model else (),
        target_units=None if problem.model.classifies else _target_units(data),
    )
    return traits, n_distinct


def ranks_of(problem: Problem) -> Matrix:
    """The table as numbers, on which neither skew nor outliers have any effect."""

    def rank() -> Matrix:
        values = Numeric.of(problem.data.table).values
        is_sparse = sparse.issparse(values)
        return values if is_sparse else ranked(as_floats(values), None).astype(np.float32)

    return problem.cached("ranks", 0, rank)


def level_codes(problem: Problem, column: int) -> Indices:
    """Each row's category. Missing values are one more category."""

    def number() -> Indices:
        values = pd.DataFrame(take_columns(problem.data.table.values, np.array([column])))
        return pd.factorize(values.iloc[:, 0], use_na_sentinel=False)[0]

    return problem.cached("level codes", column, number)


def _many_levels(problem: Problem) -> tuple[int, ...]:
    if problem.data.table.is_numeric:
        return ()
    capped = np.flatnonzero(Numeric.of(problem.data.table).n_levels == MOST_LEVELS).tolist()
    return tuple(at for at in capped if level_codes(problem, at).max() >= MOST_LEVELS)


def _alike_within(problem: Problem, units: Indices | None) -> Subset:
    """The features that differ between units by more than chance, by a one-way F test on ranks."""
    if units is None:
        return ()
    units = pd.factorize(units)[0]
    sizes, n_rows = np.bincount(units), len(units)
    if not 1 < len(sizes) < n_rows:
        return ()
    try:
        values = ranks_of(problem)
    except TypeError:
        return tuple(range(len(problem.features)))
    members = sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    shares: list[Floats] = []
    for start in range(0, values.shape[1], 32):
        block = np.nan_to_num(as_floats(values[:, start : start + 32]))
        block = block - block.mean(axis=0)
        between = (np.square(members @ block) / sizes[:, None]).sum(axis=0)
        shares.append(between / np.maximum(np.square(block).sum(axis=0), 1e-300))
    limit = stats.beta.isf(_CLUSTERING_LEVEL, (len(sizes) - 1) / 2, (n_rows - len(sizes)) / 2)
    return tuple(np.unique(problem.features.of_column[np.concatenate(shares) > limit]).tolist())


def _target_units(data: Dataset) -> tuple[Any, Any] | None:
    """Trees sum squares in single precision or stop at a fixed gain, so extreme units blind them.

    A positive target stays positive, as some losses require.
    """
    has_own_units = any(leaf_name(key) in _IN_TARGET_UNITS for key in data.params)
    if data.y is None or data.y.dtype.kind not in "iuf" or has_own_units:
        return None
    y = np.asarray(data.y, np.float64)
    spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.nan)
    is_far, is_extreme = abs(y.mean(axis=0)) > 1e4 * spread, (spread < 1e-3) | (spread > 1e12)
    if not (is_far | is_extreme).any():
        return None
    offset, scale = np.where(is_far, y.min(axis=0) - spread, 0), np.where(is_extreme, spread, 1)
    return offset.tolist(), scale.tolist()
