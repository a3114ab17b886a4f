"""scikit-learn's own checks, for best subset and stepwise selection."""

import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from dfeatsel import (
    ExhaustiveFeatureSelector,
    StepwiseSelector,
)


@parametrize_with_checks(
    [ExhaustiveFeatureSelector(Ridge(), min_features=1, max_features=1, cv=2), StepwiseSelector()],
    expected_failed_checks=lambda selector: {
        f"check_sample_weight_equivalence_on_{form}_data": "tests count rows, not weights"
        for form in ("dense", "sparse")
        if isinstance(selector, StepwiseSelector)
    },
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)
