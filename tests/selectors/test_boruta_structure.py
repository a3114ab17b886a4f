"""Boruta on rows that are not independent, and on tables with extreme classes, levels or units."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit

from dfeatsel import BorutaSelector, TimeSplit
from dfeatsel.importance import Permutation

SMALL = {"n_estimators": 20, "learning_rate": 0.2, "num_leaves": 8, "verbose": -1}
MODELS = {"forest": None, "ridge": Ridge(), "boosting": LGBMRegressor(**SMALL)}


def fitted(model, X, y, seed=0, given=None, **options):
    selector = BorutaSelector(model, random_state=seed, n_jobs=1, **options)
    return selector.fit(X, y, **(given or {}))


def normal(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def autoregressive(rng, shape, memory=0.98):
    """With a variance of 1, along the last axis."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape))


def subjects(rng, per_subject=False):
    subject = np.repeat(np.arange(50), 20)
    dose = 2 * rng.normal(size=50)[subject] if per_subject else rng.normal(size=1000)
    X = normal(rng, 50, 6).iloc[subject].assign(dose=dose)
    y = dose + 1.5 * rng.normal(size=50)[subject] + 0.3 * rng.normal(size=1000)
    return X, y, {"groups": subject}, ["dose"]


def a_dose_per_subject(rng):
    return subjects(rng, per_subject=True)


def random_walks(rng, driver=None):
    driver = rng.normal(size=1000) if driver is None else driver
    X = normal(rng, 1000, 6).cumsum().assign(driver=driver)
    return X, driver + autoregressive(rng, 1000), {"times": np.arange(1000)}, ["driver"]


def a_slow_driver(rng):
    return random_walks(rng, 2 * autoregressive(rng, 1000))


def a_season(rng):
    return random_walks(rng, 2 * np.sin(np.arange(1000) / 25))


def a_column_that_stopped_working(rng):
    X, times = normal(rng, 1000, 4), rng.permutation(1000)
    y = X.x0 + 3 * X.x1 * (times < 400) + 0.5 * rng.normal(size=1000)
    return X, y, {"times": pd.Timestamp("2020") + pd.to_timedelta(times, "D")}, ["x0"]


def customers_by_month(rng):
    customer, month = np.divmod(np.arange(40 * 30), 30)
    X = normal(rng, 1200, 2).assign(
        **{f"of customer {at}": rng.normal(size=40)[customer] for at in range(2)},
        **{f"of month {at}": rng.normal(size=30).cumsum()[month] for at in range(2)},
        walk=rng.normal(size=(40, 30)).cumsum(axis=1).ravel(),
        plan=2 * rng.normal(size=40)[customer],
    )
    effects = rng.normal(size=40)[customer] + autoregressive(rng, 30, 0.8)[month]
    y = X.x0 + 3 * X.x1 * (month < 12) + X.plan + effects + 0.3 * rng.normal(size=1200)
    return X, y, {"groups": customer, "times": month}, ["x0", "plan"]


def every_row_twice(rng):
    X = normal(rng, 500, 10)
    rows = rng.permutation(1000) // 2
    return X.iloc[rows], (X.x0 + rng.normal(size=500)).iloc[rows], {}, ["x0"]


def a_tiny_target(rng, scale=1e-9, offset=0):
    X = normal(rng, 300, 4)
    return X, (X.x0 + X.x1 + 0.5 * rng.normal(size=300)) * scale + offset, {}, ["x0", "x1"]


def a_distant_target(rng):
    return a_tiny_target(rng, 1, 1.7e9)


TABLES = [
    *(subjects, a_dose_per_subject, random_walks, a_slow_driver, a_season),
    *(a_column_that_stopped_working, customers_by_month, every_row_twice),
    *(a_tiny_target, a_distant_target),
]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("model", "seed"), [("forest", 10), ("boosting", 11), ("ridge", 12), ("ridge", 13)]
)
def test_it_confirms_the_real_features_alone(table, model, seed):
    X, y, given, real = table(np.random.default_rng(seed))
    max_iter = 48 if model == "ridge" else 16
    assert fitted(MODELS[model], X, y, seed, given, max_iter=max_iter).confirmed_ == real


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1.7e9), (1e30, 0)])
def test_the_units_of_the_target_do_not_change_the_importances(rng, scale, offset):
    X, y, *_ = a_tiny_target(rng, scale=1)
    usual, odd = (fitted(None, X, each, max_iter=2).decisions_ for each in (y, y * scale + offset))
    pd.testing.assert_frame_equal(usual, odd, atol=0.01)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), TimeSplit(3, gap=5), "a list"])
