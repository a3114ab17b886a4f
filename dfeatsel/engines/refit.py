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
        self._problem, self._skip_errors = problem, skip_errors
        self._kind = JobKind("refit", "processes", problem.timing_key)

    def fill(self, step: CandidateScores) -> Plan[None]:
        moves = step.moves.tolist()
        score = partial(_score, self._problem, self._skip_errors, step.base)
        # Fits with no feature are timed apart, because they say nothing of the estimator's speed.
        is_baseline = not step.base and moves == [STAY]
        kind = JobKind("baseline", "coordinator") if is_baseline else self._kind
        yield [
            Job(
                kind,
                partial(score, moves[row], fold),
                fits=1,
                then=partial(step.enter_outcome, fold, row),
                on_crash=partial(self._crashed, step, row, fold),
            )
            for fold, row in step.open_places()
        ]

    def _crashed(self, step: CandidateScores, row: int, fold: int, cause: str) -> str:
        return report_crash(self._problem, step.subset(row), fold, cause, self._skip_errors)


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


class _FoldSetup:
    """What all fits on one fold share."""

    def __init__(self, problem: Problem, fold: int) -> None:
        self.rows: Indices = problem.folds[fold].train
        self.y = None if problem.data.y is None else problem.data.y[self.rows]
        self.whole = problem.model.for_fold(fold)
        self.final = problem.model.final_for_fold(fold)
        table = problem.data.table
        needs_whole = table.is_streamed or names_columns(self.final)
        self.fits_final_alone = problem.encodes_once and not needs_whole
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
    setup = problem.cached("setup", fold, lambda: _FoldSetup(problem, fold))
    design = problem.encoded(fold) if subset and setup.fits_final_alone and not whole else None
    if design is not None and not (setup.renames and isinstance(design.train, pd.DataFrame)):
        fitted = _fit_final_step(problem, setup, design, subset, fold)
    else:
        fitted = _fit_whole(problem, setup, subset, fold) if subset else None
    return fitted or _fit_without_features(problem, setup, fold)


def _fit_final_step(
    problem: Problem, setup: _FoldSetup, design: FoldData, subset: Subset, fold: int
) -> FittedModel | None:
    columns = design.layout.columns(subset)
    if not len(columns):
        return None
    train = design.take(design.train, columns)
    estimator = copy.deepcopy(setup.final)
    checked = {"assume_finite": design.is_finite, "skip_parameter_validation": setup.is_validated}
    params: dict[str, Any] = copy.deepcopy(setup.weights)
    with problem.model.configured(**checked), problem.model.fitting(estimator):
        estimator.fit(train, None if setup.y is None else setup.y.copy(), **params)
    setup.is_validated = True
    return FittedModel(problem, fold, estimator, "encoded", columns)


def _fit_whole(
    problem: Problem, setup: _FoldSetup, subset: Subset, fold: int
) -> FittedModel | None:
    table, model = problem.data.table, problem.model
    columns = problem.features.columns(subset)
    source: Any = "of_columns" if table.is_streamed else "as_given"
    fitted = FittedModel(problem, fold, clone(setup.whole), source, columns)
    train, params = fitted.train(), cut_params(model.routes.fit, table, setup.rows)
    keeps_all = len(columns) == table.n_columns
    if setup.renames or model.has_column_params:
        narrowing = Narrowing(params, keeps_all, setup.renames, model.routes.by_request)
        columns_map = ColumnMap.of_table(
            table.names,
            table.is_frame,
            columns.tolist(),
            partial(problem.training_data, fold),
            lambda: (train, setup.y),
            setup.memo,
            is_sample=table.is_streamed,
        )
        try:
            with model.configured():
                fitted = replace(fitted, estimator=narrowing.apply(fitted.estimator, columns_map))
        except NothingLeft:
            return None
        params = narrowing.fit_params
    target = () if setup.y is None else (setup.y.copy(),)
    with model.configured(), model.fitting(fitted.estimator):
        fitted.estimator.fit(train, *target, **params)
    return fitted


class _ClassShares(DummyClassifier):
    """Predicts the class priors, and has a decision function for scorers that ask for one."""

    def decision_function(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        return np.log(shares[:, 1] / shares[:, 0]) if shares.shape[1] == 2 else np.log(shares)


def _fit_without_features(problem: Problem, setup: _FoldSetup, fold: int) -> FittedModel:
    """Predict the training rows' class shares or mean."""
    dummy = _ClassShares() if problem.model.classifies else DummyRegressor()
    if setup.y is not None:
        with problem.model.configured(skip_parameter_validation=True):
            dummy.fit(np.empty((len(setup.y), 0)), setup.y, **setup.weights)
    return FittedModel(problem, fold, dummy, "without_columns", np.empty(0, np.intp))


def fit_or_raise(problem: Problem, subset: Subset, fold: int, whole: bool = False) -> FittedModel:
    try:
        return fit(problem, subset, fold, whole)
    except (ChangedFileError, TooLargeError):
        raise
    except Exception as error:
        cause = describe(error) + fit_hint(problem, subset)
        raise FitError(f"{name_fit(problem, subset, fold)} failed. {cause}") from error


def name_fit(problem: Problem, subset: Subset, fold: int) -> str:
    columns = listed(problem.features.labels(subset), 12)
    return f"Fitting {problem.model.name} on the columns [{columns}] in fold {fold}"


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
