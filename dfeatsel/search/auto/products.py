"""Finds pairs of columns that act only together, and gives the trees their product.

Neither column of such a pair helps alone, so trees would find it late or never.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dfeatsel.core.arrays import Floats, Indices

N_CODES = 33
_MOST_PAIRS, _SHORTLIST = 3, 24
# The multiplications that the search may spend, and the rows that it can use.
_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 2e9, 150, 20_000
# The chance that a table with no such pair yields one.
_FALSE_FIND = 0.01
# A product of correlated columns is mostly the square of one, which trees find unaided.
_MOST_CORRELATION = 0.3
# One of the two must have at most this share of the pair's effect alone.
_MOST_ALONE = 0.2


@dataclass(frozen=True)
class Products:
    # Pairs x 2: the columns, and what centres and scales each.
    pairs: Indices
    means: Floats
    spreads: Floats

    def codes(self, matrix: Floats) -> Floats:
        """Rows x pairs, as whole numbers below `N_CODES`."""
        products = ((matrix[:, self.pairs] - self.means) / self.spreads).prod(axis=2)
        return np.clip(np.rint(6 * products) + N_CODES // 2, 0, N_CODES - 1)


def find_products(matrix: Floats, is_number: Indices, errors: Floats) -> Products:
    """`errors` is the weighted target less its mean, by row of the binned `matrix`."""
    columns = np.flatnonzero(is_number)
    n_rows = min(len(matrix), _MOST_ROWS, int(_BUDGET / max(len(columns), 1) ** 2))
    if n_rows < _FEWEST_ROWS or len(columns) < 2 or not errors.any():
        return Products(np.empty((0, 2), np.intp), np.empty((0, 2)), np.empty((0, 2)))
    step = -(-len(matrix) // n_rows)
    values, errors = matrix.T[columns, ::step], errors[::step].astype(np.float32)
    errors /= np.linalg.norm(errors) or 1
    means = values.mean(axis=1)
    values -= means[:, None]
    spreads = np.maximum(np.sqrt(np.einsum("ij,ij->i", values, values) / len(errors)), 1e-6)
    values /= spreads[:, None]

    # One matrix product makes a shortlist. It assumes equal noise in all rows, so a test follows.
    alone, rough = np.square(values @ errors), np.triu(np.square((values * errors) @ values.T), 1)
    bar = ndtri(_FALSE_FIND / len(columns) ** 2) ** 2
    first, second = np.nonzero(rough > bar)
    effects = rough[first, second]
    effects *= np.minimum(alone[first], alone[second]) < _MOST_ALONE * effects
    best = np.argsort(-effects, kind="stable")[: min(np.count_nonzero(effects), _SHORTLIST)]
    pairs = np.column_stack([first[best], second[best]])
    products = values[pairs[:, 0]] * values[pairs[:, 1]]
    is_real = effects[best] > bar * (np.square(products) @ np.square(errors))
    pairs = pairs[is_real & (np.abs(products.mean(axis=1)) < _MOST_CORRELATION)][:_MOST_PAIRS]
    return Products(columns[pairs], means[pairs], spreads[pairs])
