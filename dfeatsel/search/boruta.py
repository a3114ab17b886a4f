"""Boruta: keep the features that keep beating the best of the shuffled copies."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn import config_context, get_config

from dfeatsel.core.arrays import Floats, Indices, Mask, Subset
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import change_validation
from dfeatsel.data.matrices import Matrix, as_floats, take_columns, take_rows
from dfeatsel.data.numeric import Numeric, ranked
from dfeatsel.data.resamples import SamplingUnits
from dfeatsel.data.seeds import Purpose, derive_seed, generator
from dfeatsel.evaluation.context import run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.model import Model
from dfeatsel.problem.narrowing.narrow import column_fit_params, refers_to_columns
from dfeatsel.problem.narrowing.widen import widened
from dfeatsel.problem.problem import Problem

# Iterations that run side by side between decisions. It is fixed, so the workers do not matter.
_ROUND = 8
# Each iteration sees this share of the rows, so that a chance pattern cannot win every time.
_ROW_SHARE = 0.632
_AMPLE_ROWS = 10_000
_LEAST_SHADOWS, _AMPLE_SHADOWS = 10, 100


@dataclass(frozen=True)
class BorutaIteration:
    """One iteration, which runs on a worker."""

    bound_measure: BoundMeasure
    # For the default model, whose random cuts would miss the bulk of a skewed column.
    as_ranks: bool
    engine: str

    def revisions(self, problem: Problem) -> list[str]:
        """Names for the ways in which an earlier release got this iteration wrong."""
        measure = self.bound_measure.measure
        names = (
            measure.revisions(self.bound_measure.estimator) if isinstance(measure, Model) else []
        )
        if problem.model.routes.by_request:
            names.append("metadata requests on workers")
        if refers_to_columns(problem.model.final) or column_fit_params(problem.data.params):
            names.append("per-column parameters for the shadows")
        return names

    def run(
        self, problem: Problem, config: dict[str, Any], active: Subset, iteration: int
    ) -> Floats:
        """The importance of each active feature, and last that of the best shadow.

        `config` is the caller's scikit-learn settings, which a worker does not share.
        """
        with config_context(**config):
            return self._measure(problem, active, iteration)

    def _measure(self, problem: Problem, active: Subset, iteration: int) -> Floats:
        features, rng = problem.features, generator(problem.seed, Purpose.SHADOWS, iteration)
        share = min(_ROW_SHARE, _AMPLE_ROWS / problem.data.table.n_rows if self.as_ranks else 1)
        rows = np.flatnonzero(
            SamplingUnits(problem.data, problem.model.classifies).share(rng, share)
        )
        data = problem.data.take(rows)
        values = problem.data.table.values
        if self.as_ranks:
            values = problem.cached("ranks", 0, lambda: _ranks(problem))
        values = values.iloc[rows] if isinstance(values, pd.DataFrame) else values[rows]
        parts: list[tuple[Indices, Any]] = [(features.columns(active), None)]
        parts += [(features.columns(each), rng) for each in _shadowed(len(features), rng)]

        def with_shadows(X: Matrix) -> Matrix:
            return _joined([_block(X, columns, features.of_column, by) for columns, by in parts])

        owners = np.concatenate(
            [
                at * len(features) + features.of_column[columns]
                for at, (columns, _) in enumerate(parts)
            ]
        )
        groups = {
            f"feature {owner}": np.flatnonzero(owners == owner) for owner in np.unique(owners)
        }
        estimator, params = widened(
            self.bound_measure.estimator, data, [columns for columns, _ in parts]
        )
        params = change_validation(params, data.table, with_shadows)
        found = run_algorithm(
            replace(self.bound_measure, estimator=estimator).importances,
            Dataset(with_shadows(values), data.y, data.groups, data.weights, params),
            RunOptions(derive_seed(problem.seed, Purpose.SHADOWS, iteration), 1, False),
            feature_groups=groups,
            engine=self.engine,
        ).importances_mean
        return np.append(found[: len(active)], np.nanmax(found[len(active) :]))


def _shadowed(n_features: int, rng: np.random.Generator) -> list[Indices]:
    """The features to copy. Their number never falls, or the bar would sink with each rejection."""
    if n_features <= _AMPLE_SHADOWS:
        return [np.arange(n_features)] * -(-_LEAST_SHADOWS // n_features)
    return [rng.choice(n_features, max(_AMPLE_SHADOWS, n_features // 4), replace=False)]


def _ranks(problem: Problem) -> Matrix:
    values = Numeric.of(problem.data.table).values
    return values if sparse.issparse(values) else ranked(as_floats(values), None).astype(np.float32)


def _block(values: Matrix, columns: Indices, owners: Indices, rng: Any) -> Matrix:
    """Some columns. With a generator, the rows of each feature are shuffled on their own."""
    block, owners = take_columns(values, columns), owners[columns]
    if rng is None:
        return block
    if isinstance(block, np.ndarray) and len(np.unique(owners)) == len(owners):
        return rng.permuted(block, axis=0)
    block = block.tocsc() if sparse.issparse(block) else block
    members = [np.flatnonzero(owners == feature) for feature in np.unique(owners)]
    shuffled = [
        take_rows(take_columns(block, each), rng.permutation(block.shape[0])) for each in members
    ]
    return take_columns(_joined(shuffled), np.argsort(np.concatenate(members)))


def _joined(blocks: list[Matrix]) -> Matrix:
    if sparse.issparse(blocks[0]):
        return sparse.hstack(blocks, "csr")
    if isinstance(blocks[0], np.ndarray):
        return np.hstack(blocks)
    joined = pd.concat([block.reset_index(drop=True) for block in blocks], axis=1)
    return joined.set_axis([f"x{at}" for at in range(joined.shape[1])], axis=1)


def _report_crash(cause: str) -> None:
    raise FitError(f"An iteration of Boruta failed. {cause}.")


class Boruta:
    def __init__(self, n_features: int, fixed: Subset, alpha: float, max_iter: int) -> None:
        self._alpha, self._max_iter = alpha, max_iter
        self.hits, self.trials = np.zeros(n_features, int), np.zeros(n_features, int)
        self.totals = np.zeros(n_features)
        self.confirmed: Mask = np.isin(np.arange(n_features), fixed)
        self.rejected: Mask = np.zeros(n_features, bool)

    def run(self, evaluator: Evaluator, trial: BorutaIteration) -> Plan[str]:
        problem = evaluator.problem
        if problem.data.table.is_streamed:
            raise problem.data.table.lazy.refusal("Boruta")
        kind, config = JobKind("boruta", "processes", problem.timing_key), get_config()
        evaluator.coordinator.expect(self._max_iter)
        with suppress(OutOfTime):
            for first in range(0, self._max_iter, _ROUND):
                if (self.confirmed | self.rejected).all():
                    break
                active = tuple(np.flatnonzero(~self.rejected).tolist())
                numbers = range(first, min(first + _ROUND, self._max_iter))
                calls = (partial(trial.run, problem, config, active, n) for n in numbers)
                jobs = [Job(kind, call, fits=1, on_crash=_report_crash) for call in calls]
                what = trial, active, problem.seed, problem.data.groups, *trial.revisions(problem)
                self._decide(
                    list(active), np.array((yield from evaluator.compute(what, jobs, numbers)))
                )
            return (
                "all decided" if (self.confirmed | self.rejected).all() else "max_iter was reached"
            )
        return "max_time"

    def _decide(self, active: list[int], importances: Floats) -> None:
        self.hits[active] += (importances[:, :-1] > importances[:, -1:]).sum(axis=0)
        self.trials[active] += len(importances)
        self.totals[active] += importances[:, :-1].sum(axis=0)
        is_open = ~(self.confirmed | self.rejected)
        # Only confirming is corrected for the number of features: a wrong pick is the worse error.
        too_many = stats.binom.sf(self.hits - 1, self.trials, 0.5) < self._alpha / len(self.hits)
        too_few = (
            stats.binom.cdf(self.hits, self.trials, 0.5) < self._alpha / self._max_iter * _ROUND
        )
        self.confirmed |= is_open & too_many
        self.rejected |= is_open & too_few