@pytest.mark.parametrize("method", ["model", Permutation(1)])
def test_a_splitter_says_that_the_rows_are_in_time_order(rng, cv, method):
    X, y, given, real = a_column_that_stopped_working(rng)
    order = given["times"].argsort()
    cv = [*TimeSeriesSplit(3).split(X)] if cv == "a list" else cv
    found = fitted(Ridge(), X.iloc[order], y.iloc[order], cv=cv, method=method, max_iter=8)
    assert found.confirmed_ == real


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_groups_of_any_size_in_any_kind_of_table_with_feature_groups(rng, form):
    subject = rng.permutation(np.repeat(np.arange(60), rng.geometric(0.06, 60)))
    X = np.c_[rng.normal(size=(60, 5))[subject], rng.normal(size=(len(subject), 2))]
    y = 3 * X[:, 0] + X[:, 5] + rng.normal(size=60)[subject]
    options = {"feature_groups": {"pair": [1, 6]}, "max_iter": 16}
    found = fitted(Ridge(), form(X), y, given={"groups": subject.astype(str)}, **options)
    assert found.confirmed_ == ["x0", "x5"]


@pytest.mark.parametrize("model", [None, LogisticRegression(), LGBMClassifier(**SMALL)])
def test_a_rare_class(rng, model):
    X = normal(rng, 100_000, 6)
    risk = X.iloc[:, :5].sum(axis=1) + rng.logistic(size=len(X))
    found = fitted(model, X, risk > risk.quantile(0.999), max_iter=16)
    assert found.confirmed_ == ["x0", "x1", "x2", "x3", "x4"]
    said = f"about {10_000 if model is None else 1000:,} of 100,000 rows that favour rare classes"
    assert said in found.result_.method


@pytest.mark.parametrize(
    ("model", "n_classes"), [(None, 0), (None, 3), (LGBMClassifier(**SMALL), 2)]
)
def test_a_category_of_many_levels(rng, model, n_classes):
    shop, other = rng.integers(2000 if model is None else 150, size=(2, 6000))
    X = normal(rng, 6000, 1).assign(shop=shop.astype(str), other=other.astype(str))
    X = X.astype({"shop": "category", "other": "category"})
    y = 3 * rng.normal(size=2000)[shop] + 1.5 * X.x0
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    assert fitted(model, X, y, max_iter=8).confirmed_ == ["x0", "shop"]


def test_the_result_says_that_rows_repeat(rng):
    X, y, *_ = every_row_twice(rng)
    method = fitted(Ridge(), X, y, max_iter=1).result_.method
    assert method.endswith("about 316 of 1,000 rows without the 500 that repeat another")


def test_a_checkpoint_is_reused_only_with_the_same_groups_and_times(rng, tmp_path):
    X, y, given, _ = customers_by_month(rng)
    later = given | {"times": -given["times"]}
    runs = [{}, {"groups": given["groups"]}, given, later, given]
    found = [fitted(Ridge(), X, y, given=each, max_iter=2, checkpoint=tmp_path) for each in runs]
    assert [each.result_.n_reused for each in found] == [0, 0, 0, 0, 2]
    pd.testing.assert_frame_equal(found[2].decisions_, found[4].decisions_)


def test_the_same_answer_from_a_dask_frame_on_a_cluster(rng, client):
    X, y, given, _ = customers_by_month(rng)
    frame = dd.from_pandas(X.assign(y=y, **given), npartitions=3)
    lazy = {name: frame[name] for name in given}
    spread = BorutaSelector(Ridge(), max_iter=2, random_state=0)
    spread.fit(frame[[*X]], frame["y"], **lazy)
    local = fitted(Ridge(), X, y, given=given, max_iter=2)
    pd.testing.assert_frame_equal(spread.decisions_, local.decisions_)
