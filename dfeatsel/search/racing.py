"""Successive halving within a step: fewer trees or rows pick the candidates to score in full."""

from typing import Any

import numpy as np
from sklearn import ensemble

from dfeatsel.core.arrays import Subset
from dfeatsel.core.plans import Plan
from dfeatsel.core.ties import rank_order
from dfeatsel.data.folds import Fold, Folds
from dfeatsel.data.resamples import SamplingUnits
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.problem.cloning import clone
from dfeatsel.problem.columnwise import flat_steps

# Ensembles that average their members, so that a few members give a noisy but fair score.
_AVERAGES = (
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    *(ensemble.BaggingClassifier, ensemble.BaggingRegressor),
)
# The share of the trees or rows in each round, and of the candidates that survive it.
_EFFORTS, _SURVIVORS = (1 / 16, 1 / 4), 1 / 5
_FINALISTS, _LEAST_TREES, _LEAST_ROWS = 3, 8, 300


class Race:
    def __init__(self, context: Context, full: Evaluator, estimator: Any, scoring: Any) -> None:
        self._full = full
        folds, final = full.problem.folds, full.problem.model.final
        n_trees = final.n_estimators if isinstance(final, _AVERAGES) else 0
        # A candidate that fails here goes on, so that the full model reports the error.
        lenient, n_rows = context.skipping_errors(), min(fold.n_train for fold in folds)
        if n_trees >= 4 * _LEAST_TREES:
            counts = sorted({max(int(n_trees * effort), _LEAST_TREES) for effort in _EFFORTS})
            rounds = [(_with_trees(estimator, count), folds) for count in counts]
        else:
            shares = sorted({max(effort, _LEAST_ROWS / n_rows) for effort in _EFFORTS})
            rounds = [(estimator, _with_rows(full, share)) for share in shares if share <= 0.5]
        self._rounds = [lenient.evaluator(model, scoring, cv) for model, cv in rounds]

    @property
    def is_on(self) -> bool:
        """Racing saves nothing where a fast engine already scores cheaply."""
        engine = self._full.score_cache.fast
        return bool(self._rounds) and not (engine and engine.is_cheap)

    def finalists(self, base: Subset, moves: list[int]) -> Plan[list[int]]:
        """The moves that survive every round."""
        # In this order, a tie favours the move that keeps the earlier column.
        alive = np.array(moves[:: -1 if moves[0] in base else 1])
        for cheaper in self._rounds if self.is_on else ():
            if len(alive) > _FINALISTS + 1:
                scores = yield from cheaper.score(base, alive.tolist(), keep=False)
                means = scores.by_fold.mean(axis=1)
                stays = np.isnan(means)
                stays[rank_order(means)[: max(int(len(alive) * _SURVIVORS), _FINALISTS)]] = True
                alive = alive[stays]
        return sorted(alive.tolist())


def _with_trees(estimator: Any, n_trees: int) -> Any:
    smaller = clone(estimator)
    flat_steps(smaller)[-1].set_params(n_estimators=n_trees)
    return smaller


def _with_rows(full: Evaluator, share: float) -> Folds:
    problem = full.problem
    units = SamplingUnits(problem.data, problem.model.classifies)
    is_drawn = units.share(generator(problem.seed, Purpose.RACE), share) > 0
    folds = [Fold(f.train[is_drawn[f.train]], f.test, len(is_drawn)) for f in problem.folds]
    return Folds(folds, problem.folds.description)
