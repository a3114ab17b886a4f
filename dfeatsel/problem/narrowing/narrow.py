"""Rewrites an estimator that was written for the whole table, so that it suits some columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from dfeatsel.data.fit_params import VALIDATION_X, change_validation_set, leaf_name
from dfeatsel.data.matrices import Matrix, take_columns
from dfeatsel.problem.cloning import (
    clone,
    comes_from,
    estimators_in,
    is_estimator,
    own_params,
    set_own_params,
)
from dfeatsel.problem.narrowing.column_flow import ColumnMap, Flow, Untraceable
from dfeatsel.problem.narrowing.column_params import (
    IN_FIT,
    NothingLeft,
    Rule,
    column_params,
    is_list,
    only_counts,
    rules_for,
)
from dfeatsel.problem.narrowing.safe_names import renaming_step, safe_name
from dfeatsel.problem.tracing import chosen_positions, is_by_name

# Parameters that hold (name, estimator) pairs, each of which is given the same columns.
_MEMBERS = ("estimators", "transformer_list")
_GRIDS = ("param_grid", "param_distributions")


class Narrowing:
    """Narrows one estimator, together with the extra arguments of its `fit`."""

    def __init__(
        self,
        fit_params: Mapping[str, Any],
        keeps_all: bool = False,
        renames: bool = False,
        by_request: bool = False,
    ) -> None:
        """`renames` puts a step in front of the model that makes the columns' names safe."""
        self.fit_params = dict(fit_params)
        self._rules = column_fit_params(fit_params)
        self._given = fit_params
        self._narrowed_for: dict[str, ColumnMap] = {}
        self._keeps_all, self._renames, self._by_request = keeps_all, renames, by_request

    def apply(self, estimator: Any, columns: ColumnMap) -> Any:
        """Change `estimator`, which must be a clone, and return it or what takes its place.

        Raises `NothingLeft` if it can use none of the columns.
        """
        wraps = self._renames and not isinstance(estimator, Pipeline)
        columns = _with_safe_names(columns) if wraps else columns
        estimator = self.narrow(estimator, columns, "", self._renames and not wraps)
        # No `fit` signature lists these arguments, so assume that they refer to the input table.
        for key in self._rules.keys() - self._narrowed_for.keys():
            self._narrow_fit_param(key, estimator, columns)
        if wraps and not self._by_request:
            self.fit_params = {f"model__{key}": value for key, value in self.fit_params.items()}
        return Pipeline([renaming_step(), ("model", estimator)]) if wraps else estimator

    def narrow(self, estimator: Any, columns: ColumnMap, prefix: str, renames: bool = False) -> Any:
        """`prefix` is what the keys of this estimator's fit parameters start with."""
        if not is_estimator(estimator):
            return estimator
        if isinstance(estimator, Pipeline):
            return self._pipeline(estimator, columns, prefix, renames)
        if isinstance(estimator, ColumnTransformer):
            return self._branches(estimator, columns, prefix)
        changes = {}
        for name, (value, rule) in column_params(estimator).items():
            with self._reporting(estimator, name):
                changes[name] = rule(value, columns)
        for key in self._rules:
            name = leaf_name(key)
            if key in (name, prefix + name) and has_fit_parameter(estimator, name):
                self._narrow_fit_param(key, estimator, columns)
        params = own_params(estimator)
        named = [name for name in _MEMBERS if params.get(name) and _is_named_list(params[name])]
        for name in named:
            setattr(estimator, name, self._members(params[name], columns, prefix))
        for name, value in params.items():
            if reason := _why_unreachable(estimator, name, value):
                with self._reporting(estimator, name):
                    raise Untraceable(reason)
            elif isinstance(value, list | tuple) and name not in named:
                # Members in some other form, such as a plain list.
                for at, item in enumerate(value):
                    for part in item if isinstance(item, tuple) else [item]:
                        if is_estimator(part):
                            self.narrow(part, columns.inside((name, at)), prefix)
            elif is_estimator(value) and _is_given_columns(estimator, name):
                inner = self.narrow(value, columns.inside(name), prefix)
                changes |= {} if inner is value else {name: inner}
        if changes:
            set_own_params(estimator, changes)
        return _sampler_for(estimator, columns)

    @contextmanager
    def _reporting(self, estimator: Any, parameter: str) -> Iterator[None]:
        """Name the parameter that cannot be narrowed, unless all columns are kept anyway."""
        try:
            yield
        except Untraceable as reason:
            if not self._keeps_all:
                raise ValueError(
                    f"The parameter {parameter} of {type(estimator).__name__} cannot be adapted "
                    f"to other columns: {reason}."
                ) from None

    def _narrow_fit_param(self, key: str, estimator: Any, columns: ColumnMap) -> None:
        with self._reporting(estimator, key):
            first = self._narrowed_for.setdefault(key, columns)
            if first is not columns and first.sources != columns.sources:
                raise Untraceable("it goes to several estimators, which get different columns")
            self.fit_params[key] = self._rules[key](self._as_given(key), columns)

    def _as_given(self, key: str) -> Any:
        """The argument's value, with names from LightGBM's `feature_name` as positions."""
        value, stem = self._given[key], key.removesuffix("categorical_feature")
        names = self._given.get(f"{stem}feature_name") if stem != key else None
        if not isinstance(names, list):
            return value
        return [names.index(item) if item in names else item for item in value]

    def _pipeline(self, pipeline: Any, columns: ColumnMap, prefix: str, renames: bool) -> Any:
        # Arguments in `transform_input` have the input's columns: the pipeline transforms them.
        for key in list(self._rules):
            if leaf_name(key) in (getattr(pipeline, "transform_input", None) or ()):
                self._narrow_fit_param(key, pipeline, columns)
                del self._rules[key]
        *first, (last_name, last) = pipeline.steps
        steps = []
        for name, step in first:
            written = columns.written.after(name, step)
            step = self.narrow(step, columns.inside((name,)), f"{prefix}{name}__")
            columns = ColumnMap(written, columns.received.after(name, step))
            steps.append((name, step))
        if renames and not isinstance(last, Pipeline):
            steps.append(renaming_step())
            columns = _with_safe_names(columns)
        last = self.narrow(last, columns.inside((last_name,)), f"{prefix}{last_name}__", renames)
        pipeline.steps = [*steps, (last_name, last)]
        return pipeline

    def _members(self, members: list[Any], columns: ColumnMap, prefix: str) -> list[Any]:
        narrowed = [
            (name, self._or_drop(member, columns.inside(name), prefix)) for name, member in members
        ]
        if all(_is_drop(member) for _, member in narrowed):
            raise NothingLeft
        return narrowed

    def _or_drop(self, estimator: Any, columns: ColumnMap, prefix: str) -> Any:
        try:
            return self.narrow(estimator, columns, prefix)
        except NothingLeft:
            return "drop"

    def _branches(self, transformer: Any, columns: ColumnMap, prefix: str) -> Any:
        given, narrowed, copies = transformer.transformers, [], []
        with self._reporting(transformer, "transformers"):
            for name, branch, chosen in given:
                found = _narrowed_choice(name, chosen, columns)
                if np.isscalar(chosen) and found:
                    # Such a branch takes one column, so each copy of it needs a branch of its own.
                    copies += [(f"{name} {c}", clone(branch, safe=False), c) for c in found[1:]]
                    found = found[0]
                narrowed.append((name, branch, found))
        if len(narrowed) < len(given):
            return transformer
        old = cache(partial(_positions_by_branch, given, columns.written))
        new = cache(partial(_positions_by_branch, narrowed + copies, columns.received))

        def branch_for(name: str, branch: Any) -> Any:
            if _is_drop(branch):
                return branch
            inner = ColumnMap(
                columns.written.taking(name, lambda: _known(old()[name])),
                columns.received.taking(name, lambda: _known(new()[name])),
            )
            return "drop" if new()[name] == [] else self._or_drop(branch, inner, prefix)

        transformer.transformers = [
            (name, branch_for(name, branch), chosen) for name, branch, chosen in narrowed
        ] + copies
        transformer.remainder = branch_for("remainder", transformer.remainder)
        if drops_everything(transformer):
            raise NothingLeft
        return transformer


