"""Which rows can be used, what their target is, and what ties them together."""

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import runs_forward
from dfeatsel.data.hashing import BLOCK_COLUMNS, Contents, row_keys
from dfeatsel.data.splitting import unit_keys
from dfeatsel.render.metrics import counted
from dfeatsel.scoring import metrics
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.preparation.columns import (
    is_date,
    is_number,
    of_kinds,
    plain,
    without_periods,
)
from dfeatsel.workflow.settings import DataSettings, Settings
from dfeatsel.workflow.wording import Note

# A column with fewer dates may be in order by chance, and cannot fill the folds.
_FEWEST_DATES = 10
_MOST_ROWS_IN_RARE_CLASSES = 0.1
# Between dates in random order, half of the steps go forward.
_MOST_STEPS, _FEWEST_STEPS = 0.75, 40
# Rows that differ only in dates are copies if they are this share of the table, and if nearly all
# of them have the same target too.
_FEWEST_REDATED, _SAME_TARGET = 0.01, 0.95


def looks_like_classes(y: pd.Series) -> bool:
    """The guess that selectors make when they have no model to ask."""
    return Dataset(np.zeros((len(y), 1)), y).looks_like_classes()


def complete_rows(frame: pd.DataFrame, data: DataSettings, notes: list[Note]) -> pd.DataFrame:
    for name in data.roles:
        is_known = plain(frame[name]).notna()
        if not is_known.any():
            raise ValueError(f"The column {name!r} holds no values.")
        if not is_known.all():
            notes.append(Note(f"Left out {counted((~is_known).sum(), 'row')} with no {name!r}."))
            frame = frame[is_known]
    if frame[data.target].nunique() < 2:
        (only,) = frame[data.target].head(1).tolist() or [None]
        raise ValueError(
            f"The target {data.target!r} is constant: it has only one class or value, {only!r}, "
            "so there is nothing to predict."
        )
    return frame


def fewest_per_class(settings: Settings) -> int:
    return settings.validation.n_folds + bool(settings.validation.holdout)


def is_classification(y: pd.Series, settings: Settings, model: ModelChoice) -> bool:
    task = settings.data.task
    if y.dtype.kind == "m" or is_date(y):
        raise ValueError(f"The target {y.name!r} holds dates or times. Turn it into a number.")
    if not is_number(y):
        if task == "regression":
            raise ValueError(
                f"Regression needs numbers, and the target {y.name!r} holds text such as "
                f"{listed(y.unique().tolist()[:3])}."
            )
        return True
    if task is not None:
        return task == "classification"
    if model.classifier is None or model.regressor is None:
        return model.regressor is None
    scoring, counts = settings.validation.scoring, y.value_counts()
    scoring = scoring if isinstance(scoring, str) else ""
    if scoring in metrics.REGRESSION or scoring.endswith(("_error", "_deviance", "_variance")):
        return False
    if len(counts) == 2 or scoring in metrics.ANY_CLASSES:
        return True
    # Whole numbers of which some are rare are counts or ratings.
    return looks_like_classes(plain(y)) and bool(counts.min() >= fewest_per_class(settings))


def without_rare_classes(
    frame: pd.DataFrame, target: str, fewest: int, notes: list[Note]
) -> pd.DataFrame:
    counts = frame[target].value_counts()
    counts = counts[counts > 0]
    rare = counts[counts < fewest]
    if rare.empty:
        return frame
    names = listed(rare.index.tolist())
    if len(counts) - len(rare) < 2 or rare.sum() > _MOST_ROWS_IN_RARE_CLASSES * len(frame):
        raise ValueError(
            f"Each class needs {fewest} rows to reach every fold, and {len(rare):,} of the "
            f"{len(counts):,} values of {target!r} have fewer: {names}. Merge them or lower --cv. "
            "If they are quantities, use --task regression and a model for numbers."
        )
    rows = counted(rare.sum(), "row")
    notes.append(Note(f"Left out {rows} of classes too rare to reach every fold: {names}."))
    return frame[~frame[target].isin(rare.index)]


