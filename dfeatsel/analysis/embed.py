"""Two coordinates for each row, to see whether the columns tell the classes apart."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require, require_choice, require_count
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.features import Features
from dfeatsel.data.matrices import is_lazy
from dfeatsel.data.numeric import Numeric, centred
from dfeatsel.data.seeds import Purpose, derive_seed, generator, root_seed
from dfeatsel.data.table import Table
from dfeatsel.results.embedding import METHOD_NAMES, Embedding

_LEAST_ROWS = 4
# Neighbours are found among so many principal components, which is faster and less noisy.
_MOST_DIMENSIONS = 50


@documented
def embed(
    X: Any,
    method: str = "pca",
    *,
    y: Any = None,
    supervised: bool = False,
    scale: bool = True,
    max_rows: int | None = None,
    random_state: Any = None,
    **options: Any,
) -> Embedding:
    """Place each row in two dimensions, so that similar rows lie close together.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        Categories become 0/1 columns, and a missing number counts as its column's mean.
    method : "pca", "tsne" or "umap", default="pca"
        UMAP needs `pip install "dfeatsel[umap]"`.
    y : array-like of shape (n_rows,), optional
        Colours the plot. It moves no row unless `supervised` is set.
    supervised : bool, default=False
        Let UMAP use y. That separates the classes even if X is noise.
    scale : bool, default=True
        Give each numeric column the same spread, so that units do not matter.
    max_rows : int, optional
        Embed a random sample of so many rows.
    random_state : int or generator, optional
        Seeds the sample and the layout.
    **options : dict
        For scikit-learn's `PCA` or `TSNE`, or for `umap.UMAP`.

    Returns
    -------
    Embedding
        The coordinates, with a `plot` method.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> embed(X, "pca", y=y).explained_variance.round(2).tolist()
    [0.36, 0.19]
    """
    require_choice("method", method, *METHOD_NAMES)
    require_count("max_rows", max_rows, least=_LEAST_ROWS, optional=True)
    can_supervise = method == "umap" and y is not None
    require("supervised", supervised, can_supervise or not supervised, "False without UMAP and y")
    require("n_components", options.get("n_components"), "n_components" not in options, "left out")
    require_in_memory(X)
    data, seed = Dataset(X, y), root_seed(random_state)
    target = None if y is None else target_series(data, y)
    rows = _sampled(data.table.n_rows, max_rows, seed)
    values = _prepared(data.table, rows, scale)
    options["random_state"] = derive_seed(seed, Purpose.MEASURE)
    has_classes, shares = data.looks_like_classes(), None
    if method == "pca":
        pca = PCA(2, **options)
        coordinates, shares = pca.fit_transform(values), pca.explained_variance_ratio_
    elif method == "tsne":
        options.setdefault("perplexity", min(30, (len(rows) - 1) / 3))
        coordinates = TSNE(**options).fit_transform(_reduced(values, options["random_state"]))
    else:
        guide = (data.codes if has_classes else data.y)[rows] if supervised else None
        coordinates = _by_umap(values, guide, has_classes, options)
    table = data.table.values
    return Embedding(
        method=method,
        coordinates=np.asarray(coordinates, float),
        index=table.index[rows] if isinstance(table, pd.DataFrame) else pd.Index(rows),
        target=None if target is None else target.iloc[rows],
        has_classes=has_classes,
        supervised=supervised,
        explained_variance=shares,
        seed=seed,
    )


def require_in_memory(X: Any) -> None:
    if is_lazy(X):
        raise TypeError(
            "X is a Dask collection, and a plot of its rows needs them in memory. Pass "
            "X.compute(), or a sample such as X.sample(frac=0.01).compute()."
        )


def target_series(data: Dataset, y: Any) -> pd.Series:
    """The checked target, under the name that the caller gave it."""
    if data.y is None or data.y.ndim != 1:
        raise ValueError("y must be one column to be plotted.")
    name = getattr(y, "name", None)
    return pd.Series(data.y, name="target" if name is None else name, copy=True)


def _sampled(n_rows: int, max_rows: int | None, seed: int) -> Indices:
    if n_rows < _LEAST_ROWS:
        raise ValueError(f"embed needs at least {_LEAST_ROWS} rows, and X has {n_rows}.")
    if max_rows is None or n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(generator(seed, Purpose.RESAMPLE).choice(n_rows, max_rows, replace=False))


def _prepared(table: Table, rows: Indices, scale: bool) -> Any:
    columns = Numeric.columns_of(table, Features(table), range(table.n_columns), rows)
    values: Any = columns.values
    is_wide_and_sparse = sparse.issparse(values) and min(values.shape) > _MOST_DIMENSIONS
    if not is_wide_and_sparse or np.isnan(values.data).any():
        values = centred(values, None)
    spreads = StandardScaler(with_mean=False).fit(values)
    if not spreads.var_.any():
        raise ValueError("Every column of X is constant, so there is nothing to embed.")
    if scale:
        # Scaling a 0/1 column would throw the rows of a rare category far out.
        values = values @ sparse.diags_array(np.where(columns.is_category, 1, 1 / spreads.scale_))
    return np.pad(values, ((0, 0), (0, 1))) if values.shape[1] == 1 else values


def _reduced(values: Any, seed: int) -> Floats:
    if min(values.shape) <= _MOST_DIMENSIONS:
        return values
    return PCA(_MOST_DIMENSIONS, random_state=seed).fit_transform(values)


def _by_umap(values: Any, guide: Any, has_classes: bool, options: dict[str, Any]) -> Floats:
    # Importing umap changes the warning filters.
    with warnings.catch_warnings():
        try:
            umap = import_module("umap")
        except ImportError as error:
            raise ImportError('UMAP needs umap-learn: pip install "dfeatsel[umap]".') from error
    defaults = {
        "n_neighbors": min(15, values.shape[0] - 1),
        "target_metric": "categorical" if has_classes else "l2",
        # A seeded UMAP runs on one thread, and warns unless it is told so.
        "n_jobs": 1,
        # Named, so that a seed keeps its layout when UMAP changes its default.
        "compatibility_layout": True,
    }
    reduced = _reduced(values, options["random_state"])
    return umap.UMAP(**defaults | options).fit_transform(reduced, guide)
