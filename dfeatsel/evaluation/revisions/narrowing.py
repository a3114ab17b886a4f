"""Finds the problems whose estimator 0.1.0 did not adapt to a subset as this version does."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from dfeatsel.problem.cloning import estimators_in
from dfeatsel.problem.narrowing.column_params import column_params, is_list
from dfeatsel.problem.narrowing.narrow import column_fit_params, refers_to_columns
from dfeatsel.problem.problem import Problem
from dfeatsel.problem.tracing import is_by_name

_ONE_EACH = ("monotonic_cst", "monotone_constraints", "feature_types", "feature_weights")


def lost_category_dtypes(problem: Problem) -> bool:
    """Whether the last step should get a frame with categories or text, where it got an array."""
    model, table = problem.model, problem.data.table
    if not (model.steps and table.is_frame) or model.is_fitted or table.is_streamed:
        return False
    configured = [
        getattr(step, "_sklearn_output_config", {}).get("transform") for step in model.steps
    ]
    hands_on_frame = "pandas" in (*configured, model.transform_output) or all(
        isinstance(step, FunctionTransformer) for step in model.steps
    )
    return hands_on_frame and any(map(_passes_through, model.steps)) and not table.is_numeric


def _passes_through(step: Any) -> bool:
    if isinstance(step, ColumnTransformer):
        branches = step.remainder, *(branch for _, branch, _ in step.transformers)
        return any(each == "passthrough" or _passes_through(each) for each in branches)
    if isinstance(step, Pipeline):
        return all(each == "passthrough" or _passes_through(each) for _, each in step.steps)
    return isinstance(step, FunctionTransformer)


def kept_column_params(problem: Problem) -> bool:
    """Whether a parameter about columns was left as it was written for the whole table."""
    model, n_columns = problem.model, problem.data.table.n_columns
    if model.is_fitted or not model.has_column_params:
        return False
    parts = list(estimators_in(model.template))
    moves_columns = any(
        _may_have_moved(step)
        for part in parts
        if isinstance(part, Pipeline)
        for _, step in part.steps[:-1]
    )
    for key in column_fit_params(model.routes.fit):
        if moves_columns or not key.endswith(("eval_set", "eval_X", "X_val", "feature_weights")):
            return True
    for part in parts:
        for name, (value, _) in column_params(part).items():
            if moves_columns or not _was_narrowed(name, value, n_columns):
                return True
        if refers_to_columns(getattr(part, "final_estimator", None)):
            return True
        if isinstance(part, Pipeline) and _has_late_positions(part):
            return True
    # A member with no column was an error, which `on_error="skip"` recorded.
    has_members = any(hasattr(part, "estimators") for part in parts)
    return has_members and any(isinstance(part, ColumnTransformer) for part in parts)


def _may_have_moved(step: Any) -> bool:
    """Whether the step may move columns. Positions after such a step were not rewritten."""
    if isinstance(step, Pipeline):
        return any(_may_have_moved(inner) for _, inner in step.steps)
    return not (step is None or isinstance(step, str | OneToOneFeatureMixin | SimpleImputer))


def _was_narrowed(name: str, value: Any, n_columns: int) -> bool:
    if name in _ONE_EACH and isinstance(value, Mapping):
        return all(isinstance(key, str) for key in value)
    is_whole = name in _ONE_EACH and is_list(value) and len(value) == n_columns
    return is_whole or (name == "categorical_features" and is_list(value))


def _has_late_positions(pipeline: Any) -> bool:
    """Whether a ColumnTransformer chooses by position, behind a step that may move columns."""
    steps = [step for _, step in pipeline.steps]
    first_move = next((at for at, step in enumerate(steps) if _may_have_moved(step)), len(steps))
    return any(
        not (callable(chosen) or is_by_name(chosen))
        for step in estimators_in(steps[first_move + 1 :])
        if isinstance(step, ColumnTransformer)
        for *_, chosen in step.transformers
    )
