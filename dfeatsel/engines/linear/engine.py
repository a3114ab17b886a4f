"""The engine for `LinearRegression` and `Ridge`: one pass over the data serves every subset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.core.shared import SharedObject
from dfeatsel.data.matrices import as_floats
from dfeatsel.engines.base import EngineUnsuitable, FastEngine, Fitter, results_or_raise
from dfeatsel.engines.blocks import (
    Block,
    block_columns,
    cut_blocks,
    linear_outputs,
    score_block,
    scoring_runs_on,
)
from dfeatsel.engines.folds import NOT_NUMBERS, FoldSummary, fold_data_of, summarise_fold
from dfeatsel.engines.linear import all_subsets as sweep
from dfeatsel.engines.linear.moments import FoldMoments, Moments, measure
from dfeatsel.engines.linear.normal_equations import (
    TARGET,
    GramProducts,
    Solver,
    VectorProducts,
    squared_errors,
)
from dfeatsel.engines.params import ANY, as_estimator, require_params
from dfeatsel.engines.spot_check import FOLD, extreme_subsets, spot_check
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.fold_data import PADDING, Layout, column_vectors
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.scoring.metrics import FROM_SQUARED_ERROR
from dfeatsel.scoring.predictions import Predictions, RegressionPredictions

_PARAMS = {
    **dict.fromkeys(("alpha", "copy_X", "fit_intercept", "max_iter", "n_jobs", "tol"), ANY),
    "positive": (False,),
    "random_state": ANY,
    "solver": ("auto", "cholesky", "svd", "lsqr", "sparse_cg"),
}
# If the folds' Gram matrices would be larger, cross-products are computed as steps need them.
_GRAM_BYTES = 128 << 20
_FLOPS_PER_JOB = 5e8
# A block of this many multiplications takes less time than sending it to a worker.
_TRIVIAL_FLOPS = 4e6
# A squared error from cross-products is a difference of large terms, and is accurate to about
# 1e-15 of them. One below this share of them is computed from predictions instead.
_RESOLVED_ERROR = 1e-7


@dataclass(frozen=True)
class _FoldGram:
    """A fold's cross-products around its training means, and totals of its test rows."""

    layout: Layout
    centre: Floats
    train: GramProducts
    test: GramProducts
    test_weight: float
    test_variance: float


