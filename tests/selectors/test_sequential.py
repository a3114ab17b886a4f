"""SequentialFeatureSelector's options, against scikit-learn and mlxtend where they have them."""

import numpy as np
import pandas as pd
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector as MlxtendSelector
from scipy import sparse
from sklearn import feature_selection
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_wine, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dfeatsel import SequentialFeatureSelector
from tests.helpers import Slow, select

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


@parametrize_with_checks(
    [
        SequentialFeatureSelector(LogisticRegression(), cv=2),
        SequentialFeatureSelector(Ridge(), direction="backward", cv=2),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    "options",
    [{}, {"n_features_to_select": 3}, {"n_features_to_select": 0.7}, {"tol": 0.005}],
    ids=str,
)
def test_same_as_scikit_learn(direction, options):
    if direction == "backward" and "tol" in options:
        options = {"tol": -0.005}
    ours, theirs = (
        kind(LinearRegression(), direction=direction, **options).fit(*DIABETES)
        for kind in (SequentialFeatureSelector, feature_selection.SequentialFeatureSelector)
    )
    assert ours.get_support().tolist() == theirs.get_support().tolist()
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert ours.n_features_to_select_ == theirs.n_features_to_select_
    np.testing.assert_array_equal(ours.transform(DIABETES[0]), theirs.transform(DIABETES[0]))


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_floating_is_the_same_as_mlxtend(forward, seed):
    X, y = make_regression(60, 8, effective_rank=2, tail_strength=0.1, noise=3, random_state=seed)
    theirs = MlxtendSelector(LinearRegression(), (1, 8), forward=forward, floating=True, cv=3)
    try:
        theirs.fit(X, y)
    except TypeError:
        pytest.skip("this mlxtend does not run on this scikit-learn")
    direction = "forward" if forward else "backward"
    ours = select(LinearRegression(), X, y, (1, 8), direction=direction, floating=True, cv=3)
    path = ours.path.set_index("n_features")["mean_score"]
    for size, found in theirs.subsets_.items():
        assert path[size] == pytest.approx(found["avg_score"])
    assert ours.selected == [f"x{at}" for at in theirs.k_feature_idx_]


def test_multiclass_with_any_estimator():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    result = select(model, X, y, 2, scoring="neg_log_loss")
    expected = cross_val_score(model, X[result.selected], y, scoring="neg_log_loss")
    assert result.score == pytest.approx(expected.mean())
    assert result.path["std_error"].iloc[-1] == pytest.approx(expected.std(ddof=1) / np.sqrt(5))


def test_best_range_and_parsimonious():
    best = select(LinearRegression(), *DIABETES, "best")
    path = best.path.set_index("n_features")
    assert path.index.tolist() == list(range(11))
    top = path["mean_score"].idxmax()
    assert len(best.selected) == top
    within = path["mean_score"] >= path["mean_score"][top] - path["std_error"][top]
    assert len(select(LinearRegression(), *DIABETES, "parsimonious").selected) == within.idxmax()
    assert len(select(LinearRegression(), *DIABETES, (2, 4)).selected) == 4
    assert len(select(LinearRegression(), *DIABETES, (9, 10)).selected) == 9
    assert best.baseline_score == pytest.approx(cross_val_score(DummyRegressor(), *DIABETES).mean())


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_keeping_everything_is_an_answer(X, noise, direction):
    y = X.a + X.b + X.c + noise
    result = select(
        LinearRegression(), X[["a", "b", "c"]], y, "auto", tol=1e-3, direction=direction
    )
    assert result.selected == ["a", "b", "c"]


def test_keeping_nothing_is_an_answer(X, noise):
    selector = SequentialFeatureSelector(LinearRegression(), tol=0.05).fit(X, noise)
    assert selector.result_.selected == []
    assert selector.result_.score == selector.result_.baseline_score
    assert selector.transform(X).shape == selector.transform(X.to_numpy()).shape == (200, 0)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("classify", [False, True])
def test_the_earlier_of_two_identical_columns_is_kept(X, noise, engine, direction, classify):
    X = X.assign(d=X.b)
    y = X.b + 5 * noise
    model, y = (LogisticRegression(), y > 0) if classify else (LinearRegression(), y)
    scoring = "neg_log_loss" if classify else None
    result = select(model, X, y, direction=direction, engine=engine, scoring=scoring)
    assert result.selected == ["b"]


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"])
def test_rounding_does_not_grow_a_perfect_fit(X, engine, scoring):
    result = select(LinearRegression(), X, X.a + X.b, "best", engine=engine, scoring=scoring)
    assert result.selected == ["a", "b"]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_groups_move_as_one_and_fixed_features_stay(X, noise, direction):
    options = {"feature_groups": {"pair": ["b", "d"]}, "direction": direction}
    y = X.b + 0.5 * X.c + noise
    assert select(LinearRegression(), X, y, **options).selected == ["b", "d"]
    result = select(LinearRegression(), X, y, 2, fixed_features=["a"], **options)
    assert result.selected == ["a", "b", "d"]
    result = select(LinearRegression(), X, y, 2, fixed_features=["pair"], **options)
    assert result.selected == ["b", "c", "d"]


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor()], ids=str)
def test_arrays_and_sparse_matrices(X, noise, form, model):
    values = form(X.to_numpy())
    selector = SequentialFeatureSelector(model, n_features_to_select=2, fixed_features=[0])
    kept = selector.fit_transform(values, X.c + noise)
    assert selector.result_.selected == ["x0", "x2"]
    assert sparse.issparse(kept) == sparse.issparse(values)
    np.testing.assert_array_equal(sparse.csr_array(kept).toarray(), X[["a", "c"]])