def _with_safe_names(columns: ColumnMap) -> ColumnMap:
    return ColumnMap(columns.written, columns.received.renamed(safe_name))


def _is_named_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(v, tuple) and len(v) == 2 for v in value)


def _is_drop(estimator: Any) -> bool:
    return isinstance(estimator, str) and estimator == "drop"


def _positions(chosen: Any, names: Any) -> list[int]:
    try:
        return chosen_positions(chosen, names)
    except (KeyError, IndexError) as error:
        raise Untraceable(f"{chosen!r} is not among the columns that reach it") from error


def _narrowed_choice(branch: str, chosen: Any, columns: ColumnMap) -> Any:
    if callable(chosen):
        # A function may go by the names, so it is asked in advance if those have been changed.
        found = columns.written.chosen_by(branch, chosen) if columns.is_renamed else None
        return chosen if found is None else columns.translate(_positions(found, columns.names))
    if not is_by_name(chosen):
        return columns.translate(_positions(chosen, columns.names))
    if isinstance(chosen, slice):
        return columns.translate(columns.names[at] for at in _positions(chosen, columns.names))
    return columns.translate([chosen] if isinstance(chosen, str) else chosen)


def _positions_by_branch(branches: list[Any], flow: Flow) -> dict[str, list[int] | None]:
    """Each branch's columns. None if they are unknown, as for a function with no rows to see."""
    found: dict[str, list[int] | None] = {}
    for name, _, chosen in branches:
        found[name] = None
        if callable(chosen) and (chosen := flow.chosen_by(name, chosen)) is None:
            continue
        with suppress(Untraceable):
            found[name] = _positions(chosen, flow.header.names)
    taken = {position for positions in found.values() for position in positions or ()}
    rest = [position for position in range(len(flow.header.names)) if position not in taken]
    is_known = flow.header.is_known and None not in found.values()
    return {**found, "remainder": rest if is_known else None}


