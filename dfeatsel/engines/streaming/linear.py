"""The least squares and logistic engines for partitioned tables. They solve on the coordinator."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan, T, together
from dfeatsel.data.resamples import SamplingUnits
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.engines.base import EngineUnsuitable, FastEngine, Fitter, results_or_raise
from dfeatsel.engines.blocks import Block, cut_blocks
from dfeatsel.engines.folds import FoldSummary
from dfeatsel.engines.linear.engine import LeastSquares
from dfeatsel.engines.logistic import odd_columns
from dfeatsel.engines.logistic.engine import Logistic
from dfeatsel.engines.logistic.params import LatestFit, LogisticModel
from dfeatsel.engines.logistic.solver import Steps
from dfeatsel.engines.logistic.warm_starts import RecentSolutions
from dfeatsel.engines.refit import can_load
from dfeatsel.engines.spot_check import extreme_subsets
from dfeatsel.engines.streaming import scoring
from dfeatsel.engines.streaming.basis import Encoding
from dfeatsel.engines.streaming.encoding import encode
from dfeatsel.engines.streaming.fitted import StreamedLinear
from dfeatsel.engines.streaming.passes import Chunk, Passes
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores

_BLOCK_COLUMNS = 256
_CHECKED_ROWS = 20_000


class _Folds:
    """Each fold's encoding, and the moments of its encoded training and test rows."""

    def prepare(self, problem: Problem, with_target: bool) -> Plan[None]:
        if not problem.model.routes.same_weights or problem.model.routes.by_request:
            raise EngineUnsuitable("metadata requests are not followed over partitions")
        scoring.check_metric(problem)
        self.passes = Passes(problem)
        # Pipeline steps are fitted without weights, so they may need unweighted moments too.
        needs_both = problem.data.weights is not None and problem.model.steps
        weightings = [False, True] if needs_both else [True]
        measured = yield from together(self.passes.moments(with_target, w) for w in weightings)
        self.encodings = yield from encode(self.passes, [train for train, _ in measured[0]])
        by_fold = list(zip(self.encodings, measured[-1], strict=True))
        self.train = [encoding.moments(train) for encoding, (train, _) in by_fold]
        self.test = [encoding.moments(test) for encoding, (_, test) in by_fold]

    def blocks(self, step: CandidateScores) -> list[tuple[int, Block]]:
        return [
            (fold, block)
            for fold in step.open_folds()
            for block in cut_blocks(step, fold, self.encodings[fold].layout, _BLOCK_COLUMNS)
        ]

    def score(self, step: CandidateScores, fold: int, block: Block, *linear: Floats) -> Plan[None]:
        facts = self.encodings[fold], self.test[fold], block, linear
        step.enter(fold, block.rows, (yield from scoring.score(self.passes, fold, *facts)))

    def fitter(self, fold: int, block: Block, estimator: Any) -> Fitter:
        encoding, train = self.encodings[fold], self.train[fold]
        covariances = train.products[np.ix_(block.base, block.base)] / train.weight
        columns = np.unique(encoding.sources[block.base])
        facts = self.passes.basis, encoding, block.base, covariances
        fitted = StreamedLinear(self.passes.problem, fold, estimator, "as_given", columns, *facts)
        return fitted.with_no_hint


class StreamedLeastSquares(LeastSquares):
    """After one pass, a search by squared error needs no data at all."""

    name = "least squares over partitions"

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        engine = cls(problem)
        engine._folds = folds = _Folds()
        yield from folds.prepare(problem, with_target=True)
        each = zip(folds.encodings, folds.train, folds.test, strict=True)
        engine._grams = results_or_raise([engine._fold_gram(e.layout, *pair) for e, *pair in each])
        return engine

    _folds: _Folds

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_folds"}

    def fill(self, step: CandidateScores) -> Plan[None]:
        if self._scores_from_grams:
            yield from super().fill(step)
        plans = []
        for fold, block in self._folds.blocks(step):
            linear = self._linear(block, *self._solve(fold, block))
            plans.append(self._folds.score(step, fold, block, *linear))
        yield from together(plans)

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        block = Block.of(subset, self._layout(fold))
        if block is None or (estimator := self._estimator(fold, block)) is None:
            return None
        return self._folds.fitter(fold, block, estimator)

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        """Skipped, because the estimator cannot be fitted on the whole table."""
        yield from ()

    def _score_on_rows(self, fold: int, block: Block, coefs: Floats, centre: Floats) -> Floats:
        """NaN, so that `fill` goes on to score these candidates by a pass over the table."""
        return np.full(len(block), np.nan)


