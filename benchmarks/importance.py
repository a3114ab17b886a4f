"""Importance measures and recursive elimination."""

import numpy as np
from joblib import Parallel, delayed
from sklearn import feature_selection, inspection
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from threadpoolctl import threadpool_limits

from benchmarks import tables
from benchmarks.peers import correlation, largest_gap, overlap, permutation_race, positions
from benchmarks.workload import Race, workload
from dfeatsel import RFECV, ImportanceSelector, feature_importance

BALANCED = LogisticRegression(class_weight="balanced", max_iter=1000)


@workload("RFECV, logistic, Caravan", 8, 20)
def rfecv():
    X, y = tables.caravan()

    def peer():
        with threadpool_limits(1):
            selector = feature_selection.RFECV(BALANCED, scoring="roc_auc", n_jobs=-1)
            return positions(selector.fit(X.to_numpy(), y))

    ours = RFECV(BALANCED, scoring="roc_auc")
    return Race(lambda: positions(ours.fit(X, y)), {"scikit-learn": peer}, overlap)


@workload("Permutation, 20 repeats, 200 trees of depth 6, Caravan's test quarter", 15, 40)
def permutation_shallow():
    X, X_test, y, y_test = train_test_split(*tables.caravan(), random_state=0)
    model = RandomForestClassifier(200, max_depth=6, random_state=0).fit(X, y)
    return permutation_race(model, X_test, y_test, "roc_auc")


@workload("Permutation, 20 repeats, 50 deep trees, King County's test quarter", 3, 8)
def permutation_deep():
    X, X_test, y, y_test = train_test_split(*tables.king_county(), random_state=0)
    model = RandomForestRegressor(50, min_samples_leaf=3, random_state=0).fit(X, y)
    return permutation_race(model, X_test, y_test)


@workload("mRMR, 50 of 500, Madelon", 30, 100)
def mrmr():
    from mrmr import mrmr_classif

    X, y = tables.madelon()
    ours = ImportanceSelector("mrmr", n_features_to_select=50)
    return Race(
        lambda: ours.fit(X, y).result_.selected,
        {"mrmr-selection": lambda: mrmr_classif(X, y, 50, show_progress=False)},
        overlap,
    )


@workload("Drop-column, logistic, Caravan, 5 folds")
def drop_column():
    X, y = tables.caravan()

    def score(values):
        return cross_val_score(BALANCED, values, y, scoring="roc_auc").mean()

    def loop():
        subsets = [X, *(X.drop(columns=name) for name in X)]
        full, *without = Parallel(-1)(delayed(score)(subset.to_numpy()) for subset in subsets)
        return full - np.array(without)

    options = {"estimator": BALANCED, "scoring": "roc_auc"}
    return Race(
        lambda: feature_importance(X, y, "drop_column", **options).importances_mean,
        {"a joblib loop": loop},
        largest_gap,
    )


@workload("Permutation on 20 bootstrap samples, logistic, Caravan")
def bootstrap():
    X, y = (np.asarray(part) for part in tables.caravan())

    def one(seed):
        drawn = np.random.default_rng(seed).integers(len(X), size=len(X))
        rest = np.setdiff1d(np.arange(len(X)), drawn)
        model = clone(BALANCED).fit(X[drawn], y[drawn])
        found = inspection.permutation_importance(model, X[rest], y[rest], scoring="roc_auc")
        return found.importances_mean

    options = {"estimator": BALANCED, "scoring": "roc_auc", "n_bootstrap": 20, "random_state": 0}
    return Race(
        lambda: feature_importance(X, y, "permutation", **options).importances_mean,
        {"a joblib loop": lambda: np.mean(Parallel(-1)(map(delayed(one), range(20))), axis=0)},
        correlation,
    )
