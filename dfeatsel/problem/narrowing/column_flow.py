"""Follows the whole table and a subset of it through an estimator, to pair up their columns.

Unlike `tracing`, it starts from unfitted steps, and goes by their feature names. So it can tell
which of a category's dummy columns is which, and can follow steps that mix columns.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder

from dfeatsel.data.matrices import Matrix, take_columns
from dfeatsel.problem.cloning import clone, estimators_in, is_estimator
from dfeatsel.problem.columnwise import selects_by_content
from dfeatsel.problem.narrowing.safe_names import as_text

# X and y.
TrainingData = tuple[Matrix, Any]


class Untraceable(Exception):
    """A parameter cannot be rewritten for these columns. The message says why."""


def default_names(n_columns: int) -> list[Hashable]:
    return [f"x{position}" for position in range(n_columns)]


@dataclass(frozen=True)
class Header:
    """The columns at one point of an estimator."""

    # The names that the next step sees. An array's are x0, x1, ...
    names: Sequence[Hashable]
    # Names that stay the same whichever other columns there are, if the steps so far give any.
    ids: Sequence[str] | None
    is_frame: bool
    # False if the steps so far could not be fitted. `names` are then those of their input.
    is_known: bool = True

    def taking(self, positions: Sequence[int]) -> "Header":
        names = [self.names[at] for at in positions]
        ids = None if self.ids is None else [self.ids[at] for at in positions]
        return replace(self, names=names if self.is_frame else default_names(len(names)), ids=ids)


class Flow:
    """The data at one point of an estimator. No step is fitted until something asks for it."""

    def __init__(
        self,
        header: Callable[[], Header],
        rows: Callable[[], TrainingData | None],
        memo: dict[Hashable, Any] | None = None,
        path: tuple[Hashable, ...] = (),
        is_sample: bool = False,
    ) -> None:
        self._header, self._rows, self._path, self.is_sample = header, rows, path, is_sample
        self._memo = {} if memo is None else memo

    def _remembered(self, what: Hashable, find: Callable[[], Any]) -> Any:
        key = self._path, what
        if key not in self._memo:
            self._memo[key] = find()
        return self._memo[key]

    def _then(
        self, key: Hashable, header: Callable[[], Header], rows: Callable[[], TrainingData | None]
    ) -> "Flow":
        return Flow(header, rows, self._memo, (*self._path, key), self.is_sample)

    @property
    def header(self) -> Header:
        return self._remembered("header", self._header)

    @cached_property
    def rows(self) -> TrainingData | None:
        return self._rows()

    def chosen_by(self, key: Hashable, selector: Callable[[Matrix], Any]) -> Any:
        """What a function that selects columns gives here, or None if that cannot be found out."""
        if self.is_sample and selects_by_content(selector):
            return None
        return self._remembered(("chosen", key), lambda: self.rows and selector(self.rows[0]))

    def inside(self, key: Hashable) -> "Flow":
        """The same data, on its way into one of several members."""
        return self._then(key, lambda: self.header, lambda: self.rows)

    def taking(self, key: Hashable, positions: Callable[[], Sequence[int]]) -> "Flow":
        def rows() -> TrainingData | None:
            return self.rows and (take_columns(self.rows[0], np.array(positions())), self.rows[1])

        return self._then(key, lambda: self.header.taking(positions()), rows)

    def renamed(self, rename: Callable[[Hashable], Hashable]) -> "Flow":
        def header() -> Header:
            return replace(self.header, names=[rename(name) for name in self.header.names])

        def rows() -> TrainingData | None:
            if self.rows is None or not self.header.is_frame:
                return self.rows
            return self.rows[0].set_axis(header().names, axis=1), self.rows[1]

        return self._then("renamed", header, rows)

    def after(self, key: Hashable, step: Any) -> "Flow":
        if step is None or isinstance(step, str):
            return self
        step = clone(step, safe=False)

        @cache
        def rows() -> TrainingData | None:
            if self.rows is None or (self.is_sample and not _sample_suffices(step)):
                return None
            return _fit_transform(step, *self.rows)

        def header() -> Header:
            if keeps_columns(step):
                return self.header
            if self.rows and (output := rows()):
                return _header_of(output[0], step, self.rows[0], self.header.ids)
            may_shift = self.rows is not None and _drops_empty_column(step, self.rows[0])
            if isinstance(step, SimpleImputer | OneToOneFeatureMixin) and not may_shift:
                return self.header
            return replace(self.header, ids=None, is_known=False)

        return self._then(key, header, rows)


def _fit_transform(step: Any, X: Matrix, y: Any) -> TrainingData | None:
    try:
        if hasattr(step, "fit_resample"):
            return step.fit_resample(X.copy(), y)
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X.copy(), y), y
        return step.fit(X.copy(), y).transform(X.copy()), y
    except Exception:
        # It may need arguments of `fit`. If it is really broken, the real fit will say how.
        return None


def _sample_suffices(step: Any) -> bool:
    """Whether the step gives the same columns on the sample as on all rows. One-hot encoding
    does not, because the sample may lack a category."""

    def suffices(part: Any) -> bool:
        if isinstance(part, ColumnTransformer):
            return not any(selects_by_content(chosen) for *_, chosen in part.transformers)
        if isinstance(part, SimpleImputer) and pd.isna(part.missing_values):
            return not part.add_indicator
        return isinstance(part, Pipeline) or keeps_columns(part)

    return is_estimator(step) and all(map(suffices, estimators_in(step)))


def _drops_empty_column(step: Any, X: Matrix) -> bool:
    if not isinstance(step, SimpleImputer) or step.keep_empty_features or sparse.issparse(X):
        return False
    is_missing = pd.isna(X) if pd.isna(step.missing_values) else step.missing_values == X
    return bool(is_missing.all(axis=0).any())


def keeps_columns(step: Any) -> bool:
    """Whether each column is sure to come out where it went in."""
    if isinstance(step, FunctionTransformer):
        return step.feature_names_out == "one-to-one" or isinstance(step.func, np.ufunc | None)
    if isinstance(step, OneToOneFeatureMixin):
        return type(step).__module__.startswith("sklearn.") and not isinstance(step, TargetEncoder)
    return step is None or isinstance(step, str) or hasattr(step, "fit_resample")


def _header_of(output: Matrix, step: Any, given: Matrix, given_ids: Sequence[str] | None) -> Header:
    is_frame = isinstance(output, pd.DataFrame)
    names = output.columns.tolist() if is_frame else default_names(np.shape(output)[1])
    ids: list[str] | None = None
    if given_ids is not None:
        saw_ids = list(map(as_text, getattr(given, "columns", ()))) == list(given_ids)
        if saw_ids and is_frame and not isinstance(output.columns, pd.RangeIndex):
            ids = list(map(as_text, names))
        else:
            ids = _names_out(step, given_ids)
    return Header(names, ids if ids and len(set(ids)) == len(names) else None, is_frame)


def _names_out(step: Any, names: Sequence[str]) -> list[str] | None:
    def ask(names: Sequence[str]) -> list[str]:
        return list(map(as_text, step.get_feature_names_out(np.array(names, object))))

    try:
        if hasattr(step, "feature_names_in_"):
            return ask(names) if list(step.feature_names_in_) == list(names) else None
        # Some steps ignore the names that they are given, and number their columns instead.
        return None if ask(names) == ask([f"{name}'" for name in names]) else ask(names)
    except (AttributeError, TypeError, ValueError):
        return None


class ColumnMap:
    """The columns that a step was written for, and those that it will receive.

    A column may be received once, not at all or, beside its shuffled copies, several times.
    """

    def __init__(self, written: Flow, received: Flow) -> None:
        self.written, self.received = written, received

    @classmethod
    def of_table(
        cls,
        names: Sequence[Hashable],
        is_frame: bool,
        kept: Sequence[int],
        all_rows: Callable[[], TrainingData | None] = lambda: None,
        kept_rows: Callable[[], TrainingData | None] = lambda: None,
        memo: dict[Hashable, Any] | None = None,
        is_sample: bool = False,
    ) -> "ColumnMap":
        """`memo` keeps what is learnt of the whole table, for other subsets of the same rows.
        `is_sample` says that `all_rows` gives only some rows of a table too large to load."""
        ids = [as_text(name) for name in names]
        # Two names may be equal as text, such as 1 and "1".
        if len(set(ids)) < len(ids):
            ids = [repr(name) for name in names]
        header = Header(names, ids, is_frame)
        written = Flow(lambda: header, all_rows, memo, is_sample=is_sample)
        return cls(written, Flow(lambda: header.taking(kept), kept_rows))

    def inside(self, key: Hashable) -> "ColumnMap":
        return ColumnMap(self.written.inside(key), self.received.inside(key))

    @property
    def names(self) -> Sequence[Hashable]:
        return self.written.header.names

    @property
    def n_received(self) -> int | None:
        header = self.received.header
        return len(header.names) if header.is_known else None

    @cached_property
    def _sources(self) -> list[int] | None:
        old, new = self.written.header.ids, self.received.header.ids
        if old is None or new is None:
            return None
        places = {name: at for at, name in enumerate(old)}
        return [places[name] for name in new] if places.keys() >= set(new) else None

    @property
    def sources(self) -> list[int]:
        """For each column received, its position among those written for."""
        if self._sources is None:
            old, new = self.written.header, self.received.header
            if old.ids is not None and new.ids is not None:
                cause = "give other columns for each subset. Leave out the parameter or those steps"
            elif self.written.is_sample and not old.is_known:
                cause = "cannot be traced, as the table is too large to load. Set max_rows"
            else:
                cause = "do not say which column is which. Give them feature names"
            raise Untraceable(f"it goes by position, and the steps before it {cause}")
        return self._sources

    @property
    def is_renamed(self) -> bool:
        header = self.received.header
        if not header.is_frame or self._sources is None:
            return False
        return list(header.names) != [self.names[source] for source in self._sources]

    @cached_property
    def _targets(self) -> dict[int, list[int]]:
        targets: dict[int, list[int]] = {}
        for new, old in enumerate(self.sources):
            targets.setdefault(old, []).append(new)
        return targets

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        as_written = {name: at for at, name in enumerate(self.names)}
        return {as_text(name): at for name, at in as_written.items()} | as_written

    def is_name(self, item: Any) -> bool:
        return isinstance(item, Hashable) and item in self._places

    def position(self, item: Any) -> int:
        """The position among the columns written for, of a column's name or position."""
        if isinstance(item, str | tuple):
            if not self.is_name(item):
                raise Untraceable(f"{item!r} is not one of the columns that reach it")
            return self._places[item]
        if not -len(self.names) <= item < len(self.names) and self.written.header.is_known:
            raise Untraceable(f"it has position {item}, and there are {len(self.names)} columns")
        return int(item) % len(self.names)

    def new_positions(self, item: Any) -> list[int]:
        return self._targets.get(self.position(item), [])

    def new_names(self, name: Hashable) -> list[Hashable]:
        received = self.received.header.names
        if not self.is_name(name):
            # An unknown name is left for the library to accept or refuse.
            return [name]
        if self._sources is None:
            if self.written.header.is_known and not self.received.header.is_known:
                raise Untraceable("the steps before it could not be fitted on these columns")
            return [name] if name in received else []
        found = [received[at] for at in self._targets.get(self._places[name], [])]
        return list(map(as_text, found)) if isinstance(name, str) else found

    def translate(self, items: Any) -> list[Any]:
        """The same columns, as far as they are received: names as names, positions as positions."""
        return [
            new
            for item in items
            for new in (self.new_names if isinstance(item, str) else self.new_positions)(item)
        ]

    def pick(self, values: Sequence[Any], fill: Any = None) -> list[Any]:
        """One value for each column received. With a `fill`, the last values may be left out."""
        sources, missing = self.sources, len(self.names) - len(values)
        if missing < 0 or (missing and fill is None):
            raise Untraceable(f"it has {len(values)} values for {len(self.names)} columns")
        padded = [*values, *[fill] * missing]
        return [padded[source] for source in sources]
