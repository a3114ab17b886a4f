"""The trial of an engine covers every output that a metric may read."""

import pytest
from sklearn.naive_bayes import GaussianNB

from dfeatsel.engines import naive_bayes, verification
from tests.helpers import select


@pytest.mark.parametrize("wrong", [None, "predictions", "decisions"])
def test_an_engine_with_right_probabilities_but_a_wrong_output_is_refused(monkeypatch, X, wrong):
    class Predictions(naive_bayes.LikelihoodPredictions):
        def __init__(self, logs):
            super().__init__(logs)
            if wrong:
                setattr(self, wrong, 1 - getattr(self, wrong))

    monkeypatch.setattr(naive_bayes, "LikelihoodPredictions", Predictions)
    monkeypatch.setattr(verification, "_verdicts", {})
    result = select(GaussianNB(), X, X.a > 0, 1, cv=2)
    assert result.engine == ("refit" if wrong else "naive Bayes")
