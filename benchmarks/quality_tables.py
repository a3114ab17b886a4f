"""The tables of the quality benchmark. Text is given as codes, so that every method can take it."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets

from benchmarks.tables import real, real_path
from dfeatsel.data.reading import read_table


def _split(frame, target, drop=()):
    X = frame.drop(columns=[target, *drop])
    for name in X.select_dtypes(exclude="number"):
        X[name] = pd.factorize(X[name], sort=True)[0]
    return X.astype(float), frame[target]


def _classes(frame, target, drop=()):
    X, y = _split(frame, target, drop)
    return X, pd.factorize(y, sort=True)[0]


def _numbers(frame, target, drop=(), scale=lambda y: y):
    X, y = _split(frame, target, drop)
    return X, scale(y.to_numpy(float))


def _bundled(load):
    X, y = load(return_X_y=True)
    return pd.DataFrame(X).add_prefix("x"), y


def widened(load, n_columns):
    """Add columns as a feature store does: noise, noisy copies and products, in equal parts."""
    X, y = load()
    rng = np.random.default_rng(0)
    standard = ((X - X.mean()) / X.std()).fillna(0).to_numpy()
    added = {}
    for number in range(n_columns - X.shape[1]):
        a, b = standard[:, rng.choice(X.shape[1], 2, replace=False)].T
        noise = rng.normal(size=len(X))
        kinds = {"noise": noise, "copy": a + rng.uniform(0.3, 1) * noise, "product": a * b}
        kind = [*kinds][number % 3]
        added[f"{kind}{number}"] = kinds[kind]
    X = pd.concat([X, pd.DataFrame(added, X.index)], axis=1)
    return X.iloc[:, rng.permutation(n_columns)], y


def generated(n_rows, seed, classify):
    """Twenty correlated columns, twelve of which act, by falling amounts and in several ways."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20)) + 0.5 * rng.normal(size=(n_rows, 1))
    X[:, 1::5] = X[:, 1::5] > 1
    X[:, 2::5] = X[:, 2::5].round()
    shapes = [np.tanh, np.abs, lambda x: x, lambda x: np.sin(2 * x)]
    terms = [shapes[rng.integers(4)](X[:, at]) for at in range(10)] + [X[:, 10] * (X[:, 11] - 0.2)]
    signal = sum(0.8**at * (t - t.mean()) / t.std() for at, t in enumerate(rng.permutation(terms)))
    y = rng.random(n_rows) < expit(signal - 2) if classify else signal + rng.normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x"), y * 1


def ames():
    return _numbers(real("ames.csv"), "SalePrice", ["Id"], np.log)


def ames_dummies():
    frame = pd.get_dummies(real("ames.csv"), dtype=float)
    return _numbers(frame, "SalePrice", ["Id"], np.log)


def king_county():
    return _numbers(real("kc_house.csv"), "price", ["id", "date"], np.log)


def adult():
    return _classes(real("adult.csv.gz")[:24_000], "income")


def bikeshare():
    return _numbers(real("bikeshare.csv.gz"), "bikers", ["casual", "registered"])


def bank():
    return _classes(read_table(real_path("as_published/bank.csv")), "y")


def seoul():
    frame = read_table(real_path("as_published/SeoulBikeData.csv"))
    return _numbers(frame, "Rented Bike Count", ["Date"])


def _real_classes(name, target, drop=()):
    return lambda: _classes(real(name), target, drop)


# The constants of AutoSelector were chosen on these.
TUNING = {
    "Ames": ames,
    "Caravan": _real_classes("caravan.csv", "CARAVAN", ["ORIGIN"]),
    "Madelon": _real_classes("madelon.csv.gz", "y"),
    "Polish": _real_classes("polish.csv.gz", "bankrupt"),
    "King County, widened": partial(widened, king_county, 200),
    "Adult, widened": partial(widened, adult, 200),
    "Digits": partial(_bundled, datasets.load_digits),
    "Generated classes, widened": partial(widened, partial(generated, 200_000, 0, True), 400),
}
# These had no part in that choice.
UNTOUCHED = {
    "Ames as dummies": ames_dummies,
    "Bikeshare, widened": partial(widened, bikeshare, 100),
    "Bank, widened": partial(widened, bank, 100),
    "Seoul bikes, widened": partial(widened, seoul, 300),
    "Mammography, widened": partial(
        widened, _real_classes("mammography.csv.gz", "calcification"), 60
    ),
    "Breast cancer, widened": partial(widened, partial(_bundled, datasets.load_breast_cancer), 120),
    "Generated numbers, widened": partial(widened, partial(generated, 150_000, 1, False), 400),
}