def test_without_a_target(X):
    X = X.assign(c=np.sign(X.c))
    assert select(KMeans(2, n_init=1), X, None, cv=2).selected == ["c"]


def test_several_targets(X, noise):
    y = np.column_stack([X.b + noise, X.d + noise])
    assert select(LinearRegression(), X, y, 2).selected == ["b", "d"]


def test_max_time_keeps_the_completed_steps(rng):
    X = pd.DataFrame(rng.normal(size=(60, 12)))
    y = X @ np.arange(12, 0, -1.0) ** 2
    result = select(Slow(0.02), X, y, 12, max_time=1.5, cv=2, n_jobs=1)
    assert result.stop_reason == "max_time"
    assert len(result.selected) < 12
    complete = select(LinearRegression(), X, y, 12, cv=2)
    assert (
        result.path["features"].tolist() == complete.path["features"][: len(result.path)].tolist()
    )
    assert tuple(result.selected) == result.path["features"].iloc[-1]


def test_set_params_after_construction_is_used(X, noise):
    selector = SequentialFeatureSelector(Ridge(), n_features_to_select=1)
    selector.set_params(estimator__alpha=500.0).fit(X, X.a + noise)
    expected = cross_val_score(Ridge(500.0), X[["a"]], X.a + noise).mean()
    assert selector.result_.score == pytest.approx(expected)


def test_transform_goes_by_name(X, noise):
    selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=2)
    selector.fit(X, X.a + X.c + noise)
    pd.testing.assert_frame_equal(selector.transform(X[list("dcba")]), X[["a", "c"]])
    with pytest.raises(ValueError, match="lacks the selected column.*'c'"):
        selector.transform(X.drop(columns="c"))
    assert list(selector.set_output(transform="pandas").transform(X.to_numpy())) == ["a", "c"]


def test_rows_pair_by_position_not_by_index(X, noise):
    y = pd.Series((X.b + noise).to_numpy(), index=X.index[::-1])
    assert select(KNeighborsRegressor(), X, y).selected == ["b"]


def test_progress_is_shown_only_when_wanted(X, noise, capsys):
    select(KNeighborsRegressor(), X, noise)
    assert capsys.readouterr() == ("", "")
    select(KNeighborsRegressor(), X, noise, verbose=True)
    shown = capsys.readouterr()
    assert "25/25 fits" in shown.err
    assert "left" in shown.err
    assert not shown.out
