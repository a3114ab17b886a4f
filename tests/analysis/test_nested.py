"""The nested score of a selector."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from dfeatsel import (
    ImportanceSelector,
    SequentialFeatureSelector,
    nested_score,
)
from tests.helpers import select

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def forward(model, n, **options):
    return SequentialFeatureSelector(model, n_features_to_select=n, **options)


def test_nested_score_is_cross_validation_of_the_whole_procedure():
    selector = ImportanceSelector("model", estimator=Ridge(), n_features_to_select=3)
    found = nested_score(selector, *DIABETES)
    np.testing.assert_allclose(
        found.scores, cross_val_score(make_pipeline(selector, Ridge()), *DIABETES)
    )
    assert found.frequencies["bmi"] == 1
    assert 0.5 < found.stability <= 1


def test_on_noise_the_search_looks_good_and_the_nested_score_is_at_chance():
    own, nested, y = [], [], np.arange(40) % 2
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(40, 30))
        own.append(select(LogisticRegression(), X, y, 5).score)
        nested.append(nested_score(forward(LogisticRegression(), 5), X, y).mean)
    assert np.mean(own) > 0.65
    assert np.mean(nested) == pytest.approx(0.5, abs=0.1)
