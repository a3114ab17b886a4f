"""Which rows are held out, and how the others are folded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from dfeatsel.core.arrays import Indices, Mask
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.settings import ValidationSettings
from dfeatsel.workflow.wording import counted


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices
    note: str


def split_holdout(table: Prepared, validation: ValidationSettings) -> Split:
    rows, share = np.arange(len(table.y)), validation.holdout
    if not share:
        return Split(rows, rows[:0], "No rows were held out, so there is no independent score.")
    rng = np.random.default_rng(validation.seed)
    if table.times is not None:
        is_held, how = _latest(table.times, share), f"the latest by {table.times.name!r}"
    elif table.groups is not None:
        is_held = _whole_groups(table.groups, share, rng)
        how = f"as whole groups of {table.groups.name!r}"
    else:
        is_held, how = _at_random(table, validation, rng), f"at random with seed {validation.seed}"
    if (~is_held).sum() < 2 * validation.cv:
        raise ValueError(
            f"Holding out {share:.0%} leaves {counted((~is_held).sum(), 'row')}, too few for "
            f"{validation.cv} folds. Lower --holdout or --cv."
        )
    note = f"Held out {is_held.sum():,} of {len(rows):,} rows, {how}. The selection never saw them."
    return Split(rows[~is_held], rows[is_held], note)


def make_splitter(table: Prepared, validation: ValidationSettings) -> Any:
    n_folds = validation.cv
    if table.times is not None:
        return model_selection.TimeSeriesSplit(n_folds)
    kind = model_selection.StratifiedKFold if table.classify else model_selection.KFold
    if table.groups is not None:
        if table.groups.nunique() < n_folds:
            raise ValueError(
                f"{table.groups.name!r} leaves {counted(table.groups.nunique(), 'group')} to "
                f"select on, too few for {n_folds} folds. Lower --cv or --holdout."
            )
        kind = (
            model_selection.StratifiedGroupKFold if table.classify else model_selection.GroupKFold
        )
    return kind(n_folds, shuffle=True, random_state=validation.seed)


def _latest(times: pd.Series, share: float) -> Mask:
    """Rows of the same time stay on one side."""
    is_held = ~(times < times.iloc[-max(round(share * len(times)), 2)]).to_numpy(bool)
    if is_held.all():
        raise ValueError(f"{times.name!r} has too few distinct times to hold out the latest.")
    return is_held


def _whole_groups(groups: pd.Series, share: float, rng: np.random.Generator) -> Mask:
    codes, labels = pd.factorize(groups)
    return np.isin(codes, rng.permutation(len(labels))[: max(round(share * len(labels)), 1)])


def _at_random(table: Prepared, validation: ValidationSettings, rng: np.random.Generator) -> Mask:
    """Each class gives its share, and keeps a row for every fold."""
    strata = table.y.to_numpy() if table.classify else np.zeros(len(table.y))
    is_held = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        wanted = max(round(validation.holdout * len(rows)), 1 if table.classify else 2)
        is_held[rows[: min(wanted, len(rows) - validation.cv)]] = True
    return is_held
