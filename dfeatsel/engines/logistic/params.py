"""`LogisticRegression`'s parameters, turned into what the solvers need."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.blocks import Block, linear_outputs
from dfeatsel.engines.logistic.solver import Objective, Steps, newton, shrink, solve_block
from dfeatsel.engines.logistic.sums import Labels, Rows
from dfeatsel.engines.logistic.warm_starts import Solved, WarmStart
from dfeatsel.engines.params import ANY, as_estimator, require_params
from dfeatsel.problem.fold_data import PADDING, column_vectors
from dfeatsel.problem.problem import Problem
from dfeatsel.scoring.predictions import LogitPredictions

_PARAMS = {
    **dict.fromkeys(("C", "alpha", "class_weight", "fit_intercept", "max_iter", "tol"), ANY),
    **dict.fromkeys(("intercept_scaling", "n_jobs", "random_state", "verbose", "warm_start"), ANY),
    "dual": (False, "deprecated"),
    "l1_ratio": (0, None),
    "penalty": ("deprecated", "l2", None),
    # liblinear penalises the intercept, and the stochastic solvers end far from the optimum.
    "solver": ("auto", "lbfgs", "newton-cg", "newton-cholesky"),
}
# An error this small in the log-odds leaves scores equal under the tie rule.
_TIE_TOLERANCE = 1e-10

# A fold's latest fit: its design columns, coefficients and inverse Hessian.
LatestFit = tuple[Indices, Floats, Floats]


@dataclass(frozen=True)
class LogisticModel:
    problem: Problem
    tolerance: float
    # By fold.
    objectives: list[Objective]
    class_weights: list[Floats]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        params = require_params(problem.model.final, _PARAMS)
        # scikit-learn 1.9 has C; 1.10 has alpha, and C wins where it is set.
        C = params.get("C", "deprecated")
        alpha = params["alpha"] if C == "deprecated" else 1 / C
        alpha = 0.0 if params.get("penalty", "l2") is None else float(alpha)
        # On the log-odds. Far tighter than the estimator's, so that warm starts hardly matter.
        tolerance = float(np.clip(params["tol"] / 10, 1e-9, 1e-5))
        data, given = problem.data, problem.model.routes.fit_weights
        n_free = int(params["fit_intercept"])
        classes, objectives, class_weights = data.classes, [], []
        for fold in problem.folds:
            rows = fold.train
            weights = None if given is None else np.asarray(given, np.float64)[rows]
            totals = np.bincount(data.codes[rows], weights, len(classes))
            if not totals.all():
                raise EngineUnsuitable("a training fold lacks a class")
            try:
                by_class = compute_class_weight(
                    params["class_weight"], classes=classes, y=classes, sample_weight=totals
                )
            except ValueError as error:
                raise EngineUnsuitable(str(error)) from error
            threshold = tolerance**2 * float(totals @ by_class)
            objectives.append(Objective(len(classes), alpha, n_free, threshold))
            class_weights.append(by_class)
        return cls(problem, tolerance, objectives, class_weights)

    @property
    def first(self) -> int:
        """The position of the first column's coefficient: 1 if an intercept precedes it, or 0."""
        return self.objectives[0].n_free

    def labels(self, fold: int, rows: Any, counts: Any = 1.0) -> Labels:
        data, given = self.problem.data, self.problem.model.routes.fit_weights
        weights = self.class_weights[fold][data.codes[rows]] * counts
        if given is not None:
            weights *= np.asarray(given)[rows]
        return Labels(data.codes[rows], weights, len(data.classes))

    def rows(self, labels: Labels, values: Any, block: Block, kind: type[Rows] = Rows) -> Rows:
        X = column_vectors(values, np.concatenate([np.full(self.first, PADDING), block.base]))
        X[: self.first] = 1
        return kind(labels, X, column_vectors(values, block.extra))

    def solve(
        self, fold: int, block: Block, warm_start: WarmStart, must_tie: bool = False
    ) -> Steps[Solved]:
        """`must_tie` is for columns that have copies: the start then leaves no trace in a score."""
        objective = self.objectives[fold]
        if must_tie:
            threshold = objective.threshold * (_TIE_TOLERANCE / self.tolerance) ** 2
            objective = replace(objective, threshold=threshold)
        start, earlier = warm_start.lay_out(block, objective.n_classes - 1, self.first)
        return Solved(block, *(yield from solve_block(objective, block, start, earlier)))

    def solve_one(
        self, fold: int, block: Block, latest: LatestFit | None
    ) -> Steps[LatestFit | None]:
        """Fit the block's base subset alone, starting from the fold's latest fit."""
        objective = self.objectives[fold]
        if latest is not None:
            kept = np.append(np.ones(self.first, bool), np.isin(latest[0], block.base))
            if kept.sum() == self.first + len(block.base):
                found = yield from shrink(objective, latest[1], latest[2], kept)
                if found is not None:
                    return block.base, *found
        warm_start = WarmStart(None if latest is None else latest[:2])
        start, _ = warm_start.lay_out(block, objective.n_classes - 1, self.first)
        solution = yield from newton(objective, start)
        return None if solution is None else (block.base, solution.coefs, solution.inverse)

    def split(self, coefs: Floats) -> tuple[Floats, Floats]:
        """The intercepts, and the columns' coefficients."""
        return coefs[..., : self.first].sum(axis=-1), coefs[..., self.first :]

    def predict(self, values: Any, block: Block, coefs: Floats) -> LogitPredictions:
        return LogitPredictions(linear_outputs(values, block, *self.split(coefs)))

    def as_estimator(self, coefs: Floats) -> Any:
        if len(coefs) > 1:
            coefs = np.concatenate([np.zeros_like(coefs[:1]), coefs])
            coefs -= coefs.mean(axis=0)
        intercepts, slopes = self.split(coefs)
        return as_estimator(self.problem, slopes, intercepts, classes_=self.problem.data.classes)
