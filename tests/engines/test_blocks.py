"""Scoring a block of candidates at once gives what scikit-learn's scorers give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import (
    f1_score,
    get_scorer,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from dfeatsel import FitError
from dfeatsel.scoring import metrics
from dfeatsel.scoring.predictions import LogitPredictions, RegressionPredictions, replay
from tests.engines.comparing import (
    SEEDS,
)
from tests.helpers import select


def test_an_engine_offers_no_decision_function_that_the_model_lacks(X):
    scorer = make_scorer(roc_auc_score, response_method="decision_function")
    with pytest.raises(FitError, match="decision_function"):
        select(GaussianNB(), X, X.a > 0, scoring=scorer)


@pytest.mark.parametrize(
    ("scorer", "name"),
    [
        (make_scorer(f1_score), "f1"),
        (make_scorer(f1_score, average="macro"), "f1_macro"),
        (make_scorer(f1_score, pos_label=0), None),
        (make_scorer(f1_score, greater_is_better=False), None),
    ],
)
def test_make_scorer_gets_a_block_metric_only_if_it_is_the_same(X, noise, scorer, name):
    y = (X.a + 9 * noise > 0.5) * 1
    result = select(GaussianNB(), X, y, scoring=scorer)
    assert result.scoring == (name or repr(scorer))
    expected = cross_val_score(GaussianNB(), X[result.selected], y, scoring=scorer).mean()
    assert result.score == pytest.approx(expected, abs=1e-12)


@given(SEEDS, st.sampled_from([None, 2, 3]), st.booleans())
def test_block_metrics_match_scikit_learn(seed, n_classes, weighted):
    rng = np.random.default_rng(seed)
    weights = np.append([1, 1, 1], rng.integers(0, 3, 37)) * 0.7 if weighted else None
    if n_classes is None:
        y, classes, table = rng.normal(size=40), None, metrics.REGRESSION
        response = RegressionPredictions(rng.normal(size=(2, 40)))
    else:
        classes = np.arange(n_classes)
        y = np.append(np.resize(classes, 3), rng.integers(0, n_classes, 37))
        response = LogitPredictions(rng.integers(-2, 3, size=(2, n_classes - 1, 40)) * 0.9)
        binary = metrics.TWO_CLASSES | metrics.POSITIVE_IS_ONE if n_classes == 2 else {}
        table = metrics.ANY_CLASSES | binary
    truth = metrics.TrueValues(y, weights, n_classes)
    for name, metric in table.items():
        expected = get_scorer(name)(
            replay(response, 1, classes, True), None, y, sample_weight=weights
        )
        assert metric(response, truth)[1] == pytest.approx(expected, abs=1e-12), name
