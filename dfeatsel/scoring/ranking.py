"""The default score of a ranker, whose own `score` is absent or cannot be told the queries."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from dfeatsel.core.arrays import Floats, Indices


def is_ranker(estimator: Any) -> bool:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    names = {kind.__name__ for kind in type(estimator).__mro__}
    return not names.isdisjoint({"XGBRanker", "LGBMRanker", "CatBoostRanker"})


def ndcg(model: Any, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> float:
    """The mean over queries of scikit-learn's `ndcg_score`. A query has its rows' mean weight."""
    if groups is None:
        raise ValueError(
            "A ranker is scored by query: pass each row's query as groups, or scoring."
        )
    relevance = np.asarray(y, float)
    if relevance.min() < 0:
        raise ValueError("NDCG needs labels that are not negative. Pass another scoring.")
    queries = pd.factorize(np.asarray(groups))[0]
    found = _discounted_gains(queries, relevance, np.asarray(model.predict(X), float))
    ideal = _discounted_gains(queries, relevance, relevance)
    shares = np.divide(found, ideal, out=np.zeros(len(ideal)), where=ideal > 0)
    weights = None if sample_weight is None else _means(queries, sample_weight)
    return float(np.average(shares, weights=weights))


def _discounted_gains(queries: Indices, relevance: Floats, scores: Floats) -> Floats:
    """Each query's DCG. Rows that tie share their gains, so their order does not matter."""
    order = np.lexsort((-scores, queries))
    queries, scores = queries[order], scores[order]
    ranks = np.arange(len(queries)) - np.searchsorted(queries, queries)
    ties = np.cumsum((ranks == 0) | (scores != np.roll(scores, 1))) - 1
    return np.bincount(queries, _means(ties, relevance[order])[ties] / np.log2(ranks + 2))


def _means(labels: Indices, values: Any) -> Floats:
    return np.bincount(labels, values) / np.bincount(labels)
