"""The reference engine: clone, fit and score the user's own estimator."""

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from dfeatsel.core.arrays import Indices, Subset
from dfeatsel.core.errors import FitError, describe, listed
from dfeatsel.core.plans import Job, Kind, Plan
from dfeatsel.engines.columnwise import flat_steps
from dfeatsel.engines.design import Design
from dfeatsel.engines.model import cut_params
from dfeatsel.engines.narrowing import drops_everything, names_columns
from dfeatsel.engines.problem import Problem
from dfeatsel.results.sheet import STAY, Sheet, moved


class Refit:
    name = "refit"

    def __init__(self, problem: Problem, skip_errors: bool) -> None:
        self._problem = problem
        self._skip_errors = skip_errors
        self._kind = Kind("refit", "processes", problem.token)

    def fill(self, sheet: Sheet) -> Plan[None]:
        moves = sheet.moves.tolist()
        score = partial(_score, self._problem, self._skip_errors, sheet.base)
        # Fits with no feature say nothing of the estimator's speed.
        is_baseline = not sheet.base and moves == [STAY]
        kind = Kind("baseline", "coordinator") if is_baseline else self._kind
        # Fold by fold, so that a worker needs one fold in its cache at a time.
        yield [
            Job(
                kind,
                partial(score, moves[row], fold),
                fits=1,
                then=partial(sheet.enter_outcome, fold, row),
            )
            for fold, row in np.argwhere(sheet.is_open.T).tolist()
        ]


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator, and the fold's test rows in the form that it takes."""

    estimator: Any
    test: Any


class _Trainer:
    """What all fits on one fold share."""

    def __init__(self, problem: Problem, fold: int) -> None:
        self.rows: Indices = problem.folds[fold].train
        self.y = None if problem.data.y is None else problem.data.y[self.rows]
        self.whole = problem.model.for_fold(fold)
        self.final = (flat_steps(self.whole) or [self.whole])[-1]
        self.fits_final_alone = problem.encodes_once and not names_columns(self.final)
        routes = problem.model.routes
        weights = routes.fit_weights if routes.weights_only else problem.data.weights
        self.weights = {} if weights is None else {"sample_weight": np.asarray(weights)[self.rows]}
        self.is_validated = False
        self.nbytes = 24 * len(self.rows)


def fit(problem: Problem, subset: Subset, fold: int) -> Fitted:
    """Fit the estimator on some features of a fold's training rows."""
    trainer = problem.cached("trainer", fold, lambda: _Trainer(problem, fold))
    design = problem.encoded(fold) if subset and trainer.fits_final_alone else None
    if design is not None:
        fitted = _fit_final_step(problem, trainer, design, subset)
    else:
        fitted = _fit_whole(problem, trainer, subset, fold) if subset else None
    return fitted or _fit_without_features(problem, trainer, fold)


def _fit_final_step(
    problem: Problem, trainer: _Trainer, design: Design, subset: Subset
) -> Fitted | None:
    columns = design.layout.columns(subset)
    if not len(columns):
        return None
    train, test = design.take(columns)
    estimator = copy.deepcopy(trainer.final)
    checked = {"assume_finite": design.is_finite, "skip_parameter_validation": trainer.is_validated}
    with problem.model.configured(**checked):
        estimator.fit(train, _writable(trainer.y), **copy.deepcopy(trainer.weights))
    trainer.is_validated = True
    return Fitted(estimator, test)


def _fit_whole(problem: Problem, trainer: _Trainer, subset: Subset, fold: int) -> Fitted | None:
    table, model = problem.data.table, problem.model
    columns = problem.features.columns(subset)
    estimator = model.narrowed(trainer.whole, table.names, columns)
    if drops_everything(estimator):
        return None
    train, test = problem.as_given(fold).take(columns)
    target = () if trainer.y is None else (_writable(trainer.y),)
    with model.configured():
        estimator.fit(train, *target, **cut_params(model.routes.fit, table, trainer.rows, columns))
    return Fitted(estimator, test)


class _ClassShares(DummyClassifier):
    """Also serves scorers that ask for a decision function."""

    def decision_function(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        return np.log(shares[:, 1] / shares[:, 0]) if shares.shape[1] == 2 else np.log(shares)


def _fit_without_features(problem: Problem, trainer: _Trainer, fold: int) -> Fitted:
    """Predict the training rows' class shares or mean."""
    dummy = _ClassShares() if problem.model.classifies else DummyRegressor()
    if trainer.y is not None:
        with problem.model.configured(skip_parameter_validation=True):
            dummy.fit(np.empty((len(trainer.y), 0)), trainer.y, **trainer.weights)
    test = problem.data.table.without_columns(problem.folds[fold].test)
    return Fitted(dummy, test)


def _writable(y: Any) -> Any:
    return None if y is None else y.copy()


def fit_error(problem: Problem, subset: Subset, fold: int, error: Exception) -> FitError:
    return FitError(
        f"Fitting {type(problem.model.final).__name__} failed on the columns "
        f"[{listed(problem.features.labels(subset), 12)}] in fold {fold}. {describe(error)}"
    )


def score_fitted(problem: Problem, fitted: Fitted, fold: int) -> float | str:
    """Return the score on the fold's test rows, or the cause of its failure."""
    scorer, holdout = problem.scorer, problem.holdout(fold)
    try:
        with problem.model.configured():
            score = scorer.of_model(fitted.estimator, fitted.test, holdout)
    except Exception as error:
        return f"Scoring by {scorer.name} raised {describe(error)}{scorer.remark(holdout)}"
    if math.isfinite(score):
        return score
    shown = "NaN" if math.isnan(score) else score
    return f"The score by {scorer.name} is {shown}.{scorer.remark(holdout)}"


def _score(problem: Problem, skip_errors: bool, base: Subset, move: int, fold: int) -> float | str:
    subset = moved(base, move)
    if not subset and problem.scorer.is_estimators_own:
        # Only the estimator knows its own metric, and it cannot be fitted on nothing.
        return math.nan
    try:
        fitted = fit(problem, subset, fold)
    except Exception as error:
        if skip_errors or not subset:
            return f"Fitting raised {describe(error)}"
        raise fit_error(problem, subset, fold, error) from error
    return score_fitted(problem, fitted, fold)
