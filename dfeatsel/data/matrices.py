"""Operations that mean the same for a DataFrame, an array and a sparse matrix."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices

Matrix: TypeAlias = Any
_TRANSPOSE_TILE = 1 << 15
# What `infer_dtype` calls numbers. They may be objects, as the decimals from a database are.
NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def is_lazy(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def has_partitions(values: Any) -> bool:
    """Whether it is a Dask DataFrame, Series or array."""
    return hasattr(values, "to_delayed")


def holds_partitions(values: Any) -> bool:
    """Looks inside lists and tuples too, as `eval_set` needs, unless they are of plain values."""
    if isinstance(values, list | tuple):
        return bool(values) and not np.isscalar(values[0]) and any(map(holds_partitions, values))
    return has_partitions(values)


def with_pandas_text(values: Matrix) -> Matrix:
    """Dask's string dtype marks missing values with pd.NA, which scikit-learn cannot compare.

    This gives it the type that pandas reads text as, which marks them with NaN.
    """
    if not isinstance(values, pd.DataFrame):
        return values
    converted = values.copy(deep=False)
    for at, dtype in enumerate(values.dtypes):
        if is_dask_text(dtype):
            column = values.iloc[:, at]
            if isinstance(dtype, pd.CategoricalDtype):
                converted.isetitem(at, column.cat.rename_categories(dtype.categories.astype("str")))
            else:
                converted.isetitem(at, column.astype("str"))
    return converted


def is_dask_text(dtype: Any) -> bool:
    dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA


def as_slice(positions: Indices) -> slice | Indices:
    """Turn a run of consecutive positions into a slice, which takes a view instead of a copy."""
    n = len(positions)
    if n and positions[-1] - positions[0] == n - 1 and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def take_rows(values: Matrix, rows: Indices) -> Matrix:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.take(rows)
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    return (values.tocsr() if sparse.issparse(values) else values)[rows]


def take_columns(values: Matrix, columns: Indices) -> Matrix:
    """Return a copy of some columns, which the receiver may write to."""
    if isinstance(values, pd.DataFrame):
        return values.take(columns, axis=1)
    if sparse.issparse(values) and values.format not in ("csr", "csc"):
        values = values.tocsr()
    if isinstance(values, np.ndarray) and values.flags.f_contiguous:
        return values.T.take(columns, axis=0).T
    return values[:, columns]


def by_column(values: Matrix, rows: Indices | None = None) -> Matrix:
    """Return the rows, laid out so that taking columns is cheap."""
    if isinstance(values, np.ndarray):
        if rows is None:
            return np.asfortranarray(values)
        if values.flags.f_contiguous:
            return values.T.take(rows, axis=1).T
        # In tiles that stay in the CPU cache, and with no second copy of the whole.
        taken = np.empty((len(rows), values.shape[1]), values.dtype, order="F")
        tile = max(64, _TRANSPOSE_TILE // values.shape[1])
        for start in range(0, len(rows), tile):
            taken[start : start + tile] = values[rows[start : start + tile]]
        return taken
    taken = values if rows is None else take_rows(values, rows)
    return taken.tocsc() if sparse.issparse(taken) else taken


def as_floats(values: Matrix) -> Floats:
    """Return a dense float64 array: the input itself if it already is one."""
    if sparse.issparse(values):
        values = values.toarray()
    elif isinstance(values, pd.DataFrame):
        return values.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(values, np.float64)


def is_numeric(values: Matrix) -> bool:
    dtypes = set(values.dtypes) if isinstance(values, pd.DataFrame) else {values.dtype}
    return all(dtype.kind in "biuf" for dtype in dtypes)


def is_finite(values: Matrix) -> bool:
    """Whether every cell is a number, and neither missing nor infinite."""
    if not is_numeric(values):
        return False
    cells = values.data if sparse.issparse(values) else values
    with np.errstate(all="ignore"):
        total = (as_floats(cells) if isinstance(cells, pd.DataFrame) else cells).sum(dtype=float)
    return bool(np.isfinite(total))


def with_shuffled(values: Matrix, columns: Indices, sources: Indices) -> Matrix:
    """A copy in which row i has, in the given columns, the values of row `sources[i]`."""
    if isinstance(values, pd.DataFrame):
        shuffled = values.copy(deep=False)
        for column in columns.tolist():
            shuffled.isetitem(column, values.iloc[:, column].array.take(sources))
        return shuffled
    if sparse.issparse(values):
        by_columns = values.tocsc()
        others = np.setdiff1d(np.arange(values.shape[1]), columns)
        joined = sparse.hstack([by_columns[:, others], by_columns[:, columns][sources]], "csc")
        return joined[:, np.argsort(np.append(others, columns))].asformat(values.format)
    shuffled = values.copy(order="K")
    shuffled[:, columns] = values[:, columns][sources]
    return shuffled
