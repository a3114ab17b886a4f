"""From a table as it was read to features, a target, and notes on what was decided."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.matrices import is_lazy
from dfeatsel.problem.cloning import comes_from, estimators_in
from dfeatsel.render.metrics import counted
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.preparation.columns import (
    Encoded,
    encode,
    find_constants,
    find_identifiers,
    is_number,
    of_kinds,
    plain,
    plain_frame,
)
from dfeatsel.workflow.preparation.rows import (
    complete_rows,
    fewest_per_class,
    find_repeats,
    find_times,
    is_classification,
    joined_groups,
    without_rare_classes,
)
from dfeatsel.workflow.settings import DataSettings, Settings
from dfeatsel.workflow.wording import Note, require_known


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
    # Whether selectors get the copies as groups, since they could not find them by themselves.
    copies_are_groups: bool = False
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
    def task(self) -> str:
        return "classification" if self.classify else "regression"

    @property
    def target(self) -> Any:
        """What models are fitted to."""
        codes = self.y.to_numpy()
        has_labels = self.classes is not None and self.keeps_labels
        return pd.Series(self.classes).to_numpy()[codes] if has_labels else codes

    @property
    def by_row(self) -> dict[str, Any]:
        """The keyword arguments of a selector's `fit`. Like `target` they have no index, which
        would be matched against that of a Dask frame."""
        columns = {"groups": self.groups, "sample_weight": self.weights, "times": self.times}
        if self.copies_are_groups and self.groups is None and self.row_keys is not None:
            columns["groups"] = pd.Series(pd.factorize(self.row_keys)[0])
        return {name: None if each is None else each.array for name, each in columns.items()}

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
    frame = complete_rows(frame, data, notes)
    classify = is_classification(frame[data.target], settings, model)
    if classify:
        frame = without_rare_classes(frame, data.target, fewest_per_class(settings), notes)
    if len(frame) < (fewest := 2 * settings.validation.n_folds + 2):
        raise ValueError(
            f"The table has too few rows: {counted(len(frame), 'usable row')}, where "
            f"{settings.validation.n_folds} folds need at least {fewest}."
        )
    times = find_times(frame, index, settings, notes)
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
    keys, as_groups = find_repeats(values, y, times is not None, settings, notes)
    if keys is not None and groups is not None:
        # Groups that share a row count as one.
        groups = joined_groups(groups, keys)
    features = _as_model_takes(values, frame, model)
    keeps_labels = _needs_labels(settings, model)
    return Prepared(
        features, y, classes, groups, weights, times, notes, inputs, keys, as_groups, keeps_labels
    )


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
