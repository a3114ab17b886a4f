"""The naive Bayes engine gives the scores of refitting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from tests.engines.comparing import (
    QUIRKS,
    SEEDS,
    UNITS,
    assert_matches_refit,
    draw_options,
    make_table,
    with_categories,
)
from tests.helpers import mixed_pipeline, select


@given(
    SEEDS, st.lists(st.sampled_from([*QUIRKS, *UNITS]), max_size=2), st.integers(2, 3), st.data()
)
def test_naive_bayes_matches_refit(seed, quirks, n_classes, data):
    X, signals, rng = make_table(seed, [quirk for quirk in quirks if quirk != "constant"])
    y = signals[:, :n_classes].argmax(axis=1)
    y[::4] = np.resize(np.arange(n_classes), len(y[::4]))
    model = GaussianNB(var_smoothing=data.draw(st.sampled_from([1e-9, 0.1])))
    if data.draw(st.booleans()):
        X, model = with_categories(X, rng), mixed_pipeline(model, sparse_output=False)
    options = draw_options(data, X, rng)
    options["fit_params"] = options["fit_params"] and {"sample_weight": rng.uniform(0.1, 3, len(y))}
    scoring = data.draw(st.sampled_from(["neg_log_loss", "accuracy"]))
    assert_matches_refit(model, X, y, "naive Bayes", 1e-8, scoring=scoring, **options)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_naive_bayes_on_a_lone_constant_column_matches_refit(X, noise):
    X, y = X[["a"]].assign(constant=3.3), X.a + 9 * noise > 0
    fast, slow = (
        select(GaussianNB(), X, y, scoring="neg_log_loss", engine=engine).evaluations["score"]
        for engine in ("auto", "refit")
    )
    np.testing.assert_allclose(fast, slow)
