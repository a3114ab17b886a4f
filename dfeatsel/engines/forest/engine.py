"""The engine for scikit-learn's decision trees, random forests and extra trees."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import ensemble, tree

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.engines.base import EngineUnsuitable, FastEngine, Fitter
from dfeatsel.engines.blocks import left_to_refit, score_block
from dfeatsel.engines.folds import fold_data_of, summarise_folds
from dfeatsel.engines.forest.builder import ForestBuilder, Inputs, Rankings, kernel_can_grow
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.params import ANY, capped, require_all_classes, require_params, trial_weights
from dfeatsel.engines.verification import matches_library
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores, moved
from dfeatsel.scoring.predictions import ProbabilityPredictions, RegressionPredictions

_PARAMS = {
    **dict.fromkeys(("n_estimators", "bootstrap", "max_samples", "class_weight"), ANY),
    **dict.fromkeys(("criterion", "splitter", "max_depth", "max_features", "ccp_alpha"), ANY),
    **dict.fromkeys(("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"), ANY),
    **dict.fromkeys(("max_leaf_nodes", "min_impurity_decrease"), ANY),
    **dict.fromkeys(("n_jobs", "random_state", "verbose", "warm_start"), ANY),
    **dict.fromkeys(("categorical_features", "monotonic_cst"), (None,)),
    "oob_score": (False,),
}
_MOST_BYTES = 512 << 20
# Work is counted in values that scikit-learn would sort.
_kernel = Kernel(worth=1.2e7)
_WORK_PER_TREE, _USUAL_DEPTH = 10_000, 12


@dataclass(frozen=True)
class _Grower:
    """The part that runs on workers. Whatever fails here is left to refit, which says why."""

    problem: Problem
    compiled: bool

    def score(self, base: Subset, move: int, fold: int) -> Floats:
        means = self._ask(ForestBuilder.predict, fold, self._columns(moved(base, move), fold))
        if means is None:
            return left_to_refit()
        if self.problem.model.classifies:
            return score_block(self.problem, fold, ProbabilityPredictions(means.T[None]))
        return score_block(self.problem, fold, RegressionPredictions(means.T))

    def fit(self, subset: Subset, fold: int) -> tuple[FittedModel, None] | None:
        columns = self._columns(subset, fold)
        if (estimator := self._ask(ForestBuilder.fit, fold, columns)) is None:
            return None
        return FittedModel(self.problem, fold, estimator, "encoded", columns), None

    def _columns(self, subset: Subset, fold: int) -> Indices:
        return fold_data_of(self.problem, fold).layout.columns(subset)

    def _ask(self, method: Any, fold: int, columns: Indices) -> Any:
        problem = self.problem
        rankings = problem.cached("ranks", fold, lambda: Rankings(fold_data_of(problem, fold)))
        inputs = Inputs(rankings, columns)
        try:
            with problem.model.configured(skip_parameter_validation=True):
                builder = problem.cached("forest builder", fold, lambda: self._builder(fold))
                return method(builder, inputs, self.compiled) if len(columns) else None
        except (OverflowError, TypeError, ValueError):
            return None

    def _builder(self, fold: int) -> ForestBuilder:
        model, rows = self.problem.model, self.problem.folds[fold].train
        y = self.problem.data.y[rows]
        return ForestBuilder(model.final_for_fold(fold), y, model.weights_for(rows))


class Forest(FastEngine):
    name = "forest"
    estimators = (
        *(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
        *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    )
    is_cheap = False

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._work = 0.0
        # Whether the kernel grows the trees. None until there has been enough work to try it.
        self._compiled: bool | None = None

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        model, n_rows = problem.model, max(fold.n_train for fold in problem.folds)
        params = require_params(model.final, _PARAMS)
        if "bootstrap" not in params and isinstance(params["random_state"], np.random.RandomState):
            raise EngineUnsuitable("the tree's random_state is a generator")
        by_class = params.get("class_weight")
        is_weighted = by_class is not None or model.routes.fit_weights is not None
        if by_class == "balanced_subsample" or (is_weighted and not params.get("bootstrap")):
            raise EngineUnsuitable("the trees are weighted, other than through a bootstrap sample")
        if 2 * n_rows * params.get("n_estimators", 1) > _MOST_BYTES:
            raise EngineUnsuitable("the bootstrap samples would take too much memory")
        require_all_classes(problem)
        summaries = yield from summarise_folds(problem, allows_missing=True)
        # scikit-learn splits sparse input with other code, which adds up in another order. That
        # gives the same trees as dense input only where the sums are exact, as class counts are.
        may_densify = model.classifies and kernel_can_grow(model.final)
        for summary in summaries:
            is_large = 8 * n_rows * len(summary.magnitudes) > _MOST_BYTES
            if summary.may_be_sparse and (is_large or not may_densify):
                raise EngineUnsuitable("the trees receive a sparse matrix")
        return cls(problem)

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        changes = capped(params, max_features=2, min_samples_leaf=3, min_samples_split=8)
        if (n_drawn := params.get("max_samples")) is not None:
            changes["max_samples"] = 0.7 if isinstance(n_drawn, float) else 70
        return {"n_estimators": 2} | changes | trial_weights(params, classes)

    def begin_trial(self, compiled: bool) -> None:
        self._compiled = compiled

    def fill(self, step: CandidateScores) -> Plan[None]:
        places = [(fold, row) for fold, row in step.open_places() if step.subset(row)]
        grower, moves = self._grower_for(len(places), step.base), step.moves.tolist()
        runs_on: Any = "either" if grower.compiled else "processes"
        kind, jobs = JobKind("forest", runs_on, self._problem.timing_key), []
        for fold, row in places:
            call = partial(grower.score, step.base, moves[row], fold)
            enter = partial(step.enter, fold, np.array([row]))
            jobs.append(Job(kind, call, fits=1, then=enter, on_crash=left_to_refit))
        yield jobs

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        return partial(self._grower_for(1, subset).fit, subset, fold)

    def _grower_for(self, n_fits: int, subset: Subset) -> _Grower:
        """The kernel grows scikit-learn's trees, so using it may depend on earlier work."""
        final, n_rows = self._problem.model.final, self._problem.folds[0].n_train
        depth = min(final.max_depth or _USUAL_DEPTH, _USUAL_DEPTH)
        per_tree = n_rows * depth * np.sqrt(len(subset) + 1) + _WORK_PER_TREE
        work = n_fits * getattr(final, "n_estimators", 1) * per_tree
        if self._compiled is None and kernel_can_grow(final) and _kernel.repays(work, self._work):
            self._compiled = matches_library(Forest, self._problem, compiled=True)
        self._work += work
        return _Grower(self._problem, bool(self._compiled))
