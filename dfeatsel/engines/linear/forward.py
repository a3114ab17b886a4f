"""Forward least squares on all rows, for stepwise selection and the search for leaks."""

import numpy as np

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.engines.linear.normal_equations import (
    TARGET,
    CrossProducts,
    GramProducts,
    VectorProducts,
)

# A column that the others explain to within this share adds no parameter.
_REDUNDANT = 1e-10


class ForwardLeastSquares:
    """`vectors` holds the target and then each column, as rows that are centred and of length 1.

    `precompute` takes all cross-products at once, which pays over many steps on a narrow table.
    """

    def __init__(self, vectors: Floats, precompute: bool = False) -> None:
        self._products: CrossProducts
        if precompute:
            self._products = GramProducts(np.roll(vectors @ vectors.T, -1, (0, 1)))
        else:
            self._products = VectorProducts(np.arange(-1, len(vectors) - 1), vectors)

    def fit(self, columns: Indices) -> tuple[float, int]:
        """The share of the target's variance that the columns leave unexplained, and their rank."""
        whitener, fitted = self._project(columns)
        return float(1 - fitted @ fitted), len(whitener)

    def add_each(self, columns: Indices, candidates: Indices) -> tuple[Floats, Indices]:
        """The same for the columns with each one of the candidates added."""
        products, (whitener, fitted) = self._products, self._project(columns)
        explained = whitener @ products.cross(columns, candidates)
        spare = products.squares(candidates) - np.square(explained).sum(axis=0)
        gains = np.square(products.cross(TARGET, candidates)[0] - fitted @ explained)
        is_new = spare > _REDUNDANT
        return 1 - fitted @ fitted - gains / np.where(is_new, spare, np.inf), len(whitener) + is_new

    def _project(self, columns: Indices) -> tuple[Floats, Floats]:
        """A matrix that makes the columns an orthonormal basis, and the target in that basis."""
        values, vectors = np.linalg.eigh(self._products.cross(columns, columns))
        real = values > _REDUNDANT / 4
        whitener = (vectors[:, real] / np.sqrt(values[real])).T
        return whitener, whitener @ self._products.cross(columns, TARGET)[:, 0]
