"""With no `scoring`, a ranker is scored by its mean NDCG over the queries."""

import numpy as np
import pytest
from catboost import CatBoostRanker
from lightgbm import LGBMRanker
from sklearn import clone
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold
from xgboost import XGBRanker

from dfeatsel import RFE
from dfeatsel.scoring.ranking import ndcg
from tests.helpers import select


class Echo:
    def predict(self, X):
        return X


def by_query(y, scores, queries):
    return [ndcg_score([y[queries == q]], [scores[queries == q]]) for q in np.unique(queries)]


@pytest.mark.parametrize("seed", range(5))
def test_ndcg_is_scikit_learns_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    queries = rng.permutation(np.repeat(np.arange(8), rng.integers(2, 7, 8)))
    y, scores = rng.integers(0, 3, (2, len(queries)))
    y[queries == 0], weights = 0, rng.random(8)
    expected = np.average(by_query(y, scores, queries), weights=weights)
    assert ndcg(Echo(), scores, y, queries, weights[queries]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LGBMRanker(n_estimators=5, verbose=-1, min_child_samples=5, n_jobs=1), "group"),
        (XGBRanker(n_estimators=5, random_state=0, n_jobs=1), "qid"),
        (
            CatBoostRanker(5, depth=3, verbose=0, allow_writing_files=False, random_state=0),
            "group_id",
        ),
    ],
    ids=["LightGBM", "XGBoost", "CatBoost"],
)
def test_a_ranker_needs_no_scoring(model, name, X, noise):
    y, queries = np.digitize(X.c + noise, [0, 1]), np.arange(len(X)) // 10

    def params(rows):
        return {name: [10] * (len(rows) // 10) if name == "group" else queries[rows]}

    expected = []
    for train, test in GroupKFold(2).split(X, y, queries):
        fitted = clone(model).fit(X[["c"]].iloc[train], y[train], **params(train))
        expected.append(
            np.mean(by_query(y[test], fitted.predict(X[["c"]].iloc[test]), queries[test]))
        )
    everything = params(np.arange(len(X)))
    result = select(model, X, y, fit_params=everything, cv=2, n_jobs=1)
    assert (result.selected, result.scoring) == (["c"], "ndcg")
    assert result.score == pytest.approx(np.mean(expected))
    assert result.baseline_score < result.score
    selector = RFE(model, n_features_to_select=1, n_jobs=1).fit(X, y, **everything)
    assert selector.result_.selected == ["c"]
    expected = np.mean(by_query(y, selector.predict(X), queries))
    assert selector.score(X, y, groups=queries) == pytest.approx(expected)
