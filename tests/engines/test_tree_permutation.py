"""Permutation of trees gives one result, whether or not the process has loaded the kernel."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import clone, ensemble, tree
from sklearn.base import is_classifier
from xgboost import XGBClassifier, XGBRegressor

from dfeatsel import (
    permutation_importance,
)
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation import trees
from tests.engines.comparing import permuted_both_ways

LIGHTGBM = {"n_estimators": 9, "verbose": -1, "n_jobs": 1}


CLASSIFIERS = [
    XGBClassifier(n_estimators=9, n_jobs=1, enable_categorical=True),
    LGBMClassifier(**LIGHTGBM),
    ensemble.RandomForestClassifier(5, min_samples_leaf=3),
    ensemble.GradientBoostingClassifier(n_estimators=5),
    ensemble.HistGradientBoostingClassifier(max_iter=5),
]


REGRESSORS = [
    XGBRegressor(n_estimators=9, n_jobs=1, enable_categorical=True),
    LGBMRegressor(**LIGHTGBM),
    tree.DecisionTreeRegressor(),
    ensemble.GradientBoostingRegressor(n_estimators=5),
]


class NotYetRepaid(Kernel):
    def repays(self, work, done_before=0.0):
        return False


@pytest.mark.parametrize(
    ("model", "cuts"),
    [(model, cuts) for model in CLASSIFIERS for cuts in ([0.4], [-0.5, 1])]
    + [(model, []) for model in REGRESSORS],
    ids=lambda each: str(len(each) + 1) if isinstance(each, list) else type(each).__name__,
)
def test_the_kernel_and_the_library_agree_to_the_last_bit(X, rng, monkeypatch, model, cuts):
    y = X.a * X.b + X.c + rng.normal(size=len(X))
    y, scoring = (np.digitize(y, cuts), "neg_log_loss") if is_classifier(model) else (y, "r2")
    if "XGB" in type(model).__name__:
        X = X.assign(c=pd.qcut(X.c, 4, labels=[*"uvwx"]), b=X.b.mask(X.d > 1))
    model, options = clone(model).fit(X, y), {"scoring": scoring, "random_state": 0}
    results = []
    for kernel in (NotYetRepaid(0), Kernel(0)):
        monkeypatch.setattr(trees, "_kernel", kernel)
        results.append(permutation_importance(model, X, y, **options))
    first, later = results
    assert first.engine == later.engine == "trees"
    np.testing.assert_array_equal(first.importances, later.importances)
    expected = permutation_importance(model, X, y, engine="refit", **options)
    np.testing.assert_allclose(first.importances, expected.importances, atol=1e-6)


def test_a_small_job_has_one_engine_before_and_after_the_kernel_is_loaded(X, monkeypatch):
    monkeypatch.setattr(trees, "_kernel", kernel := Kernel(5e7))
    model = XGBRegressor(n_estimators=3).fit(X, X.a)
    before = permutation_importance(model, X, X.a, random_state=0)
    assert kernel.repays(5e7)
    after = permutation_importance(model, X, X.a, random_state=0)
    assert before.engine == after.engine == "refit"
    np.testing.assert_array_equal(before.importances, after.importances)


@pytest.mark.parametrize("levels", [list("uvwx"), [3, 10, 11, 40]], ids=["text", "numbers"])
@pytest.mark.parametrize("form", ["one level fewer", "another order"])
def test_permutation_reads_categories_as_xgboost_recodes_them(
    X, rng, noise, levels, form, monkeypatch
):
    monkeypatch.setattr(trees, "_kernel", Kernel(0))
    codes = rng.integers(4, size=len(X))
    X["kind"] = pd.Categorical.from_codes(codes, levels)
    y = X.a + 3 * (codes == 2) * (X.b > 0) + noise
    model = XGBRegressor(n_estimators=4, max_depth=3, enable_categorical=True).fit(X, y)
    # On these rows the trees never ask for the category, until b is shuffled.
    rows = (codes != 0) & (X.b < -0.3)
    kept = levels[1:] if form == "one level fewer" else levels[::-1]
    for chosen in (rows, codes != 0):
        test = X[chosen].assign(kind=X.kind.cat.set_categories(kept))
        assert permuted_both_ways(model, test, y[chosen]) == "trees"