def _known(positions: list[int] | None) -> list[int]:
    if positions is None:
        raise Untraceable("the columns of its branch are not known in advance. List them by name")
    return positions


def _is_given_columns(estimator: Any, name: str) -> bool:
    """Whether the estimator in this parameter is fitted on its owner's columns."""
    if comes_from(estimator, "sklearn.compose"):
        return name == "regressor"
    return name not in ("final_estimator", "categorical_encoder")


def _why_unreachable(estimator: Any, name: str, value: Any) -> str | None:
    """Why the column parameters within this parameter cannot be narrowed, if it has any."""
    if name in _GRIDS:
        inner = own_params(estimator).get("estimator")
        grids = [value] if isinstance(value, Mapping) else value
        for key, options in (item for grid in grids for item in grid.items()):
            if is_list(options) and any(_sets_columns(inner, key, each) for each in options):
                return f"its values for {key} name columns. Take that parameter out of the grid"
    elif name == "final_estimator" and refers_to_columns(value):
        members = [member for pair in getattr(estimator, "estimators", ()) for member in pair[1:]]
        if getattr(estimator, "passthrough", True) or any(map(_is_drop, members)):
            return "it names columns, and what the members hand it depends on the subset"
    elif name == "estimator" and _draws_columns(estimator) and refers_to_columns(value):
        return "it names columns, and it is fitted on a changing part of them"
    return None


def _sets_columns(estimator: Any, key: str, value: Any) -> bool:
    path, _, name = key.rpartition("__")
    owner = estimator.get_params().get(path) if path else estimator
    applies, rule = rules_for(owner).get(name, (None, None))
    is_named = applies is not None and rule is not None and applies(value) and not only_counts(rule)
    return is_named or name == "transformers" or refers_to_columns(value)


