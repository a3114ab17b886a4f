"""Sequential search on other shapes, options and models. These rows have no target but 1x."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from benchmarks.peers import against_mlxtend, compare_paths, forward_loop, our_search
from benchmarks.tables import adult, classes, mixed_pipeline, numbers, word_counts
from benchmarks.workload import Command, Race, workload

LOGISTIC = LogisticRegression(max_iter=1000)
BY_LOG_LOSS = {"scoring": "neg_log_loss", "command": "--model logistic"}


@workload("Forward, logistic, 200 x 10, 5 steps")
def tiny_logistic():
    return against_mlxtend(LOGISTIC, *classes(200, 10), 5, **BY_LOG_LOSS)


@workload("Forward, scaler and logistic, 1,000,000 x 10, 2 steps")
def tall_logistic():
    model = make_pipeline(StandardScaler(), LOGISTIC)
    return against_mlxtend(model, *classes(1_000_000, 10), 2, **BY_LOG_LOSS)


@workload("Backward, ridge, 1,000,000 x 10, 2 steps")
def tall_ridge():
    return against_mlxtend(Ridge(), *numbers(1_000_000, 10), 8, "backward", "--model ridge")


@workload("Forward, linear, 200 x 5,000, 1 step")
def wide_linear():
    return against_mlxtend(LinearRegression(), *numbers(200, 5000), 1, command="--model linear")


@workload("Forward, logistic, 500 x 1,000, 1 step")
def wide_logistic():
    return against_mlxtend(LOGISTIC, *classes(500, 1000), 1, **BY_LOG_LOSS)


@workload("Forward, logistic, 8 classes, 4,000 x 20, 5 steps")
def multiclass():
    return against_mlxtend(LOGISTIC, *classes(4000, 20, 8), 5, **BY_LOG_LOSS)


@workload("Forward, logistic, sparse 10,000 x 150, 2 steps")
def sparse_logistic():
    return against_mlxtend(LOGISTIC, *word_counts(10_000, 150), 2, scoring="roc_auc")


@workload("Forward, multinomial naive Bayes, sparse 10,000 x 150, 2 steps")
def sparse_bayes():
    return against_mlxtend(MultinomialNB(), *word_counts(10_000, 150), 2, scoring="roc_auc")


@workload("Forward, logistic, text categories (Adult, 20,000 rows), 2 steps")
def categories():
    X, y = adult(20_000)
    model_for = partial(mixed_pipeline, LOGISTIC, X)
    return Race(
        our_search(model_for(), X, y, 2, scoring="roc_auc"),
        forward_loop(model_for, X, y, 2, scoring="roc_auc"),
        compare_paths,
        Command(X, y, "select --method forward --n-features 2 --model logistic"),
    )


@workload("Forward, logistic, weights and CV groups, 10,000 x 30, 4 steps")
def weights_and_groups():
    X, y = classes(10_000, 30)
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(300, size=len(X)), rng.exponential(size=len(X))
    options = {"scoring": "roc_auc", "cv": GroupKFold()}
    params = {"sample_weight": weights}
    return Race(
        our_search(LOGISTIC, X, y, 4, {"groups": groups, **params}, **options),
        # The loop cannot weight the score, so its scores differ.
        forward_loop(
            lambda _: LOGISTIC, pd.DataFrame(X), y, 4, groups=groups, params=params, **options
        ),
        compare_paths,
    )


@workload("Floating forward, logistic, 2,000 x 30, 10 steps")
def floating():
    return against_mlxtend(LOGISTIC, *classes(2000, 30), 10, floating=True, **BY_LOG_LOSS)


@workload("Forward, logistic, `make_scorer`, 3,000 x 30, 6 steps")
def made_scorer():
    scorer = make_scorer(fbeta_score, beta=2)
    return against_mlxtend(LOGISTIC, *classes(3000, 30), 6, scoring=scorer)


def profit(model, X, y):
    return np.mean((model.predict_proba(X)[:, 1] > 0.3) * (3 * y - 1))


@workload("Forward, logistic, a function as scorer, 3,000 x 30, 6 steps")
def function_scorer():
    return against_mlxtend(LOGISTIC, *classes(3000, 30), 6, scoring=profit)


@workload("Forward, PCA and logistic, 3,000 x 20, 4 steps")
def mixing_step():
    return against_mlxtend(make_pipeline(PCA(), LOGISTIC), *classes(3000, 20), 4)


@workload("Forward, lasso, 5,000 x 40, 6 steps")
def lasso_model():
    return against_mlxtend(linear_model.Lasso(), *numbers(5000, 40), 6)


@workload("Forward, linear discriminant, 5,000 x 30, 6 steps")
def discriminant():
    return against_mlxtend(LinearDiscriminantAnalysis(), *classes(5000, 30, 3), 6)


@workload("Forward, k-NN, 3,000 x 20, 6 steps")
def neighbours():
    return against_mlxtend(KNeighborsClassifier(), *classes(3000, 20), 6)


@workload("Forward, SVM, 1,500 x 12, 3 steps")
def svm():
    return against_mlxtend(SVC(), *classes(1500, 12), 3)


@workload("Forward, histogram boosting (30 rounds), 5,000 x 10, 2 steps")
def histogram_boosting():
    model = ensemble.HistGradientBoostingClassifier(max_iter=30, random_state=0)
    return against_mlxtend(model, *classes(5000, 10), 2)


@workload("Forward, LightGBM (30 rounds), 5,000 x 15, 3 steps")
def lightgbm():
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1, random_state=0)
    return against_mlxtend(model, *classes(5000, 15), 3)


@workload("Backward, forest of 20 full trees, 3 classes, 2,000 x 12, 2 steps")
def deep_forest():
    model = ensemble.RandomForestClassifier(20, random_state=0)
    command = "--model forest --model-param n_estimators=20 --model-param min_samples_leaf=1"
    return against_mlxtend(model, *classes(2000, 12, 3), 10, "backward", command)


@workload("Forward, regression forest of 20 full trees, 1,500 x 10, 2 steps")
def regression_forest():
    model = ensemble.RandomForestRegressor(20, random_state=0)
    return against_mlxtend(model, *numbers(1500, 10), 2)


@workload("Forward, regression tree with leaves of 20, 10,000 x 15, 3 steps")
def regression_tree():
    model = DecisionTreeRegressor(min_samples_leaf=20, random_state=0)
    return against_mlxtend(model, *numbers(10_000, 15), 3)
