"""How busy many workers are kept. The slots are simulated: threads running a model that sleeps.

Run `python -m benchmarks.scaling`. Efficiency is the time that the steps would take with no
overhead at all, divided by the time measured.
"""

import math
import sys
import time

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_regression

from benchmarks.timing import loopback_client, timed
from dfeatsel import RFECV, AutoSelector, SequentialFeatureSelector, feature_importance
from dfeatsel.importance import Permutation


class Sleeper(RegressorMixin, BaseEstimator):
    def __init__(self, fit_seconds=1.0, predict_seconds=0.0):
        self.fit_seconds = fit_seconds
        self.predict_seconds = predict_seconds

    def fit(self, X, y):
        time.sleep(self.fit_seconds)
        self.coef_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        time.sleep(self.predict_seconds)
        return X @ self.coef_


def table(n_columns):
    X = np.random.default_rng(0).normal(size=(300, n_columns))
    return X, X @ np.linspace(2, 1, n_columns)


def forward(n_slots, n_columns=None, n_steps=2, seconds=1.0):
    """By default each step fills the slots about twice."""
    n_columns = n_columns or 2 * n_slots // 5
    selector = SequentialFeatureSelector(Sleeper(seconds), n_features_to_select=n_steps)
    rounds = sum(math.ceil(5 * (n_columns - step) / n_slots) for step in range(n_steps))
    return lambda: selector.fit(*table(n_columns)), rounds * seconds


def permutation(n_slots):
    """One round of fits, one of unshuffled scores, and four of shuffles."""
    options = {"estimator": Sleeper(1, 1), "cv": 2}
    return lambda: feature_importance(*table(n_slots // 2), Permutation(4), **options), 6


def bootstrap(n_slots):
    options = {"estimator": Sleeper(), "n_bootstrap": 4 * n_slots}
    return lambda: feature_importance(*table(5), "model", **options), 4


def rfecv(n_slots):
    """Three chains of two folds take one step, and then two sizes are scored."""
    n_columns = n_slots // 2
    selector = RFECV(Sleeper(1, 1), step=n_columns, cv=2, importance_getter=Permutation(1))
    return lambda: selector.fit(*table(n_columns)), 2 + 3 + 2 + 1


def cluster(n_slots):
    return loopback_client(n_workers=4, threads_per_worker=n_slots // 4)


def warm_up(n_slots):
    forward(n_slots, n_steps=1, seconds=0.01)[0]()


def headline():
    import joblib
    from mlxtend.feature_selection import SequentialFeatureSelector as Peer

    with cluster(128):
        warm_up(128)
        run, ideal = forward(128, n_columns=25, n_steps=8)
        ours = timed(run)[0]
        with joblib.parallel_config(backend="dask"):
            theirs = timed(lambda: Peer(Sleeper(), 8, n_jobs=-1).fit(*table(25)))[0]
    print(
        f"8 forward steps over 25 columns, 1 s per fit, 128 slots: {ours:.2f} s, "
        f"{ideal / ours:.0%} of the ideal {ideal:.0f} s. "
        f"mlxtend on joblib's Dask backend: {theirs:.1f} s.\n"
    )


def auto():
    """The default method with a slow model of the user's, on one slot and on sixteen."""
    X, y = make_regression(2000, 60, n_informative=8, noise=20, random_state=0)
    selector, seconds = AutoSelector(Sleeper(0.25), random_state=0), {}
    for n_workers, n_threads in ((1, 1), (4, 4)):
        with loopback_client(n_workers=n_workers, threads_per_worker=n_threads):
            AutoSelector(Sleeper(0), random_state=1).fit(X, y)
            seconds[n_workers * n_threads] = timed(lambda: selector.fit(X, y))[0]
    print(
        f"AutoSelector, 2,000 x 60, 0.25 s per fit: {seconds[1]:.1f} s on one slot and "
        f"{seconds[16]:.1f} s on 16, {seconds[1] / seconds[16]:.1f} times as fast.\n"
    )


def main():
    auto()
    headline()
    jobs = forward, permutation, bootstrap, rfecv
    print("| slots |", " | ".join(job.__name__ for job in jobs), "| most tasks per second |")
    print("|---" * (len(jobs) + 2) + "|")
    for n_slots in map(int, sys.argv[1:] or (8, 32, 128, 512)):
        with cluster(n_slots):
            warm_up(n_slots)
            shares = [ideal / timed(run)[0] for run, ideal in (job(n_slots) for job in jobs)]
            print(
                f"| {n_slots} |", " | ".join(f"{s:.0%}" for s in shares), f"| {task_rate():.0f} |"
            )


def task_rate():
    import dask

    with dask.config.set({"dfeatsel.pack": False}):
        return 1000 / timed(forward(8, n_columns=200, n_steps=1, seconds=0)[0])[0]


if __name__ == "__main__":
    main()
