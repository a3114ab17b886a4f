"""Rows are known by their contents, and binning keeps what a tree can use."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from dfeatsel.data.binning import MISSING, N_BINS, ColumnBinner
from dfeatsel.data.hashing import Contents, row_keys


def test_keys_are_equal_for_equal_rows_and_no_others(rng):
    X = pd.DataFrame({"a": rng.normal(size=300), "b": rng.choice(["u", "v", None], 300)})
    X["c"] = rng.random(300)
    X = X.iloc[rng.integers(300, size=500)]
    np.testing.assert_array_equal(pd.factorize(row_keys(X))[0], pd.factorize(X.index)[0])


def test_keys_depend_on_neither_the_container_nor_the_order(rng):
    X = rng.integers(50, size=(200, 40)) * (rng.random((200, 40)) < 0.5)
    for same in (X.astype(np.float32), pd.DataFrame(X, dtype="Int64"), sparse.csr_array(X)):
        np.testing.assert_array_equal(row_keys(same), row_keys(X))
    np.testing.assert_array_equal(row_keys(X[::-1]), row_keys(X)[::-1])


def test_parts_of_the_columns_add_up(X):
    parts = Contents.of(X, np.arange(1)) + Contents.of(X, np.arange(1, 4))
    np.testing.assert_array_equal(parts.row_keys(), row_keys(X))


def test_natural_repeats_get_keys_of_their_own(rng):
    assert len(set(row_keys(rng.integers(4, size=(500, 3))))) == 500


@pytest.mark.parametrize("n_rows", [50, 5000, 50_000])
def test_bins_keep_the_order_and_the_missing_values(rng, n_rows):
    column = 1.7e9 + rng.standard_cauchy(n_rows)
    column[::7] = np.nan
    (codes,) = ColumnBinner(column).codes(column)
    np.testing.assert_array_equal(codes.values == MISSING, np.isnan(column))
    rising = codes.values[np.argsort(column)][: np.isfinite(column).sum()].astype(int)
    assert (np.diff(rising) >= 0).all()
    assert min(n_rows // 2, N_BINS - 3) <= len(set(rising)) < codes.n_codes


def test_a_category_is_coded_by_its_labels():
    binner = ColumnBinner(pd.Series(["b", "a", None]))
    (codes,) = binner.codes(pd.Series(["a", "new", "b", None], dtype="category"))
    assert codes.values.tolist() == [1, MISSING, 2, MISSING]
