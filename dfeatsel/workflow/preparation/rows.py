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
from dfeatsel.workflow.preparation.columns import is_date, is_number, of_kinds, plain
from dfeatsel.workflow.settings import DataSettings, Settings
from dfeatsel.workflow.wording import Note

# A column with fewer dates may be in order by chance, and cannot fill the folds.
_FEWEST_DATES = 10
_MOST_ROWS_IN_RARE_CLASSES = 0.1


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
    if y.dtype.kind in "mM":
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
        return times
    if runs_forward(settings.splitter):
        return frame.index.to_series(name="row order")
    if data.group_column is not None or settings.validation.shuffle or settings.splitter:
        return None
    # A dropped date still says that the rows are a series.
    dates = [column for _, column in of_kinds(frame, "M").items()]
    if isinstance(index, pd.DatetimeIndex):
        dates.append(pd.Series(index[frame.index], frame.index, name=index.name or "index"))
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
    return None


def keys_of_repeats(values: pd.DataFrame, notes: list[Note]) -> Indices | None:
    # In most tables the first few columns tell all rows apart, which saves a pass.
    first = Contents.of(values, np.arange(min(values.shape[1], BLOCK_COLUMNS)))
    if pd.Index(first.row_hashes).is_unique:
        return None
    keys = first.row_keys() if values.shape[1] <= BLOCK_COLUMNS else row_keys(values)
    if not (n_repeats := pd.Index(keys).duplicated().sum()):
        return None
    notes.append(
        Note(
            f"Found {counted(n_repeats, 'repeated row')} among {len(keys):,}. The copies of a row "
            "stay on one side of each split, so that they cannot inflate the scores."
        )
    )
    return keys


def joined_groups(groups: pd.Series, keys: Indices) -> pd.Series:
    codes, joined = pd.factorize(unit_keys(keys, groups))
    return groups if len(joined) == groups.nunique() else pd.Series(codes, name=groups.name)
