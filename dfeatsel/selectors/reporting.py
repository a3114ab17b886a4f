"""Turns what a selector decided into a `SelectionResult`."""

from typing import Any

import pandas as pd

from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.results.selection import SelectionResult
from dfeatsel.search.base import SearchOutcome, feature_index


class Selection:
    """What `Selector._select` returns.

    `evaluator` is the one whose scores or fits decided it, if any. `fields` set further fields
    of the result, such as `tables`.
    """

    def __init__(
        self, method: str, outcome: SearchOutcome, evaluator: Evaluator | None = None, **fields: Any
    ) -> None:
        self.method, self.outcome, self.evaluator, self.fields = method, outcome, evaluator, fields

    def as_result(self, context: Context) -> SelectionResult:
        outcome, evaluator = self.outcome, self.evaluator
        facts: dict[str, Any] = {}
        if evaluator is not None:
            problem, cache = evaluator.problem, evaluator.score_cache
            facts = {
                "scoring": problem.scorer.name,
                "folds": problem.folds.description,
                "engine": cache.engine_name,
                "engine_reason": cache.engine_reason + context.data.table.placement,
                "history": evaluator.history,
            }
        return SelectionResult(
            method=self.method + context.data.remark,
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
            **facts | self.fields,
        )


def by_feature(context: Context, /, **columns: Any) -> pd.DataFrame:
    """A table with one row for each feature."""
    features = context.features
    return pd.DataFrame(columns, feature_index(features, range(len(features))))
