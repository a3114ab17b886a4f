"""Everything that logistic regression needs from the rows. Each is a sum, so parts add up.

Coefficients are log-odds against the first class, shaped (..., classes - 1, columns). The gradient
has two parts: "expected", from the model's probabilities, minus "observed", from the labels.
"""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.engines.blocks import times_own_columns

_TILE_CELLS = 1 << 16


@dataclass(frozen=True)
class Labels:
    codes: Indices
    weights: Floats
    n_classes: int

    @property
    def nbytes(self) -> int:
        return 8 * (self.n_classes + 1) * len(self.codes)

    @cached_property
    def observed(self) -> Floats:
        return self.weights * (self.codes == np.arange(1, self.n_classes)[:, None])

    def expect(self, logits: Floats, rows: slice = slice(None)) -> Floats:
        """Turn negated log-odds into weighted probabilities, in place."""
        if self.n_classes == 2:
            np.exp(logits, out=logits)
            logits += 1
            return np.divide(self.weights[rows], logits, out=logits)
        np.exp(np.negative(logits, out=logits), out=logits)
        logits *= self.weights[rows] / (1 + logits.sum(axis=-2, keepdims=True))
        return logits


@dataclass(frozen=True)
class Rows:
    labels: Labels
    # The base's columns x rows, and candidates x width x rows of the columns that each adds.
    X: Floats
    extra: Floats

    def of_candidate(self, at: int, used: Indices) -> "Rows":
        X = np.concatenate([self.X, self.extra[at]])[used]
        return type(self)(self.labels, X, self.extra[:0])

    def quadratic(self, coefs: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss, its gradient, and the upper triangle of its Hessian."""
        labels, (m, k) = self.labels, coefs.shape
        logits = coefs @ self.X
        probabilities, normaliser = _softmax(logits)
        loss = normaliser @ labels.weights - np.vdot(logits, labels.observed)
        hessian = np.zeros((m, k, m, k))
        for a, b in combinations_with_replacement(range(m), 2):
            hessian[a, :, b] = self._gram(self._curvature(probabilities, a, b))
        return loss, (probabilities * labels.weights - labels.observed) @ self.X.T, hessian

    def gradient(self, coefs: Floats) -> tuple[Floats]:
        return ((self.labels.expect(-(coefs @ self.X)) - self.labels.observed) @ self.X.T,)

    def observed(self) -> tuple[Floats, Floats]:
        """The labels' part of the gradient, for the base's columns and for the extra ones."""
        return self.labels.observed @ self.X.T, self._with_extra(self.labels.observed)

    def borders(self, measured_at: Floats, coefs: Floats) -> tuple[Floats, Floats, Floats]:
        """What each candidate's extra columns add to the Hessian at `measured_at`: the block with
        the base's columns, and their own block. Third, their expected gradient at `coefs`."""
        (m, k), (n_candidates, width, _) = coefs.shape, self.extra.shape
        probabilities = _softmax(measured_at @ self.X)[0]
        cross = np.zeros((n_candidates, m, width, m, k))
        own = np.zeros((n_candidates, m, width, m, width))
        for a, b in combinations_with_replacement(range(m), 2):
            flat, own[:, a, :, b] = self._cross(self._curvature(probabilities, a, b))
            cross[:, a, :, b] = flat.reshape(n_candidates, width, k)
            if a != b:
                cross[:, b, :, a], own[:, b, :, a] = cross[:, a, :, b], own[:, a, :, b]
        return cross, own, self._with_extra(self.labels.expect(-(coefs @ self.X)))

    def expected(self, coefs: Floats, active: Indices) -> tuple[Floats]:
        """The model's part of the gradient for each active candidate: two matrix products."""
        (n_candidates, m, _), k = coefs.shape, len(self.X)
        of_base, of_extra = -coefs[..., :k].reshape(n_candidates * m, k), -coefs[..., k:]
        chosen = slice(None) if len(active) == len(self.extra) else active
        sums = np.zeros_like(coefs)
        for rows in _tiles(self.X.shape[1], n_candidates * m):
            X, own = self.X[:, rows], self.extra[chosen, :, rows]
            flat = of_base @ X
            logits = flat.reshape(n_candidates, m, -1)
            if own.size:
                logits += times_own_columns(of_extra, own)
            self.labels.expect(logits, rows)
            sums[..., :k] += (flat @ X.T).reshape(n_candidates, m, k)
            if own.size:
                sums[..., k:] += _with_own_columns(logits, own)
        return (sums,)

    def _gram(self, curvature: Floats) -> Floats:
        # All curvatures have one sign, which allows a symmetric product in half the time.
        root, gram = np.sqrt(np.abs(curvature)), np.zeros((len(self.X),) * 2)
        for rows in _tiles(len(root), len(self.X)):
            scaled = self.X[:, rows] * root[rows]
            gram += scaled @ scaled.T
        return gram * np.sign(curvature.sum())

    def _cross(self, curvature: Floats) -> tuple[Floats, Floats]:
        n_candidates, width, n_rows = self.extra.shape
        cross = np.zeros((n_candidates * width, len(self.X)))
        own = np.zeros((n_candidates, width, width))
        for rows in _tiles(n_rows, n_candidates * width):
            weighted = self.extra[..., rows] * curvature[rows]
            cross += weighted.reshape(len(cross), -1) @ self.X[:, rows].T
            own += _with_own_columns(weighted, self.extra[..., rows])
        return cross, own

    def _curvature(self, probabilities: Floats, a: int, b: int) -> Floats:
        return self.labels.weights * probabilities[a] * ((a == b) - probabilities[b])

    def _with_extra(self, by_class: Floats) -> Floats:
        n_candidates, width, n_rows = self.extra.shape
        sums = self.extra.reshape(n_candidates * width, n_rows) @ by_class.T
        return sums.reshape(n_candidates, width, len(by_class)).mT


class CompiledRows(Rows):
    """The same sums up to rounding, two or three times sooner where the kernel applies."""

    def expected(self, coefs: Floats, active: Indices) -> tuple[Floats]:
        if self.labels.n_classes > 2 or self.extra.shape[1] > 1:
            return super().expected(coefs, active)
        given = self.X, self._own_columns, active, np.ascontiguousarray(coefs[:, 0])
        return (self._kernel.expected(*given, self.labels.weights)[:, None],)

    def _gram(self, curvature: Floats) -> Floats:
        upper = np.triu(self._kernel.products(self.X, self.X, curvature, True)[0])
        return upper + np.triu(upper, 1).T

    def _cross(self, curvature: Floats) -> tuple[Floats, Floats]:
        if self.extra.shape[1] > 1:
            return super()._cross(curvature)
        cross, own = self._kernel.products(self._own_columns, self.X, curvature, False)
        return cross, own[:, None, None]

    @property
    def _own_columns(self) -> Floats:
        return self.extra.reshape(-1, self.X.shape[1])

    @property
    def _kernel(self) -> Any:
        return import_module("dfeatsel.engines.logistic.kernel")


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """The probabilities of all classes but the first, and the log of their normaliser."""
    top = np.maximum(logits.max(axis=0), 0)
    odds = np.exp(logits - top)
    total = odds.sum(axis=0) + np.exp(-top)
    return odds / total, top + np.log(total)


def _tiles(n_rows: int, cells_per_row: int) -> list[slice]:
    """Runs of rows whose working arrays stay in the CPU cache."""
    n_tiles = -(-n_rows // max(_TILE_CELLS // max(cells_per_row, 1), 256))
    step = -(-n_rows // n_tiles)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _with_own_columns(values: Floats, columns: Floats) -> Floats:
    return np.vecdot(values, columns)[..., None] if columns.shape[1] == 1 else values @ columns.mT
