"""Importances read off a fitted model: its own, and SHAP values."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.sparsefuncs import mean_variance_axis

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Plan
from dfeatsel.data.matrices import as_floats, take_columns
from dfeatsel.data.numeric import centred
from dfeatsel.engines.streaming.fitted import StreamedFit, StreamedLinear
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.base import Measure, Measurement
from dfeatsel.problem.cloning import comes_from, estimators_in
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.unwrapping import FinalStep, final_steps, is_wrapper

_CELLS = 1 << 20


class _FromModel(Measure):
    needs_estimator: ClassVar[bool] = True

    @property
    def _wants_whole_model(self) -> bool:
        return False

    def revisions(self, estimator: Any) -> list[str]:
        """Labels added to the checkpoint key where older records for this estimator are wrong."""
        return []

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        look = partial(self._look, subset)
        revisions = self.revisions(evaluator.problem.model.template)
        answers = yield from evaluator.inspect(
            subset, look, whole=self._wants_whole_model, revisions=revisions
        )
        values, scores = zip(*answers, strict=True)
        return Measurement(np.array(values).T, scores=np.array(scores, float))

    def _look(self, subset: Subset, fitted: FittedModel) -> Any:
        problem = fitted.problem
        values = np.zeros(len(problem.features))
        if len(fitted.columns):
            values = self._by_feature(fitted)
        score = fitted.score() if problem.folds[fitted.fold].holds_out else np.nan
        return values[list(subset)], np.nan if isinstance(score, str) else score

    @abstractmethod
    def _by_feature(self, fitted: FittedModel) -> Floats: ...


@dataclass(frozen=True)
class Model(_FromModel):
    """The fitted model's own importances.

    These are its `feature_importances_` or, so that units do not matter, the spread that each
    feature's coefficients give to the prediction. LightGBM's is its gain. A wrapper's is read
    from the models inside it: the mean over them, or the root mean square if they are linear.

    Parameters
    ----------
    getter : str or callable, optional
        The name of an attribute, or a function of the fitted estimator. Its values are taken as
        they are, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = feature_importance(X, y, Model(), estimator=Ridge())
    >>> found.to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    getter: str | Callable[[Any], Any] | None = None
    name: ClassVar[str] = "model"

    @property
    def _wants_whole_model(self) -> bool:
        return self.getter not in (None, "coef_", "feature_importances_")

    def revisions(self, estimator: Any) -> list[str]:
        parts = [*estimators_in(estimator)]
        parts += [part.estimator for part in parts if isinstance(part, FrozenEstimator)]
        if self.getter is None and any(map(_counts_splits, parts)):
            return ["LightGBM's gain"]
        wrapped = (inner for part in parts if is_wrapper(part) for inner in estimators_in(part))
        if self._wants_whole_model and any(isinstance(inner, Pipeline) for inner in wrapped):
            return ["the columns of a wrapped pipeline"]
        return []

    def _by_feature(self, fitted: FittedModel) -> Floats:
        steps = final_steps(fitted, into_ensembles=not self._wants_whole_model)
        values = [self._of_learner(fitted, step) for step in steps]
        if len(steps) > 1 and hasattr(steps[0].estimator, "coef_"):
            # As the coefficients of one model with several outputs are combined.
            return np.sqrt(np.square(values).mean(axis=0))
        return np.mean(values, axis=0)

    def _of_learner(self, fitted: FittedModel, step: FinalStep) -> Floats:
        n_features = len(fitted.problem.features)
        if self.getter is None and hasattr(step.estimator, "coef_"):
            return _spreads(fitted, step)
        if self.getter is None and (better := _better_importances(step.estimator)) is not None:
            return _summed(_by_output(better, step)[0], step.owners, n_features)
        getter = self.getter or "feature_importances_"
        owner = fitted.estimator if self._wants_whole_model else step.estimator
        read = attrgetter(getter) if isinstance(getter, str) else getter
        try:
            raw = _by_output(read(owner), step)
        except AttributeError as error:
            wanted = "coef_ or feature_importances_" if self.getter is None else getter
            raise ValueError(
                f"{type(owner).__name__} has no {wanted} attribute. Use the 'permutation' measure "
                "(in RFE, importance_getter='permutation'), which works with any model."
            ) from error
        if getter == "feature_importances_":
            return _summed(raw[0], step.owners, n_features)
        return np.sqrt(_summed(np.square(raw).sum(axis=0), step.owners, n_features))


