"""Independent answers and instrumented models that several test files use."""

import faulthandler
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dfeatsel import SequentialFeatureSelector


def select(estimator, X, y, n=1, fit_params=None, **options):
    selector = SequentialFeatureSelector(estimator, n_features_to_select=n, **options)
    return selector.fit(X, y, **(fit_params or {})).result_


def logistic(C=1.0, **params):
    """LogisticRegression with its penalty spelt as this scikit-learn wants it."""
    penalty = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**penalty, **params)


def mixed_pipeline(model, **encoder_options):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", **encoder_options)
    branches = [
        ("numbers", numbers, make_column_selector(dtype_include="number")),
        ("categories", categories, make_column_selector(dtype_exclude="number")),
    ]
    return make_pipeline(ColumnTransformer(branches), model)


def scores_by_subset(result):
    groups = result.evaluations.groupby("features", sort=False)["score"]
    return {features: scores.to_numpy() for features, scores in groups}


def assert_same_result(one, other, atol=0.0):
    assert one.selected == other.selected
    assert one.evaluations["features"].tolist() == other.evaluations["features"].tolist()
    np.testing.assert_allclose(
        one.evaluations["score"], other.evaluations["score"], rtol=atol, atol=atol
    )


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


class Slow(RegressorMixin, BaseEstimator):
    """Least squares that takes its time, and may log each fit's process to a file."""

    def __init__(self, seconds=0.02, log=None):
        self.seconds = seconds
        self.log = log

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()}\n")
        time.sleep(self.seconds)
        self.model_ = LinearRegression().fit(np.asarray(X), y)
        self.coef_ = self.model_.coef_
        return self

    def predict(self, X):
        return self.model_.predict(np.asarray(X))


class Allergic(LinearRegression):
    """Cannot be fitted on the column b."""

    def fit(self, X, y):
        if "b" in X:
            raise RuntimeError("allergic to b")
        return super().fit(X, y)


def logged_fits(log):
    return Path(log).read_text().split() if Path(log).exists() else []


class Deadly(Slow):
    """Misbehaves on the column b."""

    def __init__(self, how="segfault", seconds=0.0, log=None):
        super().__init__(seconds, log)
        self.how = how

    def fit(self, X, y):
        if "b" in X and self.how == "segfault":
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGSEGV)
        if "b" in X:
            hoard = np.ones(1 << 27) if self.how == "hoard" else None
            time.sleep(60)
            del hoard
        return super().fit(X, y)
