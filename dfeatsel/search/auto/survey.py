"""One pass over the table before the search: its copies and constants, and the folds."""

from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Indices
from dfeatsel.core.options import is_integer, require_count
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.folds import Fold, Folds, make_folds
from dfeatsel.data.hashing import Contents
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.data.splitting import TimeSplit, shuffled_places, time_places, unit_keys
from dfeatsel.data.table import Table
from dfeatsel.search.auto.trials import RowFacts

_CELLS_PER_JOB = 2_000_000
# Beyond so many rows, two of the four folds measure finely enough.
_ROWS_FOR_HALF = 10_000


def read_contents(table: Table) -> Plan[Contents]:
    n_jobs = min(-(-table.n_rows * table.n_columns // _CELLS_PER_JOB), table.n_columns, 16)
    parts = np.array_split(np.arange(table.n_columns), n_jobs)
    kind = JobKind("survey", "threads")
    return reduce(add, (yield [Job(kind, partial(_contents, table, part)) for part in parts]))


def _contents(table: Table, columns: Indices) -> Contents:
    return Contents.of(table.values, columns)


def useless_features(contents: Contents, features: Features) -> dict[int, int | None]:
    """For each feature that need not be tried, the earlier one that it copies, or None if it
    never varies."""
    useless: dict[int, int | None] = {}
    firsts: dict[Any, int] = {}
    fixed = {*features.fixed}
    for feature in (*features.fixed, *(f for f in range(len(features)) if f not in fixed)):
        hashes = frozenset(contents.column_hashes[at] for at in features.members[feature]) - {None}
        first = firsts.setdefault(hashes, feature) if hashes else None
        if first != feature and feature not in fixed:
            useless[feature] = first
    return useless


def plan_folds(
    data: Dataset, keys: Indices, cv: Any, gap: Any, classifies: bool, seed: int
) -> tuple[Folds, RowFacts]:
    """The folds, and what the splits inside them must respect."""
    n_rows, times, is_grouped = data.table.n_rows, data.times, data.groups is not None
    is_own = cv is None or is_integer(cv)
    if is_own:
        require_count("cv", cv, least=2, optional=True)
    if gap != 0 and not (is_own and times is not None):
        raise ValueError("gap needs times in fit and no splitter. A splitter takes its own gap.")
    units = unit_keys(keys, data.groups)
    places = shuffled_places(
        units, data.codes if classifies else None, derive_seed(seed, Purpose.FOLDS)
    )
    if is_own and times is None:
        folds = _shuffled_folds(places, cv, "groups" if is_grouped else "distinct rows")
        return folds, RowFacts(keys, places, False, is_grouped)
    split_params = {"groups": data.groups} if is_grouped else {}
    splitter = TimeSplit(cv or 7, gap=gap) if is_own else cv
    folds = make_folds(splitter, data, classifies, seed, split_params)
    sizes = np.array([fold.n_train for fold in folds])
    runs_forward = all(fold.train.max() < fold.test.min() for fold in folds)
    if times is None and not runs_forward:
        return folds, RowFacts(keys, places, False, is_grouped)
    # Early folds would reward a column that has since stopped working.
    # A fold with one class, as in a quiet spell at the end, may have no score to decide by.
    is_telling = [not classifies or np.ptp(data.codes[fold.test]) > 0 for fold in folds]
    latest = sizes[is_telling].max() if any(is_telling) else sizes.max()
    later = [fold for fold, size in zip(folds, sizes, strict=True) if size > 0.55 * latest]
    if len(later) < len(folds):
        folds = Folds(later, f"the last {len(later)} of {folds.description}")
    places = time_places(np.arange(n_rows) if times is None else times)
    return folds, RowFacts(keys, places, True, is_grouped)


def _shuffled_folds(places: Any, cv: int | None, units: str) -> Folds:
    n_folds, n_units = cv or 4, len(np.unique(places))
    if n_units < n_folds:
        raise ValueError(
            f"{n_folds} folds need as many {units}, and there are only {n_units} to select on."
        )
    numbers = (places * n_folds).astype(int)
    is_halved = cv is None and n_units > _ROWS_FOR_HALF
    tests = [numbers == number for number in range(0, n_folds, 1 + is_halved)]
    description = f"{'2 of ' * is_halved}{n_folds} shuffled folds of {units}"
    return Folds([Fold(~test, test, len(places)) for test in tests], description)
