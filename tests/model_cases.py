"""The models of the contract suite. Each is written by hand for any list of columns, `c`.

dfeatsel gets only the one for all the columns. To add a case, add a line to `CASES`.
"""

# ruff: noqa: E501

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

COLUMNS = ["a", "b", "kind", "c"]
N_ROWS = 120


def make_table(kind="codes", seed=0):
    """`kind` is a category, stored as "codes", "category" or "text". Every column matters."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 4)), columns=COLUMNS)
    codes = rng.permutation(np.arange(N_ROWS) % 6)
    effect = np.array([2, -2, 1.5, -1, 2.5, -3])[codes]
    y = X.a - 2 * X.b + effect + X.c + X.b * X.c + rng.normal(scale=0.1, size=N_ROWS)
    levels = pd.Series(np.array(list("uvwxyz"))[codes])
    stored = {"codes": codes, "text": levels, "category": levels.astype("category")}
    return X.assign(kind=stored[kind]), y.to_numpy()


@dataclass(frozen=True)
class Case:
    model: Callable
    # The extra arguments of `fit`, for the same columns and some rows.
    fit: Callable = lambda c, rows: {}
    kind: str = "codes"
    classes: bool = False
    # Whether the fitted model has importances of its own, one per column.
    importances: bool = True
    # Other names for the columns, in order, or "array" for none. The model by hand sees `COLUMNS`.
    names: object = None


def among(c, *names):
    return [name for name in names if name in c]


def at(c, *names):
    return [c.index(name) for name in among(c, *names)]


def each(c, default=0, **values):
    return [values.get(name, default) for name in c]


def only(c, **values):
    return {name: value for name, value in values.items() if name in c}


def hist(**params):
    return HistGradientBoostingRegressor(
        max_iter=3, learning_rate=0.5, min_samples_leaf=3, **params
    )


def xgb(kind=XGBRegressor, **params):
    return kind(n_estimators=3, max_depth=3, learning_rate=0.5, n_jobs=1, random_state=0, **params)


def lgbm(kind=LGBMRegressor, **params):
    small = {"min_child_samples": 3, "min_data_per_group": 2, "cat_smooth": 1, "num_leaves": 6}
    return kind(
        n_estimators=3, learning_rate=0.5, n_jobs=1, random_state=0, verbose=-1, **small, **params
    )


def branches(*parts, remainder="passthrough", pandas=False, **options):
    """A ColumnTransformer from (step, columns) pairs."""
    named = [(f"part{number}", *part) for number, part in enumerate(parts)]
    transformer = ColumnTransformer(named, remainder=remainder, **options)
    return transformer.set_output(transform="pandas") if pandas else transformer


def dummies():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


TEXT = make_column_selector(dtype_exclude="number")

# fmt: off
CASES = {
    "columns by name": Case(lambda c: make_pipeline(branches((dummies(), among(c, "kind")), (StandardScaler(), among(c, "c", "a"))), Ridge()), kind="text"),
    "columns by position": Case(lambda c: make_pipeline(branches((dummies(), at(c, "kind"))), Ridge()), names="array"),
    "columns by selector": Case(lambda c: make_pipeline(branches((dummies(), TEXT)), LogisticRegression(solver="newton-cholesky", tol=1e-10)), kind="text", classes=True),
    "hist, categories by position": Case(lambda c: hist(categorical_features=at(c, "kind") or None), importances=False),
    "xgboost, category dtype": Case(lambda c: xgb(enable_categorical=True), kind="category"),
    "xgboost, monotone by name": Case(lambda c: xgb(monotone_constraints=only(c, a=1, b=1))),
    "xgboost, monotone tuple": Case(lambda c: xgb(monotone_constraints=tuple(each(c, b=1)))),
    "lightgbm, category dtype": Case(lambda c: lgbm(), kind="category"),
}
# fmt: on
