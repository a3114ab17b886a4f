"""Fits whose scores a release got wrong, and near neighbours that it got right.

`samples.py` stores a checkpoint of each. Each takes the options of the run, and returns a result.
"""

import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask_ml.wrappers import ParallelPostFit
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import dfeatsel


def _table(n_rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    return X.assign(flag=rng.integers(2, size=n_rows)), rng.normal(size=n_rows)


def _best_one(model, run, scoring=None, cv=2):
    return dfeatsel.SequentialFeatureSelector(
        model, n_features_to_select=1, scoring=scoring, cv=cv, **run
    )


def categories_passed_through(run):
    X, _ = _table()
    codes = np.random.default_rng(1).integers(12, size=len(X))
    steps = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    trees = HistGradientBoostingRegressor(max_iter=5, max_depth=1)
    model = make_pipeline(steps.set_output(transform="pandas"), trees)
    return _best_one(model, run).fit(X.assign(c=pd.Categorical(codes)), codes % 2 * 1.0).result_


def _constrained(constraints, run):
    X, _ = _table()
    model = XGBRegressor(n_estimators=5, max_depth=2, monotone_constraints=constraints)
    return _best_one(model, run).fit(X, X.a - 3 * X.b).result_


def constraints_for_the_first_column(run):
    return _constrained((1,), run)


def constraints_for_every_column(run):
    return _constrained((1, 0, 0, 0), run)


def weights_and_groups(run):
    X, noise = _table()
    selector = _best_one(make_pipeline(StandardScaler(), Ridge()), run, cv=GroupKFold(2))
    return selector.fit(X, X.a + noise, groups=X.index % 9, sample_weight=np.exp(X.b)).result_


def _dask_text(run, **dtypes):
    X = pd.DataFrame({"kind": ["u", "v"] * 30, "b": np.sin(np.arange(60.0))})
    steps = make_column_transformer(
        (OneHotEncoder(), make_column_selector(**dtypes)),
        ("passthrough", make_column_selector(dtype_include="number")),
    )
    selector = _best_one(make_pipeline(steps, Ridge()), run)
    # pandas 3 warns that `object` will stop selecting text.
    with warnings.catch_warnings(action="ignore"):
        return selector.fit(dd.from_pandas(X, 2), 2.0 * (X.kind == "v") + 0.1 * X.b).result_


def dask_text_selected_as_object(run):
    return _dask_text(run, dtype_include=object)


def dask_text_selected_as_no_number(run):
    return _dask_text(run, dtype_exclude="number")


def _with_routing(make_model, run):
    X, _ = _table()
    with config_context(enable_metadata_routing=True):
        selector = _best_one(make_model(), run, "r2")
        return selector.fit(X, X.a + X.a**2, sample_weight=np.exp(X.a)).result_


def weights_declined(run):
    return _with_routing(lambda: Ridge(30).set_fit_request(sample_weight=False), run)


def weights_declined_inside_a_search(run):
    def search():
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        return GridSearchCV(ridge, {"alpha": [1, 100, 1e4]}, cv=2)

    return _with_routing(search, run)


def dask_ml_scoring(run):
    X, noise = _table()
    model = ParallelPostFit(LogisticRegression(), scoring="f1")
    return _best_one(model, run).fit(X, (X.a + noise > 1.5).astype(int)).result_


def _lightgbm():
    X, noise = _table()
    return LGBMClassifier(n_estimators=20, verbose=-1), X, 2 * X.flag + 0.5 * X.a + noise > 1


def lightgbm_importances(run):
    model, X, y = _lightgbm()
    return dfeatsel.feature_importance(X, y, "model", estimator=model, **run)


def lightgbm_scores(run):
    model, X, y = _lightgbm()
    return _best_one(model, run).fit(X, y).result_


def _huge_cell():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = 2 * X[:, 0] + X[:, 1] + rng.logistic(size=500) > 0
    X[np.flatnonzero(y)[-1], 0] = 1e13
    return make_pipeline(StandardScaler(), LogisticRegression()), X, y


def logistic_with_a_huge_cell(run):
    model, X, y = _huge_cell()
    return _best_one(model, run, "roc_auc", 5).fit(X, y).result_


def streamed_logistic_with_a_huge_cell(run):
    model, X, y = _huge_cell()
    with dask.config.set({"dfeatsel.load-limit": 1}):
        return _best_one(model, run, "roc_auc", 5).fit(da.from_array(X, (250, 3)), y).result_


def streamed_permutation_with_a_huge_cell(run):
    model, X, y = _huge_cell()
    with dask.config.set({"dfeatsel.load-limit": 1}):
        table = da.from_array(X, (250, 3))
        return dfeatsel.feature_importance(table, y, "permutation", estimator=model, **run)


def recoded_categories(run):
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=400)
    X = pd.DataFrame({"b": rng.choice([-1.0, 1.0], 400)})
    X["kind"] = pd.Categorical.from_codes(codes, list("uvwx"))
    y = 5 * X.b + 3 * (codes == 2) * (X.b > 0)
    model = XGBRegressor(n_estimators=100, max_depth=2, enable_categorical=True, n_jobs=1)
    rows = ((codes > 0) & (X.b < 0)) | ((codes == 1) & (X.b > 0))
    test = X[rows].assign(kind=lambda frame: frame.kind.cat.remove_unused_categories())
    return dfeatsel.permutation_importance(
        model.fit(X, y), test, y[rows], n_repeats=150, scoring="neg_mean_absolute_error", **run
    )


WRONG = [
    categories_passed_through,
    constraints_for_the_first_column,
    dask_text_selected_as_object,
    weights_declined,
    weights_declined_inside_a_search,
    dask_ml_scoring,
    lightgbm_importances,
    logistic_with_a_huge_cell,
    streamed_logistic_with_a_huge_cell,
    streamed_permutation_with_a_huge_cell,
    recoded_categories,
]
RIGHT = [
    constraints_for_every_column,
    weights_and_groups,
    dask_text_selected_as_no_number,
    lightgbm_scores,
]


def run_case(case, checkpoint):
    """The result, and all the numbers in it."""
    result = case({"checkpoint": checkpoint, "random_state": 0, "n_jobs": 1})
    is_selection = isinstance(result, dfeatsel.SelectionResult)
    blocks = [result.evaluations["score"].to_numpy() if is_selection else result.importances]
    return result, np.concatenate([block.ravel() for block in blocks]).tolist()
