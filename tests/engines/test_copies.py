"""With the logistic engines, identical columns tie, and so the earlier one is kept."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression

from dfeatsel import RFE, ExhaustiveFeatureSelector, SequentialFeatureSelector
from dfeatsel.engines.logistic.odd_columns import copies

MODEL = LogisticRegression(C=99)


def diabetes_with_copy(name):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    return X.assign(copy=X[name]), y > 140


@pytest.mark.parametrize("name", ["bmi", "bp", "s5"])
def test_subsets_that_differ_only_in_the_copy_tie(name):
    selector = ExhaustiveFeatureSelector(MODEL, max_features=2, scoring="neg_log_loss", n_best=66)
    result = selector.fit(*diabetes_with_copy(name)).result_
    assert result.engine == "logistic"
    assert selector.get_feature_names_out().tolist() == ["bmi", "s5"]
    table = result.tables["best_subsets"]
    scores = dict(zip(map(frozenset, table.features), table.mean_score, strict=True))
    for subset, score in scores.items():
        if "copy" in subset and name not in subset:
            assert score == pytest.approx(scores[subset - {"copy"} | {name}], rel=1e-11, abs=0)


@pytest.mark.parametrize("name", ["bmi", "bp", "s5"])
@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_sequential_search_keeps_the_earlier_copy(name, direction, floating):
    options = {"direction": direction, "floating": floating, "scoring": "neg_log_loss"}
    selector = SequentialFeatureSelector(MODEL, n_features_to_select=3, **options)
    kept = selector.fit(*diabetes_with_copy(name)).get_feature_names_out()
    assert name in kept or "copy" not in kept


@pytest.mark.parametrize("name", ["bmi", "bp", "s5"])
def test_elimination_drops_the_later_copy_first(name):
    X, y = diabetes_with_copy(name)
    ranks = dict(zip(X, RFE(MODEL, n_features_to_select=1).fit(X, y).ranking_, strict=True))
    assert ranks[name] < ranks["copy"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
def test_only_copies_are_found(rng, form):
    X = rng.normal(size=(50, 7))
    X[:, 4], X[:, 5:] = X[:, 1], 0
    assert np.flatnonzero(copies(form(X))).tolist() == [1, 4]


def test_copies_tie_on_a_streamed_table():
    X, y = diabetes_with_copy("bmi")
    table = dd.from_pandas(X[["bmi", "bp", "s5", "copy"]], npartitions=2)
    selector = ExhaustiveFeatureSelector(MODEL, max_features=2, scoring="neg_log_loss", n_best=2)
    with dask.config.set({"dfeatsel.load-limit": 1}):
        result = selector.fit(table, y).result_
    assert result.engine == "logistic over partitions"
    best = result.tables["best_subsets"]
    assert best.features.tolist() == [("bmi", "s5"), ("s5", "copy")]
    assert best.mean_score[0] == pytest.approx(best.mean_score[1], rel=1e-11, abs=0)
