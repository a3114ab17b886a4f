"""Which rows are held out, and how the others are folded. data/splitting.py makes the splits."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring

from dfeatsel.core.arrays import Indices
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import Fold, Folds, make_folds
from dfeatsel.data.splitting import default_splitter, hold_out, shuffled_places
from dfeatsel.render.metrics import counted
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.settings import ValidationSettings
from dfeatsel.workflow.wording import Note


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices
    note: Note


def split_holdout(table: Prepared, validation: ValidationSettings) -> Split:
    rows, share, n_folds = np.arange(len(table.y)), validation.holdout, validation.n_folds
    if not share:
        note = Note("No rows were held out, so there is no independent score.")
        return Split(rows, rows[:0], note)
    train, test = hold_out(
        len(rows),
        share,
        validation.seed,
        classes=table.y if table.classify else None,
        groups=table.groups,
        times=table.times,
        row_keys=table.row_keys,
        gap=validation.gap or getattr(validation.splitter, "gap", 0),
        n_kept=n_folds,
    )
    if table.times is not None and table.row_keys is not None:
        train &= ~np.isin(table.row_keys, table.row_keys[test])
    if table.times is not None and not train.any():
        raise ValueError(
            f"No rows are left before the latest ones: {table.times.name!r} has too few distinct "
            "times, or --gap is too long."
        )
    if train.sum() < 2 * n_folds or not test.any():
        raise ValueError(
            f"Holding out {share:.0%} leaves {counted(train.sum(), 'row')} to select on and "
            f"{test.sum():,} to score on, too few for {n_folds} folds. Lower --holdout or --cv."
        )
    ways = []
    if table.times is not None:
        ways.append(f"the latest by {table.times.name!r}")
    if table.groups is not None:
        ways.append(f"as whole groups of {table.groups.name!r}")
    how = " and ".join(ways) or f"at random with seed {validation.seed}"
    text = f"Held out {test.sum():,} of {len(rows):,} rows, {how}. The selection never saw them."
    if n_unused := (~train & ~test).sum():
        text += f" To keep the two sides apart, {counted(n_unused, 'row')} went unused."
    return Split(rows[train], rows[test], Note(text))


def make_splitter(table: Prepared, validation: ValidationSettings) -> Any:
    """The `cv` of the methods that do not make their own folds."""
    n_folds, groups, seed = validation.n_folds, table.groups, validation.seed
    if validation.splitter is not None:
        return validation.splitter
    if groups is not None and table.times is None and groups.nunique() < n_folds:
        raise ValueError(
            f"{groups.name!r} leaves {counted(groups.nunique(), 'group')} to select on, too few "
            f"for {n_folds} folds. Lower --cv or --holdout."
        )
    if table.row_keys is not None and groups is None and table.times is None:
        classes = table.y.to_numpy() if table.classify else None
        numbers = (shuffled_places(table.row_keys, classes, seed) * n_folds).astype(int)
        folds = [Fold(numbers != at, numbers == at, len(numbers)) for at in np.unique(numbers)]
        return Folds(folds, f"{len(folds)} shuffled folds of distinct rows")
    return default_splitter(
        n_folds,
        stratify=table.classify,
        has_groups=groups is not None,
        has_times=table.times is not None,
        gap=validation.gap,
        shuffle=True,
        seed=seed,
    )


def scorable_folds(cv: Any, table: Prepared, scoring: Any, seed: int) -> tuple[Any, int]:
    """`cv` without the folds that lack a class which fitting or the metric needs, and how many
    those are. Only time order and groups can make such folds."""
    if not table.classify or (table.times is None and table.groups is None):
        return cv, 0
    data = Dataset(np.zeros((len(table.y), 1), bool), table.target, table.groups, times=table.times)
    folds = make_folds(cv, data, True, seed, {} if data.groups is None else {"groups": data.groups})
    usable = [fold for fold in folds if _is_scorable(fold, data, scoring)]
    n_lost = len(folds) - len(usable)
    if not (usable and n_lost):
        return cv, 0
    return Folds(usable, f"{folds.description}, without {n_lost} that cannot be scored"), n_lost


def _is_scorable(fold: Fold, data: Dataset, scoring: Any) -> bool:
    trains, tests = (len(np.unique(data.codes[rows])) for rows in (fold.train, fold.test))
    if trains == tests == len(data.classes) or trains < len(data.classes):
        return trains == len(data.classes)
    X, dummy = data.table.values, DummyClassifier()
    dummy.fit(X[fold.train], data.y[fold.train])
    with warnings.catch_warnings(action="ignore"):
        try:
            score = check_scoring(dummy, scoring)(dummy, X[fold.test], data.y[fold.test])
        except Exception:
            return False
    return bool(np.isfinite(score))
