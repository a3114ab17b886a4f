"""Least squares and ridge for a block of candidates, from cross-products alone.

The answers are scikit-learn's: the minimum-norm solution where columns are collinear, and no
weight on the singular vectors that `LinearRegression` discards. Where the cross-products are too
imprecise to tell, the coefficients are NaN, which leaves the candidate to refit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from dfeatsel.core.arrays import Floats, Indices, Mask
from dfeatsel.engines.blocks import Block
from dfeatsel.problem.fold_data import PADDING

# Limits on the share of a column's variance that the others leave unexplained. Below the first
# the column is collinear. Between the two, the cross-products are too imprecise to solve for it.
_COLLINEAR = 2e-14
_WELL_DETERMINED = 1e-7
# The target's column in the cross-products.
TARGET = np.array([-1])


class CrossProducts(Protocol):
    def cross(self, rows: Indices, columns: Indices) -> Floats: ...

    def squares(self, columns: Indices) -> Floats: ...


@dataclass(frozen=True)
class Solver:
    alpha: float
    # Singular values below this share of the largest are discarded.
    cutoff: float

    def solve(self, products: CrossProducts, block: Block) -> Floats:
        """The coefficients, as candidates x (base columns, then extra columns).

        A candidate that changes one column is a rank-one update of the base's solution. Any other,
        or one whose update cannot be trusted, is solved from scratch.
        """
        coefs = np.full((len(block), block.n_columns), np.nan)
        if block.changed.shape[1] == 1:
            base = self._fit(products, block.base)
            if base is not None and not base.is_truncated:
                update = self._add_each if block.adds else self._drop_each
                with np.errstate(all="ignore"):
                    updated, trusted = update(products, block, base)
                coefs[trusted] = updated[trusted]
        for candidate in np.flatnonzero(np.isnan(coefs[:, 0])).tolist():
            used = np.flatnonzero(block.is_used[candidate])
            fit = self._fit(products, np.concatenate([block.base, block.extra[candidate]])[used])
            if fit is not None:
                coefs[candidate] = 0
                coefs[candidate, used] = fit.coefs
        return coefs

    def discards_nothing(self, products: CrossProducts, columns: Indices) -> bool:
        """Whether these columns, and so their subsets, are fitted by plain least squares."""
        fit = self._fit(products, columns)
        return fit is not None and not fit.is_truncated

    def _add_each(
        self, products: CrossProducts, block: Block, base: "_Solved"
    ) -> tuple[Floats, Mask]:
        added = block.changed[:, 0]
        cross = products.cross(np.append(block.base, TARGET), added)
        with_base, with_target = cross[:-1], cross[-1]
        squares = products.squares(added) + self.alpha
        # Each added column regressed on the base, and its residual sum of squares.
        loadings = base.inverse @ with_base
        residual = squares - np.einsum("ij,ij->j", with_base, loadings)
        loadings_squared = np.square(loadings)
        length = 1 + loadings_squared.sum(axis=0)
        noise_level = squares + base.squares @ loadings_squared
        trace = base.squares.sum() + squares
        spread = np.trace(base.inverse)

        # An update holds if the column is clearly independent, or clearly collinear. The traces
        # bound the singular values, and so show on which side of the cutoff they would fall.
        is_new = residual > _WELL_DETERMINED * noise_level
        is_new &= self.cutoff**2 * trace * (spread + length / residual) < 1
        largest = np.maximum(base.squares.max(initial=0), squares)
        is_redundant = np.abs(residual) <= np.minimum(
            _COLLINEAR * noise_level, self.cutoff**2 * largest * length / 4
        )
        is_redundant &= self.cutoff**2 * trace * spread < 1
        if_new = (with_target - base.coefs @ with_base) / residual
        own = np.where(is_new, if_new, base.coefs @ loadings / length)
        coefs = np.column_stack([base.coefs - (loadings * own).T, own])
        return coefs, is_new | (is_redundant & (self.alpha == 0))

    def _drop_each(
        self, products: CrossProducts, block: Block, base: "_Solved"
    ) -> tuple[Floats, Mask]:
        dropped = block.dropped[:, 0]
        each = np.arange(len(block))
        directions = base.inverse[dropped]
        trusted = np.ones(len(block), bool)
        if base.null is not None:
            # If the dropped column is a combination of the others, they take over its coefficient.
            in_null = base.null[dropped] @ base.null.T
            share = in_null[each, dropped]
            directions = np.where(share[:, None] > 1e-18, in_null, directions)
            margin = self.cutoff**2 * base.squares.sum() * np.trace(base.inverse)
            trusted = ((share <= 1e-18) | (share > max(margin, 1e-4))) & (self.alpha == 0)
        coefs = base.coefs - directions * (base.coefs[dropped] / directions[each, dropped])[:, None]
        coefs[each, dropped] = 0
        coefs[dropped == PADDING] = base.coefs
        return coefs, trusted

    def _fit(self, products: CrossProducts, columns: Indices) -> "_Solved | None":
        cross = products.cross(np.append(columns, TARGET), columns)
        gram, with_target = cross[:-1], cross[-1]
        squares = gram.diagonal() + self.alpha
        inverse = self._plain_inverse(gram, squares)
        if inverse is not None:
            return _Solved(inverse @ with_target, inverse, squares)

        # Scaling columns to unit length shows collinearity whatever their units.
        varies = gram.diagonal() > 0
        lengths = np.sqrt(np.maximum(gram.diagonal(), 0))
        scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=varies)
        values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
        real = values > _COLLINEAR
        too_fine = not self.alpha and self.cutoff**2 < _COLLINEAR and real.sum() < varies.sum()
        if too_fine or (values[real] < _WELL_DETERMINED).any():
            return None
        _, singular, axes = np.linalg.svd((vectors[:, real] * np.sqrt(values[real])).T * lengths)
        rank = int((singular > self.cutoff * singular.max(initial=0)).sum())
        kept = axes[:rank]
        shrunk = kept.T / (singular[:rank] ** 2 + self.alpha)
        null = axes[rank:].T if rank < len(columns) else None
        coefs = shrunk @ (kept @ with_target)
        return _Solved(coefs, shrunk @ kept, squares, null, is_truncated=rank < len(singular))

    def _plain_inverse(self, gram: Floats, squares: Floats) -> Floats | None:
        """By Cholesky, where that is accurate and nothing would be discarded."""
        if not len(gram):
            return gram
        penalised = gram.copy()
        np.fill_diagonal(penalised, squares)
        factor, failed = lapack.dpotrf(penalised, overwrite_a=True)
        if failed:
            return None
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        inverse = root @ root.T
        accurate = (inverse.diagonal() * squares).max() * _WELL_DETERMINED < 1
        complete = self.cutoff**2 * squares.sum() * np.trace(inverse) < 1
        return inverse if accurate and complete else None


@dataclass(frozen=True)
class _Solved:
    coefs: Floats
    # The pseudo-inverse of the penalised cross-products, and their diagonal.
    inverse: Floats
    squares: Floats
    # An orthonormal basis of the directions that get no weight.
    null: Floats | None = None
    # Whether the cutoff discarded a direction that is not exactly collinear.
    is_truncated: bool = False


@dataclass(frozen=True)
class GramProducts:
    """Looks cross-products up in a Gram matrix."""

    gram: Floats

    def cross(self, rows: Indices, columns: Indices) -> Floats:
        return self.gram.take(rows, axis=0).take(columns, axis=1)

    def squares(self, columns: Indices) -> Floats:
        return self.gram.diagonal()[columns]


class VectorProducts:
    """Computes cross-products from centred columns, where a Gram matrix would be too large."""

    def __init__(self, columns: Indices, vectors: Floats) -> None:
        # Sorted, so the target, which is column -1, comes first.
        self._columns = columns
        self._vectors = vectors

    def cross(self, rows: Indices, columns: Indices) -> Floats:
        return self._take(rows) @ self._take(columns).T

    def squares(self, columns: Indices) -> Floats:
        vectors = self._take(columns)
        return np.einsum("ij,ij->i", vectors, vectors)

    def _take(self, columns: Indices) -> Floats:
        return self._vectors[self._columns.searchsorted(columns)]


def squared_errors(test: GramProducts, block: Block, coefs: Floats) -> Floats:
    """Each candidate's summed squared error, from the test rows' cross-products."""
    n_base = len(block.base)
    shared = np.append(block.base, TARGET)
    of_shared = np.column_stack([coefs[:, :n_base], np.full(len(coefs), -1.0)])
    errors = np.einsum("ci,ci->c", of_shared @ test.cross(shared, shared), of_shared)
    if block.adds:
        extra, of_extra = block.extra, coefs[:, n_base:]
        with_shared = test.cross(shared, extra.ravel()).reshape(len(shared), *extra.shape)
        cross_terms = 2 * np.einsum("ci,icw->cw", of_shared, with_shared)
        among_extra = test.gram[extra[:, :, None], extra[:, None]]
        cross_terms += np.einsum("cvw,cv->cw", among_extra, of_extra)
        errors += np.einsum("cw,cw->c", cross_terms, of_extra)
    return errors
