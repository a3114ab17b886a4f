"""Best subset selection."""

import re
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from dfeatsel import (
    ExhaustiveFeatureSelector,
)
from dfeatsel.engines.linear import all_subsets as sweep
from dfeatsel.search import exhaustive
from tests.helpers import Slow, logged_fits, mixed_pipeline


@given(st.integers(0, 2**30), st.booleans(), st.data())
def test_best_subset_equals_brute_force(seed, sweeps, data):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(50, 5)), columns=list("abcde"))
    y = X @ rng.normal(size=5) * (rng.random(50) < 0.7)
    X = data.draw(st.sampled_from([X, X.assign(e=X.a - X.b), X.assign(c=(X.index == 3) * 1.0)]))
    model = data.draw(st.sampled_from([LinearRegression(), Ridge(3), KNeighborsRegressor()]))
    units = data.draw(st.sampled_from([[*"abcde"], ["a", "bd", "c", "e"]]))
    fixed = data.draw(st.sampled_from([[], ["c"]]))
    least, most = data.draw(st.integers(0, 2)), data.draw(st.integers(2, 5))
    truth = {}
    for size in range(least, most + 1):
        for chosen in (c for c in combinations(units, size) if {*fixed} <= {*c}):
            names = sorted("".join(chosen))
            scored = (model, X[names]) if names else (DummyRegressor(), X)
            truth[size, tuple(names)] = cross_val_score(*scored, y, cv=2).mean()
    groups = {unit: [*unit] for unit in units}
    options = {"feature_groups": groups, "fixed_features": fixed, "cv": 2, "n_best": 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exhaustive, "_WORTH_SWEEPING", 0 if sweeps else 99)
        patch.setattr(exhaustive, "MOST_KEPT", data.draw(st.sampled_from([0, 99])))
        patch.setattr(sweep, "_CELLS_PER_PART", 100)
        selector = ExhaustiveFeatureSelector(
            model, min_features=least, max_features=most, **options
        )
        result = selector.fit(X, y).result_
    assert result.score == pytest.approx(max(truth.values()))
    assert result.path["n_features"].tolist() == sorted({size for size, _ in truth})
    for size, names, score, _ in result.path.itertuples(index=False):
        assert score == pytest.approx(truth[size, names])
        assert score == pytest.approx(max(s for (k, _), s in truth.items() if k == size))
    assert selector.best_subsets_["mean_score"].tolist() == pytest.approx(
        sorted(truth.values())[::-1][:3]
    )


def test_best_subset_keeps_the_earlier_of_identical_columns_and_a_short_history(rng):
    X = rng.normal(size=(100, 16))
    X[:, 9] = X[:, 2]
    result = ExhaustiveFeatureSelector(LinearRegression()).fit(X, X[:, 2] + X[:, 5]).result_
    assert result.selected == ["x2", "x5"]
    assert result.n_computed >= 5 * 2**16
    assert len(result.evaluations) < 500


def test_an_impossible_count_is_refused_at_once(rng, tmp_path):
    selector = ExhaustiveFeatureSelector(Slow(0, tmp_path / "fits"))
    for n_columns, count in ((60, "1,152,921,504,606,846,976"), (25, "33,554,432")):
        with pytest.raises(ValueError, match=f"{count} subsets.*max_features"):
            selector.fit(rng.normal(size=(30, n_columns)), rng.normal(size=30))
    assert not logged_fits(tmp_path / "fits")


def test_carseats_best_subset(real_data):
    X = pd.read_csv(real_data / "carseats.csv")
    y = X.pop("Sales")
    model = mixed_pipeline(LinearRegression(), sparse_output=False)
    result = ExhaustiveFeatureSelector(model, scoring="neg_mean_squared_error").fit(X, y).result_
    assert result.selected == ["CompPrice", "Income", "Advertising", "Price", "ShelveLoc", "Age"]
    assert (result.score, result.baseline_score) == pytest.approx((-1.066267, -8.004329), abs=2e-6)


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
