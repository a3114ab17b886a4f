"""Trains LightGBM on binned columns, with target encoding for categories of many levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit, softmax

from dfeatsel.cluster.execution import task_cores
from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.binning import Codes, binned
from dfeatsel.search.auto.products import N_CODES, find_products

# The share of the training rows that decide when boosting stops.
STOPPING_SHARE, _FEWEST_STOPPING = 0.15, 12
_MOST_TREES, _FEWEST_TREES, _PATIENCE = 80, 16, 8
_RATE = 0.25
# LightGBM splits a category well while its levels are few and each has rows enough.
_MOST_LEVELS, _ROWS_PER_LEVEL, _ALWAYS_SPLIT = 64, 30, 5
# The target mean of a level is drawn towards the overall mean as if by so many rows.
_PRIOR_ROWS = 5.0
_ENCODING_FOLDS, _MOST_ENCODED_CLASSES = 5, 8
_SMALLEST_CHANCE = 1e-7


@dataclass(frozen=True)
class Target:
    """Class codes, or numbers scaled to mean 0 and spread 1, since LightGBM keeps float32."""

    values: Any
    # 0 for regression.
    n_classes: int
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def of_numbers(cls, y: Any) -> "Target":
        y = np.asarray(y, np.float64)
        mean, spread = float(y.mean()), float(y.std()) or 1.0
        return cls((y - mean) / spread, 0, mean, spread)

    def outputs(self, rows: Indices) -> Floats:
        """Rows x outputs: what a perfect model would predict."""
        values = self.values[rows, None]
        return values == np.arange(self.n_classes) if self.n_classes > 2 else values

    def losses(self, predicted: Floats, rows: Indices) -> Floats:
        """Squared error or log loss by row, from predictions of shape (..., rows, outputs)."""
        values = self.values[rows]
        if not self.n_classes:
            return np.square(predicted[..., 0] - values)
        if self.n_classes == 2:
            chance = np.where(values == 1, predicted[..., 0], 1 - predicted[..., 0])
        else:
            chance = predicted[..., np.arange(len(values)), values]
        return -np.log(np.maximum(chance, _SMALLEST_CHANCE))

    def for_scorer(self, predicted: Floats) -> Floats:
        """Predictions in the target's own units, or rows x classes of probabilities."""
        if not self.n_classes:
            return predicted[:, 0] * self.spread + self.mean
        return np.hstack([1 - predicted, predicted]) if self.n_classes == 2 else predicted


@dataclass(frozen=True)
class WeightedRows:
    """Positions in the table, and how much each counts."""

    at: Indices
    weights: Floats

    def __len__(self) -> int:
        return len(self.at)

    def where(self, kept: Any) -> "WeightedRows":
        return WeightedRows(self.at[kept], self.weights[kept])

    @property
    def nbytes(self) -> int:
        return 16 * len(self)


@dataclass(frozen=True)
class BoostingRows:
    """The rows that trees learn from, and those that decide when to stop."""

    growing: WeightedRows
    stopping: WeightedRows
    # For each growing row, its fold in the encoding of categories.
    parts: Indices

    @classmethod
    def of(cls, rows: WeightedRows, places: Floats) -> "BoostingRows":
        """The rows with the highest places decide when to stop. Equal places stay together."""
        rows, places = rows.where(rows.weights > 0), places[rows.weights > 0]
        rows = WeightedRows(rows.at, rows.weights / rows.weights.mean())
        ranks = np.sort(places).searchsorted(places) / len(places)
        stops = ranks >= min(1 - STOPPING_SHARE, ranks.max() or 1)
        # A handful of rows would stop at random, so such a table gets a few trees instead.
        stops &= stops.sum() >= _FEWEST_STOPPING
        parts = (ranks[~stops] * (len(ranks) / (~stops).sum() * _ENCODING_FOLDS)).astype(np.intp)
        return cls(rows.where(~stops), rows.where(stops), parts)

    @property
    def nbytes(self) -> int:
        return 24 * (len(self.growing) + len(self.stopping))


