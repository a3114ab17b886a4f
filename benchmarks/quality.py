"""Which method finds what: true and false picks, held-out score and time.

Run `python -m benchmarks.quality`. Every selection is scored by the same XGBoost model, on rows
that the method never saw.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import dfeatsel as fs
from benchmarks import tables
from benchmarks.timing import timed

N_ROWS, N_COLUMNS, N_SEEDS = 1000, 20, 2


def planted(kind, seed):
    """The table, and the columns that y is made from."""
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(2 * N_ROWS, N_COLUMNS)), rng.normal(size=2 * N_ROWS)
    if kind == "correlated":
        for column in range(1, N_COLUMNS):
            X[:, column] = 0.7 * X[:, column - 1] + 0.51**0.5 * X[:, column]
    a, b, c, d = X[:, ::5].T
    signal = (
        1.5 * a * b + c**2 + np.sin(2 * d)
        if kind == "interacting"
        else a + 0.7 * b - 0.5 * c + 0.3 * d
    )
    relevant = set() if kind == "noise" else set(range(0, N_COLUMNS, 5))
    return pd.DataFrame(X), pd.Series(noise + signal * (kind != "noise")), relevant


def methods(classify):
    linear = make_pipeline(
        StandardScaler(), LogisticRegression() if classify else LinearRegression()
    )
    trees = (XGBClassifier if classify else XGBRegressor)(n_estimators=30, max_depth=3)
    shared = {"cv": 3, "scoring": "roc_auc" if classify else "r2"}
    small = {"n_features_to_select": "parsimonious", **shared}
    forward = fs.SequentialFeatureSelector(linear, patience=3, **small)
    few = fs.SequentialFeatureSelector(linear, n_features_to_select=4, **shared)
    voters = [
        ("forward", forward),
        ("stepwise", fs.StepwiseSelector()),
        ("boruta", fs.BorutaSelector()),
    ]
    return {
        "Boruta": fs.BorutaSelector(),
        "forward, linear": forward,
        "forward, XGBoost": fs.SequentialFeatureSelector(trees, patience=2, **small),
        "backward, linear": fs.SequentialFeatureSelector(linear, direction="backward", **small),
        "best subset up to 4, linear": fs.ExhaustiveFeatureSelector(
            linear, max_features=4, **shared
        ),
        "RFECV, XGBoost": fs.RFECV(trees, step=0.1, **small),
        "pruning, XGBoost": fs.PruningSelector(trees, **shared),
        "stepwise": fs.StepwiseSelector(),
        "stability of forward 4": fs.StabilitySelector(few, n_resamples=20),
        "consensus of three": fs.ConsensusSelector(voters),
        "top 4 by mRMR": fs.ImportanceSelector("mrmr", n_features_to_select=4),
        "top 4 by mutual information": fs.ImportanceSelector("mutual_info", n_features_to_select=4),
    }


def trial(selector, X, y, classify):
    X, X_test, y, y_test = train_test_split(X, y, train_size=min(len(X) // 2, 2000), random_state=0)
    seconds, _ = timed(lambda: selector.set_params(random_state=0).fit(X, y))
    picked, score = selector.result_.selected, 0.5 * classify
    if picked:
        model = (XGBClassifier if classify else XGBRegressor)(max_depth=4, learning_rate=0.1)
        model.fit(X[picked], y)
        if classify:
            score = roc_auc_score(y_test, model.predict_proba(X_test[picked])[:, 1])
        else:
            score = r2_score(y_test, model.predict(X_test[picked]))
    return set(picked), score, seconds


def planted_cell(selector, kind):
    figures = []
    for seed in range(N_SEEDS):
        X, y, relevant = planted(kind, seed)
        picked, score, seconds = trial(selector, X, y, classify=False)
        figures.append((len(picked & relevant), len(picked - relevant), score, seconds))
    return "{:g} / {:g}, {:.2f}, {:.1f} s".format(*np.mean(figures, axis=0))


def real_cell(name, load, classify):
    # On 85 columns, these take minutes.
    if classify and name in (
        "best subset up to 4, linear",
        "consensus of three",
        "pruning, XGBoost",
    ):
        return "not run"
    try:
        picked, score, seconds = trial(methods(classify)[name], *load(), classify)
    except tables.MissingTable:
        return "no data"
    return f"{len(picked)}, {score:.2f}, {seconds:.1f} s"


def guarantees():
    false, bounds, nested = [], [], []
    forward = fs.SequentialFeatureSelector(LinearRegression(), n_features_to_select=4, cv=3)
    for seed in range(10):
        X, y, _ = planted("noise", seed)
        stable = fs.StabilitySelector(forward, n_resamples=20, random_state=seed).fit(X, y)
        false.append(stable.support_.sum())
        bounds.append(stable.false_pick_bound_)
        search = fs.SequentialFeatureSelector(LogisticRegression(), n_features_to_select=5)
        X, y = X[:100], np.arange(100) % 2
        nested.append((search.fit(X, y).result_.score, fs.nested_score(search, X, y).mean))
    own, honest = np.mean(nested, axis=0)
    print(
        f"\nOn ten tables of noise, stability selection made {np.mean(false):.1f} false picks on "
        f"average, against a bound of {np.mean(bounds):.1f}. With 100 rows, forward search "
        f"reported accuracy {own:.2f}, and nested_score {honest:.2f}."
    )


def main():
    warnings.simplefilter("ignore")
    kinds = "independent", "correlated", "interacting", "noise"
    real = {"King County": (tables.king_county, False), "Caravan": (tables.caravan, True)}
    print(
        "| method |",
        " | ".join([*kinds, *real]),
        "|\n" + "|---" * (1 + len(kinds) + len(real)) + "|",
    )
    for name, selector in methods(classify=False).items():
        cells = [planted_cell(selector, kind) for kind in kinds]
        cells += [real_cell(name, *table) for table in real.values()]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    guarantees()


if __name__ == "__main__":
    main()
