"""`transform` gives back the kind of frame that it was given."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

from dfeatsel import RFE

KINDS = pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "Arrow"])


@pytest.fixture
def table(X):
    """With names that polars would take for patterns."""
    X = X.set_axis(["a", "*", "^.*$", "d"], axis=1).astype({"*": "float32"})
    return X, X["*"] + X["^.*$"]


@KINDS
def test_a_frame_stays_in_its_library_and_goes_by_name(table, convert):
    X, y = table
    selector = RFE(Ridge(), n_features_to_select=2).fit(X, y)
    other = X.iloc[:, ::-1].assign(text="x")
    found, expected = selector.transform(convert(other)), X[["*", "^.*$"]]
    assert type(found) is type(convert(X))
    pd.testing.assert_frame_equal(found.to_pandas(), expected)
    assert selector.predict(convert(other)) == pytest.approx(selector.predict(X))
    with pytest.raises(ValueError, match=r"lacks the selected column\(s\) '\*'"):
        selector.transform(convert(X.drop(columns="*")))
    selector.set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.transform(convert(other)), expected)


@KINDS
def test_fit_transform_and_columns_by_position(X, convert):
    selector, expected = RFE(Ridge(), n_features_to_select=1), convert(X[["c"]])
    assert selector.fit_transform(convert(X), X.c).equals(expected)
    assert selector.fit(X.to_numpy(), X.c).transform(convert(X)).equals(expected)
