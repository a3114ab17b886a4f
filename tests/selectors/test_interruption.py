"""Runs that are cut short, by Ctrl-C or by `max_time`, keep their completed steps."""

import signal

import pandas as pd
import pytest
from sklearn import clone
from sklearn.linear_model import Ridge

from dfeatsel import (
    RFE,
    RFECV,
    BorutaSelector,
    ConsensusSelector,
    ExhaustiveFeatureSelector,
    ImportanceSelector,
    PruningSelector,
    SequentialFeatureSelector,
    StabilitySelector,
    StepwiseSelector,
    load_result,
)
from dfeatsel.search import elimination, stepwise
from tests.helpers import Slow


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(80, 6)), columns=list("abcdef"))
    return X, 3 * X.c + rng.normal(scale=0.1, size=len(X))


def signalling(function, at_call, number=signal.SIGINT):
    """The function, which gets a signal in one of its calls."""
    calls = iter(range(1, 10**6))

    def wrapped(*arguments, **options):
        if next(calls) == at_call:
            signal.raise_signal(number)
        return function(*arguments, **options)

    return wrapped


def top_one(model):
    return ImportanceSelector("model", estimator=model, n_features_to_select=1)


# Each with the fit that is interrupted, and the number of columns that it has by then.
MODEL = Ridge(solver="lsqr")
CASES = {
    "forward": (SequentialFeatureSelector(MODEL, cv=2, engine="refit"), 15, 1),
    "exhaustive": (ExhaustiveFeatureSelector(MODEL, cv=2, engine="refit"), 20, None),
    "rfe": (RFE(MODEL, n_features_to_select=1, engine="refit"), 3, 4),
    "rfecv": (RFECV(MODEL, cv=2, engine="refit"), 11, 4),
    "rfecv at once": (RFECV(MODEL, cv=2, engine="refit"), 1, 6),
    "pruning": (PruningSelector(MODEL, method="model", cv=2, engine="refit"), 8, 4),
    "boruta": (BorutaSelector(MODEL, max_iter=400, engine="refit"), 10, 1),
    "importance": (top_one(MODEL).set_params(engine="refit"), 1, 6),
    "stability": (StabilitySelector(top_one(MODEL).set_params(engine="refit")), 12, 1),
    "consensus": (ConsensusSelector([("rfecv", RFECV(MODEL, cv=2, engine="refit"))]), 11, 4),
}


@pytest.mark.parametrize("name", CASES)
def test_ctrl_c_leaves_the_best_so_far_and_the_run_resumes(name, table, tmp_path, monkeypatch):
    selector, at_fit, n_columns = CASES[name]
    selector = clone(selector).set_params(n_jobs=1, random_state=0)
    whole = selector.fit(*table).result_
    selector.set_params(checkpoint=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Ridge, "fit", signalling(Ridge.fit, at_fit))
        with pytest.raises(KeyboardInterrupt):
            selector.fit(*table)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    so_far = load_result(tmp_path)
    assert so_far.stop_reason == "interrupted"
    if name != "exhaustive":
        assert "c" in so_far.selected
    assert n_columns in (None, len(so_far.selected))
    assert selector.fit(*table).result_.selected == whole.selected
    assert load_result(tmp_path).stop_reason == whole.stop_reason


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_between_fits_loses_no_step(table, tmp_path, monkeypatch, number, error):
    ordering = signalling(elimination.most_important_first, 2, number)
    monkeypatch.setattr(elimination, "most_important_first", ordering)
    with pytest.raises(error):
        RFE(Ridge(), n_features_to_select=1, checkpoint=tmp_path, n_jobs=1).fit(*table)
    so_far = load_result(tmp_path)
    assert (so_far.stop_reason, len(so_far.selected)) == ("interrupted", 4)
    so_far.to_html(tmp_path / "report.html")
    assert "was interrupted" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_ctrl_c_in_stepwise_selection(table, tmp_path, monkeypatch):
    monkeypatch.setattr(stepwise, "fit_moves", signalling(stepwise.fit_moves, 2))
    with pytest.raises(KeyboardInterrupt):
        StepwiseSelector(checkpoint=tmp_path, n_jobs=1).fit(*table)
    so_far = load_result(tmp_path)
    assert (so_far.stop_reason, so_far.selected) == ("interrupted", ["c"])


SLOW = Slow(0.15)


@pytest.mark.parametrize(
    "selector",
    [
        RFECV(SLOW, cv=3),
        RFE(SLOW, n_features_to_select=1),
        SequentialFeatureSelector(SLOW, direction="backward"),
        PruningSelector(SLOW, method="model"),
        ConsensusSelector([("one", RFECV(SLOW, cv=2)), ("other", RFE(SLOW))]),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_max_time_on_a_cluster_gives_the_best_so_far(selector, rng, one_thread_client):
    X = rng.normal(size=(80, 30))
    selector = clone(selector).set_params(max_time=0.7).fit(X, X[:, 7])
    assert selector.result_.stop_reason == "max_time"
    assert selector.support_[7]
    if isinstance(selector, RFE):
        assert selector.predict(X) == pytest.approx(X[:, 7])
    if isinstance(selector, RFECV):
        assert selector.cv_results_["mean_test_score"] == pytest.approx(1)
