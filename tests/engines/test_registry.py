"""Which engine is chosen, and how a new one joins."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeRegressor

from dfeatsel.engines import refit, registry
from dfeatsel.engines.base import FastEngine
from dfeatsel.engines.folds import summarise_folds
from tests.engines.comparing import (
    assert_matches_refit,
)
from tests.helpers import assert_same_result, select


@pytest.mark.parametrize(
    ("model", "engine"),
    [(Ridge(tol=1e-12), "least squares"), (LogisticRegression(tol=1e-10), "logistic")],
)
def test_sparse_input_gets_a_fast_engine(model, engine):
    X = sparse.random(150, 5, density=0.3, format="csr", random_state=0)
    y = (X @ np.arange(5.0) > 1).astype(int)
    scoring = "neg_log_loss" if engine == "logistic" else "r2"
    assert_matches_refit(model, X, y, engine, 1e-5, scoring=scoring)


class Subclass(LinearRegression):
    pass


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Subclass(), "no fast engine serves Subclass"),
        (LinearRegression(positive=True), "positive=True"),
        (LogisticRegression(solver="liblinear"), "solver='liblinear'"),
        (LogisticRegression(solver="saga", l1_ratio=1), "l1_ratio=1"),
    ],
)
def test_anything_unknown_is_refitted(X, model, reason):
    result = select(model, X, (X.a > 0) * 1)
    assert result.engine == "refit"
    assert reason in result.engine_reason


@pytest.mark.parametrize("error", [0, 1e-4])
@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(), RidgeClassifier(), ExtraTreeRegressor(random_state=0)],
    ids=["probabilities", "no probabilities", "allows missing values"],
)
def test_a_new_engine_is_checked_against_the_library(X, noise, monkeypatch, model, error):
    class Newcomer(FastEngine):
        name = "newcomer"
        estimators = (type(model),)

        def __init__(self, problem):
            self.problem = problem

        @classmethod
        def prepare(cls, problem):
            yield from summarise_folds(problem)
            return cls(problem)

        def fill(self, step_scores):
            yield []
            for fold, row in step_scores.open_places():
                if subset := step_scores.subset(row):
                    score = refit.fit(self.problem, subset, fold).score()
                    step_scores.enter_outcome(fold, row, score + error)

    monkeypatch.setattr(registry, "FAST_ENGINES", [*registry.FAST_ENGINES, Newcomer])
    y = (X.a + 9 * noise > 0) * 1
    options = {"cv": 2, "scoring": "neg_mean_squared_error", "n_jobs": 1}
    result = select(model, X, y, **options)
    assert result.engine == ("refit" if error else "newcomer")
    assert ("disagree" in result.engine_reason) == bool(error)
    assert_same_result(result, select(model, X, y, engine="refit", **options), 1e-12)
