"""The logistic engine gives the scores of refitting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    average_precision_score,
    make_scorer,
    roc_auc_score,
)

from dfeatsel import (
    ConsensusSelector,
    SequentialFeatureSelector,
    SlowEngineWarning,
)
from dfeatsel.engines.logistic.params import LogisticModel
from dfeatsel.engines.logistic.sums import CompiledRows, Labels, Rows
from tests.engines.comparing import (
    QUIRKS,
    SEEDS,
    assert_matches_refit,
    draw_options,
    make_table,
    with_categories,
)
from tests.helpers import assert_same_result, logistic, mixed_pipeline, select


@given(SEEDS, st.lists(st.sampled_from([*QUIRKS]), max_size=2), st.integers(2, 4), st.data())
def test_logistic_matches_refit(seed, quirks, n_classes, data):
    X, signals, rng = make_table(seed, quirks)
    y = np.array(list("wxyz"))[signals[:, :n_classes].argmax(axis=1)]
    y[::5] = np.resize(list("wxyz")[:n_classes], len(y[::5]))
    model = logistic(
        C=data.draw(st.sampled_from([0.05, 1.0, 100.0])),
        class_weight=data.draw(st.sampled_from([None, "balanced", {"w": 3.0}])),
        fit_intercept=data.draw(st.booleans()),
        solver="newton-cg",
        tol=1e-10,
        max_iter=1000,
    )
    if data.draw(st.booleans()):
        X, model = with_categories(X, rng).drop(columns=["b", "e"]), mixed_pipeline(model)
    options = draw_options(data, X, rng)
    options["fit_params"] = options["fit_params"] and {"sample_weight": rng.uniform(0.1, 3, len(y))}
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans(), label="compiled"):
            patch.setattr("dfeatsel.engines.logistic.engine._WORTH_COMPILING", 0)
        assert_matches_refit(model, X, y, "logistic", 1e-5, scoring="neg_log_loss", **options)


@given(SEEDS, st.integers(1, 9), st.integers(1, 9), st.integers(0, 1), st.integers(1, 1200))
def test_the_logistic_kernel_gives_the_same_sums(seed, n_candidates, n_base, width, n_rows):
    rng = np.random.default_rng(seed)
    labels = Labels(rng.integers(2, size=n_rows), rng.random(n_rows), 2)
    columns = rng.normal(size=(n_base, n_rows)), rng.normal(size=(n_candidates, width, n_rows))
    active = np.arange(n_candidates)[:: rng.integers(1, 3)]
    coefs = rng.normal(size=(len(active), 1, n_base + width)) * rng.choice([0.1, 3, 1000])
    base = coefs[0, :, :n_base]
    questions = [("expected", coefs, active), ("quadratic", base)] + [
        ("borders", base, base)
    ] * width
    with np.errstate(over="ignore"):
        for name, *arguments in questions:
            sums = (
                getattr(kind(labels, *columns), name)(*arguments) for kind in (Rows, CompiledRows)
            )
            for plain, compiled in zip(*sums, strict=True):
                np.testing.assert_allclose(compiled, plain, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("metric", [roc_auc_score, average_precision_score])
def test_logistic_keeps_equal_rows_tied(rng, direction, metric):
    X = pd.DataFrame(rng.integers(0, 3, size=(333, 6)))
    y = (X[0] - X[3] + rng.logistic(size=len(X)) > 0).astype(int)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    # scikit-learn's own matrix product splits some ties, so the reference rounds.
    rounded = make_scorer(lambda y, d: metric(y, d.round(9)), response_method="decision_function")
    options = {"direction": direction, "cv": 2}
    fast = select(model, X, y, "best", scoring=metric.__name__.removesuffix("_score"), **options)
    assert fast.engine == "logistic"
    for engine in ("auto", "refit"):
        expected = select(model, X, y, "best", scoring=rounded, engine=engine, **options)
        assert_same_result(fast, expected, 1e-9)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_logistic_with_almost_separable_classes(X, direction):
    model = logistic(C=1e3, solver="newton-cg", tol=1e-12, max_iter=1000)
    options = {"scoring": "neg_log_loss", "direction": direction}
    assert_matches_refit(model, X, X.a + 0.3 * X.b > 0, "logistic", 1e-5, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_solver_that_stops_short_is_found_at_the_end_and_the_search_is_redone(X, noise):
    X = X.assign(b=X.a + 0.3 * X.b)
    y = X.b - X.a + noise > 0
    model, options = LogisticRegression(max_iter=1), {"scoring": "neg_log_loss"}
    with pytest.warns(SlowEngineWarning):
        result = select(model, X, y, 2, **options)
    assert_same_result(result, select(model, X, y, 2, engine="refit", **options))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_two_voters_that_end_on_a_subset_that_fails_its_spot_check_both_refit(X, noise):
    # One column is solved in these few iterations, and the two that nearly repeat are not.
    X = X.assign(b=X.a + 0.1 * X.b)[["a", "b"]]
    y = 10 * (X.b - X.a) + 5 * noise > 0
    model = LogisticRegression(max_iter=3)
    voter = SequentialFeatureSelector(model, n_features_to_select=2, scoring="neg_log_loss")
    with pytest.warns(SlowEngineWarning) as caught:
        ConsensusSelector([("one", voter), ("other", voter)]).fit(X, y)
    assert sum(each.category is SlowEngineWarning for each in caught) == 2


def test_a_logistic_search_does_not_depend_on_what_ran_before(rng, monkeypatch):
    X = rng.normal(size=(4000, 90))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=len(X)) > 0
    kinds, rows = [], LogisticModel.rows

    def noted(self, *args):
        kinds.append(args[-1].__name__)
        return rows(self, *args)

    def search(n_columns, n_selected):
        kinds.clear()
        options = {"scoring": "neg_log_loss", "n_jobs": 1}
        return select(LogisticRegression(), X[:, :n_columns], y, n_selected, **options), {*kinds}

    monkeypatch.setattr(LogisticModel, "rows", noted)
    first, small_kinds = search(30, 3)
    assert "CompiledRows" in search(90, 20)[1]
    again, later_kinds = search(30, 3)
    assert small_kinds == later_kinds == {"Rows"}
    assert_same_result(first, again)
