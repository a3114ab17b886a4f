"""The default method beside its peers: the score kept, the columns kept, and the wait.

Run `python -m benchmarks.default_quality`. Each method selects on two thirds of the rows. A judge
that belongs to no method then learns from the selected columns, and is scored on the other third.
"""

import argparse
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.quality_tables import TUNING, UNTOUCHED
from benchmarks.timing import print_table
from dfeatsel import AutoSelector

# Tables with fewer cells are averaged over three splits, and larger ones are the large tables.
SMALL, LARGE = 1_500_000, 50_000_000


def classifies(y):
    return y.dtype.kind != "f"


def split(X, y, share, seed):
    stratify = y if classifies(y) else None
    return train_test_split(X, y, test_size=share, random_state=seed, stratify=stratify)


def booster(y, **params):
    kind = lightgbm.LGBMClassifier if classifies(y) else lightgbm.LGBMRegressor
    return kind(verbose=-1, **params)


def skill(X, X_test, y, y_test):
    """The share of the no-feature model's log loss or squared error that the judge removes."""
    if not X.shape[1]:
        return 0.0
    guesses = []
    for seed in range(3):
        train, stop, y_train, y_stop = split(X, y, 0.15, seed)
        sampling = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.7}
        model = booster(y, n_estimators=1000, num_leaves=24, learning_rate=0.06, **sampling)
        stopping = {
            "eval_set": [(stop, y_stop)],
            "callbacks": [lightgbm.early_stopping(30, False, False)],
        }
        model.set_params(random_state=seed).fit(train, y_train, **stopping)
        guesses.append((model.predict_proba if classifies(y) else model.predict)(X_test))
    loss = log_loss if classifies(y) else mean_squared_error
    nothing = np.bincount(y) / len(y) if classifies(y) else y.mean()
    return 1 - loss(y_test, np.mean(guesses, axis=0)) / loss(y_test, [nothing] * len(y_test))


def auto(X, y, seed):
    return AutoSelector(random_state=seed).fit(X, y).support_


