"""The reference engine: clone, fit and score the user's own estimator."""

import copy
import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from dfeatsel.core.arrays import Indices, Subset
from dfeatsel.core.errors import ChangedFileError, FitError, TooLargeError, describe, listed
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.fit_params import cut_params
from dfeatsel.problem.cloning import clone
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.fold_data import FoldData
from dfeatsel.problem.hints import fit_hint
from dfeatsel.problem.narrowing.column_flow import ColumnMap
from dfeatsel.problem.narrowing.column_params import NothingLeft
from dfeatsel.problem.narrowing.narrow import Narrowing, names_columns
from dfeatsel.problem.narrowing.safe_names import refuses_names
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores, moved


class Refit:
    name = "refit"

    def __init__(self, problem: Problem, skip_errors: bool) -> None:
        self._problem = problem
        self._skip_errors = skip_errors
        self._kind = JobKind("refit", "processes", problem.timing_key)

    def fill(self, step_scores: CandidateScores) -> Plan[None]:
        moves = step_scores.moves.tolist()
        score = partial(_score, self._problem, self._skip_errors, step_scores.base)
        # Fits with no feature are timed apart, because they say nothing of the estimator's speed.
        is_baseline = not step_scores.base and moves == [STAY]
        kind = JobKind("baseline", "coordinator") if is_baseline else self._kind
        yield [
            Job(
                kind,
                partial(score, moves[row], fold),
                fits=1,
                then=partial(step_scores.enter_outcome, fold, row),
                on_crash=partial(self._crashed, step_scores, row, fold),
            )
            for fold, row in step_scores.open_places()
        ]

    def _crashed(self, step_scores: CandidateScores, row: int, fold: int, cause: str) -> str:
        return report_crash(self._problem, step_scores.subset(row), fold, cause, self._skip_errors)


def can_load(problem: Problem, columns: list[int]) -> bool:
    """Whether a worker can hold these columns of the table, as refitting needs."""
    table = problem.data.table.lazy
    return not table.is_streamed or len(columns) <= 1 or table.has_room(columns)


def report_crash(
    problem: Problem, subset: Subset, fold: int, cause: str, skip: bool = False
) -> str:
    message = f"{name_fit(problem, subset, fold)} failed. {cause}."
    if skip:
        return message
    raise FitError(message)


class _Trainer:
    """What all fits on one fold share."""

    def __init__(self, problem: Problem, fold: int) -> None:
        self.rows: Indices = problem.folds[fold].train
        self.y = None if problem.data.y is None else problem.data.y[self.rows]
        self.whole = problem.model.for_fold(fold)
        self.final = problem.model.final_for_fold(fold)
        self.fits_final_alone = problem.encodes_once and not (
            names_columns(self.final) or problem.data.table.is_streamed
        )
        table = problem.data.table
        self.renames = table.is_frame and refuses_names(self.whole, table.names)
        # Narrowing's cache of how the full set of columns flows through the estimator.
        self.memo: dict[Hashable, Any] = {}
        routes = problem.model.routes
        weights = routes.fit_weights if routes.weights_only else problem.data.weights
        self.weights = {} if weights is None else {"sample_weight": np.asarray(weights)[self.rows]}
        self.is_validated = False
        self.nbytes = 24 * len(self.rows)


def fit(problem: Problem, subset: Subset, fold: int, whole: bool = False) -> FittedModel:
    """Fit the estimator on some features of a fold's training rows. Unless `whole` is set,
    column-wise pipeline steps are fitted once per fold, and only the final step per subset."""
    if problem.model.is_fitted:
        return FittedModel.as_given(problem, fold)
    trainer = problem.cached("trainer", fold, lambda: _Trainer(problem, fold))
    fold_data = problem.encoded(fold) if subset and trainer.fits_final_alone and not whole else None
    if fold_data is not None and not (
        trainer.renames and isinstance(fold_data.train, pd.DataFrame)
    ):
        fitted = _fit_final_step(problem, trainer, fold_data, subset, fold)
    else:
        fitted = _fit_whole(problem, trainer, subset, fold) if subset else None
    return fitted or _fit_without_features(problem, trainer, fold)


