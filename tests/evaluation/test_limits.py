"""`max_time` that runs out before there is any result."""

import pytest
from sklearn.linear_model import Ridge

from dfeatsel import StabilitySelector, StepwiseSelector, nested_score
from dfeatsel.evaluation.limits import MaxTimeError


def test_it_has_an_error_type_of_its_own_also_inside_another_algorithm(X, noise):
    selector = StabilitySelector(StepwiseSelector(), max_time=1e-9, n_jobs=1)
    with pytest.raises(MaxTimeError, match="max_time=1e-09 ran out"):
        selector.fit(X, noise)
    with pytest.raises(MaxTimeError, match="of StabilitySelector ran out"):
        nested_score(selector, X, noise, estimator=Ridge(), n_jobs=1)
    assert issubclass(MaxTimeError, TimeoutError)