class LeastSquares(FastEngine, SharedObject):
    name = "least squares"
    estimators = (LinearRegression, Ridge)

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        params = require_params(problem.model.final, _PARAMS)
        alpha = params.get("alpha", 0.0)
        if np.ndim(alpha) or ("alpha" in params and not alpha):
            raise EngineUnsuitable(f"no fast engine knows Ridge(alpha={alpha!r})")
        if problem.data.y.dtype.kind not in "biuf":
            raise EngineUnsuitable("the target is not numeric")
        self._problem = problem
        self._solver = Solver(float(alpha), cutoff=0.0 if alpha else params["tol"])
        self._centres = bool(params["fit_intercept"])
        self._iterates = params.get("solver") in ("lsqr", "sparse_cg")
        self._y = np.asarray(problem.data.y, np.float64)
        weights = problem.model.routes.fit_weights
        self._weights = None if weights is None else np.asarray(weights, np.float64)
        self._summaries: list[FoldSummary] = []
        self._grams: list[_FoldGram] = []

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        # Workers cache a shared object as they first receive it. So the jobs here use a scout,
        # and the engine itself is not sent until it is complete.
        scout, engine = cls(problem), cls(problem)
        table, folds = problem.data.table, range(len(problem.folds))
        kind = JobKind("gram", "threads", problem.timing_key)
        is_plain = not problem.model.steps and not table.is_sparse
        if is_plain and not table.is_numeric:
            raise EngineUnsuitable(NOT_NUMBERS)
        if is_plain and scout._has_room_for_grams(table.n_columns):
            engine._grams = yield from scout._grams_of_table(kind)
            return engine
        results = yield [Job(kind, partial(scout._summarise, fold)) for fold in folds]
        summaries, grams = zip(*results_or_raise(results), strict=True)
        engine._summaries = list(summaries)
        engine._grams = list(grams) if all(grams) else []
        engine._iterates |= any(summary.may_be_sparse for summary in summaries)
        return engine

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        return {"tol": 1e-12, "max_iter": None}

    def fill(self, step: CandidateScores) -> Plan[None]:
        problem, from_grams = self._problem, self._scores_from_grams
        runs_on = scoring_runs_on(problem, "threads")
        jobs, blocks = [], {}
        for number in step.open_folds():
            fold = problem.folds[number]
            n_rows = 1 if from_grams else len(fold.test) if self._grams else fold.n_train
            layout = self._layout(number)
            key = id(layout), step.is_open[:, number].tobytes()
            if key not in blocks:
                blocks[key] = list(cut_blocks(step, number, layout, block_columns(n_rows)))
            for block in blocks[key]:
                n_base = len(block.base) + 8
                flops = block.changed.size * n_base * (n_rows + n_base) + n_base**3
                trivial = from_grams and flops < _TRIVIAL_FLOPS
                kind = JobKind("least-squares", "coordinator" if trivial else runs_on, self.token)
                call = partial(self._score, number, block, from_grams)
                enter = partial(step.enter, number, block.rows)
                jobs.append(Job(kind, call, flops, len(block), enter))
        yield jobs

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        block = Block.of(subset, self._layout(fold))
        # One model with more columns than rows is fitted sooner by the estimator itself.
        if block is None or not self._grams or len(block.base) > self._problem.folds[fold].n_train:
            return None
        return partial(self._fit, fold, block)

    def risky_subsets(self) -> list[Subset]:
        return extreme_subsets(self._summaries[FOLD]) if self._summaries else []

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        if self._iterates:
            predict = partial(self._predict_if_solved, FOLD)
            yield from spot_check(self._problem, self._layout(FOLD), subsets, predict)

    @property
    def widths(self) -> Indices:
        """By feature, its most columns in any fold."""
        return np.max([gram.layout.widths for gram in self._grams], axis=0)

    def can_sweep(self) -> bool:
        """Whether `all_subsets` can score an exhaustive search."""
        return (
            self._scores_from_grams
            and len(self._problem.features) <= sweep.MOST_FEATURES
            and all(
                gram.test_variance > 0
                and self._solver.discards_nothing(gram.train, np.arange(len(gram.centre) - 1))
                for gram in self._grams
            )
        )

    def sweep_part(self, part: sweep.Part) -> tuple[Indices, Floats]:
        """The masks of the part's subsets, and their scores by fold."""
        widths = self.widths
        columns_of = np.split(np.arange(widths.sum()), np.cumsum(widths)[:-1])
        pairs = np.array([self._aligned(gram, widths) for gram in self._grams])
        masks, errors = sweep.sweep(pairs[:, 0], pairs[:, 1], columns_of, part)
        weights, variances = np.array([(g.test_weight, g.test_variance) for g in self._grams]).T
        metric = FROM_SQUARED_ERROR[self._problem.scorer.name]
        return masks, metric(np.maximum(errors, 0) / weights, variances)

    def _aligned(self, gram: _FoldGram, widths: Indices) -> Floats:
        """Training and test cross-products by feature, padded to `widths`, with unit columns."""
        grid = gram.layout.grid(np.arange(len(widths)))
        grid = np.pad(grid, ((0, 0), (0, widths.max())), constant_values=PADDING)
        columns = grid[np.arange(grid.shape[1]) < widths[:, None]]
        squares = gram.train.squares(columns) + self._solver.alpha
        scales = np.append((columns != PADDING) / np.sqrt(np.where(squares > 0, squares, 1)), 1)
        columns = np.append(columns, TARGET)
        pair = np.array([each.cross(columns, columns) for each in (gram.train, gram.test)])
        pair[0, :-1, :-1] += self._solver.alpha * np.eye(len(squares))
        return pair * scales * scales[:, None]

    @property
    def _scores_from_grams(self) -> bool:
        scorer, routes = self._problem.scorer, self._problem.model.routes
        is_squared = scorer.metric is not None and scorer.name in FROM_SQUARED_ERROR
        return bool(self._grams) and is_squared and routes.same_weights

    def _layout(self, fold: int) -> Layout:
        return (self._grams or self._summaries)[fold].layout

    def _has_room_for_grams(self, n_columns: int) -> bool:
        return 16 * n_columns**2 * len(self._problem.folds) <= _GRAM_BYTES

    def _grams_of_table(self, kind: JobKind) -> Plan[list[_FoldGram]]:
        """With no pipeline steps all folds have the same columns, so k-fold needs one pass."""
        table, folds = self._problem.data.table, self._problem.folds
        fold_moments = FoldMoments(folds, table.n_rows)
        row_sets = [getattr(folds[fold], side) for fold, side in fold_moments.needed]
        step = int(_FLOPS_PER_JOB // (table.n_columns + 16) ** 2) + 4 * table.n_columns
        pieces = [np.array_split(rows, -(-len(rows) // step)) for rows in row_sets]
        jobs = [
            Job(kind, partial(self._measure_table, rows), len(rows))
            for piece in pieces
            for rows in piece
        ]
        measured = iter((yield jobs))
        moments = [reduce(add, [next(measured) for _ in piece]) for piece in pieces]
        layout, pairs = self._problem.input_layout, fold_moments.by_fold(moments)
        return results_or_raise([self._fold_gram(layout, *pair) for pair in pairs])

    def _measure_table(self, rows: Indices) -> Moments:
        return measure(self._problem.data.table.numbers, self._y, self._weights, rows)

    def _summarise(self, number: int) -> tuple[FoldSummary, _FoldGram | None] | str:
        summary = summarise_fold(self._problem, number)
        if isinstance(summary, str):
            return summary
        if not self._has_room_for_grams(len(summary.magnitudes)):
            return summary, None
        design, fold = fold_data_of(self._problem, number), self._problem.folds[number]
        moments = []
        for values, rows in ((design.train, fold.train), (design.test, fold.test)):
            values = values.tocsr() if sparse.issparse(values) else as_floats(values)
            weights = None if self._weights is None else self._weights[rows]
            moments.append(measure(values, self._y[rows], weights, np.arange(len(rows))))
        gram = self._fold_gram(design.layout, *moments)
        return gram if isinstance(gram, str) else (summary, gram)

    def _fold_gram(self, layout: Layout, train: Moments, test: Moments) -> _FoldGram | str:
        if not np.isfinite(train.products.trace() + test.products.trace()):
            return NOT_NUMBERS
        if not (train.weight and test.weight):
            return "a fold has no weight"
        centre = train.mean if self._centres else np.zeros_like(train.mean)
        products = GramProducts(train.about(centre)), GramProducts(test.about(centre))
        test_variance = test.products[-1, -1] / test.weight
        return _FoldGram(layout, centre, *products, test.weight, test_variance)

    def _score(self, fold: int, block: Block, from_grams: bool) -> Floats:
        coefs, centre = self._solve(fold, block)
        if from_grams and (gram := self._grams[fold]).test_variance > 0:
            errors = squared_errors(gram.test, block, coefs)
            squares = gram.test.squares(block.base)
            cancelled = gram.test.gram[-1, -1] + np.square(coefs[:, : len(squares)]) @ squares
            if not (errors < _RESOLVED_ERROR * cancelled).any():
                metric = FROM_SQUARED_ERROR[self._problem.scorer.name]
                return metric(errors / gram.test_weight, gram.test_variance)
        return self._score_on_rows(fold, block, coefs, centre)

    def _solve(self, fold: int, block: Block) -> tuple[Floats, Floats]:
        """The coefficients, and the centre of each of the design's columns and the target."""
        if self._grams:
            gram = self._grams[fold]
            return self._solver.solve(gram.train, block), gram.centre
        design, rows = fold_data_of(self._problem, fold), self._problem.folds[fold].train
        columns = np.unique(np.concatenate([TARGET, block.base, block.extra.ravel()]))
        vectors = column_vectors(design.train, columns)
        vectors[0] = self._y[rows]
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        centre = np.zeros(design.train.shape[1] + 1)
        if self._centres:
            # Subtracting one of its own values first makes a constant column exactly zero.
            shift = vectors[:, weights.argmax()].copy()
            vectors -= shift[:, None]
            offset = vectors @ (weights / weights.sum())
            vectors -= offset[:, None]
            centre[columns] = shift + offset
        if self._weights is not None:
            vectors *= np.sqrt(weights)
        return self._solver.solve(VectorProducts(columns, vectors), block), centre

    def _score_on_rows(self, fold: int, block: Block, coefs: Floats, centre: Floats) -> Floats:
        return score_block(self._problem, fold, self._predict(fold, block, coefs, centre))

    def _linear(self, block: Block, coefs: Floats, centre: Floats) -> tuple[Floats, Floats]:
        """The offsets and coefficients that `linear_outputs` takes."""
        n_base = len(block.base)
        of_extra = (coefs[:, n_base:] * centre[block.extra]).sum(axis=1)
        offsets = centre[-1] - coefs[:, :n_base] @ centre[block.base] - of_extra
        return offsets[:, None], coefs[:, None]

    def _predict(self, fold: int, block: Block, coefs: Floats, centre: Floats) -> Predictions:
        test, linear = self._problem.encoded_test_rows(fold), self._linear(block, coefs, centre)
        return RegressionPredictions(linear_outputs(test, block, *linear)[:, 0])

    def _estimator(self, fold: int, block: Block) -> Any:
        offsets, coefs = self._linear(block, *self._solve(fold, block))
        if np.isnan(coefs).any():
            return None
        return as_estimator(self._problem, coefs[0, 0], offsets[0, 0])

    def _fit(self, fold: int, block: Block) -> tuple[FittedModel, None] | None:
        if (estimator := self._estimator(fold, block)) is None:
            return None
        return FittedModel(self._problem, fold, estimator, "encoded", block.base), None

    def _predict_if_solved(self, fold: int, block: Block) -> Predictions | None:
        coefs, centre = self._solve(fold, block)
        return None if np.isnan(coefs).any() else self._predict(fold, block, coefs, centre)