@dataclass(frozen=True)
class Shap(_FromModel):
    """The mean absolute SHAP value on the training rows, for XGBoost and linear models.

    It describes the model, including what the model has overfitted.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = feature_importance(X, y, Shap(), estimator=Ridge())
    >>> found.to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    name: ClassVar[str] = "shap"

    def _by_feature(self, fitted: FittedModel) -> Floats:
        _require_rows(fitted, "The 'shap' measure")
        return np.mean([self._of_learner(fitted, step) for step in final_steps(fitted)], axis=0)

    def _of_learner(self, fitted: FittedModel, step: FinalStep) -> Floats:
        weights, values = _weights(fitted), np.zeros(len(fitted.problem.features))
        if type(step.estimator).__module__.startswith("xgboost"):
            by_column = _xgboost_contributions(step)
            contribution = lambda columns: by_column[..., columns].sum(axis=2)  # noqa: E731
        elif hasattr(step.estimator, "coef_"):
            contribution = partial(_linear_contribution, step, weights)
        else:
            raise ValueError(
                f"The 'shap' measure works with XGBoost and linear models, not "
                f"{type(step.estimator).__name__}. 'permutation' works with any model."
            )
        for feature in np.unique(step.owners[step.owners >= 0]):
            sizes = np.abs(contribution(np.flatnonzero(step.owners == feature))).sum(axis=1)
            values[feature] = np.average(sizes, weights=weights)
        return values


def _better_importances(learner: Any) -> Any:
    """Where `feature_importances_` misleads or is empty, what the library has instead."""
    if _counts_splits(learner):
        return learner.booster_.feature_importance("gain")
    if comes_from(learner, "catboost") and np.ndim(learner.feature_importances_) == 0:
        # CatBoost leaves the attribute empty for a ranking loss.
        return learner.get_feature_importance(type="PredictionValuesChange")
    return None


def _counts_splits(estimator: Any) -> bool:
    """LightGBM's default, which underrates a strong column that has few values to split at."""
    is_lightgbm = comes_from(estimator, "lightgbm")
    return is_lightgbm and getattr(estimator, "importance_type", "") == "split"


def _xgboost_contributions(step: FinalStep) -> Floats:
    """Rows x outputs x columns."""
    import xgboost

    model = step.estimator
    matrix = xgboost.DMatrix(
        step.X, missing=model.missing, enable_categorical=True, feature_types=model.feature_types
    )
    rounds = (0, getattr(model, "best_iteration", -1) + 1)
    options = {"pred_contribs": True, "strict_shape": True, "iteration_range": rounds}
    return model.get_booster().predict(matrix, **options)[..., :-1].astype(float)


def _linear_contribution(step: FinalStep, weights: Floats | None, columns: Indices) -> Floats:
    """Rows x outputs: what some columns add to the mean prediction."""
    coefs = _by_output(step.estimator.coef_, step)[:, columns]
    values = take_columns(step.X, columns)
    return centred((values if sparse.issparse(values) else as_floats(values)) @ coefs.T, weights)


def _spreads(fitted: FittedModel, step: FinalStep) -> Floats:
    weights, n_features = _weights(fitted), len(fitted.problem.features)
    if isinstance(fitted, StreamedLinear):
        coefs = _by_output(step.estimator.coef_, step)
        together = step.owners == step.owners[:, None]
        by_column = (coefs @ (fitted.covariances * together) * coefs).sum(axis=0)
        return np.sqrt(np.maximum(_summed(by_column, step.owners, n_features), 0))
    _require_rows(fitted, "Scaling this model's coefficients")
    if step.estimator is fitted.estimator and fitted.source != "of_columns":
        # The columns reach the model unchanged, so their variances are cached for all subsets.
        key = "variances", fitted.source
        variances = fitted.problem.cached(
            key, fitted.fold, lambda: _variances(fitted.fold_data.train, weights)
        )[fitted.columns]
    else:
        variances = _variances(step.X, weights)
    squares = np.square(_by_output(step.estimator.coef_, step)).sum(axis=0)
    spreads = _summed(squares * variances, step.owners, n_features)
    for feature in np.flatnonzero(_summed(np.ones(len(squares)), step.owners, n_features) > 1):
        contribution = _linear_contribution(step, weights, np.flatnonzero(step.owners == feature))
        spreads[feature] = np.average(np.square(contribution).sum(axis=1), weights=weights)
    return np.sqrt(spreads)


def _require_rows(fitted: FittedModel, what: str) -> None:
    if isinstance(fitted, StreamedFit):
        raise fitted.problem.data.table.refusal(what)


def _variances(X: Any, weights: Floats | None) -> Floats:
    n_rows, n_columns = X.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    if sparse.issparse(X):
        return mean_variance_axis(X.tocsc().astype(float), axis=0, weights=shares)[1]
    blocks = np.array_split(np.arange(n_columns), min(1 + n_rows * n_columns // _CELLS, n_columns))
    deviations = (centred(take_columns(X, block), weights) for block in blocks)
    return np.concatenate([shares @ np.square(each) for each in deviations])


def _weights(fitted: FittedModel) -> Floats | None:
    weights = fitted.problem.data.weights
    return None if weights is None else weights[fitted.problem.folds[fitted.fold].train]


def _by_output(importances: Any, step: FinalStep) -> Floats:
    values = np.atleast_2d(as_floats(importances))
    if values.shape[1] != len(step.owners):
        raise ValueError(
            f"The model gave {values.shape[1]} importances for {len(step.owners)} columns. "
            "Use the 'permutation' measure, which works with any model."
        )
    return values


def _summed(by_column: Floats, owners: Indices, n_features: int) -> Floats:
    return np.bincount(owners + 1, by_column, n_features + 1)[1:]
