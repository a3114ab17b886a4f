"""A model's own importances, SHAP values and drop-column importance."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from xgboost import XGBRegressor

from dfeatsel import feature_importance

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def test_drop_column_matches_a_plain_loop():
    X, y = DIABETES
    full = cross_val_score(KNeighborsRegressor(), X, y)
    expected = [full - cross_val_score(KNeighborsRegressor(), X.drop(columns=c), y) for c in X]
    found = feature_importance(X, y, "drop_column", estimator=KNeighborsRegressor())
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)


def test_coefficients_are_scaled_and_importances_are_the_models_own():
    X, y = DIABETES[0] * np.geomspace(1, 1e3, 10), DIABETES[1]
    found = feature_importance(X, y, "model", estimator=LinearRegression()).importances_mean
    np.testing.assert_allclose(found, np.abs(LinearRegression().fit(scale(X), y).coef_))
    forest = ensemble.RandomForestRegressor(5, random_state=0)
    found = feature_importance(X, y, "model", estimator=forest).importances_mean
    np.testing.assert_allclose(found, forest.fit(X, y).feature_importances_)


def test_importances_of_mixed_columns_are_refused(X, noise):
    with pytest.raises(ValueError, match="mixes columns.*permutation"):
        feature_importance(X, noise, "model", estimator=make_pipeline(PCA(), Ridge()))


def test_shap_values_of_an_additive_model_are_its_terms(X, noise):
    y = 3 * X.a + np.sign(X.c) + noise
    terms = [3 * X.a, 0 * X.b, np.sign(X.c), 0 * X.d]
    found = feature_importance(X, y, "shap", estimator=XGBRegressor(max_depth=1, n_estimators=200))
    expected = [(term - term.mean()).abs().mean() for term in terms]
    np.testing.assert_allclose(found.importances_mean, expected, atol=0.12)
    coefs = LinearRegression().fit(X, y).coef_
    found = feature_importance(X, y, "shap", estimator=LinearRegression())
    np.testing.assert_allclose(found.importances_mean, ((X - X.mean()) * coefs).abs().mean())
