"""Races against other libraries and plain loops, and ways to compare the answers."""

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import spearmanr
from sklearn import inspection
from sklearn.model_selection import cross_val_score

from benchmarks.workload import Command, Race
from dfeatsel import SequentialFeatureSelector, permutation_importance


def positions(selector):
    return np.flatnonzero(selector.get_support()).tolist()


def overlap(ours, theirs):
    if set(ours) == set(theirs):
        return "same"
    return f"{len(set(ours) & set(theirs))} shared, of {len(ours)} and {len(theirs)}"


def correlation(ours, theirs):
    pearson, spearman = np.corrcoef(ours, theirs)[0, 1], spearmanr(ours, theirs).statistic
    return f"r = {pearson:.3f}, rank r = {spearman:.2f}"


def largest_gap(ours, theirs):
    return f"within {np.abs(ours - theirs).max():.0e}"


def compare_paths(ours, theirs):
    """Flat stretches of a path are decided by the peer's solver tolerance, so report the gap."""
    sizes = sorted(ours.keys() & theirs.keys())
    n_same = sum(ours[size][0] == theirs[size][0] for size in sizes)
    gap = max(abs(ours[size][1] - theirs[size][1]) for size in sizes)
    subsets = "same" if n_same == len(sizes) else f"same at {n_same} of {len(sizes)} sizes"
    return f"{subsets}; scores within {gap:.0e}"


def our_search(model, X, y, n, fit_params=None, **options):
    def search():
        selector = SequentialFeatureSelector(model, n_features_to_select=n, **options)
        steps = selector.fit(X, y, **(fit_params or {})).result_.steps
        return {len(subset): (subset, scores.mean()) for subset, scores in steps}

    return search


def against_mlxtend(model, X, y, n, direction="forward", command=None, **options):
    def mlxtend():
        from mlxtend.feature_selection import SequentialFeatureSelector as Peer

        peer = Peer(model, n, forward=direction == "forward", n_jobs=-1, **options)
        subsets = peer.fit(X if hasattr(X, "nnz") else np.asarray(X), np.asarray(y)).subsets_
        return {k: (found["feature_idx"], found["avg_score"]) for k, found in subsets.items()}

    ours = our_search(model, X, y, n, direction=direction, **options)
    method = "floating_" * options.get("floating", False) + direction
    scoring = f"--scoring {options['scoring']}" if "scoring" in options else ""
    arguments = f"select --method {method} --n-features {n} {scoring} {command}"
    return Race(ours, {"mlxtend": mlxtend}, compare_paths, command and Command(X, y, arguments))


def forward_loop(model_for, X, y, n, **options):
    """Forward search over a DataFrame, for what other selectors refuse."""

    def score(names):
        return cross_val_score(model_for(names), X[names], y, **options).mean()

    def loop():
        path, chosen = {}, []
        for size in range(1, n + 1):
            offers = [[*chosen, name] for name in X if name not in chosen]
            scores = Parallel(-1)(delayed(score)(names) for names in offers)
            chosen = offers[np.argmax(scores)]
            path[size] = tuple(sorted(map(X.columns.get_loc, chosen))), max(scores)
        return path

    return {"a joblib loop": loop}


def permutation_race(model, X, y, scoring=None, n_repeats=20):
    options = {"n_repeats": n_repeats, "scoring": scoring, "random_state": 0}

    def peer():
        return inspection.permutation_importance(model, X, y, n_jobs=-1, **options).importances_mean

    return Race(
        lambda: permutation_importance(model, X, y, **options).importances_mean,
        {"scikit-learn": peer},
        correlation,
    )