def _draws_columns(estimator: Any) -> bool:
    params = own_params(estimator)
    if "bootstrap_features" in params:
        share = params.get("max_features")
        return bool(params["bootstrap_features"]) or not (isinstance(share, float) and share == 1)
    return comes_from(estimator, "sklearn.impute") or "n_features_to_select" in params


def refers_to_columns(estimator: Any) -> bool:
    """Whether a parameter lists particular columns, rather than a count or a function."""
    return any(
        any(not callable(chosen) for *_, chosen in each.transformers)
        if isinstance(each, ColumnTransformer)
        else not all(only_counts(rule) for _, rule in column_params(each).values())
        for each in estimators_in(estimator)
    )


def _is_smotenc(estimator: Any) -> bool:
    return comes_from(estimator, "imblearn") and hasattr(estimator, "categorical_features")


def _sampler_for(estimator: Any, columns: ColumnMap) -> Any:
    """SMOTENC needs both numbers and categories. With only one kind, use SMOTE or SMOTEN."""
    if not _is_smotenc(estimator):
        return estimator
    from imblearn.over_sampling import SMOTE, SMOTEN

    chosen = estimator.categorical_features
    if isinstance(chosen, str):
        chosen = columns.received.chosen_by("categories", _category_columns)
    if chosen is None or 0 < len(chosen) != columns.n_received:
        return estimator
    kind = SMOTEN if len(chosen) else SMOTE
    shared = ("sampling_strategy", "random_state", "k_neighbors")
    return kind(**{name: getattr(estimator, name) for name in shared})


def _category_columns(X: Matrix) -> Any:
    return X.select_dtypes("category").columns if isinstance(X, pd.DataFrame) else None


def _validation_columns(X: Any, columns: ColumnMap) -> Matrix:
    if not (hasattr(X, "shape") and hasattr(X, "__getitem__")) and not isinstance(X, list | tuple):
        raise Untraceable(f"it holds a {type(X).__name__}. Give it as (X, y)")
    X = X if hasattr(X, "shape") else np.asarray(X)
    sources, is_frame = np.array(columns.sources), isinstance(X, pd.DataFrame)
    if is_frame and set(columns.names) <= set(X.columns):
        X = X[list(columns.names)]
    if X.shape[1] != len(columns.names):
        raise Untraceable(f"it has {X.shape[1]} columns, and {len(columns.names)} reach the model")
    X, header = take_columns(X, sources), columns.received.header
    return X.set_axis(list(header.names), axis=1) if is_frame and header.is_frame else X


def _validation_set(name: str, value: Any, columns: ColumnMap) -> Any:
    return change_validation_set(name, value, partial(_validation_columns, columns=columns))


def column_fit_params(params: Mapping[str, Any]) -> dict[str, Rule]:
    """The rule for each argument of `fit` that is about columns."""
    rules: dict[str, Rule] = {}
    for key, value in params.items():
        name = leaf_name(key)
        if name in VALIDATION_X and value is not None:
            rules[key] = partial(_validation_set, name)
        elif name in IN_FIT and IN_FIT[name][0](value):
            rules[key] = IN_FIT[name][1]
    return rules


def names_columns(estimator: Any) -> bool:
    """Whether `Narrowing` could have anything to change or to refuse."""
    return any(
        isinstance(each, ColumnTransformer)
        or _is_smotenc(each)
        or column_params(each)
        or any(_why_unreachable(each, *item) for item in own_params(each).items())
        for each in estimators_in(estimator)
    )


def drops_everything(estimator: Any) -> bool:
    """Whether a narrowed pipeline has a ColumnTransformer with nothing left to put out."""
    if isinstance(estimator, Pipeline):
        return any(drops_everything(step) for _, step in estimator.steps)
    return isinstance(estimator, ColumnTransformer) and all(
        map(_is_drop, (estimator.remainder, *(branch for _, branch, _ in estimator.transformers)))
    )