def catboost(X, y, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    train, test, y_train, y_test = split(X, y, 0.25, 0)
    kind = CatBoostClassifier if classifies(y) else CatBoostRegressor
    found = kind(200, border_count=64, random_seed=0, allow_writing_files=False).select_features(
        train,
        y_train,
        eval_set=(test, y_test),
        features_for_select=range(X.shape[1]),
        num_features_to_select=1,
        steps=8,
        train_final_model=False,
        logging_level="Silent",
    )
    graph = found["loss_graph"]
    n_removed = graph["removed_features_count"][np.argmin(graph["loss_values"])]
    return ~np.isin(range(X.shape[1]), found["eliminated_features"][:n_removed])


def powershap(X, y, seed):
    from powershap import PowerShap

    selector = PowerShap(booster(y), automatic=True, show_progress=False)
    return selector.fit(pd.DataFrame(X).add_prefix("x"), y).get_support()


def rfecv(X, y, seed):
    from sklearn.feature_selection import RFECV

    model = booster(y, importance_type="gain", n_jobs=1)
    return RFECV(model, step=0.1, n_jobs=-1).fit(X, y).support_


METHODS = {"AutoSelector": auto, "CatBoost": catboost, "powershap": powershap, "RFECV": rfecv}


def measure(load, methods, n_splits):
    """The table's shape, and for each method the mean columns, skill and seconds."""
    X, y = load()
    X, rows = X.to_numpy(), []
    for seed in range(n_splits if X.size < SMALL else 1):
        train, test, y_train, y_test = split(X, y, 1 / 3, seed)
        for name in ["all", *methods]:
            # The other peers take hours on the large tables.
            if X.size > LARGE and name in ("powershap", "RFECV"):
                continue
            started = time.perf_counter()
            kept = METHODS[name](train, y_train, seed) if name in METHODS else slice(None)
            seconds = time.perf_counter() - started
            kept_skill = skill(train[:, kept], test[:, kept], y_train, y_test)
            rows.append((name, train[:, kept].shape[1], kept_skill, seconds))
    found = pd.DataFrame(rows, columns=["method", "columns", "skill", "seconds"])
    return train.shape, found.groupby("method").mean()


def compare(tables, methods, n_splits):
    ratios = {}

    def cells(name):
        (n_rows, n_columns), found = measure(tables[name], methods, n_splits)
        row = [f"{name}, {n_rows:,} x {n_columns}", f"{found.skill['all']:.3f}"]
        for method in methods:
            has_run = method in found.index
            row.append("{:.0f}, {:.3f}, {:.3g} s".format(*found.loc[method]) if has_run else "")
        if "CatBoost" in methods:
            own, peer = found.loc["AutoSelector"], found.loc["CatBoost"]
            ratios[name] = (
                own.skill / max(peer.skill, found.skill["all"]),
                own["columns"] / peer["columns"],
                peer.seconds / own.seconds,
            )
            row.append("{:.1%}, {:.2f}, {:.1f}x".format(*ratios[name]))
        return row

    titles = [
        "Table",
        "All columns",
        *methods,
        *["Share, columns, speed"] * ("CatBoost" in methods),
    ]
    print_table(" | ".join(titles), map(cells, tables))
    if ratios:
        shares, columns, speeds = np.array([*ratios.values()]).T
        print(
            f"Share of the better skill: mean {shares.mean():.1%}, worst {shares.min():.1%}. "
            f"Columns against CatBoost: {np.exp(np.log(columns).mean()):.2f}. "
            f"Speed against CatBoost: {np.exp(np.log(speeds).mean()):.1f}x.\n"
        )


def on_noise():
    n_empty = 0
    for seed in range(20):
        rng = np.random.default_rng(500 + seed)
        X = rng.normal(size=[(200, 10), (500, 100), (3000, 30), (80, 500), (20_000, 50)][seed % 5])
        y = rng.normal(size=len(X))
        n_empty += not auto(X, (y > 0.5) * 1 if seed % 2 else y, seed).any()
    print(f"Pure noise: {n_empty} of 20 runs select nothing.")


def on_planted():
    """The effects are independent, so a dropped column costs its share of the signal's variance."""
    shapes = [lambda x: x, np.abs, lambda x: np.sin(2 * x), lambda x: 1.0 * (x > 0.5)]
    n_within, n_false = 0, []
    for seed in range(100):
        rng = np.random.default_rng(5000 + seed)
        X = rng.normal(size=(rng.choice([1000, 2000, 5000, 10_000]), rng.choice([20, 50, 100])))
        sizes = rng.choice([0.7, 0.85, 1]) ** np.arange(rng.integers(3, 11))
        sizes /= np.linalg.norm(sizes)
        terms = np.array([shapes[rng.integers(4)](X[:, at]) for at in range(len(sizes))])
        signal = sizes @ ((terms - terms.mean(1, keepdims=True)) / terms.std(1, keepdims=True))
        if rng.random() < 0.4:
            y = (rng.random(len(X)) < expit(2 * signal)) * 1
        else:
            y = signal + rng.choice([0.5, 1]) * rng.normal(size=len(X))
        real, false = np.split(auto(X, y, seed), [len(sizes)])
        n_within += np.square(sizes)[~real].sum() <= 0.005
        n_false.append(false.sum())
    print(
        f"Planted signals: in {n_within} of 100 tables the true loss is within 0.5% of the signal. "
        f"A selection holds {np.mean(n_false):.2f} columns of noise on average."
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.default_quality", description=__doc__)
    parser.add_argument("names", nargs="*", help="starts of tables' names, 'noise' or 'planted'")
    parser.add_argument("--peers", nargs="*", default=[*METHODS][1:], choices=[*METHODS][1:])
    parser.add_argument("--splits", type=int, default=3, help="for the small tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    starts = tuple(options.names or [""])
    # The first call pays for the imports.
    auto(np.eye(30), np.arange(30.0), 0)
    for title, tables in {"Tuning tables": TUNING, "Untouched tables": UNTOUCHED}.items():
        if chosen := {name: load for name, load in tables.items() if name.startswith(starts)}:
            print(f"{title}: columns, skill and seconds.\n")
            compare(chosen, ["AutoSelector", *options.peers], options.splits)
    for name, check in {"noise": on_noise, "planted": on_planted}.items():
        if name.startswith(starts):
            check()


if __name__ == "__main__":
    main()
