"""The engine for `GaussianNB`: one fit per fold holds every subset's means and variances."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import clone
from sklearn.naive_bayes import GaussianNB

from dfeatsel.core.arrays import Floats
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import as_floats
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.engines.blocks import Block, block_columns, cut_blocks, score_block, scoring_runs_on
from dfeatsel.engines.folds import FoldSummary, fold_data_of, summarise_folds
from dfeatsel.engines.params import ANY, require_all_classes, require_params
from dfeatsel.problem.fold_data import column_vectors
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.scoring.predictions import LikelihoodPredictions


@dataclass(frozen=True)
class GaussianParams:
    """Classes x columns. The variances are not smoothed yet, since that depends on the subset."""

    means: Floats
    variances: Floats
    log_priors: Floats
    # By column: what smoothing adds to all variances if this column's is the largest.
    smoothing: Floats


class NaiveBayes(FastEngine):
    name = "naive Bayes"
    estimators = (GaussianNB,)

    def __init__(self, problem: Problem, summaries: list[FoldSummary]) -> None:
        self._problem, self._summaries = problem, summaries

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        require_params(problem.model.final, {"priors": ANY, "var_smoothing": ANY})
        require_all_classes(problem)
        summaries = yield from summarise_folds(problem)
        if any(summary.may_be_sparse or summary.is_single_precision for summary in summaries):
            raise EngineUnsuitable("naive Bayes receives sparse or float32 columns")
        return cls(problem, summaries)

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        shares = np.arange(1, len(classes) + 1)
        priors = None if params["priors"] is None else shares / shares.sum()
        # The default smoothing is so slight that the trial would miss a change in how it works.
        return {"priors": priors, "var_smoothing": 0.1}

    def fill(self, step: CandidateScores) -> Plan[None]:
        problem, jobs = self._problem, []
        kind = JobKind("naive-bayes", scoring_runs_on(problem, "either"), problem.timing_key)
        for fold in step.open_folds():
            most = block_columns(32 * len(problem.folds[fold].test))
            for block in cut_blocks(step, fold, self._summaries[fold].layout, most):
                cost = len(block) * (len(block.base) + 20)
                enter = partial(step.enter, fold, block.rows)
                call = partial(_score, problem, fold, block)
                jobs.append(Job(kind, call, cost, len(block), enter))
        yield jobs


def _fit(problem: Problem, fold: int) -> GaussianParams | None:
    model, rows = problem.model, problem.folds[fold].train
    X = as_floats(fold_data_of(problem, fold).train)
    try:
        fitted = clone(model.final).set_params(var_smoothing=0.0)
        fitted.fit(X, problem.data.y[rows], **model.weights_for(rows))
    except ValueError:
        return None
    smoothing = model.final.var_smoothing * X.var(axis=0)
    return GaussianParams(fitted.theta_, fitted.var_, np.log(fitted.class_prior_), smoothing)


def _score(problem: Problem, fold: int, block: Block) -> Floats:
    with np.errstate(all="ignore"):
        params = problem.cached("Gaussian parameters", fold, partial(_fit, problem, fold))
        if params is None:
            return np.full(len(block), np.nan)
        logs = _log_likelihoods(params, fold_data_of(problem, fold).test, block)
        scores = score_block(problem, fold, LikelihoodPredictions(logs))
    return np.where(np.isfinite(logs).all(axis=(1, 2)), scores, np.nan)


def _log_likelihoods(params: GaussianParams, test: Floats, block: Block) -> Floats:
    """Candidates x classes x rows."""
    columns, is_used = np.hstack([np.tile(block.base, (len(block), 1)), block.extra]), block.is_used
    smoothing = (params.smoothing[columns] * is_used).max(axis=1, keepdims=True)
    base, extra = column_vectors(test, block.base), column_vectors(test, block.extra)
    logs = np.empty((len(block), len(params.means), test.shape[0]))
    for at, (means, variances) in enumerate(zip(params.means, params.variances, strict=True)):
        smoothed = variances[columns] + smoothing
        # A constant column's variance may be pure rounding error, which only a refit reproduces.
        smoothed[smoothed < np.square(1e-10 * means[columns])] = np.nan
        of_base, of_extra = np.split(np.where(is_used, 1 / smoothed, 0), [len(base)], axis=1)
        # Not a matrix product, which may round equal rows differently and so break their tie.
        distances = np.einsum("ck,kn->cn", of_base, np.square(base - means[block.base, None]))
        distances += np.einsum("ck,ckn->cn", of_extra, np.square(extra - means[block.extra, None]))
        widths = np.where(is_used, np.log(2 * np.pi * smoothed), 0).sum(axis=1, keepdims=True)
        logs[:, at] = params.log_priors[at] - (widths + distances) / 2
    return logs
