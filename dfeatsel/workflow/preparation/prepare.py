"""From a table as it was read to features, a target, and notes on what was decided."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import runs_forward
from dfeatsel.data.hashing import BLOCK_COLUMNS, Contents, row_keys
from dfeatsel.data.matrices import is_lazy
from dfeatsel.data.splitting import unit_keys
from dfeatsel.problem.cloning import comes_from, estimators_in
from dfeatsel.scoring import metrics
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.preparation.columns import (
    Encoded,
    encode,
    find_constants,
    find_identifiers,
    is_date,
    is_number,
    of_kinds,
    plain,
    plain_frame,
)
from dfeatsel.workflow.settings import DataSettings, Settings
from dfeatsel.workflow.wording import Note, counted, require_known

# A column with fewer dates may be in order by chance, and cannot fill the folds.
_FEWEST_DATES = 10
_MOST_ROWS_IN_RARE_CLASSES = 0.1


@dataclass(frozen=True)
class Prepared:
    """Rows are in time order if there is a time column, and classes are numbered from 0."""

    features: Encoded
    y: pd.Series
    classes: list[Any] | None
    groups: pd.Series | None
    weights: pd.Series | None
    times: pd.Series | None
    notes: list[Note]
    # Every column but the target, in the table's order: why it is no candidate, or None.
    inputs: dict[str, str | None] = field(default_factory=dict)
    # Equal for copies of a row. None if there are no copies.
    row_keys: Indices | None = None
    # Whether the model or the scorer must see the classes under the user's own labels.
    keeps_labels: bool = False
    # A few rows in memory, where the features stay in their partitions.
    preview: "Prepared | None" = None

    @property
    def in_memory(self) -> "Prepared | None":
        return self.preview if is_lazy(self.features.X) else self

    @property
    def names(self) -> list[str]:
        return [*self.features.parts]

    @property
    def classify(self) -> bool:
        return self.classes is not None

    @property
    def target(self) -> pd.Series:
        """What models are fitted to."""
        if self.classes is None or not self.keeps_labels:
            return self.y
        return pd.Series(self.classes).take(self.y).set_axis(self.y.index)

    @property
    def by_row(self) -> dict[str, Any]:
        """The keyword arguments of a selector's `fit`."""
        return {"groups": self.groups, "sample_weight": self.weights, "times": self.times}

    def on_rows(self, rows: Indices) -> "Prepared":
        if len(rows) == len(self.y) and (np.diff(rows) > 0).all():
            return self
        columns = {name: getattr(self, name) for name in ("y", "groups", "weights", "times")}
        cut = {name: column.iloc[rows] for name, column in columns.items() if column is not None}
        features = replace(self.features, X=self.features.X.iloc[rows])
        keys = None if self.row_keys is None else self.row_keys[rows]
        return replace(self, features=features, row_keys=keys, **cut)

    def sample(self, n_rows: int) -> "Prepared":
        """Distinct rows in random order, with each feature as one column of floats or text."""
        rows = np.random.default_rng(0).permutation(len(self.y))
        if self.row_keys is not None:
            rows = rows[~pd.Index(self.row_keys[rows]).duplicated()]
        part = self.on_rows(rows[:n_rows])
        values, _ = plain_frame(part.features.X[self.names].reset_index(drop=True))
        return replace(part, features=encode(values, with_calendar=False))


def prepare(frame: pd.DataFrame, settings: Settings, model: ModelChoice) -> Prepared:
    data, notes = settings.data, list[Note]()
    require_known([*data.roles, *data.drop, *data.keep], [*frame], "The table has no column")
    if frame.empty:
        raise ValueError("The table has no rows.")
    inputs = input_columns([*frame.columns], data)
    offered = [name for name, reason in inputs.items() if reason is None]
    # Before any row is left out, which would hide that a column counts the rows.
    identifiers = find_identifiers(frame[offered])
    index, frame = frame.index, frame.reset_index(drop=True)
    frame = _complete_rows(frame, data, notes)
    classify = _is_classification(frame[data.target], settings, model)
    if classify:
        frame = _without_rare_classes(frame, data.target, _fewest_per_class(settings), notes)
    if len(frame) < (fewest := 2 * settings.validation.n_folds + 2):
        raise ValueError(
            f"The table has too few rows: {counted(len(frame), 'usable row')}, where "
            f"{settings.validation.n_folds} folds need at least {fewest}."
        )
    times = _times(frame, index, settings, notes)
    if times is not None:
        # In a series, a row with no date belongs beside its neighbours.
        times = times.ffill().bfill().sort_values(kind="stable")
        frame, times = frame.loc[times.index], times.reset_index(drop=True)
    elif settings.validation.gap:
        raise ValueError("--gap needs a time order. Name the column of times with --time-column.")
    frame = frame.reset_index(drop=True)
    y, classes = plain(frame[data.target]), None
    if classify:
        codes, labels = pd.factorize(frame[data.target], sort=True)
        y, classes = pd.Series(codes), labels.tolist()
    groups, weights = (
        None if name is None else frame[name] for name in (data.group_column, data.weight_column)
    )
    if weights is not None and not (is_number(weights) and weights.min() >= 0 and weights.any()):
        raise ValueError(f"The weights in {weights.name!r} must be numbers from 0 up, not all 0.")

    values, infinite = plain_frame(frame[offered], allow_float32=model.prepare == "trees")
    if infinite and model.prepare != "raw":
        notes.append(Note(f"Infinite values in {listed(infinite)} count as missing."))
    inputs |= set_aside(find_constants(values), identifiers, data, model, notes)
    if unfit := [name for name in offered if inputs[name]]:
        values = values.drop(columns=unfit)
    if values.empty:
        raise ValueError(" ".join(["No column is left to choose from.", *map(str, notes)]))
    refuse_huge_numbers([values, pd.concat([y, weights], axis=1)], model)
    keys = _keys_of_repeats(values, notes)
    if keys is not None and groups is not None:
        # Groups that share a row count as one.
        groups = _joined_groups(groups, keys)
    features = _as_model_takes(values, frame, model)
    keeps_labels = _needs_labels(settings, model)
    return Prepared(features, y, classes, groups, weights, times, notes, inputs, keys, keeps_labels)