class StreamedLogistic(FastEngine):
    """Each pass serves one iteration of every candidate on every fold."""

    name = "logistic over partitions"
    estimators = Logistic.estimators

    def __init__(self, model: LogisticModel, folds: _Folds) -> None:
        self._model, self._folds = model, folds
        self._recent = [RecentSolutions() for _ in model.objectives]
        self._latest: dict[int, LatestFit | None] = {}
        self._fits: dict[tuple[Subset, int], Floats] = {}
        self._has_outlier = [*map(odd_columns.outliers_by_moments, folds.train, folds.test)]
        # Equal columns have equal cross-products.
        self._has_copy = [odd_columns.copies(m.products[:, :-1]) for m in folds.train]
        self.revision = odd_columns.revision(self._has_outlier, self._has_copy)

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        model, folds = LogisticModel.of(problem), _Folds()
        yield from folds.prepare(problem, with_target=False)
        yield from _check_on_sample(problem, folds)
        return cls(model, folds)

    def fill(self, step: CandidateScores) -> Plan[None]:
        places = self._folds.blocks(step)
        if self.revision:
            places = [(f, self._without_outliers(step, f, block)) for f, block in places]
            places = [(fold, block) for fold, block in places if len(block)]
        solutions = yield from together(self._fill_block(step, *place) for place in places)
        for fold, recent in enumerate(self._recent):
            own = [s for (f, _), s in zip(places, solutions, strict=True) if s and f == fold]
            recent.remember(step, own)

    def fit_ahead(self, subset: Subset, folds: Sequence[int]) -> Plan[None]:
        yield from together(self._fit(subset, fold) for fold in folds)

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        block = Block.of(subset, self._folds.encodings[fold].layout)
        coefs = self._fits.get((subset, fold))
        if block is None or coefs is None:
            return None
        return self._folds.fitter(fold, block, self._model.as_estimator(coefs))

    def _without_outliers(self, step: CandidateScores, fold: int, block: Block) -> Block:
        """Leave candidates with an outlier to refit, unless their columns cannot be loaded."""
        problem, is_left = self._model.problem, block.involves(self._has_outlier[fold])
        for at in np.flatnonzero(is_left).tolist():
            columns = problem.features.columns(step.subset(block.rows[at]))
            is_left[at] = can_load(problem, columns.tolist())
        return block.only(~is_left)

    def _fill_block(self, step: CandidateScores, fold: int, block: Block) -> Plan[Any]:
        solved, known = None, self._fits.get((step.base, fold))
        if known is not None and step.moves[block.rows].tolist() == [STAY]:
            coefs = known[None]
        else:
            start = self._recent[fold].warm_start(step.base, block)
            must_tie = bool(block.involves(self._has_copy[fold]).any())
            steps = self._model.solve(fold, block, start, must_tie)
            solved = yield from self._by_passes(steps, fold, block)
            coefs = solved.coefs
        yield from self._folds.score(step, fold, block, *self._model.split(coefs))
        return solved

    def _fit(self, subset: Subset, fold: int) -> Plan[None]:
        if block := Block.of(subset, self._folds.encodings[fold].layout):
            steps = self._model.solve_one(fold, block, self._latest.get(fold))
            self._latest[fold] = latest = yield from self._by_passes(steps, fold, block)
            if latest is not None:
                self._fits[subset, fold] = latest[1]

    def _by_passes(self, steps: Steps[T], fold: int, block: Block) -> Plan[T]:
        """Run a solver, computing each sum that it asks for in a pass over the table."""
        encoding = self._folds.encodings[fold]
        sources = encoding.sources_of(block)
        n_outputs = len(self._model.class_weights[0]) - 1
        n_coefs = (block.n_columns + 1) * n_outputs
        sums = None
        while True:
            try:
                with np.errstate(all="ignore"):
                    request = steps.send(sums)
            except StopIteration as finished:
                return finished.value
            ask = partial(_on_training_rows, self._model, fold, encoding, block, request)
            n_bytes = 8 * n_coefs * (n_coefs + block.changed.size)
            sums = yield from self._folds.passes.aggregate(sources, ask, n_bytes)


def _on_training_rows(
    model: LogisticModel, fold: int, encoding: Encoding, block: Block, request: Any, chunk: Chunk
) -> tuple[Any, ...] | None:
    counts = chunk.counts(fold, "train")
    if not counts.any():
        return None
    # Other rows get weight 0, which costs less than copying the training rows out.
    labels = model.labels(fold, chunk.rows, counts)
    return request(model.rows(labels, chunk.encoded(encoding), block))


def _check_on_sample(problem: Problem, folds: _Folds) -> Plan[None]:
    """If columns are badly scaled, see whether the estimator's own solver would stop short."""
    train = folds.train[0]
    magnitudes = np.sqrt(train.products.diagonal() / train.weight + np.square(train.mean))[:-1]
    risky = extreme_subsets(FoldSummary(folds.encodings[0].layout, magnitudes, False))
    if risky:
        table = folds.passes.table
        loadable = 0.9 * table.limit / table.size(range(table.n_columns))
        share = min(_CHECKED_ROWS / table.n_rows, loadable)
        rng = generator(problem.seed, Purpose.SAMPLE)
        drawn = SamplingUnits(problem.data, True).share(rng, share)
        data = problem.data.take(np.flatnonzero(drawn))
        if data.table.n_rows >= 100 and not data.table.is_streamed:
            sample = Problem(data, problem.features, problem.model.template, None, 2, problem.seed)
            yield from (yield from Logistic.prepare(sample)).spot_check(risky)
