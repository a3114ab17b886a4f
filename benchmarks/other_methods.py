"""Every other selector and measure, on other inputs. These rows have no target but 1x."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn import clone, decomposition, ensemble, feature_selection, inspection, linear_model
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import dfeatsel
from benchmarks.peers import correlation, largest_gap, overlap, permutation_race, positions
from benchmarks.tables import adult, classes, mixed_pipeline, numbers, word_counts
from benchmarks.workload import Command, Race, workload
from dfeatsel.importance import PCA

LOGISTIC = LogisticRegression(max_iter=1000)


def selector_race(ours, peer, X, y, command=None):
    def scikit_learn():
        with threadpool_limits(1):
            return positions(peer.fit(X, y))

    command = command and Command(X, y, f"select {command}")
    return Race(lambda: positions(ours.fit(X, y)), {"scikit-learn": scikit_learn}, overlap, command)


def measure_race(method, X, y, peer, call, command="", **options):
    def ours():
        return dfeatsel.feature_importance(X, y, method, random_state=0, **options).importances_mean

    arguments = f"importance --method {getattr(method, 'name', method)} {command}"
    as_file = None if hasattr(X, "nnz") else Command(X, y, arguments)
    return Race(ours, {peer: call}, correlation, as_file)


def elimination_race(name, model, X, y, command=None, **options):
    more = {"n_jobs": -1} if name == "RFECV" else {}
    peer = getattr(feature_selection, name)(model, **options, **more)
    return selector_race(getattr(dfeatsel, name)(model, **options), peer, X, y, command)


@workload("RFE, ridge, 200 x 5,000, 50 at a time")
def rfe_wide():
    options = {"step": 50, "n_features_to_select": 10}
    command = "--method rfe --model ridge --n-features 10"
    return elimination_race("RFE", Ridge(), *numbers(200, 5000), command, **options)


@workload("RFE, logistic, 1,000,000 x 10")
def rfe_tall():
    return elimination_race("RFE", LOGISTIC, *classes(1_000_000, 10))


@workload("RFE, logistic, sparse 10,000 x 5,000, a tenth at a time")
def rfe_sparse():
    return elimination_race("RFE", LOGISTIC, *word_counts(10_000, 5000), step=0.1)


@workload("RFECV, logistic, 8 classes, 4,000 x 60")
def rfecv_multiclass():
    command = "--method rfecv --model logistic"
    return elimination_race("RFECV", LOGISTIC, *classes(4000, 60, 8), command)


@workload("RFECV, logistic, 500 x 2,000, 100 at a time")
def rfecv_wide():
    return elimination_race("RFECV", LOGISTIC, *classes(500, 2000), step=100)


@workload("RFECV, linear SVM, 5,000 x 50")
def rfecv_svm():
    return elimination_race("RFECV", LinearSVC(random_state=0), *classes(5000, 50))


@workload("RFECV, forest of 20 trees, 2,000 x 15")
def rfecv_forest():
    model = ensemble.RandomForestClassifier(20, random_state=0)
    return elimination_race("RFECV", model, *classes(2000, 15))


@workload("Best subset, logistic, 2,000 x 8")
def best_subset_logistic():
    from mlxtend.feature_selection import ExhaustiveFeatureSelector as Peer

    X, y = classes(2000, 8)
    ours = dfeatsel.ExhaustiveFeatureSelector(LOGISTIC, scoring="roc_auc")
    peer = Peer(LOGISTIC, 1, 8, print_progress=False, scoring="roc_auc", n_jobs=-1)
    return Race(
        lambda: positions(ours.fit(X, y)),
        {"mlxtend": lambda: peer.fit(X, y).best_idx_},
        overlap,
        Command(X, y, "select --method exhaustive --model logistic"),
    )


@workload("Stepwise by AIC, binomial, 20,000 x 30")
def stepwise_binomial():
    from statsmodels.api import Logit, add_constant

    X, y = classes(20_000, 30)

    def aic(columns):
        return Logit(y, add_constant(X[:, sorted(columns)])).fit(disp=False).aic

    def loop():
        chosen, best = set(), np.inf
        while True:
            offers = [offer for column in range(X.shape[1]) if (offer := chosen ^ {column})]
            values = Parallel(-1)(map(delayed(aic), offers))
            if min(values) >= best:
                return chosen
            chosen, best = offers[np.argmin(values)], min(values)

    ours = dfeatsel.StepwiseSelector(criterion="aic")
    command = Command(X, y, "select --method stepwise --param criterion=aic --model logistic")
    return Race(lambda: positions(ours.fit(X, y)), {"a statsmodels loop": loop}, overlap, command)


@workload("Pruning, logistic, 20,000 x 60")
def pruning():
    X, y = classes(20_000, 60)

    def score(columns):
        return cross_val_score(LOGISTIC, X[:, columns], y, scoring="roc_auc", n_jobs=-1).mean()

    def loop():
        kept = list(range(X.shape[1]))
        best = score(kept)
        for column in np.abs(clone(LOGISTIC).fit(X, y).coef_[0]).argsort():
            fewer = [other for other in kept if other != column]
            if fewer and (found := score(fewer)) >= best - 0.001:
                kept, best = fewer, found
        return kept

    ours = dfeatsel.PruningSelector(LOGISTIC, method="model", tol=0.001, scoring="roc_auc")
    command = Command(X, y, "select --method pruning --measure model --model logistic")
    return Race(lambda: positions(ours.fit(X, y)), {"a plain loop": loop}, overlap, command)


@workload("Stability of the top 8 by logistic coefficients, 100 half-samples, 10,000 x 100")
def stability():
    X, y = classes(10_000, 100)

    def top(seed):
        rows = np.random.default_rng(seed).permutation(len(X))[::2]
        return np.abs(clone(LOGISTIC).fit(X[rows], y[rows]).coef_[0]).argsort()[-8:]

    def loop():
        picks = np.concatenate(Parallel(-1)(map(delayed(top), range(100))))
        return np.flatnonzero(np.bincount(picks) >= 75)

    inner = dfeatsel.ImportanceSelector("model", estimator=LOGISTIC, n_features_to_select=8)
    ours = dfeatsel.StabilitySelector(inner, n_resamples=100, threshold=0.75, random_state=0)
    command = Command(X, y, "select --method stability --n-features 8 --model logistic")
    return Race(lambda: positions(ours.fit(X, y)), {"a joblib loop": loop}, overlap, command)


@workload("Consensus of RFE, F test and mutual information, 20,000 x 40")
def consensus():
    X, y = classes(20_000, 40)
    size = {"n_features_to_select": 6}
    voters = [
        (name, dfeatsel.ImportanceSelector(name, **size)) for name in ("f_test", "mutual_info")
    ]
    ours = dfeatsel.ConsensusSelector([*voters, ("rfe", dfeatsel.RFE(LOGISTIC, **size))])

    def loop():
        information = feature_selection.mutual_info_classif(X, y, n_jobs=-1)
        with threadpool_limits(1):
            picks = positions(feature_selection.RFE(LOGISTIC, **size).fit(X, y))
        for values in (information, feature_selection.f_classif(X, y)[0]):
            picks += values.argsort()[-6:].tolist()
        return np.flatnonzero(np.bincount(picks) >= 2)

    command = Command(X, y, "select --method consensus --n-features 6 --model logistic")
    return Race(lambda: positions(ours.fit(X, y)), {"scikit-learn": loop}, overlap, command)


@workload("Boruta, default model, regression, 1,000 x 20")
def boruta_regression():
    from boruta import BorutaPy

    X, y = numbers(1000, 20)

    def peer():
        forest = ensemble.RandomForestRegressor(50, n_jobs=-1, max_depth=5)
        return np.flatnonzero(BorutaPy(forest, 50, max_iter=30, random_state=0).fit(X, y).support_)

    ours = dfeatsel.BorutaSelector(max_iter=30, random_state=0)
    command = Command(X, y, "select --method boruta")
    return Race(lambda: positions(ours.fit(X, y)), {"BorutaPy": peer}, overlap, command)


@workload("`nested_score` of RFE, logistic, 10,000 x 50")
def nested():
    X, y = classes(10_000, 50)
    ours = dfeatsel.RFE(LOGISTIC, n_features_to_select=5)
    peer = make_pipeline(feature_selection.RFE(LOGISTIC, n_features_to_select=5), LOGISTIC)
    return Race(
        lambda: dfeatsel.nested_score(ours, X, y).scores,
        {"scikit-learn": lambda: cross_val_score(peer, X, y, n_jobs=-1)},
        largest_gap,
    )


@workload("`compare`: top 1 to 30 by F test, logistic, 10,000 x 100")
def compare():
    X, y = classes(10_000, 100)

    def score(k):
        model = make_pipeline(feature_selection.SelectKBest(k=k), LOGISTIC)
        return cross_val_score(model, X, y).mean()

    def ours():
        found = dfeatsel.compare(X, y, ["f_test"], estimator=LOGISTIC, max_features=30)
        return found.to_frame()["f_test"].to_numpy()[-30:]

    loop = {"a joblib loop": lambda: Parallel(-1)(map(delayed(score), range(1, 31)))}
    return Race(ours, loop, largest_gap)


@workload("Pearson, 1,000,000 x 10")
def pearson():
    X, y = numbers(1_000_000, 10)
    peer = feature_selection.r_regression
    return measure_race("pearson", X, y, "scikit-learn", lambda: np.abs(peer(X, y)))


@workload("Spearman, 2,000 x 5,000")
def spearman():
    X, y = numbers(2000, 5000)

    def ranks():
        return np.abs(feature_selection.r_regression(stats.rankdata(X, axis=0), stats.rankdata(y)))

    return measure_race("spearman", X, y, "SciPy's ranks", ranks)


@workload("F test, 8 classes, 100,000 x 200")
def f_test():
    X, y = classes(100_000, 200, 8)
    peer = feature_selection.f_classif
    return measure_race("f_test", X, y, "scikit-learn", lambda: peer(X, y)[0])


@workload("F test, sparse 50,000 x 5,000")
def f_test_sparse():
    X, y = word_counts(50_000, 5000)
    peer = feature_selection.f_classif
    return measure_race("f_test", X, y, "scikit-learn", lambda: peer(X, y)[0])


@workload("Chi-squared, sparse 50,000 x 5,000")
def chi2():
    X, y = word_counts(50_000, 5000)
    return measure_race("chi2", X, y, "scikit-learn", lambda: feature_selection.chi2(X, y)[0])


@workload("Mutual information, regression, 20,000 x 30")
def mutual_info():
    X, y = numbers(20_000, 30)
    peer = feature_selection.mutual_info_regression
    return measure_race("mutual_info", X, y, "scikit-learn", lambda: peer(X, y, n_jobs=-1))


@workload("PCA, 5 components, 2,000 x 5,000")
def pca():
    X, y = numbers(2000, 5000)
    X[:, :500] += X[:, :5] @ np.random.default_rng(0).normal(size=(5, 500))

    def peer():
        fitted = decomposition.PCA(5, random_state=0).fit(scale(X))
        return fitted.explained_variance_ratio_ @ np.abs(fitted.components_)

    race = measure_race(PCA(n_components=5), X, y, "scikit-learn", peer)
    return Race(race.ours, race.peers, race.compare)


@workload("mRMR, 20 of 200, regression, 100,000 rows")
def mrmr_tall():
    from mrmr import mrmr_regression

    X, y = numbers(100_000, 200)
    ours = dfeatsel.ImportanceSelector("mrmr", n_features_to_select=20)
    return Race(
        lambda: positions(ours.fit(X, y)),
        {"mrmr-selection": lambda: mrmr_regression(pd.DataFrame(X), y, 20, show_progress=False)},
        overlap,
        Command(X, y, "select --method mrmr --n-features 20 --model ridge"),
    )


@workload("Lasso path, regression, 500 x 5,000")
def lasso():
    X, y = numbers(500, 5000)

    def peer():
        alphas, coefs, _ = linear_model.lasso_path(scale(X), y - y.mean())
        return ((coefs != 0) * alphas).max(axis=1)

    return measure_race("lasso", X, y, "scikit-learn", peer)


@workload("Lasso path, two classes, 5,000 x 100")
def lasso_classes():
    X, y = classes(5000, 100)

    def loop():
        alphas = np.abs(X.T @ (y - y.mean())).max() * np.geomspace(1, 1e-3, 100)
        models = (LogisticRegression(C=1 / a, l1_ratio=1, solver="liblinear") for a in alphas)
        fitted = Parallel(-1)(delayed(model.fit)(X, y) for model in models)
        return (np.array([model.coef_[0] != 0 for model in fitted]).T * alphas).max(axis=1)

    return measure_race("lasso", X, y, "a joblib loop", loop)


@workload("A forest's own importances, 100 trees, 5,000 x 30")
def model_importance():
    X, y = classes(5000, 30)
    model = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)

    def peer():
        return clone(model).fit(X, y).feature_importances_

    return measure_race("model", X, y, "scikit-learn", peer, "--model forest", estimator=model)


@workload("SHAP, XGBoost (50 trees, depth 4), 20,000 x 30")
def shap():
    import xgboost

    X, y = classes(20_000, 30)
    model = xgboost.XGBClassifier(n_estimators=50, max_depth=4)

    def peer():
        booster = clone(model).fit(X, y).get_booster()
        return np.abs(booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]).mean(axis=0)

    return measure_race("shap", X, y, "XGBoost", peer, estimator=model)


def held_out_race(method, model, X, y, command):
    def one(train, test):
        fitted = clone(model).fit(X.iloc[train], y[train])
        return inspection.permutation_importance(fitted, X.iloc[test], y[test]).importances_mean

    def loop():
        return np.mean(Parallel(-1)(delayed(one)(*fold) for fold in KFold().split(X)), axis=0)

    return measure_race(method, X, y, "a joblib loop", loop, command, estimator=model)


@workload("Permutation on 5 folds, logistic, text categories (Adult, 20,000 rows)")
def permutation_categories():
    X, y = adult(20_000)
    return held_out_race("permutation", mixed_pipeline(LOGISTIC, X), X, y, "--model logistic")


@workload("Conditional permutation, ridge, 50,000 x 50 (the peer's is plain)")
def conditional():
    X, y = numbers(50_000, 50)
    return held_out_race("conditional_permutation", Ridge(), pd.DataFrame(X), y, "--model ridge")


@workload("Permutation, histogram boosting, 20,000 x 20, 3 repeats")
def permutation_boosting():
    X, y = classes(20_000, 20)
    model = ensemble.HistGradientBoostingClassifier(random_state=0).fit(X, y)
    return permutation_race(model, X, y, n_repeats=3)


@workload("Permutation, LightGBM, 20,000 x 20, 3 repeats")
def permutation_lightgbm():
    from lightgbm import LGBMClassifier

    X, y = classes(20_000, 20)
    model = LGBMClassifier(verbose=-1, random_state=0, n_jobs=1).fit(X, y)
    return permutation_race(model, X, y, n_repeats=3)


@workload("Permutation, k-NN, 3,000 x 20, 5 repeats")
def permutation_neighbours():
    X, y = classes(3000, 20)
    return permutation_race(KNeighborsClassifier().fit(X, y), X, y, n_repeats=5)


@workload("Permutation, ridge, 1,000,000 x 10, 5 repeats")
def permutation_tall():
    X, y = numbers(1_000_000, 10)
    return permutation_race(Ridge().fit(X, y), X, y, n_repeats=5)


@workload("Permutation, ridge, 200 x 5,000, 2 repeats")
def permutation_wide():
    X, y = numbers(200, 5000)
    return permutation_race(Ridge().fit(X, y), X, y, n_repeats=2)


@workload("Drop-column, ridge, 2,000 x 200")
def drop_column_ridge():
    X, y = numbers(2000, 200)

    def score(dropped):
        return cross_val_score(Ridge(), np.delete(X, dropped, axis=1), y).mean()

    def loop():
        return score([]) - np.array(Parallel(-1)(map(delayed(score), range(X.shape[1]))))

    options = {"estimator": Ridge(), "command": "--model ridge"}
    return measure_race("drop_column", X, y, "a joblib loop", loop, **options)
