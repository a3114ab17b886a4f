"""From a table as it was read to features, a target, and notes on what was decided."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.matrices import is_lazy
from dfeatsel.scoring import metrics
from dfeatsel.workflow.models import largest_number, recipe_for
from dfeatsel.workflow.preparation.columns import (
    Encoded,
    encode,
    is_date,
    is_identifier,
    is_number,
    never_varies,
    plain,
)
from dfeatsel.workflow.settings import DataSettings, Settings
from dfeatsel.workflow.wording import counted, require_known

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
    notes: list[str]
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
    def by_row(self) -> dict[str, Any]:
        """The keyword arguments of a selector's `fit`."""
        return {"groups": self.groups, "sample_weight": self.weights}

    def on_rows(self, rows: Indices) -> "Prepared":
        columns = {name: getattr(self, name) for name in ("y", "groups", "weights", "times")}
        cut = {name: column.iloc[rows] for name, column in columns.items() if column is not None}
        return replace(self, features=replace(self.features, X=self.features.X.iloc[rows]), **cut)


def prepare(frame: pd.DataFrame, settings: Settings) -> Prepared:
    data, notes = settings.data, list[str]()
    require_known([*data.roles, *data.drop, *data.keep], [*frame], "The table has no column")
    # Leaving rows out would hide that a column counts them.
    identifiers = {str(name) for name, column in frame.items() if is_identifier(plain(column))}
    frame = _complete_rows(frame.reset_index(drop=True), data, notes)
    classify = _is_classification(frame[data.target], settings)
    if classify:
        frame = _without_rare_classes(frame, data.target, _fewest_per_class(settings), notes)
    if len(frame) < (fewest := 2 * settings.validation.cv + 2):
        raise ValueError(
            f"The table has {counted(len(frame), 'usable row')}, and {settings.validation.cv} "
            f"folds need at least {fewest}."
        )
    time_column = _time_column(frame, settings, notes)
    times = None
    if time_column is not None:
        # In a series, a row with no date belongs beside its neighbours.
        times = frame[time_column].ffill().bfill().sort_values(kind="stable")
        frame, times = frame.loc[times.index], times.reset_index(drop=True)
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
    candidates = _candidates(frame, data, identifiers, notes)
    refuse_huge_numbers(
        [*candidates.values(), y, *([] if weights is None else [weights])], settings
    )
    features = encode(candidates)
    return Prepared(features, y, classes, groups, weights, times, notes)


def looks_like_classes(y: pd.Series) -> bool:
    """The guess that selectors make when they have no model to ask."""
    return Dataset(np.zeros((len(y), 1)), y).looks_like_classes()


def refuse_huge_numbers(columns: Iterable[pd.Series], settings: Settings) -> None:
    limit = largest_number(settings.model)
    for column in columns:
        if (
            column.dtype.kind == "f"
            and (is_huge := np.abs(column.to_numpy(float, na_value=0)) > limit).any()
        ):
            value = float(column[is_huge].iloc[0])
            raise ValueError(
                f"The column {column.name!r} holds {value!r}, and the model {settings.model.label} "
                f"takes numbers up to {limit:.2g}. If that value means missing, give "
                f"--missing={value!r}. Otherwise give the column in a larger unit, or --drop it."
            )


def _complete_rows(frame: pd.DataFrame, data: DataSettings, notes: list[str]) -> pd.DataFrame:
    for name in data.roles:
        is_known = plain(frame[name]).notna()
        if not is_known.any():
            raise ValueError(f"The column {name!r} holds no values.")
        if not is_known.all():
            notes.append(f"Left out {counted((~is_known).sum(), 'row')} with no {name!r}.")
            frame = frame[is_known]
    if frame[data.target].nunique() < 2:
        raise ValueError(f"The target {data.target!r} never varies: there is nothing to predict.")
    return frame


def _fewest_per_class(settings: Settings) -> int:
    return settings.validation.cv + bool(settings.validation.holdout)


def _is_classification(y: pd.Series, settings: Settings) -> bool:
    task, recipe = settings.data.task, recipe_for(settings.model)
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
    if recipe.classifier is None or recipe.regressor is None:
        return recipe.regressor is None
    scoring, counts = settings.validation.scoring, y.value_counts()
    if scoring in metrics.REGRESSION:
        return False
    if len(counts) == 2 or scoring in metrics.ANY_CLASSES:
        return True
    # Whole numbers of which some are rare are counts or ratings.
    return looks_like_classes(plain(y)) and bool(counts.min() >= _fewest_per_class(settings))


def _without_rare_classes(
    frame: pd.DataFrame, target: str, fewest: int, notes: list[str]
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
    notes.append(
        f"Left out {counted(rare.sum(), 'row')} of classes too rare to reach every fold: {names}."
    )
    return frame[~frame[target].isin(rare.index)]


def _time_column(frame: pd.DataFrame, settings: Settings, notes: list[str]) -> str | None:
    data = settings.data
    if data.time_column is not None:
        times = frame[data.time_column]
        if not (is_date(times) or is_number(times)):
            raise ValueError(
                f"The time column {data.time_column!r} must hold dates or numbers, and it holds "
                f"text such as {times.iloc[0]!r}. Write dates as 2024-12-31."
            )
        return data.time_column
    if data.group_column is not None or settings.validation.shuffle:
        return None
    # A dropped date still says that the rows are a series.
    for name, column in frame.items():
        if is_date(column) and column.nunique() >= _FEWEST_DATES:
            known = column.dropna()
            is_ordered = known.is_monotonic_increasing or known.is_monotonic_decreasing
            if is_ordered and len(known) > len(column) * 0.9:
                notes.append(
                    f"The rows are in the order of {name!r}, so models learn from earlier rows "
                    "and are scored on later ones. If the order means nothing, use --shuffle."
                )
                return str(name)
    return None


def _candidates(
    frame: pd.DataFrame, data: DataSettings, identifiers: set[str], notes: list[str]
) -> dict[str, pd.Series]:
    others = frame.drop(columns=[*{*data.roles, *data.drop}])
    columns = {str(name): plain(column) for name, column in others.items()}
    infinite = others.columns[pd.DataFrame(columns).count().to_numpy() < others.count()].tolist()
    if infinite:
        notes.append(f"Infinite values in {listed(infinite)} count as missing.")
    reasons = {
        "never varying": never_varies,
        "row identifiers or free text (--keep overrides this)": lambda c: c.name in identifiers,
    }
    for reason, applies in reasons.items():
        if unfit := [n for n, column in columns.items() if n not in data.keep and applies(column)]:
            notes.append(f"Set aside as {reason}: {listed(unfit, 30)}.")
            columns = {name: column for name, column in columns.items() if name not in unfit}
    if not columns:
        raise ValueError(" ".join(["No column is left to choose from.", *notes]))
    return columns
