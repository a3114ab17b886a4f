"""Scores models on held-out rows: by a block metric where one applies, else by scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import cut_params
from dfeatsel.scoring import metrics
from dfeatsel.scoring.metrics import Metric, TrueValues
from dfeatsel.scoring.predictions import FittedPredictions, Predictions, replay
from dfeatsel.scoring.ranking import is_ranker, ndcg

_BINARY_ONLY = {"roc_auc": "roc_auc_ovr"} | {
    name: f"{name}_macro" for name in ("f1", "precision", "recall", "jaccard")
}


@dataclass(frozen=True)
class ScoringRows:
    """All that scoring needs to know about one set of rows."""

    y: Any
    params: dict[str, Any]
    # None if block metrics do not apply.
    truth: TrueValues | None

    @property
    def nbytes(self) -> int:
        return 32 * (0 if self.y is None else len(self.y))


def classifies(estimator: Any) -> bool:
    return is_classifier(_learner(estimator))


def _learner(estimator: Any) -> Any:
    """dask-ml's wrappers do not pass on what kind of estimator they hold."""
    return estimator.estimator if is_dask_ml_wrapper(estimator) else estimator


def is_dask_ml_wrapper(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("dask_ml.wrappers")


def resolve_scorer(estimator: Any, scoring: Any) -> Any:
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one metric's name, a scorer or None, got {scoring!r}.")
    return check_scoring(estimator, ndcg if scoring is None and is_ranker(estimator) else scoring)


class Scorer:
    def __init__(self, estimator: Any, scoring: Any, data: Dataset, params: dict[str, Any]):
        name = _default_metric(estimator) if scoring is None else _by_name(scoring)
        self._call = resolve_scorer(estimator, name)
        if self._call is ndcg and data.groups is not None:
            name, params = ndcg, {**params, "groups": data.groups}
        elif self._call is ndcg and hasattr(estimator, "score"):
            # XGBoost's own score finds the queries in a column called qid.
            self._call = check_scoring(estimator)
        self._data, self._params = data, params
        self.name: str = name if isinstance(name, str) else _label(name)
        # Whether it judges a model by its predictions alone, as those from make_scorer do.
        self.sees_only_predictions = type(self._call) is type(get_scorer("r2"))
        self.is_estimators_own = name is None
        single = data.y is not None and data.y.ndim == 1
        self.classes = data.classes if single and classifies(estimator) else None
        self._has_decisions = hasattr(_learner(estimator), "decision_function")
        self.metric: Metric | None = None
        if isinstance(name, str) and single and params.keys() <= {"sample_weight"}:
            self.metric = self._block_metric(name, is_regressor(_learner(estimator)))

    def identity(self) -> tuple[Any, ...]:
        return self._call if self.metric is None else self.name, self._params

    def holdout(self, rows: Indices) -> ScoringRows:
        data = self._data
        params = cut_params(self._params, data.table, rows)
        y, truth = None if data.y is None else data.y[rows], None
        if self.metric is not None:
            weights = params.get("sample_weight")
            weights = None if weights is None else np.asarray(weights, np.float64)
            if self.classes is None:
                truth = TrueValues(np.asarray(y, np.float64), weights, None)
            else:
                truth = TrueValues(data.codes[rows], weights, len(self.classes))
        return ScoringRows(y, params, truth if truth and truth.is_regular else None)

    def of_model(self, model: Any, X: Any, holdout: ScoringRows) -> float:
        if holdout.truth is not None and self.knows_classes(model):
            return float(self.of_block(FittedPredictions(model, X, self.classes), holdout)[0])
        target = () if holdout.y is None else (holdout.y,)
        return float(self._call(model, X, *target, **holdout.params))

    def of_block(self, block: Predictions, holdout: ScoringRows) -> Floats:
        """Score each model of a block. The scorer must see only predictions."""
        if self.metric is not None and holdout.truth is not None:
            return self.metric(block, holdout.truth)
        models = (replay(block, at, self.classes, self._has_decisions) for at in range(len(block)))
        return np.array([self._call(m, None, holdout.y, **holdout.params) for m in models], float)

    def failure_hint(self, holdout: ScoringRows) -> str:
        """A sentence on why these rows may have made a score fail, or nothing."""
        if self.classes is not None:
            present = set(holdout.y.tolist())
            if absent := [label for label in self.classes.tolist() if label not in present]:
                return (
                    f" The fold has no test rows of class {listed(absent)}, which is too rare "
                    "for these folds: use fewer folds, or merge or drop the class."
                )
        elif holdout.y is not None and len(holdout.y) == 1:
            return " The fold has one test row, too few for some metrics."
        return ""

    def knows_classes(self, model: Any) -> bool:
        return self.classes is None or np.array_equal(getattr(model, "classes_", ()), self.classes)

    def _block_metric(self, name: str, regresses: bool) -> Metric | None:
        if self.classes is None:
            numeric = regresses and self._data.y.dtype.kind in "biuf"
            return metrics.REGRESSION.get(name) if numeric else None
        labels = self.classes.tolist()
        if len(labels) > 2:
            if name in _BINARY_ONLY:
                raise ValueError(
                    f"scoring={name!r} is a metric for two classes, but y has {len(labels)} "
                    f"classes: {listed(labels)}. Use {_BINARY_ONLY[name]!r} or another "
                    "multiclass metric."
                )
            return metrics.ANY_CLASSES.get(name)
        positive = metrics.POSITIVE_IS_ONE if labels[-1] == 1 else {}
        return (metrics.ANY_CLASSES | metrics.TWO_CLASSES | positive).get(name)


def _default_metric(estimator: Any) -> Any:
    """The metric that the estimator's own `score` computes, or None if it is not known."""
    if is_dask_ml_wrapper(estimator) and estimator.scoring:
        return _by_name(estimator.scoring)
    estimator = _learner(estimator)
    if type(estimator).__module__.startswith("xgboost.dask"):
        return "accuracy" if is_classifier(estimator) else "r2"
    while type(estimator) is Pipeline:
        estimator = estimator.steps[-1][1]
    usual = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}
    return usual.get(getattr(type(estimator), "score", None))


def _by_name(scorer: Any) -> Any:
    """The name of a block metric, if `make_scorer` has made the very scorer of that name."""
    if type(scorer) is type(get_scorer("r2")):
        for name in (*metrics.REGRESSION, *metrics.ANY_CLASSES, *metrics.POSITIVE_IS_ONE):
            if _definition(scorer) == _definition(get_scorer(name)):
                return name
    return scorer


def _definition(scorer: Any) -> tuple[Any, ...]:
    """The repr gives the options. The function is compared too, as a user's may share a name."""
    text = repr(scorer).replace(", pos_label=None", "").replace(", average=binary", "")
    return text, getattr(scorer, "_score_func", id(scorer)), hasattr(scorer, "_metadata_request")


def _label(scorer: Any) -> str:
    return "the estimator's score" if scorer is None else getattr(scorer, "__name__", repr(scorer))
