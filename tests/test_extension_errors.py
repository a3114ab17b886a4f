"""Mistakes in a new search or measure get plain errors."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from dfeatsel import feature_importance
from dfeatsel.importance.base import Filter
from dfeatsel.search.base import Search
from dfeatsel.selectors.base import SearchSelector

X = np.random.default_rng(0).normal(size=(30, 3))


@pytest.mark.parametrize(
    ("loop", "message"),
    [
        (lambda self: "done", "must be a generator"),
        (lambda self: self.score([]), "recorded no subset"),
        (lambda self: self.score([[-1]]), "0 to 2, got -1"),
        (lambda self: self.score([[3]]), "0 to 2, got 3"),
    ],
)
def test_a_faulty_loop_is_named(loop, message):
    class Faulty(SearchSelector):
        estimator, n_jobs = Ridge(), 1

        def _make_search(self, context, evaluator):
            return type("Loop", (Search,), {"loop": loop})(context.features)

    with pytest.raises((TypeError, ValueError), match=message):
        Faulty().fit(X, X[:, 0])


def test_a_filter_must_give_one_importance_for_each_feature():
    class Long(Filter):
        name = "long"

        def compute(self, rows, subset):
            return {"importance": np.ones(6)}

    with pytest.raises(ValueError, match=r"Long\.compute returned 6 importances for 3 features"):
        feature_importance(X, X[:, 0], Long(), n_jobs=1)
