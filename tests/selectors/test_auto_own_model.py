"""With the user's estimator, AutoSelector's scores are that estimator's, and it decides."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from xgboost import XGBRegressor

from dfeatsel import AutoSelector, FitError
from tests.helpers import Allergic, mixed_pipeline
from tests.model_cases import CASES
from tests.selectors.test_auto import fit, normal, selected
from tests.test_contract_models import Subject

CV = KFold(3)


@pytest.mark.parametrize(
    "model",
    [
        mixed_pipeline(LinearRegression()),
        mixed_pipeline(KNeighborsRegressor()),
        XGBRegressor(n_estimators=15, max_depth=2, learning_rate=0.5, enable_categorical=True),
    ],
    ids=["linear", "neighbours", "xgboost"],
)
def test_the_score_is_that_of_a_fit_by_hand(rng, model):
    X = normal(rng, 600, 5).assign(kind=pd.Categorical(rng.choice([*"uvw"], 600)))
    y = X.x1 + 2 * (X.kind == "v") + rng.normal(scale=0.3, size=600)
    result = fit(X, y, estimator=model, cv=CV).result_
    assert result.selected == ["x1", "kind"]
    assert result.score == pytest.approx(cross_val_score(model, X[["x1", "kind"]], y, cv=CV).mean())


def test_a_linear_model_drops_what_only_trees_can_use(rng):
    X = normal(rng, 2000, 60)
    y = X.x0 + 0.5 * X.x1 + 2 * X.x2**2 + rng.normal(size=2000)
    assert selected(X, y) == ["x0", "x1", "x2"]
    assert selected(X, y, estimator=LinearRegression()) == ["x0", "x1"]


def test_many_weak_columns_for_a_linear_model(rng):
    X = normal(rng, 1500, 80)
    y = X.iloc[:, :30].sum(axis=1) + rng.normal(size=1500)
    assert selected(X, y, estimator=LinearRegression()) == [*X][:30]


@pytest.mark.parametrize(("wanted", "size"), [(1, 1), (5, 5), ((1, 2), 2), (None, 3)])
def test_sizes_on_a_wide_table(rng, wanted, size):
    X = normal(rng, 1500, 70)
    y = X.iloc[:, :3] @ [4, 2, 1] + rng.normal(size=1500) > 0
    options = {"scoring": "neg_log_loss", "n_features_to_select": wanted}
    names = selected(X, y, estimator=LogisticRegression(), **options)
    assert (len(names), names[:3][:size]) == (size, ["x0", "x1", "x2"][:size])


@pytest.mark.parametrize("seed", range(3))
def test_a_coarse_metric_keeps_no_noise(seed):
    rng = np.random.default_rng(seed)
    X = normal(rng, 1500, 8)
    y = X.x0 + X.x1 + rng.normal(scale=0.7, size=1500) > 0
    assert selected(X, y, estimator=LogisticRegression(), scoring="accuracy") == ["x0", "x1"]


def test_noise_gives_nothing(rng):
    X = normal(rng, 400, 30)
    assert selected(X, rng.random(400) < 0.5, estimator=LogisticRegression()) == []


def test_of_two_identical_columns_the_earlier_is_kept(X, noise):
    assert selected(X.assign(e=X.c), X.c + noise, estimator=LinearRegression()) == ["c"]


def test_a_fit_that_fails_stops_the_search_or_is_skipped(X, noise):
    with pytest.raises(FitError, match="allergic to b"):
        fit(X, X.a + X.b + noise, estimator=Allergic())
    result = fit(X, X.a + X.b + noise, estimator=Allergic(), on_error="skip").result_
    assert result.selected == ["a"]
    assert "allergic to b" in result.failures.cause[0]


def test_it_keeps_the_estimator_unfitted(X, noise):
    model = LinearRegression()
    AutoSelector(model, n_jobs=1).fit(X, X.a + noise)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("case", CASES)
def test_every_model_of_the_contract_scores_as_by_hand(case):
    subject = Subject(CASES[case])
    selector = AutoSelector(subject.model, n_features_to_select=3, **subject.options)
    subject.check(subject.select(selector).result_)