def find_times(
    frame: pd.DataFrame, index: pd.Index, settings: Settings, notes: list[Note]
) -> pd.Series | None:
    """What orders the rows in time, if anything does. `index` is that of the user's own frame."""
    data = settings.data
    if data.time_column is not None:
        times = frame[data.time_column]
        if not (is_date(times) or is_number(times)):
            raise ValueError(
                f"The time column {data.time_column!r} must hold dates or numbers, and it holds "
                f"text such as {times.iloc[0]!r}. Write dates as 2024-12-31."
            )
        return without_periods(times)
    if runs_forward(settings.splitter):
        return frame.index.to_series(name="row order")
    if settings.validation.shuffle or settings.splitter:
        return None
    # A dropped date still says that the rows are a series.
    dates = [column for _, column in of_kinds(frame, "MO").items() if is_date(column)]
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        dates.append(pd.Series(index[frame.index], frame.index, name=index.name or "index"))
    dates = [without_periods(column) for column in dates if column.name != data.group_column]
    for column in dates:
        known = column.dropna()
        is_ordered = known.is_monotonic_increasing or known.is_monotonic_decreasing
        if is_ordered and len(known) > len(column) * 0.9 and known.nunique() >= _FEWEST_DATES:
            text = (
                f"The rows are in the order of {column.name!r}, so models learn from earlier rows "
                "and are scored on later ones."
            )
            notes.append(Note(text, advice="If the order means nothing, use --shuffle."))
            return column
    groups = None if data.group_column is None else frame[data.group_column]
    if panel := [column.name for column in dates if _is_ordered_in_stretches(column, groups)]:
        text = (
            f"Stretches of rows are in the order of {panel[0]!r}, as in a panel, but the splits "
            "ignore time, so models may learn from later rows than they are scored on."
        )
        advice = "To score on later rows, name it in --time-column. Otherwise use --shuffle."
        notes.append(Note(text, "warning", advice))
    return None


def _is_ordered_in_stretches(dates: pd.Series, groups: pd.Series | None) -> bool:
    """Whether most steps from a row to the next, of its group if it has one, go the same way."""
    before = (dates if groups is None else dates.groupby(groups, observed=True)).shift()
    later, earlier = (dates > before).sum(), (dates < before).sum()
    return bool(max(later, earlier) >= max(_MOST_STEPS * (later + earlier), _FEWEST_STEPS))


def find_repeats(
    values: pd.DataFrame, y: pd.Series, has_times: bool, settings: Settings, notes: list[Note]
) -> tuple[Indices | None, bool]:
    """Keys that are equal for copies of a row, and whether a selector must be told them, because
    the copies differ in their dates."""
    keys, n_repeats = _keys_of_repeats(values)
    dates, are_redated = of_kinds(values, "M").columns, False
    if 0 < len(dates) < values.shape[1]:
        undated, n_undated = _keys_of_repeats(values.drop(columns=dates))
        if n_undated - n_repeats >= _FEWEST_REDATED * len(y):
            n_alike = pd.DataFrame({"row": undated, "y": y}).duplicated().sum()
            are_redated = n_alike >= _SAME_TARGET * n_undated
        if are_redated and has_times:
            # Taking the later rows' copies out of the earlier ones could leave nothing to learn.
            text = (
                f"Found {counted(n_undated, 'repeated row')} apart from {listed([*dates])}. In a "
                "series these may fall on both sides of a split, and inflate the scores."
            )
            notes.append(Note(text, "warning", "If they are copies, remove them or use --shuffle."))
            are_redated = False
        elif are_redated:
            keys, n_repeats = undated, n_undated
    if keys is None:
        return None, False
    found = f"Found {counted(n_repeats, 'repeated row')} among {len(keys):,}"
    found += f", apart from {listed([*dates])}" * bool(are_redated)
    found += ". The copies of a row stay on one side of"
    if settings.splitter is not None:
        text = f"{found} the holdout. The given splitter may part them, which misleads the search."
        notes.append(Note(text, "warning", "To keep them together, give cv as a number."))
    elif has_times:
        notes.append(Note(f"{found} the holdout. A fold may part those whose times differ."))
    else:
        notes.append(Note(f"{found} each split, so that they cannot inflate the scores."))
    return keys, bool(are_redated) and settings.splitter is None


def _keys_of_repeats(values: pd.DataFrame) -> tuple[Indices | None, int]:
    """Also returns how many rows repeat an earlier one."""
    # In most tables the first few columns tell all rows apart, which saves a pass.
    first = Contents.of(values, np.arange(min(values.shape[1], BLOCK_COLUMNS)))
    if pd.Index(first.row_hashes).is_unique:
        return None, 0
    keys = first.row_keys() if values.shape[1] <= BLOCK_COLUMNS else row_keys(values)
    n_repeats = int(pd.Index(keys).duplicated().sum())
    return keys if n_repeats else None, n_repeats


def joined_groups(groups: pd.Series, keys: Indices) -> pd.Series:
    codes, joined = pd.factorize(unit_keys(keys, groups))
    return groups if len(joined) == groups.nunique() else pd.Series(codes, name=groups.name)
