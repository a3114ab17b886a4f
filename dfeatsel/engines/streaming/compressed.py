"""A few made-up rows with the same means and cross-products as all of a fold's training rows.

Whatever depends on those alone, as principal components and least squares do, gives the same on
them as on the table.
"""

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.plans import Plan
from dfeatsel.data.numeric import MOST_LEVELS, Columns
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.engines.streaming.basis import Basis
from dfeatsel.engines.streaming.passes import Passes
from dfeatsel.problem.problem import Problem


def compress(problem: Problem, what: str) -> Plan[list["CompressedRows"]]:
    """One for each fold. `what` names the work for an error message."""
    y = problem.data.y
    with_target = y is not None and y.ndim == 1 and y.dtype.kind in "biuf"
    try:
        passes = Passes(problem)
        if max(len(column.levels or ()) for column in passes.basis.columns) >= MOST_LEVELS:
            raise EngineUnsuitable("a column has too many distinct values")
        moments = yield from passes.moments(with_target, weighted=True)
    except EngineUnsuitable as reason:
        raise problem.data.table.lazy.refusal(f"Since {reason}, {what}") from reason
    return [CompressedRows(problem, fold, passes.basis, m[0]) for fold, m in enumerate(moments)]


class CompressedRows:
    """Stands in for `TrainingRows`. Missing values are already imputed with the mean."""

    weights = None

    def __init__(self, problem: Problem, fold: int, basis: Basis, moments: Moments) -> None:
        self.problem, self.fold, self._basis = problem, fold, basis
        lengths = np.sqrt(np.maximum(moments.products.diagonal(), 0))
        scales = np.where(lengths > 0, lengths, 1)
        values, vectors = np.linalg.eigh(moments.products / scales / scales[:, None])
        root = (vectors * np.sqrt(np.where(values > 1e-14, values, 0))).T * lengths
        # A square root of the cross-products, stacked on its negative so that the means are zero.
        self._rows = np.concatenate([root, -root]) * np.sqrt(len(root) / moments.weight)
        for start, column in zip(basis.starts, basis.columns, strict=False):
            if column.is_numeric and column.has_missing:
                present = max(1 - moments.mean[start + 1], 1e-300)
                self._rows[:, start] += self._rows[:, start + 1] * moments.mean[start] / present

    def take(self, subset: Subset) -> Columns:
        basis, members = self._basis, self.problem.features.members
        spans = [
            [
                at
                for column in members[feature]
                for at in range(basis.starts[column], basis.starts[column + 1])
                if at == basis.starts[column] or not basis.columns[column].is_numeric
            ]
            for feature in subset
        ]
        columns = np.concatenate(spans)
        bounds, sources = np.cumsum([0, *map(len, spans)]), basis.layout.feature_of_column[columns]
        is_category = ~np.array([basis.columns[source].is_numeric for source in sources])
        return Columns(self._rows[:, columns], bounds, sources, is_category)

    def target(self, as_classes: bool) -> Floats:
        return self._rows[:, -1:]
