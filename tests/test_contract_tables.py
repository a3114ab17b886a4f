"""Same table, same answer: however it is given, and wherever the work runs.

A table, a way in, a place or a method is added by one line in its dict. By default a share of the
combinations runs, in which each method, way in and place has many turns. DFEATSEL_THOROUGH=1 runs
them all. Only public names are used, so this holds however the code moves.
"""

import itertools
import os
import threading
import time
from contextlib import contextmanager, nullcontext
from functools import cache

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import dfeatsel as fs
from dfeatsel.importance import ConditionalPermutation, Permutation

IS_THOROUGH = bool(os.environ.get("DFEATSEL_THOROUGH"))
N_ROWS = 160
CV = KFold(2)


def numbers(n_columns):
    """Positive numbers and many zeros, which every way in and every measure can take."""
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 4, (N_ROWS, n_columns)) * (rng.random((N_ROWS, n_columns)) < 0.7)
    X = pd.DataFrame(values).add_prefix("x")
    return X, 3 * X.x1 + 2 * X.iloc[:, -1] + rng.normal(scale=0.3, size=N_ROWS)


def messy():
    X, y = numbers(4)
    kind = np.random.default_rng(1).choice(["u", "v", None], N_ROWS)
    y += 6 * (kind == "v") - 2 * X.x3
    return X.assign(x0=X.x0.mask(X.index % 9 == 0), x3=pd.Series(kind, dtype="str")), y


def encoding(model):
    numeric = SimpleImputer(), make_column_selector(dtype_include="number")
    text = OneHotEncoder(sparse_output=False), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numeric, text), model)


# The target depends on x1 and on the last column.
TABLES = {"numbers": lambda: numbers(4), "wide": lambda: numbers(110), "messy": messy}


def as_dask(X, y):
    frame = dd.from_pandas(X.assign(y=y), 2)
    return frame[list(X)], frame["y"]


