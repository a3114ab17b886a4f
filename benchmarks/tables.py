"""The tables that benchmarks run on. Real ones come from the folder in DFEATSEL_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification, make_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale

MADELON_RELEVANT = [
    f"V{number}"
    for number in (
        *(29, 49, 65, 106, 129, 154, 242, 282, 319, 337),
        *(339, 379, 434, 443, 452, 454, 456, 473, 476, 494),
    )
]


class MissingTable(Exception):
    pass


def real_path(name):
    path = Path(os.environ.get("DFEATSEL_DATA", "")) / name
    if not path.exists():
        raise MissingTable(f"needs {name} in DFEATSEL_DATA")
    return path


def real(name):
    return pd.read_csv(real_path(name))


def caravan():
    frame = real("caravan.csv").drop(columns="ORIGIN")
    y = frame.pop("CARAVAN")
    return pd.DataFrame(scale(frame.astype(float)), columns=frame.columns), y


def ames():
    X = real("ames.csv").drop(columns="Id")
    return X, X.pop("SaleCondition") == "Normal"


def king_county():
    frame = real("kc_house.csv")
    X = frame.drop(columns=["id", "date", "zipcode"]).assign(year=frame["date"].str[:4].astype(int))
    return X, X.pop("price")


def madelon():
    X = real("madelon.csv.gz")[:2000]
    return X, X.pop("y")


def adult(n_rows):
    X = real("adult.csv.gz")[:n_rows]
    return X.iloc[:, :-1], X.iloc[:, -1].str.contains(">")


def classes(n_rows, n_columns, n_classes=2):
    X, y = make_classification(
        n_rows, n_columns, n_informative=6, n_redundant=0, n_classes=n_classes, random_state=7
    )
    return scale(X), y


def numbers(n_rows, n_columns):
    return make_regression(n_rows, n_columns, n_informative=8, noise=20, random_state=7)


def word_counts(n_rows, n_columns):
    """Sparse, with one cell in fifty filled."""
    rng = np.random.default_rng(7)
    X = sparse.random(n_rows, n_columns, 0.02, "csr", rng=rng)
    X.data = np.ceil(3 * X.data)
    signal = X[:, :20] @ rng.normal(size=20)
    return X, (signal + rng.normal(scale=0.5, size=n_rows) > 0) * 1


def mixed_pipeline(model, X, names=None):
    """Impute, scale and one-hot encode the named columns of X."""
    numeric = set(X.select_dtypes("number"))
    names = list(X) if names is None else names
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    dummies = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    branches = [
        ("numbers", scaled, [name for name in names if name in numeric]),
        ("categories", dummies, [name for name in names if name not in numeric]),
    ]
    return make_pipeline(ColumnTransformer(branches), model)