def _fit_final_step(
    problem: Problem, trainer: _Trainer, fold_data: FoldData, subset: Subset, fold: int
) -> FittedModel | None:
    columns = fold_data.layout.columns(subset)
    if not len(columns):
        return None
    train = fold_data.take(fold_data.train, columns)
    estimator = copy.deepcopy(trainer.final)
    checked = {
        "assume_finite": fold_data.is_finite,
        "skip_parameter_validation": trainer.is_validated,
    }
    params: dict[str, Any] = copy.deepcopy(trainer.weights)
    with problem.model.configured(**checked), problem.model.fitting(estimator):
        estimator.fit(train, _writable(trainer.y), **params)
    trainer.is_validated = True
    return FittedModel(problem, fold, estimator, "encoded", columns)


def _fit_whole(
    problem: Problem, trainer: _Trainer, subset: Subset, fold: int
) -> FittedModel | None:
    table, model = problem.data.table, problem.model
    columns = problem.features.columns(subset)
    source: Any = "of_columns" if table.is_streamed else "as_given"
    fitted = FittedModel(problem, fold, clone(trainer.whole), source, columns)
    train, params = fitted.train(), cut_params(model.routes.fit, table, trainer.rows)
    keeps_all = len(columns) == table.n_columns
    if trainer.renames or model.has_column_params:
        narrowing = Narrowing(params, keeps_all, trainer.renames, model.routes.by_request)
        columns_map = ColumnMap.of_table(
            table.names,
            table.is_frame,
            columns.tolist(),
            lambda: (
                problem.training_sample(fold)
                if table.is_streamed
                else (problem.as_given(fold).train, trainer.y)
            ),
            lambda: (train, trainer.y),
            trainer.memo,
            is_sample=table.is_streamed,
        )
        try:
            with model.configured():
                fitted = replace(fitted, estimator=narrowing.apply(fitted.estimator, columns_map))
        except NothingLeft:
            return None
        params = narrowing.fit_params
    estimator = fitted.estimator
    target = () if trainer.y is None else (_writable(trainer.y),)
    with model.configured(), model.fitting(estimator):
        estimator.fit(train, *target, **params)
    return fitted


class _ClassShares(DummyClassifier):
    """Predicts the class priors, and has a decision function for scorers that ask for one."""

    def decision_function(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        return np.log(shares[:, 1] / shares[:, 0]) if shares.shape[1] == 2 else np.log(shares)


def _fit_without_features(problem: Problem, trainer: _Trainer, fold: int) -> FittedModel:
    """Predict the training rows' class shares or mean."""
    dummy = _ClassShares() if problem.model.classifies else DummyRegressor()
    if trainer.y is not None:
        with problem.model.configured(skip_parameter_validation=True):
            dummy.fit(np.empty((len(trainer.y), 0)), trainer.y, **trainer.weights)
    return FittedModel(problem, fold, dummy, "without_columns", np.empty(0, np.intp))


def _writable(y: Any) -> Any:
    return None if y is None else y.copy()


def fit_or_raise(problem: Problem, subset: Subset, fold: int, whole: bool = False) -> FittedModel:
    try:
        return fit(problem, subset, fold, whole)
    except (ChangedFileError, TooLargeError):
        raise
    except Exception as error:
        cause = describe(error) + fit_hint(problem, subset)
        raise FitError(f"{name_fit(problem, subset, fold)} failed. {cause}") from error


def name_fit(problem: Problem, subset: Subset, fold: int) -> str:
    return (
        f"Fitting {type(problem.model.final).__name__} on the columns "
        f"[{listed(problem.features.labels(subset), 12)}] in fold {fold}"
    )


def _score(problem: Problem, skip_errors: bool, base: Subset, move: int, fold: int) -> float | str:
    subset = moved(base, move)
    if not subset and problem.scorer.is_estimators_own:
        # Only the estimator knows its own metric, and it cannot be fitted on nothing.
        return math.nan
    try:
        fitted = fit_or_raise(problem, subset, fold)
    except FitError as error:
        if skip_errors or not subset:
            return str(error)
        raise
    return fitted.score()
