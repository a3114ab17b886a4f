"""A model's own importances and score, whatever library or wrapper it comes in."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from dask_ml.wrappers import ParallelPostFit
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from lightgbm import LGBMClassifier
from sklearn import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.linear_model import LogisticRegression, RANSACRegressor, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dfeatsel import RFE, RFECV, feature_importance
from dfeatsel.importance import Model
from tests.helpers import select

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
LIGHTGBM = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1)


def importances(model, X, y, measure="model"):
    return feature_importance(X, y, measure, estimator=model, n_jobs=1).importances_mean


def reordering(model):
    columns = ColumnTransformer([("first", StandardScaler(), ["d", "c"])], remainder="passthrough")
    return make_pipeline(columns, model)


@pytest.fixture
def targets(X, noise):
    number = 2 * X.c + X.b + noise
    return {
        "number": number,
        "two": (number > 1).astype(int),
        "three": np.digitize(number, [-1, 1]),
        "numbers": np.c_[X.c + noise, X.b + noise],
        "labels": np.c_[X.c > 0, X.b > 0, np.zeros(len(X))].astype(int),
    }


WRAPPED = [
    (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), "number"),
    (TransformedTargetRegressor(reordering(Ridge())), "number"),
    (GridSearchCV(TransformedTargetRegressor(Ridge()), {"regressor__alpha": [1]}, cv=2), "number"),
    (RANSACRegressor(Ridge(), min_samples=50, max_trials=3), "number"),
    (BaggingRegressor(DecisionTreeRegressor(), max_features=0.8, random_state=0), "number"),
    (MultiOutputRegressor(reordering(Ridge())), "numbers"),
    (OneVsRestClassifier(TREE), "labels"),
    (OneVsRestClassifier(LogisticRegression()), "three"),
    (OneVsOneClassifier(LogisticRegression()), "three"),
    (CalibratedClassifierCV(LIGHTGBM, cv=2), "two"),
    (make_pipeline(StandardScaler(), CalibratedClassifierCV(LogisticRegression(), cv=2)), "two"),
    (FixedThresholdClassifier(TREE), "two"),
    (ParallelPostFit(TREE), "two"),
    (with_samplers(StandardScaler(), SMOTE(), LogisticRegression()), "two"),
    (with_samplers(SMOTE(), TREE), "two"),
    (CatBoostClassifier(20, depth=3, verbose=0, allow_writing_files=False), "two"),
]


@pytest.mark.filterwarnings("ignore:Label not 2 is present")
@pytest.mark.parametrize(("model", "target"), WRAPPED, ids=lambda case: str(case)[:24])
def test_rfe_reads_importances_through_any_wrapper(model, target, X, targets):
    y, X = targets[target], X.assign(a=X.a / 1000)
    selector = RFE(model, n_features_to_select=2, n_jobs=1, random_state=0).fit(X, y)
    assert selector.result_.selected == ["b", "c"]
    assert len(selector.predict(X)) == len(X)


@pytest.mark.parametrize(("model", "target"), WRAPPED[-3:], ids=["SMOTE", "only SMOTE", "CatBoost"])
def test_rfecv_scores_samplers_and_catboost_as_by_hand(model, target, X, targets):
    model, y = clone(model), targets[target]
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(seeds, 0))
    selector = RFECV(model, cv=2, scoring="roc_auc", n_jobs=1).fit(X, y)
    assert {"b", "c"} <= {*selector.result_.selected}
    expected = cross_val_score(model, X, y, cv=2, scoring="roc_auc").mean()
    assert selector.cv_results_["mean_test_score"][-1] == pytest.approx(expected)


def test_the_members_of_a_wrapper_are_averaged(X, targets):
    y = targets["labels"][:, :2]
    by_output = [clone(TREE).fit(X, column).feature_importances_ for column in y.T]
    assert importances(MultiOutputClassifier(TREE), X, y) == pytest.approx(np.mean(by_output, 0))
    y = targets["numbers"]
    spreads = np.sqrt(np.square(Ridge().fit(X, y).coef_).mean(axis=0)) * X.std(ddof=0).to_numpy()
    assert importances(MultiOutputRegressor(Ridge()), X, y) == pytest.approx(spreads)


def test_bagged_linear_models_get_the_root_mean_square(X, targets):
    model = BaggingRegressor(Ridge(), 8, bootstrap_features=True, random_state=0)
    fitted = clone(model).fit(X, targets["number"])
    members = zip(fitted.estimators_features_, fitted.estimators_, strict=True)
    coefs = [np.bincount(columns, member.coef_, 4) for columns, member in members]
    expected = np.sqrt(np.square(coefs).mean(axis=0)) * X.std(ddof=0).to_numpy()
    assert importances(model, X, targets["number"]) == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["model", "shap"])
def test_a_wrapper_that_changes_nothing_changes_no_importance(X, targets, measure):
    model, y = reordering(Ridge()), targets["number"]
    found = importances(TransformedTargetRegressor(model), X, y, measure)
    assert found == pytest.approx(importances(model, X, y, measure))


def test_a_getter_into_a_wrapped_pipeline_is_mapped_to_the_input_columns(X, targets):
    model = TransformedTargetRegressor(reordering(Ridge()))
    found = importances(model, X, targets["number"], Model("regressor_.named_steps.ridge.coef_"))
    assert found == pytest.approx([0, 1, 2 * X.c.std(), 0], abs=0.05)


def test_a_stack_has_no_importances_of_its_own(X, noise):
    with pytest.raises(ValueError, match=r"StackingRegressor has no .*'permutation'"):
        importances(StackingRegressor([("ridge", Ridge())], cv=2), X, noise)


def test_lightgbm_is_read_by_gain(rng):
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    X["flag"] = rng.integers(0, 2, len(X))
    y = 2 * X.flag + 0.5 * X.a + rng.normal(size=len(X)) > 1
    fitted = clone(LIGHTGBM).fit(X, y)
    assert fitted.feature_importances_.argmin() == 4
    assert importances(LIGHTGBM, X, y) == pytest.approx(fitted.booster_.feature_importance("gain"))
    splits = importances(LIGHTGBM, X, y, Model("feature_importances_"))
    assert splits == pytest.approx(fitted.feature_importances_)
    assert RFE(LIGHTGBM, n_features_to_select=1, n_jobs=1).fit(X, y).result_.selected == ["flag"]


@pytest.mark.parametrize("scoring", ["f1", make_scorer(f1_score, average="macro"), "roc_auc"])
def test_parallel_post_fit_is_scored_by_its_own_scoring(X, rng, scoring):
    y = (X.a + rng.normal(size=len(X)) > 1.5).astype(int)
    result = select(ParallelPostFit(LogisticRegression(), scoring=scoring), X, y, n_jobs=1)
    expected = cross_val_score(LogisticRegression(), X[result.selected], y, scoring=scoring)
    assert (result.selected, result.score) == (["a"], pytest.approx(expected.mean()))
