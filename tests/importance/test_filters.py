"""The measures that fit no estimator, against SciPy, scikit-learn and statsmodels."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy import sparse, stats
from sklearn import decomposition, feature_selection
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import Ridge, lars_path
from sklearn.preprocessing import scale

from dfeatsel import ImportanceSelector, feature_importance
from dfeatsel.importance import MRMR, PCA, Lasso
from tests.helpers import logistic

DIABETES = load_diabetes(return_X_y=True, as_frame=True)
WINE = load_wine(return_X_y=True, as_frame=True)


def in_input_order(X, y, method, **options):
    return feature_importance(X, y, method, **options).to_frame().loc[list(X)]


@pytest.mark.parametrize(
    ("method", "test"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_correlations_skip_the_missing_values_of_each_column(method, test):
    X, y = DIABETES[0].copy(), DIABETES[1]
    X.loc[::7, "bmi"] = np.nan
    found = in_input_order(X, y, method)
    for name, column in X.items():
        expected = test(column.dropna(), y[column.notna()])
        assert found.loc[name, "correlation"] == pytest.approx(expected.statistic)
        assert found.loc[name, "mean"] == pytest.approx(abs(expected.statistic))
        assert found.loc[name, "p_value"] == pytest.approx(expected.pvalue, rel=1e-6, abs=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("method", "test", "table"),
    [
        ("f_test", feature_selection.f_regression, DIABETES),
        ("f_test", feature_selection.f_classif, WINE),
        ("f_test", feature_selection.f_classif, load_breast_cancer(return_X_y=True, as_frame=True)),
        ("chi2", feature_selection.chi2, WINE),
    ],
)
def test_tests_match_scikit_learn(form, method, test, table):
    X, y = table
    found = feature_importance(form(X.to_numpy()), y, method)
    statistics, p_values = test(X, y)
    np.testing.assert_allclose(found.importances_mean, statistics, rtol=1e-7)
    np.testing.assert_allclose(found.columns["p_value"], p_values, rtol=1e-5)


def test_a_category_or_a_group_is_tested_as_a_whole(X, rng, noise):
    X = X.assign(c=rng.choice(list("uvw"), len(X)))
    y, weights = X.a + (X.c == "u") + 20 * noise, rng.uniform(1, 3, len(X))
    options = {"feature_groups": {"ab": ["a", "b"]}, "sample_weight": weights}
    found = feature_importance(X, y, "f_test", **options).to_frame()
    for name, formula in {"ab": "y ~ a + b", "c": "y ~ c", "d": "y ~ d"}.items():
        expected = smf.wls(formula, X.assign(y=y), weights=weights).fit()
        assert found.loc[name, "mean"] == pytest.approx(expected.fvalue)
        assert found.loc[name, "p_value"] == pytest.approx(expected.f_pvalue)


def test_two_categories_get_the_test_of_independence_and_cramers_v(rng):
    X = pd.DataFrame({"c": rng.choice(list("uvwx"), 300)})
    y = np.where((X.c == "u") & (rng.random(300) < 0.3), "p", rng.choice(list("pqr"), 300))
    counts = pd.crosstab(X.c, y)
    found, expected = in_input_order(X, y, "chi2"), stats.chi2_contingency(counts)
    assert found.loc["c", ["statistic", "p_value"]].tolist() == pytest.approx([*expected[:2]])
    assert stats.chi2(2).sf(found.loc["c", "mean"]) == pytest.approx(expected.pvalue)
    cramers_v = stats.contingency.association(counts)
    assert in_input_order(X, y, "pearson").loc["c", "correlation"] == pytest.approx(cramers_v)


@pytest.mark.parametrize("method", ["pearson", "spearman", "f_test", "chi2", "mutual_info", "mrmr"])
def test_a_random_category_of_many_levels_does_not_beat_a_real_feature(rng, method):
    y = rng.integers(2, size=800)
    X = pd.DataFrame({"zip": rng.integers(90, size=800).astype(str)})
    X["real"] = np.where(rng.random(800) < 0.3, y, rng.integers(2, size=800))
    assert feature_importance(X, y, method, random_state=0).to_frame().index[0] == "real"


@pytest.mark.parametrize("method", ["pearson", "f_test", "lasso", "mrmr", "pca"])
def test_decimals_dates_and_boxed_numbers_are_read_as_numbers(X, noise, method):
    X, y = X.assign(c=(100 * X.c).round()), X.a + X.b + X.c + noise
    boxed = X.assign(
        a=X.a.map(Decimal),
        b=X.b.round(9)
        .map("{:.9f}".format)
        .map(Decimal)
        .astype(pd.ArrowDtype(pa.decimal128(12, 9))),
        c=(pd.Timestamp("2020") + pd.to_timedelta(X.c, unit="D")).dt.date,
        d=X.d.astype(object),
    )
    found = feature_importance(boxed, y.map(Decimal), method).importances_mean
    np.testing.assert_allclose(found, feature_importance(X, y, method).importances_mean, 1e-5)


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda days: pd.to_timedelta(days, unit="D"), "dates or durations"),
        (lambda days: pd.to_datetime(days, unit="D", utc=True), "dates or durations"),
        (lambda days: days.astype(str), "y is text.*to_numeric"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_quantity_is_never_taken_for_classes(X, convert, cause):
    with pytest.raises(ValueError, match=cause):
        feature_importance(X, convert(X.a), "spearman")


@pytest.mark.parametrize(
    ("method", "estimator"), [("f_test", None), ("model", Ridge(solver="lsqr"))]
)
def test_an_offset_costs_a_sparse_column_no_precision(X, noise, method, estimator):
    found, expected = (
        feature_importance(table, X.a + noise, method, estimator=estimator).importances_mean[0]
        for table in (sparse.csr_matrix(X + np.array([1e7, 0, 0, 0])), X)
    )
    assert found == pytest.approx(expected, rel=1e-3)


def test_chi2_does_not_count_seconds(X):
    X = X.abs().assign(c=pd.to_datetime(X.c, unit="D"))
    with pytest.raises(ValueError, match="'c' has negative values or times"):
        feature_importance(X, X.a > 1, "chi2")


def test_chi2_names_a_negative_column(X):
    with pytest.raises(ValueError, match="'c' has negative values"):
        feature_importance(X.abs().assign(c=X.c), X.a > 0, "chi2")


def test_mutual_information_sees_what_correlation_does_not(X, noise):
    y = X.b**2 + noise
    found = feature_importance(X, y, "mutual_info", random_state=0).importances_mean
    np.testing.assert_allclose(found, feature_selection.mutual_info_regression(X, y), atol=0.01)
    assert found.argmax() == 1


def test_bootstrapped_mutual_information_of_independent_columns_is_near_zero(X, noise):
    found = feature_importance(X, noise, "mutual_info", n_bootstrap=10, random_state=0)
    assert found.importances_mean.max() < 0.1
    assert "half-samples" in found.folds


@pytest.mark.parametrize("n_components", [1, 3, None])
@pytest.mark.parametrize("n_rows", [8, 178])
def test_pca(n_components, n_rows):
    X = WINE[0][:n_rows]
    found = feature_importance(X, None, PCA(n_components))
    pca = decomposition.PCA(n_components).fit(scale(X))
    shares = pca.explained_variance_ratio_
    np.testing.assert_allclose(found.importances_mean, shares @ np.abs(pca.components_), atol=1e-9)
    np.testing.assert_allclose(found.tables["explained_variance"]["share"], shares, atol=1e-12)


def test_in_pca_a_category_weighs_as_one_column(X, rng):
    X = X.add(3 * X.sum(axis=1), axis=0).assign(flag=X.a > 0)
    as_text = feature_importance(X.astype({"flag": str}), None, "pca").importances_mean
    np.testing.assert_allclose(as_text, feature_importance(X, None, "pca").importances_mean)
    X = X.drop(columns="flag").assign(noise=rng.choice(list("ABCDEFGHIJ"), len(X)))
    assert feature_importance(X, None, "pca").to_frame().index[-1] == "noise"


@pytest.mark.parametrize("n_components", [1, None])
def test_pca_favours_no_column_of_a_balanced_design(rng, n_components):
    X = rng.permutation(list(itertools.product(range(3), range(4), range(5), range(2))))
    found = feature_importance(X, None, PCA(n_components)).importances_mean
    np.testing.assert_allclose(found, (n_components or 4) / 4 * 0.5)


@pytest.mark.parametrize("classify", [False, True])
def test_the_lasso_keeps_the_first_of_two_copies(X, noise, classify):
    y = 2 * X.a + X.b + 3 * noise
    X = X.assign(copy=X.a, mirrored=5 - 2 * X.a)
    found = in_input_order(X, y > 0 if classify else y, "lasso")["mean"]
    assert found.nlargest(2).index.tolist() == ["a", "b"]
    assert found[["copy", "mirrored"]].tolist() == [0, 0]


@pytest.mark.parametrize("form", ["quotient", "difference"])
@pytest.mark.parametrize("association", ["pearson", "spearman"])
def test_mrmr_matches_a_plain_loop(form, association):
    X, y = DIABETES
    relevance, between = X.corrwith(y, method=association).abs(), X.corr(association).abs()
    order = [relevance.idxmax()]
    while len(order) < X.shape[1]:
        redundancy = between[order].mean(axis=1)
        scores = relevance / redundancy if form == "quotient" else relevance - redundancy
        order.append(scores.drop(order).idxmax())
    found = feature_importance(X, y, MRMR(association, association, form))
    assert found.to_frame().index.tolist() == order


@pytest.mark.parametrize("classify", [False, True])
def test_mrmr_gives_as_many_real_columns_as_asked(X, noise, classify):
    y = X.b + X.d + noise
    X = X.assign(a=1.0, e=X.b)
    selector = ImportanceSelector("mrmr", n_features_to_select=3)
    assert selector.fit(X, y > 0 if classify else y).result_.selected == ["b", "c", "d"]


def test_lasso_features_last_as_in_least_angle_regression():
    X, y = DIABETES
    alphas, _, coefs = lars_path(scale(X), (y - y.mean()).to_numpy(), method="lasso")
    entry = alphas[(coefs != 0).argmax(axis=1) - 1] / alphas[0]
    found = feature_importance(X, y, Lasso(n_alphas=200))
    np.testing.assert_allclose(found.importances_mean, entry, rtol=0.04)
    assert found.tables["lasso_path"].shape == (200, 10)


def test_the_logistic_lasso_path_matches_scikit_learn():
    X, y = WINE[0], WINE[1] == 1
    path = feature_importance(X, y, "lasso").tables["lasso_path"]
    for alpha, sizes in path.iloc[[5, 15, 25]].iterrows():
        model = logistic(1 / (alpha * len(X)), l1_ratio=1, solver="saga", tol=1e-7, max_iter=9999)
        expected = pd.Series(np.abs(model.fit(scale(X), y).coef_[0]), list(X))
        np.testing.assert_allclose(sizes, expected[sizes.index], atol=0.02)


def test_king_county(real_data):
    frame = pd.read_csv(real_data / "kc_house.csv")
    X = frame.drop(columns=["id", "date", "zipcode"]).assign(year=frame["date"].str[:4].astype(int))
    y = X.pop("price")
    top = feature_importance(X, y, "spearman").to_frame()["mean"][:3]
    assert top.to_dict() == pytest.approx(
        {"grade": 0.6582, "sqft_living": 0.6442, "sqft_living15": 0.5723}, abs=1e-4
    )
    raw, scaled = (
        feature_importance(X, y, pca).tables["explained_variance"]["share"][1]
        for pca in (PCA(scale=False), "pca")
    )
    assert raw == pytest.approx(0.883719, abs=2e-6)
    assert scaled < 0.4


def test_caravan(real_data):
    X = pd.read_csv(real_data / "caravan.csv").drop(columns="ORIGIN")
    y = X.pop("CARAVAN")
    p_value = feature_importance(X, y, "chi2").to_frame().loc["PPERSAUT", "p_value"]
    assert p_value == pytest.approx(7.450789e-118, rel=1e-6, abs=0)
    shares = feature_importance(X, y, "pca").tables["explained_variance"]["share"]
    assert shares[:2].tolist() == pytest.approx([0.11035515, 0.05773411], abs=2e-8)


def test_carseats_lasso(real_data):
    X = pd.read_csv(real_data / "carseats.csv")
    order = feature_importance(X.drop(columns="Sales"), X["Sales"], "lasso").to_frame().index
    assert (set(order[:2]), set(order[2:4])) == ({"ShelveLoc", "Price"}, {"Advertising", "Age"})