class Trees:
    """Boosted trees, fitted on construction. With no columns they predict the mean."""

    def __init__(
        self,
        columns: list[Codes],
        target: Target,
        rows: BoostingRows,
        seed: int,
        rate: float = _RATE,
    ) -> None:
        self._n_classes, growing = target.n_classes, rows.growing
        self._mean = np.average(target.outputs(growing.at), 0, growing.weights)
        # For each of LightGBM's inputs, its column and, for a target encoding, each level's code.
        self._inputs: list[tuple[int, Indices | None]] = []
        inputs = []
        for number, column in enumerate(columns):
            for codes, table in self._encode_column(column, target, rows):
                self._inputs.append((number, table))
                inputs.append(codes)
        self.n_trees = 0
        self._booster: lightgbm.Booster | None = None
        if inputs:
            stopping = self.matrix(columns, rows.stopping.at)
            self._boost(inputs, stopping, target, rows, _settings(inputs, target, seed, rate))

    @cached_property
    def sources(self) -> Indices:
        """The column behind each input."""
        return np.array([number for number, _ in self._inputs], np.intp)

    def matrix(self, columns: list[Codes], rows: Indices) -> Floats:
        """Rows x inputs, for rows that the trees did not learn from."""
        matrix = np.empty((len(rows), len(self._inputs)), np.float32, order="F")
        for at, (number, table) in enumerate(self._inputs):
            codes = columns[number].values.take(rows)
            matrix[:, at] = codes if table is None else table[codes]
        return matrix

    def predict(self, matrix: Floats) -> Floats:
        """Rows x outputs: the scaled target, the second of two classes, or every class."""
        if self._booster is None or not len(matrix):
            return np.tile(self._mean, (len(matrix), 1))
        options: dict[str, Any] = {"raw_score": True, "num_threads": task_cores()}
        raw = self._booster.predict(self._with_products(matrix), 0, self.n_trees, **options)
        raw = np.reshape(raw, (len(matrix), -1))
        if not self._n_classes:
            return raw
        return expit(raw) if self._n_classes == 2 else softmax(raw, axis=1)

    def gains(self) -> Floats:
        """By input. They count some trees even where early stopping keeps none."""
        if self._booster is None:
            return np.zeros(len(self._inputs))
        gains = self._booster.feature_importance("gain", max(self.n_trees, _FEWEST_TREES))
        own, of_products = np.split(gains, [len(self._inputs)])
        np.add.at(own, self._products.pairs, of_products[:, None])
        return own

    def _with_products(self, matrix: Floats) -> Floats:
        if not len(self._products.pairs):
            return matrix
        return np.vstack([matrix.T, self._products.codes(matrix).T], dtype=np.float32).T

    def _encode_column(
        self, column: Codes, target: Target, rows: BoostingRows
    ) -> list[tuple[Codes, Indices | None]]:
        """The column on the growing rows. A category of many levels becomes its target means."""
        growing, n_codes = rows.growing, column.n_codes
        own = Codes(column.values.take(growing.at), n_codes, column.is_category)
        most = max(min(_MOST_LEVELS, len(growing) // _ROWS_PER_LEVEL), _ALWAYS_SPLIT)
        if not column.is_category or n_codes <= most:
            return [(own, None)]
        cells = rows.parts * n_codes + own.values

        def by_cell(values: Floats) -> Floats:
            return np.bincount(cells, values, _ENCODING_FOLDS * n_codes).reshape(-1, n_codes)

        found: list[tuple[Codes, Indices | None]] = []
        counts, errors = by_cell(growing.weights), target.outputs(growing.at) - self._mean
        for output in np.argsort(-self._mean, kind="stable")[:_MOST_ENCODED_CLASSES]:
            sums = by_cell(growing.weights * errors[:, output])
            # A row's own fold is left out of its mean, or the trees would read its target there.
            others = (sums.sum(0) - sums) / (counts.sum(0) - counts + _PRIOR_ROWS)
            whole = sums.sum(0) / (counts.sum(0) + _PRIOR_ROWS)
            of_rows = others.ravel()[cells]
            edges = np.unique(np.quantile(of_rows, np.linspace(0, 1, 33)[1:-1]))
            found.append((binned(of_rows, edges), binned(whole, edges).values))
        return found

    def _boost(
        self,
        inputs: list[Codes],
        stopping: Floats,
        target: Target,
        rows: BoostingRows,
        settings: dict[str, Any],
    ) -> None:
        matrix = np.empty((len(rows.growing), len(inputs)), np.float32, order="F")
        for at, codes in enumerate(inputs):
            matrix[:, at] = codes.values
        growing, output = rows.growing, self._mean.argmax()
        errors = (target.outputs(growing.at)[:, output] - self._mean[output]) * growing.weights
        is_number = np.array([not codes.is_category for codes in inputs])
        self._products = find_products(matrix, is_number, errors)
        shared: dict[str, Any] = {
            "params": settings,
            "categorical_feature": [at for at, codes in enumerate(inputs) if codes.is_category],
        }
        # LightGBM takes its bins from one row for each code, which saves it sorting the columns.
        n_codes = np.array(
            [codes.n_codes for codes in inputs] + [N_CODES] * len(self._products.pairs)
        )
        every_code = (np.arange(n_codes.max())[:, None] % n_codes).astype(np.float32)
        bins = lightgbm.Dataset(every_code, **shared)

        def dataset(X: Floats, part: WeightedRows) -> lightgbm.Dataset:
            weights = None if np.ptp(part.weights) == 0 else part.weights
            return lightgbm.Dataset(
                self._with_products(X), target.values[part.at], bins, weights, **shared
            )

        booster = lightgbm.Booster(settings, dataset(matrix, rows.growing))
        if len(rows.stopping):
            booster.add_valid(dataset(stopping, rows.stopping), "stopping")
        # Smaller steps need more trees.
        lowest, scale = np.inf, _RATE / settings["eta"]
        patience, fewest = _PATIENCE * scale, _FEWEST_TREES * min(scale, 1)
        for n_trees in range(2, round(_MOST_TREES * scale) + 1, 2):
            is_finished = booster.update() or booster.update()
            loss = (
                booster.eval_valid()[0][2] if len(rows.stopping) else -min(n_trees, _FEWEST_TREES)
            )
            # Gains too small to matter would keep a nearly perfect model growing.
            if loss < lowest - 1e-4 * abs(loss):
                lowest, self.n_trees = loss, n_trees
            if is_finished or n_trees >= max(self.n_trees + patience, fewest):
                break
        self._booster = booster.free_dataset()


def _settings(inputs: list[Codes], target: Target, seed: int, rate: float) -> dict[str, Any]:
    n_rows, n_inputs, n_classes = len(inputs[0].values), len(inputs), target.n_classes
    is_multiclass = n_classes > 2
    return {
        "objective": "multiclass" if is_multiclass else "binary" if n_classes else "l2",
        "num_class": n_classes if is_multiclass else 1,
        # Larger steps need fewer trees. Many rows bear them, and many classes need a tree each.
        "eta": rate * (2 if is_multiclass else np.clip(n_rows / 8000, 1, 8) ** 0.25),
        "num_leaves": int(np.clip(np.sqrt(n_rows) / 8, 7, 31)),
        # Small leaves let a flag that is set in a dozen rows count.
        "min_data_in_leaf": int(np.clip(n_rows // 20, 1, 5)),
        "lambda_l2": min(12.0 if n_classes == 2 else 5.0, n_rows / 200),
        # The first steps towards a very rare class would otherwise overshoot.
        "max_delta_step": 4.0 if n_classes else 0.0,
        "feature_fraction": 0.4 if n_inputs > 100 else 0.5 if n_inputs > 8 else 1.0,
        "min_data_per_group": 20,
        "cat_smooth": 5.0,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "use_missing": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": task_cores(),
        "seed": seed,
        "verbosity": -1,
    }
