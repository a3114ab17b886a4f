"""Scores and importances of given columns, on given splits."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from dfeatsel.analysis.importance import feature_importance
from dfeatsel.core.errors import FitError
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.matrices import is_lazy
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.evaluation.subset_score import SubsetScore, score_subset
from dfeatsel.results.candidate_scores import STAY
from dfeatsel.results.importances import Importances
from dfeatsel.search.auto.estimators import BoostedTrees
from dfeatsel.workflow.assessment.interval import HoldoutScore, cut_into_blocks, score_with_blocks
from dfeatsel.workflow.estimators import column_labels, narrowed
from dfeatsel.workflow.holdout import Split
from dfeatsel.workflow.preparation.prepare import Prepared

_SMOKE_TEST_ROWS = 50


def default_metric(table: Prepared, model: Any) -> str:
    if table.classes is None:
        return "r2"
    has_probabilities = hasattr(model, "predict_proba")
    if len(table.classes) == 2 and (has_probabilities or hasattr(model, "decision_function")):
        return "roc_auc"
    return "neg_log_loss" if has_probabilities else "accuracy"


@dataclass(frozen=True)
class SubsetScorer:
    model: Any
    scoring: Any
    seed: int
    n_jobs: int | None
    # Whether the user's parameters refer to columns of the whole table.
    names_columns: bool = False

    @property
    def shared(self) -> dict[str, Any]:
        """The keyword arguments that every selector and measure takes."""
        return {"scoring": self.scoring, "random_state": self.seed, "n_jobs": self.n_jobs}

    @property
    def metric_name(self) -> str:
        return str(getattr(self.scoring, "__name__", self.scoring))

    def cross_validate(self, table: Prepared, names: list[str], cv: Any) -> SubsetScore:
        features = table.features
        if not self.names_columns:
            features = features.only(names or table.names[:1])
        model, fit_params = self._model_for(table)
        with self._routing():
            return score_subset(
                model,
                features.X,
                table.target,
                names,
                cv=cv,
                fit_params=fit_params,
                feature_groups=features.groups,
                engine="auto" if is_lazy(features.X) else "refit",
                **table.by_row,
                **self.shared,
            )

    def smoke_test(self, table: Prepared) -> None:
        """Raise if the model or the metric does not suit the table, before a long search."""
        strata = table.y if table.classify else np.zeros(len(table.y))
        is_early = table.y.groupby(strata).cumcount() < _SMOKE_TEST_ROWS
        with suppress(ValueError):
            return self._score_on_own_rows(table.on_rows(np.flatnonzero(is_early)))
        # The few rows may themselves have been the cause.
        try:
            return self._score_on_own_rows(table)
        except FitError as error:
            raise FitError(f"The model or the metric does not suit this table. {error}") from error

    def _score_on_own_rows(self, table: Prepared) -> None:
        rows = np.arange(len(table.y))
        self.cross_validate(table, table.names, [(rows, rows)])

    def score_holdout(self, table: Prepared, names: list[str], split: Split) -> list[HoldoutScore]:
        """With these columns, with all, and with none."""
        model, fit_params = self._model_for(table)
        look = partial(score_with_blocks, cut_into_blocks(table, split.test, self.seed))

        def score_all(context: Context) -> Plan[list[HoldoutScore]]:
            evaluator = context.evaluator(model, self.scoring, [(split.train, split.test)])

            def score(subset: tuple[int, ...]) -> Plan[HoldoutScore]:
                if not context.data.table.is_streamed:
                    return (yield from evaluator.inspect(subset, look, whole=True))[0]
                # No predictions by row are kept of a streamed table, so it gets no interval.
                yield from evaluator.check_memory(len(subset))
                scores = yield from evaluator.score(subset, [STAY])
                yield from evaluator.confirm(subset)
                return HoldoutScore(float(scores.by_fold[0, 0]), scores.causes.get(0, ""))

            everything, wanted = tuple(range(len(context.features))), {*names}
            chosen = tuple(at for at in everything if context.features.names[at] in wanted)
            subsets = [*dict.fromkeys([everything, chosen, ()])]
            context.coordinator.expect(len(subsets))
            found = dict(zip(subsets, (yield from together(map(score, subsets))), strict=True))
            return [found[chosen], found[everything], found[()]]

        features = table.features
        data = Dataset(features.X, table.target, params=fit_params, **table.by_row)
        with self._routing():
            options = RunOptions(random_state=self.seed, n_jobs=self.n_jobs)
            scores = run_algorithm(score_all, data, options, feature_groups=features.groups)
        if cause := scores[0].cause or scores[1].cause:
            raise FitError(cause)
        return scores

    def importances(
        self, table: Prepared, names: list[str], measure: Any, cv: Any, **options: Any
    ) -> Importances:
        features = table.features.only(names)
        model, fit_params = self._model_for(table)
        if self.names_columns:
            X = table.features.X
            model = narrowed(model, column_labels(X), column_labels(features.X), X, table.target)
        with self._routing():
            return feature_importance(
                features.X,
                table.target,
                measure,
                estimator=model,
                cv=cv,
                feature_groups=features.groups,
                fit_params=fit_params,
                **table.by_row,
                **self.shared,
                **options,
            )

    def _model_for(self, table: Prepared) -> tuple[Any, dict[str, Any]]:
        """The default trees stop early on some training rows, which groups and times must bind."""
        if not isinstance(self.model, BoostedTrees):
            return self.model, {}
        # Under their plain names, these two would go to the splitter and not to the model.
        by_row = {f"trees__{name}": table.by_row[name] for name in ("groups", "times")}
        fit_params = {name: values for name, values in by_row.items() if values is not None}
        return Pipeline([("trees", self.model)]), fit_params

    def _routing(self) -> Any:
        """The default trees get their fit parameters by name, whatever the user has configured."""
        is_own = isinstance(self.model, BoostedTrees)
        return config_context(enable_metadata_routing=False) if is_own else nullcontext()
