"""Comparing rankings."""

import pytest
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from dfeatsel import (
    compare,
)

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def test_compare_ranks_inside_each_fold():
    found = compare(*DIABETES, ["f_test", "permutation"], estimator=Ridge(), max_features=3)
    for size, score in found.to_frame()["f_test"].items():
        honest = make_pipeline(SelectKBest(f_regression, k=size), Ridge())
        assert score == pytest.approx(cross_val_score(honest, *DIABETES).mean())
    assert found.to_frame().columns.tolist() == ["f_test", "permutation"]
