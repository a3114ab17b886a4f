"""Scores and importances of given columns, on given splits."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.analysis.importance import feature_importance
from dfeatsel.core.errors import FitError
from dfeatsel.data.matrices import is_lazy
from dfeatsel.results.importances import Importances
from dfeatsel.selectors.sequential import SequentialFeatureSelector
from dfeatsel.workflow.holdout import Split
from dfeatsel.workflow.preparation.prepare import Prepared

_REHEARSAL_ROWS = 50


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
    # The keyword arguments that every selector and measure takes.
    shared: dict[str, Any]

    @property
    def metric(self) -> str:
        return self.shared["scoring"]

    def score(self, table: Prepared, names: list[str], cv: Any) -> tuple[float, float]:
        """The mean score with these columns, and with none."""
        features = table.features.only(names or table.names[:1])
        selector = SequentialFeatureSelector(
            self.model,
            n_features_to_select=len(features.parts),
            fixed_features=[*features.parts],
            feature_groups=features.groups,
            cv=cv,
            engine="auto" if is_lazy(features.X) else "refit",
            **self.shared,
        )
        result = selector.fit(features.X, table.y, **table.by_row).result_
        return result.score if names else result.baseline_score, result.baseline_score

    def smoke_test(self, table: Prepared) -> None:
        """Raise if the model or the metric does not suit the table, before a long search."""
        rows = np.arange(len(table.y))
        strata = table.y if table.classify else np.zeros(len(rows))
        is_early = table.y.groupby(strata).cumcount() < _REHEARSAL_ROWS
        few = table.on_rows(rows[is_early])
        with suppress(ValueError):
            return self._score_on_own_rows(few)
        # The few rows may themselves have been the cause.
        try:
            return self._score_on_own_rows(table)
        except FitError as error:
            cause = str(error).rpartition("In fold 0: ")[2]
            raise FitError(f"The model or the metric does not suit this table. {cause}") from error

    def _score_on_own_rows(self, table: Prepared) -> None:
        rows = np.arange(len(table.y))
        self.score(table, table.names, [(rows, rows)])

    def score_holdout(self, table: Prepared, names: list[str], split: Split) -> pd.DataFrame:
        cv = [(split.train, split.test)]
        selected, nothing = self.score(table, names, cv)
        everything = selected if names == table.names else self.score(table, table.names, cv)[0]
        return pd.DataFrame(
            {
                "n_features": [len(names), len(table.names), 0],
                "score": [selected, everything, nothing],
            },
            pd.Index(["selected", "all features", "no features"], name=self.metric),
        )

    def importances(
        self, table: Prepared, names: list[str], measure: str, cv: Any, n_bootstrap: int = 0
    ) -> Importances:
        features = table.features.only(names)
        return feature_importance(
            features.X,
            table.y,
            measure,
            estimator=self.model,
            cv=cv,
            n_bootstrap=n_bootstrap,
            feature_groups=features.groups,
            **table.by_row,
            **self.shared,
        )
