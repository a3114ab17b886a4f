"""Property tests that hold the fast engines to refit, and the block metrics to scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    get_scorer,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from dfeatsel import FitError, SlowEngineWarning
from dfeatsel.engines.linear import engine as least_squares
from dfeatsel.engines.logistic.sums import CompiledRows, Labels, Rows
from dfeatsel.scoring import metrics
from dfeatsel.scoring.predictions import LogitPredictions, RegressionPredictions, replay
from tests.engines.serving import mostly_served
from tests.helpers import assert_same_result, logistic, mixed_pipeline, scores_by_subset, select

SEEDS = st.integers(0, 2**30)
DIRECTIONS = st.sampled_from(["forward", "backward"])
SPLITTERS = st.sampled_from(
    [3, KFold(2, shuffle=True), ShuffleSplit(2, test_size=0.3), TimeSeriesSplit(2, test_size=25)]
)
QUIRKS = {
    "copy": lambda X, rng: X.assign(e=X.a),
    "sum": lambda X, rng: X.assign(d=X.a - 2 * X.b),
    "constant": lambda X, rng: X.assign(c=0.1),
    "rare": lambda X, rng: X.assign(b=(X.index == 5) * 1.0),
    "few values": lambda X, rng: X.assign(a=X.a.round(), c=X.c.round()),
    "near copy": lambda X, rng: X.assign(c=X.b + 10.0 ** -rng.integers(1, 5) * X.c),
}
UNITS = {
    "huge": lambda X, rng: X.assign(b=X.b * 10.0 ** rng.integers(3, 10)),
    "tiny": lambda X, rng: X.assign(a=X.a * 10.0 ** -rng.integers(3, 10)),
    "offset": lambda X, rng: X.assign(e=X.e + 1e4),
}


def make_table(seed, quirks, n_rows=120):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    signals = X.to_numpy() @ rng.normal(size=(5, 4)) + rng.normal(size=(n_rows, 4))
    for quirk in quirks:
        X = (QUIRKS | UNITS)[quirk](X, rng)
    return X, signals, rng


def draw_options(data, X, rng):
    weights = rng.integers(0, 4, len(X)) * rng.uniform(0.5, 1, len(X))
    return {
        "direction": data.draw(DIRECTIONS),
        "floating": data.draw(st.booleans()),
        "cv": data.draw(SPLITTERS),
        "fit_params": {"sample_weight": weights} if data.draw(st.booleans()) else None,
        "feature_groups": data.draw(st.sampled_from([None, {"ad": ["a", "d"]}])),
        "random_state": 0,
    }


def with_categories(X, rng):
    levels = rng.choice(list("uvwxyz"), len(X))
    levels[3] = "q"
    return X.assign(f=rng.choice(["p", "q"], len(X)), g=levels)


def assert_matches_refit(model, X, y, engine, tolerance, **options):
    with mostly_served():
        fast = select(model, X, y, "best", **options)
    assert fast.engine == engine, fast.engine_reason
    ours = scores_by_subset(fast)
    theirs = scores_by_subset(select(model, X, y, "best", engine="refit", **options))
    assert len(ours.keys() & theirs.keys()) > 4
    for subset in ours.keys() & theirs.keys():
        np.testing.assert_allclose(
            ours[subset], theirs[subset], rtol=tolerance, atol=tolerance, err_msg=str(subset)
        )


@given(SEEDS, st.lists(st.sampled_from([*QUIRKS, *UNITS]), max_size=2, unique=True), st.data())
def test_least_squares_matches_refit(seed, quirks, data):
    X, signals, rng = make_table(seed, quirks)
    model = LinearRegression(fit_intercept=data.draw(st.booleans()))
    scoring = data.draw(st.sampled_from([*metrics.REGRESSION, "explained_variance"]))
    options = draw_options(data, X, rng)
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans(), label="as if too wide for Gram matrices"):
            patch.setattr(least_squares, "_GRAM_BYTES", 0)
        y = signals[:, 0]
        assert_matches_refit(model, X, y, "least squares", 1e-8, scoring=scoring, **options)


@given(SEEDS, st.lists(st.sampled_from([*QUIRKS]), max_size=2), st.data())
def test_ridge_and_pipelines_match_refit(seed, quirks, data):
    X, signals, rng = make_table(seed, quirks)
    model = data.draw(st.sampled_from([LinearRegression(), Ridge(0.01), Ridge(30, solver="svd")]))
    if data.draw(st.booleans()):
        X, model = with_categories(X, rng), mixed_pipeline(model, sparse_output=False)
        X = X.drop(columns=["e"])
    options = draw_options(data, X, rng)
    assert_matches_refit(model, X, signals[:, 0], "least squares", 1e-8, **options)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("outlier", [1e7, -1e13])
@pytest.mark.parametrize(
    ("model", "scoring", "engine"),
    [
        (LinearRegression(), "neg_mean_absolute_error", "least squares"),
        (Ridge(), "r2", "least squares"),
        (GaussianNB(), "roc_auc", "naive Bayes"),
        (XGBClassifier(n_estimators=3), "roc_auc", "boosting"),
    ],
)
def test_one_huge_cell_changes_no_engines_scores(model, scoring, engine, outlier, direction):
    X, signals, _ = make_table(0, [])
    X.loc[70, "a"] = outlier
    y = (signals[:, 0] > 0) * 1 if scoring == "roc_auc" else signals[:, 0]
    model, options = make_pipeline(StandardScaler(), model), {"direction": direction, "cv": 3}
    assert_matches_refit(model, X, y, engine, 1e-8, scoring=scoring, **options)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_more_columns_than_rows(rng, direction):
    X = pd.DataFrame(rng.normal(size=(9, 10)))
    y = rng.normal(size=9)
    assert_matches_refit(LinearRegression(), X, y, "least squares", 1e-7, direction=direction, cv=3)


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


@pytest.mark.parametrize(
    ("model", "engine"),
    [(Ridge(tol=1e-12), "least squares"), (LogisticRegression(tol=1e-10), "logistic")],
)
def test_sparse_input_gets_a_fast_engine(model, engine):
    X = sparse.random(150, 5, density=0.3, format="csr", random_state=0)
    y = (X @ np.arange(5.0) > 1).astype(int)
    scoring = "neg_log_loss" if engine == "logistic" else "r2"
    assert_matches_refit(model, X, y, engine, 1e-5, scoring=scoring)


class Subclass(LinearRegression):
    pass


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Subclass(), "no fast engine serves Subclass"),
        (LinearRegression(positive=True), "positive=True"),
        (LogisticRegression(solver="liblinear"), "solver='liblinear'"),
        (LogisticRegression(solver="saga", l1_ratio=1), "l1_ratio=1"),
    ],
)
def test_anything_unknown_is_refitted(X, model, reason):
    result = select(model, X, (X.a > 0) * 1)
    assert result.engine == "refit"
    assert reason in result.engine_reason


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_solver_that_stops_short_is_found_at_the_end_and_the_search_is_redone(X, noise):
    X = X.assign(b=X.a + 0.3 * X.b)
    y = X.b - X.a + noise > 0
    model, options = LogisticRegression(max_iter=1), {"scoring": "neg_log_loss"}
    with pytest.warns(SlowEngineWarning):
        result = select(model, X, y, 2, **options)
    assert_same_result(result, select(model, X, y, 2, engine="refit", **options))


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


@given(SEEDS, st.sampled_from([0, 2, 3]), st.sampled_from(["plain", "few", "category"]), st.data())
def test_boosting_matches_refit(seed, n_classes, columns, data):
    X, signals, rng = make_table(seed, [], n_rows=400)
    y = signals[:, :n_classes].argmax(axis=1) if n_classes else signals[:, 0].round()
    X = X.mask(rng.random(X.shape) < 0.05)
    if columns == "few":
        X = np.sign(X)
    elif columns == "category":
        X["c"] = pd.cut(X.c, 5, labels=list("vwxyz"))
    model = (XGBClassifier if n_classes else XGBRegressor)(
        n_estimators=5, max_depth=data.draw(st.integers(1, 3)), enable_categorical=True
    )
    options = draw_options(data, X, rng) | {"floating": False, "cv": 2}
    scoring = "neg_log_loss" if n_classes else "r2"
    assert_matches_refit(model, X, y, "boosting", 1e-8, scoring=scoring, **options)


@pytest.mark.parametrize("params", [{"subsample": 0.5}, {"colsample_bytree": 0.5}])
def test_xgboost_with_sampling_is_refitted(X, params):
    assert select(XGBRegressor(n_estimators=2, **params), X, X.a).engine == "refit"
