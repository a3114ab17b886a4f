"""Selection by trying to do without each feature."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from dfeatsel import PruningSelector

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


@pytest.mark.parametrize(("rerank", "patience"), [(False, None), (True, 1), (True, None)])
def test_pruning_matches_a_plain_loop(rerank, patience):
    X, y = DIABETES

    def score(names):
        return cross_val_score(LinearRegression(), X[names], y).mean()

    def least_important_first(names):
        return [names[at] for at in np.abs(LinearRegression().fit(X[names], y).coef_).argsort()]

    kept, changes = list(X), {}
    order = least_important_first(kept)
    while untried := [name for name in order if name not in changes]:
        without = [name for name in kept if name != untried[0]]
        changes[untried[0]] = score(without) - score(kept)
        if changes[untried[0]] >= -0.003:
            kept, order = without, least_important_first(without) if rerank else order
        elif patience:
            break
    options = {"method": "model", "tol": 0.003, "rerank": rerank, "patience": patience}
    selector = PruningSelector(LinearRegression(), **options).fit(X, y)
    assert selector.result_.selected == kept
    assert selector.score_changes_["score_change"].to_dict() == pytest.approx(changes)


def test_pruning_by_default_keeps_the_signal_and_may_keep_nothing(X, noise):
    selector = PruningSelector(LinearRegression(), random_state=0)
    assert selector.fit(X, X.a + X.c + noise).result_.selected == ["a", "c"]
    assert selector.set_params(tol=0.05).fit(X, noise).result_.selected == []
