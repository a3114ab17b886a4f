"""Puts an algorithm's outcome into a `SelectionResult`."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.selection import SelectionResult
from dfeatsel.search.sequential import OnStep, SearchOutcome


def make_result(
    context: Context,
    method: str,
    outcome: SearchOutcome,
    evaluator: Evaluator | None = None,
    **overrides: Any,
) -> SelectionResult:
    facts: dict[str, Any] = {}
    if evaluator is not None:
        facts = {
            "scoring": evaluator.problem.scorer.name,
            "folds": evaluator.problem.folds.description,
            "engine": evaluator.score_cache.engine_name,
            "engine_reason": evaluator.score_cache.engine_reason + context.data.table.placement,
            "history": evaluator.history,
        }
    return SelectionResult(
        method=method + context.data.remark,
        selected=context.features.labels(outcome.chosen.subset),
        score=outcome.chosen.score,
        baseline_score=outcome.baseline,
        stop_reason=outcome.stop_reason,
        seed=context.seed,
        n_computed=context.evaluation_counts.computed,
        n_reused=context.evaluation_counts.reused,
        seconds=context.coordinator.elapsed,
        columns=context.features.column_names,
        feature_columns=context.features.members,
        steps=[(candidate.subset, candidate.by_fold) for candidate in outcome.path],
        **facts | overrides,
    )


def publisher(context: Context, method: str, evaluator: Evaluator) -> OnStep:
    """Lets others read a search's outcome so far from the checkpoint."""
    return lambda so_far: context.publish(lambda: make_result(context, method, so_far(), evaluator))


def feature_index(context: Context, features: Iterable[int]) -> pd.Index:
    names = [context.features.names[feature] for feature in features]
    return pd.Index(names, name="feature", tupleize_cols=False)


def by_feature(context: Context, /, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(columns, feature_index(context, range(len(context.features))))
