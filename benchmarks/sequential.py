"""Forward and backward search."""

from functools import partial

import numpy as np
from sklearn import feature_selection
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks import tables
from benchmarks.peers import against_mlxtend, compare_paths, forward_loop, our_search, positions
from benchmarks.workload import Command, Race, workload
from dfeatsel import SequentialFeatureSelector


@workload("Forward, logistic, Caravan, all 85 steps, AUC", 40, 100)
def caravan_logistic():
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    command = "--model logistic --model-param class_weight=balanced"
    return against_mlxtend(model, *tables.caravan(), 85, scoring="roc_auc", command=command)


@workload("Forward, logistic, 3,000 x 50, all steps, AUC", 30, 100)
def logistic_forward():
    X, y = make_classification(3000, 50, n_informative=15, n_redundant=0, random_state=1)
    return against_mlxtend(LogisticRegression(), X, y, 50, scoring="roc_auc")


@workload("Backward, logistic, 3,000 x 50, all steps, log loss", 30, 100)
def logistic_backward():
    X, y = make_classification(3000, 50, n_informative=15, n_redundant=0, random_state=2)
    return against_mlxtend(LogisticRegression(), X, y, 1, "backward", scoring="neg_log_loss")


@workload("Forward, linear, 20,000 x 100, 20 steps", 200, 500)
def linear():
    X, y = make_regression(20_000, 100, n_informative=20, noise=10, random_state=1)
    return against_mlxtend(LinearRegression(), X, y, 20, command="--model linear")


@workload("Forward, linear, 200,000 x 200, 50 steps (the peers do not cross-validate)", 4, 10)
def linear_large():
    import abess
    from fastcan import FastCan

    X, y = make_regression(200_000, 200, n_informative=50, noise=1, random_state=1)
    ours = SequentialFeatureSelector(LinearRegression(), n_features_to_select=50)
    peer = abess.LinearRegression(support_size=[50], thread=0)
    return Race(
        lambda: positions(ours.fit(X, y)),
        {
            "abess": lambda: np.flatnonzero(peer.fit(X, y).coef_).tolist(),
            "fastcan": lambda: positions(FastCan(50, verbose=0).fit(X, y)),
        },
    )


@workload("Forward, 5 steps, Ames pipeline (impute, scale, one-hot, logistic)", 15, 50)
def ames_pipeline():
    X, y = tables.ames()
    model_for = partial(tables.mixed_pipeline, LogisticRegression(max_iter=1000), X)
    return Race(
        our_search(model_for(), X, y, 5, scoring="roc_auc"),
        forward_loop(model_for, X, y, 5, scoring="roc_auc"),
        compare_paths,
        Command(X, y, "select --method forward --n-features 5 --model logistic"),
    )


@workload("Forward, 10 steps, naive Bayes, Caravan", 2, 3)
def naive_bayes():
    return against_mlxtend(GaussianNB(), *tables.caravan(), 10, scoring="roc_auc")


@workload("Forward, 10 steps, tree of depth 3, Caravan", 2, 3)
def shallow_tree():
    model = DecisionTreeClassifier(max_depth=3, random_state=0)
    return against_mlxtend(model, *tables.caravan(), 10, scoring="roc_auc")


@workload("Forward, 2 steps, forest of 30 trees, Caravan", 1, 2)
def forest():
    model = RandomForestClassifier(30, max_depth=6, random_state=0)
    return against_mlxtend(model, *tables.caravan(), 2, scoring="roc_auc")


@workload("A small job: 2 of 4 iris columns, k-NN", 0.33)
def small_job():
    X, y = load_iris(return_X_y=True)
    ours, peer = (
        kind(KNeighborsClassifier(), n_features_to_select=2)
        for kind in (SequentialFeatureSelector, feature_selection.SequentialFeatureSelector)
    )
    return Race(
        lambda: positions(ours.fit(X, y)), {"scikit-learn": lambda: positions(peer.fit(X, y))}
    )
