"""The chi-squared test between counts or categories and a class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse, special

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import listed
from dfeatsel.importance.base import Filter, TrainingRows


@dataclass(frozen=True)
class Chi2(Filter):
    """The chi-squared statistic between a feature and the classes.

    Numbers are taken as counts, as in scikit-learn. A category gets the test of independence,
    and ranks by the statistic that one column would need for the same p-value. The result also
    has the plain `statistic` and its `p_value`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dfeatsel import feature_importance
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, Chi2()).to_frame().index[:2].tolist()
    ['proline', 'color_intensity']
    """

    name: ClassVar[str] = "chi2"
    uses_only_sums: ClassVar[bool] = True
    is_univariate: ClassVar[bool] = True

    def compute(self, rows: TrainingRows, subset: Subset) -> dict[str, Any]:
        if not rows.problem.model.classifies:
            raise ValueError("chi2 needs classes, and y is continuous. Use 'f_test' instead.")
        columns = rows.take(subset)
        values, members = columns.values, rows.target(as_classes=True)
        if ((values.data if sparse.issparse(values) else values) < 0).any():
            is_negative = columns.sum_by_feature(np.asarray((values < 0).sum(axis=0)).ravel()) > 0
            names = [rows.problem.features.names[subset[at]] for at in np.flatnonzero(is_negative)]
            raise ValueError(
                f"chi2 needs counts or categories, but {listed(names)} has negative values or "
                "times. Use 'f_test' or 'mutual_info' instead."
            )
        if rows.weights is not None:
            members *= rows.weights[:, None]
        totals = np.tile(members.sum(axis=0), (values.shape[1], 1))
        if columns.has_missing:
            totals -= _map_cells(np.isnan, values).T @ members
            values = _map_cells(np.nan_to_num, values)
        observed = values.T @ members
        with np.errstate(invalid="ignore", divide="ignore"):
            expected = observed.sum(axis=1, keepdims=True) * totals / totals.sum(axis=1)[:, None]
            cells = np.where(expected > 0, np.square(observed - expected) / expected, 0)
        statistic = columns.sum_by_feature(cells.sum(axis=1))
        # A category's dummies sum to one, which costs it a degree of freedom.
        n_categories = columns.sum_by_feature(observed.sum(axis=1) * columns.is_category)
        n_free = columns.sum_by_feature(observed.any(axis=1) * 1.0)
        n_free -= np.round(n_categories / members.sum())
        per_column = max(np.count_nonzero(members.any(axis=0)) - 1, 1)
        degrees = np.maximum(n_free, 1) * per_column
        p_value = special.chdtrc(degrees, statistic)
        importance, is_wide = np.maximum(statistic - (degrees - per_column), 0), n_free > 1
        # A p-value that underflows to 0 has an infinite inverse, which the minimum discards.
        as_one = special.chdtri(per_column, p_value[is_wide])
        importance[is_wide] = np.minimum(importance[is_wide], as_one)
        return {"importance": importance, "statistic": statistic, "p_value": p_value}


def _map_cells(function: Callable[[Any], Any], values: Any) -> Any:
    """Apply the function to the cells of an array, or to the stored cells of a sparse matrix."""
    if not sparse.issparse(values):
        return function(values)
    mapped = values.copy()
    mapped.data = function(values.data)
    return mapped