def merged(X, y):
    """The features and the target come from two tables, the second in another order."""
    left, right = X.reset_index(), y.rename("y").reset_index()[::-1].reset_index(drop=True)
    frame = dd.from_pandas(left, 2).merge(dd.from_pandas(right, 2), on="index", broadcast=False)
    frame = frame.set_index("index", divisions=[0, N_ROWS // 3, N_ROWS - 1])
    return frame[list(X)], frame["y"]


# A name that ends in "streamed" is given no room to be loaded.
WAYS_IN = {
    "pandas": lambda X, y: (X, y),
    "numpy": lambda X, y: (X.to_numpy(), y.to_numpy()),
    "sparse": lambda X, y: (sparse.csr_array(X.to_numpy()), y.to_numpy()),
    "polars": lambda X, y: (pl.from_pandas(X), pl.from_pandas(y)),
    "dask array": lambda X, y: (da.from_array(X.to_numpy(), 90), da.from_array(y.to_numpy(), 70)),
    "dask": as_dask,
    "dask streamed": as_dask,
    "merged": merged,
    "merged streamed": merged,
}
NUMBERS_ONLY = {"numpy", "sparse", "dask array"}

# With two jobs, dfeatsel chooses between threads and processes by the model and its speed.
PLACES = {
    "inline": {"n_jobs": 1},
    "threads": {"n_jobs": 2},
    "processes": {"n_jobs": 2},
    "sandbox": {"n_jobs": 1, "max_fit_time": 100},
    "cluster": {},
}


def forward(model, **options):
    return fs.SequentialFeatureSelector(model, n_features_to_select=2, cv=CV, **options)


def top_two(method, **options):
    return fs.ImportanceSelector(method, n_features_to_select=2, **options)


def tree():
    return DecisionTreeRegressor(max_depth=4, random_state=0)


# Each is given `m`, which puts a model behind the steps that the table needs.
SELECTORS = {
    "forward": lambda m: forward(m(Ridge())),
    "forward by refit": lambda m: forward(m(tree())),
    "backward": lambda m: forward(m(LinearRegression()), direction="backward"),
    "exhaustive": lambda m: fs.ExhaustiveFeatureSelector(m(Ridge()), max_features=2, cv=CV),
    "rfe": lambda m: fs.RFE(m(Ridge()), n_features_to_select=2, step=0.4),
    "rfecv": lambda m: fs.RFECV(m(Ridge()), step=0.4, cv=CV),
    "pruning": lambda m: fs.PruningSelector(m(Ridge()), method="model", cv=CV),
    "stepwise": lambda m: fs.StepwiseSelector(p_enter=1e-5),
    "boruta": lambda m: fs.BorutaSelector(m(tree()), max_iter=14, alpha=0.2),
    "importance": lambda m: top_two("f_test"),
    "stability": lambda m: fs.StabilitySelector(top_two("pearson"), n_resamples=3),
    "consensus": lambda m: fs.ConsensusSelector([("a", top_two("mrmr")), ("b", top_two("f_test"))]),
}
MEASURES = {
    "permutation": Permutation(n_repeats=1),
    "conditional_permutation": ConditionalPermutation(n_repeats=1),
    **{name: name for name in ["drop_column", "model", "shap", "pearson", "spearman", "f_test"]},
    **{name: name for name in ["chi2", "mutual_info", "mrmr", "lasso", "pca"]},
}
METHODS = [*SELECTORS, *MEASURES]
ON_TABLE = {
    "numbers": METHODS,
    "wide": ["forward", "rfe", "boruta"],
    "messy": ["forward", "permutation", "f_test"],
}
REFUSED_WHEN_STREAMED = {"boruta", "shap", "conditional_permutation"}


@contextmanager
def arranged(way, place, request):
    limit = {"dfeatsel.load-limit": N_ROWS * 8 * 2} if way.endswith("streamed") else {}
    cluster = request.getfixturevalue("three_processes") if place == "cluster" else None
    with dask.config.set(limit), Client(cluster) if cluster else nullcontext():
        yield


def run(table, method, way, options):
    """The names that were chosen, and all the numbers behind the choice."""
    X, y = TABLES[table]()
    prepared = encoding if table == "messy" else lambda model: model
    if method in MEASURES:
        target = (y > y.median()) * 1 if method == "chi2" else y
        estimator = None if method == "chi2" else prepared(Ridge())
        options = {"estimator": estimator, "cv": CV, "random_state": 0, **options}
        found = fs.feature_importance(*WAYS_IN[way](X, target), MEASURES[method], **options)
        return sorted(found.to_frame().index[:2]), np.asarray(found.importances)
    selector = SELECTORS[method](prepared)
    options = {"random_state": 0, **options}
    selector.set_params(**{k: v for k, v in options.items() if k in selector.get_params()})
    given, target = WAYS_IN[way](X, y)
    result = selector.fit(given, target).result_
    kept = selector.transform(given)
    assert type(kept) is type(given)
    assert kept.shape[1] == len(result.selected)
    assert result.failures.empty
    # The order in which subsets are scored depends on the engine.
    scored = result.evaluations.sort_values(["features", "fold"])
    return result.selected, scored["score"].to_numpy(float)


@cache
def expected(table, method):
    return run(table, method, "pandas", PLACES["inline"])


def cases():
    for table, methods in ON_TABLE.items():
        ways = [way for way in WAYS_IN if table != "messy" or way not in NUMBERS_ONLY]
        if IS_THOROUGH:
            yield from itertools.product([table], methods, ways, PLACES)
            continue
        for turn, method in enumerate(methods):
            left_out = ["dask", "merged streamed"] if turn % 2 else ["merged", "dask streamed"]
            yield from ((table, method, way, "inline") for way in ways[1:] if way not in left_out)
        if table == "numbers":
            elsewhere = itertools.product(["threads", "cluster"], methods)
            for (place, method), way in zip(elsewhere, itertools.cycle(ways)):
                yield table, method, way, place


@pytest.mark.parametrize(("table", "method"), [(t, m) for t in ON_TABLE for m in ON_TABLE[t]])
def test_the_answer_from_pandas_is_right(table, method):
    X, _ = TABLES[table]()
    chosen, _ = expected(table, method)
    if method == "pca":
        assert len(chosen) == 2
    elif method in ("rfecv", "pruning"):
        assert {"x1", X.columns[-1]} <= set(chosen)
    else:
        assert chosen == ["x1", X.columns[-1]]


@pytest.mark.parametrize(("table", "method", "way", "place"), list(cases()))
def test_every_method_gives_the_answer_from_pandas(table, method, way, place, request):
    chosen, values = expected(table, method)
    with arranged(way, place, request):
        if way.endswith("streamed") and method in REFUSED_WHEN_STREAMED:
            with pytest.raises(fs.TooLargeError, match="max_rows"):
                run(table, method, way, PLACES[place])
            return
        found, found_values = run(table, method, way, PLACES[place])
    assert found == chosen
    # scikit-learn's Ridge solves sparse input by iterating, to a tolerance of 1e-4.
    tolerance = 1e-3 if way == "sparse" else 1e-7
    np.testing.assert_allclose(found_values, values, rtol=tolerance, atol=tolerance)


def witness(log, pause):
    """A scorer that notes where it ran. It is slow in this process, so that work is sent away."""
    here = os.getpid()

    def score(model, X, y):
        is_main = threading.current_thread() is threading.main_thread()
        where = "elsewhere" if os.getpid() != here else "inline" if is_main else "threads"
        with log.open("a") as file:
            print(where, file=file)
        time.sleep(pause * (os.getpid() == here))
        return -np.mean((model.predict(X) - y) ** 2)

    return score


def ways_and_places():
    # A sandbox is a new Python for each run, which takes seconds.
    in_sandbox = WAYS_IN if IS_THOROUGH else ["merged streamed"]
    pairs = itertools.product(WAYS_IN, PLACES)
    return [(way, place) for way, place in pairs if place != "sandbox" or way in in_sandbox]


@pytest.mark.parametrize(("way", "place"), ways_and_places())
def test_fits_in_every_place_score_as_by_hand(way, place, request, tmp_path):
    X, y = numbers(3)
    # XGBoost lets go of the GIL, and so is fitted on threads. It reads a sparse zero as missing.
    model = XGBRegressor(n_estimators=2, missing=0, n_jobs=1) if place == "threads" else tree()
    pause = {"threads": 0.03, "processes": 0.3}.get(place, 0)
    selector = forward(model, scoring=witness(tmp_path / "log", pause), **PLACES[place])
    with arranged(way, place, request):
        result = selector.set_params(n_features_to_select=1).fit(*WAYS_IN[way](X, y)).result_
    where = place if place in ("inline", "threads") else "elsewhere"
    assert where in (tmp_path / "log").read_text().split()
    for name in X:
        by_hand = cross_val_score(model, X[[name]], y, cv=CV, scoring="neg_mean_squared_error")
        rows = [features == (name,) for features in result.evaluations["features"]]
        np.testing.assert_allclose(result.evaluations["score"][rows], by_hand, rtol=1e-6)
