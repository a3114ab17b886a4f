"""Tables, options and the assertion with which property tests hold an engine to refit."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from dfeatsel import (
    permutation_importance,
)
from tests.engines.serving import mostly_served
from tests.helpers import scores_by_subset, select

SEEDS = st.integers(0, 2**30)


DIRECTIONS = st.sampled_from(["forward", "backward"])


SPLITTERS = st.sampled_from(
    [3, KFold(2, shuffle=True), ShuffleSplit(2, test_size=0.3), TimeSeriesSplit(2, test_size=25)]
)


QUIRKS = {
    "copy": lambda X, rng: X.assign(e=X.a),
    "sum": lambda X, rng: X.assign(d=X.a - 2 * X.b),
    "constant": lambda X, rng: X.assign(c=0.1),
    "rare": lambda X, rng: X.assign(b=(X.index == 5) * 1.0),
    "few values": lambda X, rng: X.assign(a=X.a.round(), c=X.c.round()),
    "near copy": lambda X, rng: X.assign(c=X.b + 10.0 ** -rng.integers(1, 5) * X.c),
}


UNITS = {
    "huge": lambda X, rng: X.assign(b=X.b * 10.0 ** rng.integers(3, 10)),
    "tiny": lambda X, rng: X.assign(a=X.a * 10.0 ** -rng.integers(3, 10)),
    "offset": lambda X, rng: X.assign(e=X.e + 1e4),
}


def make_table(seed, quirks, n_rows=120):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    signals = X.to_numpy() @ rng.normal(size=(5, 4)) + rng.normal(size=(n_rows, 4))
    for quirk in quirks:
        X = (QUIRKS | UNITS)[quirk](X, rng)
    return X, signals, rng


def draw_options(data, X, rng):
    weights = rng.integers(0, 4, len(X)) * rng.uniform(0.5, 1, len(X))
    return {
        "direction": data.draw(DIRECTIONS),
        "floating": data.draw(st.booleans()),
        "cv": data.draw(SPLITTERS),
        "fit_params": {"sample_weight": weights} if data.draw(st.booleans()) else None,
        "feature_groups": data.draw(st.sampled_from([None, {"ad": ["a", "d"]}])),
        "random_state": 0,
    }


def with_categories(X, rng):
    levels = rng.choice(list("uvwxyz"), len(X))
    levels[3] = "q"
    return X.assign(f=rng.choice(["p", "q"], len(X)), g=levels)


def assert_matches_refit(model, X, y, engine, tolerance, **options):
    with mostly_served():
        fast = select(model, X, y, "best", **options)
    assert fast.engine == engine, fast.engine_reason
    ours = scores_by_subset(fast)
    theirs = scores_by_subset(select(model, X, y, "best", engine="refit", **options))
    assert len(ours.keys() & theirs.keys()) > 4
    for subset in ours.keys() & theirs.keys():
        np.testing.assert_allclose(
            ours[subset], theirs[subset], rtol=tolerance, atol=tolerance, err_msg=str(subset)
        )


def permuted_both_ways(model, X, y, **options):
    fast, slow = (
        permutation_importance(model, X, y, random_state=0, n_jobs=1, engine=engine, **options)
        for engine in ("auto", "refit")
    )
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-7)
    return fast.engine
