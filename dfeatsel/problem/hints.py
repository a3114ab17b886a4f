"""Advice to add to the error of a failed fit, where the estimator shows a likely cause."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import listed
from dfeatsel.problem.cloning import comes_from, estimators_in
from dfeatsel.problem.narrowing.column_params import is_list, params_naming
from dfeatsel.problem.problem import Problem
from dfeatsel.problem.tracing import is_by_name
from dfeatsel.scoring.ranking import is_ranker


def fit_hint(problem: Problem, subset: Subset) -> str:
    """One or two sentences with a space in front, or nothing."""
    return next((f" {hint}" for hint in _hints(problem, subset)), "")


def _hints(problem: Problem, subset: Subset) -> Iterator[str]:
    model, names = problem.model, list(problem.data.table.names)
    absent = set(names) - {names[at] for at in problem.features.columns(subset)}
    is_weighted = problem.data.weights is not None
    if is_ranker(model.final) and comes_from(model.final, "xgboost"):
        if "qid" in names:
            yield (
                "XGBRanker reads its queries from the column 'qid', which dfeatsel takes for a "
                "feature. Call fit(X.drop(columns='qid'), y, qid=X['qid'])."
            )
        if is_weighted:
            yield (
                "XGBRanker takes one weight per query, and dfeatsel one per row. Leave the "
                "weights out, or use LGBMRanker, which takes them per row."
            )
    for parameter in params_naming(model.template, absent):
        yield (
            f"The parameter {parameter} names a column that is not in this subset, and dfeatsel "
            "cannot narrow it. Choose the columns with a ColumnTransformer, or list them in "
            "fixed_features."
        )
    for part in estimators_in(model.template):
        if is_weighted and hasattr(part, "fit_resample"):
            yield (
                f"{type(part).__name__} changes the rows, but not sample_weight. Use the sampler "
                "or the weights, not both."
            )
        if isinstance(part, FunctionTransformer) and absent:
            for name, value in (part.kw_args or {}).items():
                if is_list(value) and len(value) > 1:
                    yield (
                        f"If {name} in FunctionTransformer's kw_args has one value per column, "
                        "give each column its own branch of a ColumnTransformer instead."
                    )
        branches = part.transformers if isinstance(part, ColumnTransformer) else ()
        for name, branch, chosen in branches:
            columns = _listed_columns(chosen, names)
            if 0 < len(absent.intersection(columns)) < len(columns) and _has_users_code(branch):
                yield (
                    f"The branch {name!r} got only some of its columns, {listed(columns)}. If it "
                    "needs them all, keep them together with feature_groups."
                )


def _listed_columns(chosen: Any, names: list[Any]) -> list[Any]:
    if not is_list(chosen) or is_by_name(chosen):
        return list(chosen) if is_list(chosen) else []
    positions = np.flatnonzero(chosen) if np.asarray(chosen).dtype == bool else chosen
    return [names[at] for at in positions if -len(names) <= at < len(names)]


def _has_users_code(branch: Any) -> bool:
    return any(
        isinstance(step, FunctionTransformer) or not type(step).__module__.startswith("sklearn.")
        for step in estimators_in(branch)
    )