def input_columns(names: list[str], data: DataSettings) -> dict[str, str | None]:
    """Every column but the target, with the reason if the options make it no candidate."""
    reasons = dict.fromkeys([None, *data.drop], "dropped") | {
        data.group_column: "group column",
        data.time_column: "time column",
        data.weight_column: "weight column",
    }
    return {name: reasons.get(name) for name in names if name != data.target}


def set_aside(
    constants: list[str],
    identifiers: list[str],
    data: DataSettings,
    model: ModelChoice,
    notes: list[Note],
) -> dict[str, str]:
    """The reason for each of these columns that the user has not asked for."""
    wanted = {*data.keep, *model.free_text_columns}
    constants = [name for name in constants if name not in wanted]
    identifiers = [name for name in identifiers if name not in wanted and name not in constants]
    if constants:
        notes.append(Note(f"Set aside as constant: {listed(constants, 30)}."))
    if identifiers:
        text = f"Set aside as row identifiers or free text: {listed(identifiers, 30)}."
        notes.append(Note(text, advice="To use one in any case, name it in --keep."))
    return dict.fromkeys(constants, "constant") | dict.fromkeys(identifiers, "identifier")


def looks_like_classes(y: pd.Series) -> bool:
    """The guess that selectors make when they have no model to ask."""
    return Dataset(np.zeros((len(y), 1)), y).looks_like_classes()


def refuse_huge_numbers(frames: list[pd.DataFrame], model: ModelChoice) -> None:
    limit = model.largest_number
    for numbers in (of_kinds(frame, "f") for frame in frames):
        values = numbers.to_numpy(na_value=np.nan)
        for extremes in (np.fmax.reduce(values), np.fmin.reduce(values)):
            for at in np.flatnonzero(np.abs(extremes.astype(float)) > limit):
                value = float(extremes[at])
                raise ValueError(
                    f"The column {numbers.columns[at]!r} holds {value!r}, and the model "
                    f"{model.label} takes numbers up to {limit:.2g}. If that value means missing, "
                    f"give --missing={value!r}. Otherwise give the column in a larger unit, or "
                    "leave it out with --drop."
                )


def _as_model_takes(values: pd.DataFrame, frame: pd.DataFrame, model: ModelChoice) -> Encoded:
    """`values` is the plain form of some columns of the `frame`."""
    if model.prepare == "raw":
        return Encoded(frame[values.columns], {name: [name] for name in values.columns})
    if model.names_columns:
        # Its parameters may declare whole numbers to be categories.
        whole = of_kinds(frame[values.columns], "iu").dropna(axis=1)
        values = values.astype(dict.fromkeys(whole.columns, "int64"))
    if model.prepare == "native":
        texts = of_kinds(values, "O").columns
        if comes_from(model.estimator, "catboost"):
            # CatBoost refuses a missing category.
            values = values.fillna(dict.fromkeys(texts, "(missing)"))
        values = values.astype(dict.fromkeys(texts, "category"))
    return encode(values, with_calendar=not model.names_columns)


def _needs_labels(settings: Settings, model: ModelChoice) -> bool:
    """Class weights and a scorer may name a label. XGBoost takes only classes numbered from 0."""
    parts = [*estimators_in(model.estimator)]
    params = [item for part in parts for item in part.get_params(deep=False).items()]
    may_name = any(isinstance(value, dict) and name != "param_grid" for name, value in params)
    is_xgboost = any(comes_from(part, "xgboost") for part in parts)
    is_object = model.is_users and settings.model.class_path is None
    return not is_xgboost and (callable(settings.validation.scoring) or (is_object and may_name))


def _keys_of_repeats(values: pd.DataFrame, notes: list[Note]) -> Indices | None:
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


def _joined_groups(groups: pd.Series, keys: Indices) -> pd.Series:
    codes, joined = pd.factorize(unit_keys(keys, groups))
    return groups if len(joined) == groups.nunique() else pd.Series(codes, name=groups.name)


def _complete_rows(frame: pd.DataFrame, data: DataSettings, notes: list[Note]) -> pd.DataFrame:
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


def _fewest_per_class(settings: Settings) -> int:
    return settings.validation.n_folds + bool(settings.validation.holdout)


def _is_classification(y: pd.Series, settings: Settings, model: ModelChoice) -> bool:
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
    return looks_like_classes(plain(y)) and bool(counts.min() >= _fewest_per_class(settings))


def _without_rare_classes(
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


def _times(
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
