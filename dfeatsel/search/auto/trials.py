"""The work of the search on a worker: fit the trees on one fold, and measure what they use."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.shared import SharedObject
from dfeatsel.data.binning import Codes, ColumnBinner, each_column
from dfeatsel.data.hashing import BLOCK_COLUMNS
from dfeatsel.data.matrices import take_columns, take_rows
from dfeatsel.data.seeds import Purpose, derive_seed, generator
from dfeatsel.data.splitting import stratified_sample
from dfeatsel.problem.problem import Problem
from dfeatsel.scoring.metrics import TrueValues
from dfeatsel.scoring.predictions import ProbabilityPredictions, RegressionPredictions
from dfeatsel.search.auto.residuals import single_effects, without_effects_of
from dfeatsel.search.auto.trees import BoostingRows, Target, Trees, WeightedRows

# The most training rows that screening uses, and the look-back's rows.
SCREENING_ROWS, _LOOK_BACK_ROWS = 24_000, 2_000_000
# Held-out losses are summed in blocks of a fold, whose spread gives their standard error.
# Neighbours in time are alike, so their blocks are long.
_BLOCKS, _BLOCKS_IN_TIME = 20, 4
# Shuffling all features predicts about so many times as many rows as were learnt from.
_SHUFFLE_EFFORT, _FEWEST_SHUFFLED, _MOST_SHUFFLED = 2, 120, 10_000
_MOST_TO_SHUFFLE = 80
# How much a feature's share of the gain counts beside its share of the held-out loss.
GAIN_WEIGHT = 0.3


@dataclass(frozen=True)
class RowFacts:
    """What ties the rows of a table together."""

    # Equal for copies of one row.
    keys: Indices
    # In [0, 1): in time order if `is_ordered`, else at random with whole groups in one place.
    places: Floats
    is_ordered: bool
    is_grouped: bool

    @property
    def are_dependent(self) -> bool:
        return self.is_ordered or self.is_grouped


@dataclass(frozen=True)
class _FoldRows:
    training: BoostingRows
    test: WeightedRows
    # Each test row's block.
    blocks: Indices

    @property
    def nbytes(self) -> int:
        return self.training.nbytes + 24 * len(self.test)


@dataclass(frozen=True)
class _Block:
    """Neighbouring columns of the table, binned."""

    binners: list[ColumnBinner]
    codes: list[list[Codes]]

    @property
    def nbytes(self) -> int:
        return sum(part.values.nbytes for parts in self.codes for part in parts)


@dataclass(frozen=True)
class _Fit:
    trees: Trees
    rows: _FoldRows
    columns: list[Codes]
    # For each input of the trees, its feature's position in the subset.
    owners: Indices
    test_matrix: Floats
    predicted: Floats


class Trials(SharedObject):
    """Its public methods are jobs. They return plain values, which a checkpoint can hold."""

    def __init__(self, problem: Problem, facts: RowFacts) -> None:
        super().__init__()
        self.problem, self.facts = problem, facts
        data = problem.data
        self.target = (
            Target(data.codes, len(data.classes))
            if problem.model.classifies
            else Target.of_numbers(data.y)
        )

    def bin_block(self, number: int) -> None:
        self._block(number)

    def rank_singly(self, fold: int, subset: Subset) -> Floats:
        """How much each feature tells about the target alone, in the fold's training rows."""
        rows = self._distinct(self.problem.folds[fold].train, SCREENING_ROWS)
        return self._single_effects(subset, rows, self.target.outputs(rows.at))[:, 0]

    def screen(
        self,
        fold: int,
        subset: Subset,
        head_start: Floats | float = 0.0,
        n_kept: int = 0,
    ) -> dict[str, Any]:
        """Fit on a sample, and rank the features by the fold's training rows alone."""
        fit = self._fit(fold, subset, SCREENING_ROWS)
        found, training = self._measured(fit, fold, subset), fit.rows.training
        if not subset:
            return found
        importance = found["gains"]
        if self.facts.are_dependent and len(training.stopping) and len(subset) <= _MOST_TO_SHUFFLE:
            # Gain rewards a column that merely tells groups or times apart.
            costs = self._shuffle_costs(fit, fold, training.stopping, len(subset))
            importance = shares(costs) + GAIN_WEIGHT * importance
        importance = importance + head_start
        ranks = np.argsort(-importance, kind="stable").argsort()
        shuffled, donors = (
            fit.test_matrix.copy(order="F"),
            self._donors(fit, fold, len(fit.predicted)),
        )
        without = []
        for size in sizes_between(n_kept, len(subset))[::-1]:
            is_dropped = ranks[fit.owners] >= size
            shuffled[:, is_dropped] = donors[:, is_dropped]
            without.append(self._block_losses(fit, fit.trees.predict(shuffled)))
        return found | {"importance": importance, "ranks": ranks, "without": without[::-1]}

    def judge(self, fold: int, subset: Subset, most_rows: int, shuffles: bool) -> dict[str, Any]:
        """Fit the subset that all folds share, and measure each feature on its test rows."""
        fit = self._fit(fold, subset, most_rows)
        found = self._measured(fit, fold, subset)
        if shuffles:
            found["costs"] = self._shuffle_costs(fit, fold, fit.rows.test, len(subset))
        return found

    def look_back(self, fold: int, subset: Subset, others: Subset) -> Floats:
        """What each of the other features explains of the subset's residuals, over all rows."""
        fit = self._fit(fold, subset, SCREENING_ROWS)
        rows = self._distinct(np.arange(len(self.facts.keys)), _LOOK_BACK_ROWS)
        predicted = fit.trees.predict(fit.trees.matrix(fit.columns, rows.at))
        residuals = self.target.outputs(rows.at) - predicted
        return self._single_effects(others, rows, without_effects_of(fit.columns, rows, residuals))

    def _fit(self, fold: int, subset: Subset, most_rows: int) -> _Fit:
        rows, (columns, owners) = self._rows(fold, most_rows), self._columns(subset)
        seed = derive_seed(self.problem.seed, Purpose.ESTIMATOR, fold)
        trees = Trees(columns, self.target, rows.training, seed)
        test = trees.matrix(columns, rows.test.at)
        return _Fit(trees, rows, columns, owners[trees.sources], test, trees.predict(test))

    def _measured(self, fit: _Fit, fold: int, subset: Subset) -> dict[str, Any]:
        return {
            "score": self._score(fit, fold, subset),
            "losses": self._block_losses(fit, fit.predicted),
            "weights": np.bincount(fit.rows.blocks, fit.rows.test.weights),
            "gains": shares(np.bincount(fit.owners, fit.trees.gains(), len(subset))),
            "n_rows": len(fit.rows.training.growing) + len(fit.rows.training.stopping),
        }

    def _block_losses(self, fit: _Fit, predicted: Floats) -> Floats:
        test = fit.rows.test
        return np.bincount(fit.rows.blocks, self.target.losses(predicted, test.at) * test.weights)

    def _score(self, fit: _Fit, fold: int, subset: Subset) -> float | str:
        """The user's metric on the test rows, or why it has no value."""
        problem, target, test = self.problem, self.target, fit.rows.test
        scorer, predicted = problem.scorer, target.for_scorer(fit.predicted)
        if scorer.name == "neg_log_loss":
            # Unlike scikit-learn's, it has a value where the test rows lack a rare class.
            return -float(np.average(target.losses(fit.predicted, test.at), weights=test.weights))
        y = target.values[test.at] if target.n_classes else problem.data.y[test.at].astype(float)
        truth = TrueValues(y, test.weights, target.n_classes or None)
        if scorer.metric is not None and truth.is_regular:
            if target.n_classes:
                return float(scorer.metric(ProbabilityPredictions(predicted.T[None]), truth)[0])
            return float(scorer.metric(RegressionPredictions(predicted[None]), truth)[0])
        columns = problem.features.columns(subset)
        model = problem.model.for_fold(fold)
        model.classes_ = scorer.classes
        binners = [
            self._block(at // BLOCK_COLUMNS).binners[at % BLOCK_COLUMNS]
            for feature in subset
            for at in problem.features.members[feature]
        ]
        order = np.array([at for f in subset for at in problem.features.members[f]], columns.dtype)
        X = take_rows(take_columns(problem.data.table.values, order), problem.folds[fold].test)
        return problem.score(model.holding(fit.trees, binners, target), X, fold)

    def _shuffle_costs(self, fit: _Fit, fold: int, rows: WeightedRows, n_features: int) -> Floats:
        """The rise in loss when each feature takes its values from other rows."""
        effort = _SHUFFLE_EFFORT * len(fit.rows.training.growing) // n_features
        rows = self._thinned(rows, int(np.clip(effort, _FEWEST_SHUFFLED, _MOST_SHUFFLED)))
        matrix, donors = fit.trees.matrix(fit.columns, rows.at), self._donors(fit, fold, len(rows))
        used = np.flatnonzero(np.bincount(fit.owners, fit.trees.gains(), n_features))
        stack = np.tile(matrix, (len(used) + 1, 1, 1))
        for copy, feature in zip(stack, used, strict=False):
            copy[:, fit.owners == feature] = donors[:, fit.owners == feature]
        predicted = fit.trees.predict(stack.reshape(-1, matrix.shape[1]))
        losses = self.target.losses(predicted.reshape(len(stack), len(rows), -1), rows.at)
        means = np.average(losses, 1, rows.weights)
        costs = np.zeros(n_features)
        costs[used] = means[:-1] - means[-1]
        return costs

    def _donors(self, fit: _Fit, fold: int, n_rows: int) -> Floats:
        """Training rows lend the values, since a group or a short time may hold only one."""
        growing = fit.rows.training.growing
        rng = generator(self.problem.seed, Purpose.SHUFFLE, fold)
        drawn = rng.choice(growing.at, n_rows, p=growing.weights / growing.weights.sum())
        return fit.trees.matrix(fit.columns, drawn)

    def _single_effects(self, subset: Subset, rows: WeightedRows, residuals: Floats) -> Floats:
        columns, owners = self._columns(subset)
        effects = np.zeros((len(subset), 2))
        np.maximum.at(effects, owners, single_effects(columns, rows, residuals))
        return effects

    def _columns(self, subset: Subset) -> tuple[list[Codes], Indices]:
        """The features' binned columns, and for each its feature's position in the subset."""
        blocks: dict[int, _Block] = {}
        columns, owners = [], []
        for position, feature in enumerate(subset):
            for column in self.problem.features.members[feature]:
                number, at = divmod(column, BLOCK_COLUMNS)
                block = blocks.get(number) or blocks.setdefault(number, self._block(number))
                columns += block.codes[at]
                owners += [position] * len(block.codes[at])
        return columns, np.array(owners, np.intp)

    def _block(self, number: int) -> _Block:
        table = self.problem.data.table

        def build() -> _Block:
            positions = np.arange(table.n_columns)[number * BLOCK_COLUMNS :][:BLOCK_COLUMNS]
            columns = list(each_column(table.values, positions))
            binners = [ColumnBinner(column) for column in columns]
            return _Block(binners, list(map(ColumnBinner.codes, binners, columns)))

        return table.cached(("bins", number), build)

    def _rows(self, fold: int, most: int) -> _FoldRows:
        def build() -> _FoldRows:
            rows, facts = self.problem.folds[fold], self.facts
            train, test = self._sample(rows.train, most), self._sample(rows.test, most)
            places = facts.places[train.at]
            if not facts.is_ordered:
                # Each fold then stops on other rows.
                places = (facts.places[test.at[0]] - places) % 1
            ranks = np.sort(facts.places[test.at]).searchsorted(facts.places[test.at])
            n_blocks = _BLOCKS_IN_TIME if facts.is_ordered else _BLOCKS
            blocks = np.unique(ranks * n_blocks // len(ranks), return_inverse=True)[1]
            return _FoldRows(BoostingRows.of(train, places), test, blocks)

        return self.problem.data.table.cache.get(self, ("rows", fold, most), build)

    def _distinct(self, at: Indices, most: int) -> WeightedRows:
        """A sample for a significance test, in which copies of a row would count as evidence."""
        return self._sample(at[~pd.Index(self.facts.keys[at]).duplicated()], most)

    def _sample(self, at: Indices, most: int) -> WeightedRows:
        weights = self.problem.data.weights
        rows = WeightedRows(at, np.ones(len(at)) if weights is None else weights[at])
        return self._thinned(rows, most)

    def _thinned(self, rows: WeightedRows, most: int) -> WeightedRows:
        if len(rows) <= most:
            return rows
        classes = self.target.values[rows.at] if self.target.n_classes else None
        seed = derive_seed(self.problem.seed, Purpose.SAMPLE)
        is_kept, stands_for = stratified_sample(self.facts.keys[rows.at], classes, most, seed)
        return replace(rows, weights=rows.weights * stands_for).where(is_kept)

    def correlations(self, subset: Subset) -> Floats:
        """The rank correlations of the features, each by its first column. Categories have none."""
        columns, owners = self._columns(subset)
        rows = self._sample(np.arange(len(self.facts.keys)), 2000).at
        firsts = [columns[at] for at in np.unique(owners, return_index=True)[1]]
        matrix = np.array([c.values.take(rows) * (not c.is_category) for c in firsts], float)
        matrix -= matrix.mean(axis=1, keepdims=True)
        matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)
        correlations = matrix @ matrix.T
        np.fill_diagonal(correlations, 1)
        return correlations


def sizes_between(n_kept: int, size: int) -> range:
    """The sizes at which screening tests whether the trees use the features ranked lower."""
    return range(n_kept, size if size <= 12 else n_kept + 1)


def shares(values: Floats) -> Floats:
    return values / (np.abs(values).sum() or 1.0)
