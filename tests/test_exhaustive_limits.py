"""Best subset selection refuses an impossible count without working it out."""

import re
from math import comb

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from dfeatsel import ExhaustiveFeatureSelector
from dfeatsel.search import exhaustive


@pytest.mark.parametrize("n_columns", [70, 5_000, 50_000])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_wide_table_is_refused_with_advice_that_works(n_columns, share, monkeypatch):
    def small_comb(n, k):
        assert min(k, n - k) < 100
        return comb(n, k)

    monkeypatch.setattr(exhaustive, "comb", small_comb)
    selector = ExhaustiveFeatureSelector(Ridge(), min_features=int(share * n_columns))
    with pytest.raises(ValueError, match="subsets to try") as refusal:
        selector.fit(np.eye(10, n_columns), np.arange(10))
    most = int(re.search(r"max_features to (\d+)", str(refusal.value))[1])
    count = sum(comb(n_columns, size) for size in range(most + 1))
    assert count <= 10**7 < count + comb(n_columns, most + 1)
    assert ("min_features" in str(refusal.value)) == bool(share)
