"""The chi-squared test between counts or categories and a class."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse, special

from dfeatsel.core.arrays import Subset
from dfeatsel.core.errors import listed
from dfeatsel.importance.base import Filter, TrainingRows


@dataclass(frozen=True)
class Chi2(Filter):
    """Numbers are taken as counts, as in scikit-learn. A category gets the test of independence,
    and ranks by the statistic that one column would need for the same p-value."""

    name: ClassVar[str] = "chi2"
    is_sums: ClassVar[bool] = True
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
            gaps = _sparse_gaps(values) if sparse.issparse(values) else np.isnan(values)
            totals, values = totals - gaps.T @ members, _without_gaps(values)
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
        # Where the p-value is too small for a float, its inverse is infinite and is not taken.
        as_one = special.chdtri(per_column, p_value[is_wide])
        importance[is_wide] = np.minimum(importance[is_wide], as_one)
        return {"importance": importance, "statistic": statistic, "p_value": p_value}


def _sparse_gaps(values: Any) -> Any:
    gaps = values.copy()
    gaps.data = np.isnan(values.data) * 1.0
    return gaps


def _without_gaps(values: Any) -> Any:
    values = values.copy()
    np.nan_to_num(values.data if sparse.issparse(values) else values, copy=False)
    return values
