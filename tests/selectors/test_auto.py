"""AutoSelector finds what was planted, on the tables that fool simpler methods."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import TimeSeriesSplit

from dfeatsel import AutoSelector, nested_score

SEEDS = pytest.mark.parametrize("seed", range(3))


def normal(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def fit(X, y, fit_params=None, **options):
    return AutoSelector(**{"random_state": 0, "n_jobs": 1, **options}).fit(X, y, **fit_params or {})


def selected(*arguments, **options):
    return fit(*arguments, **options).result_.selected


@pytest.fixture
def graded(rng):
    """Each of x0 to x3 explains a quarter of what the one before does."""
    X = normal(rng, 3000, 12)
    return X, X.iloc[:, :4] @ [8, 4, 2, 1] + rng.normal(size=len(X))


@SEEDS
def test_noise_that_is_constant_within_groups(seed):
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(50), 20)
    X = normal(rng, 50, 6).iloc[subject].assign(dose=rng.normal(size=1000))
    y = X.dose + rng.normal(size=50)[subject] + rng.normal(scale=0.3, size=1000)
    assert selected(X, y, {"groups": subject}) == ["dose"]


def test_a_real_effect_of_groups_is_kept(rng):
    subject = np.repeat(np.arange(200), 8)
    X = normal(rng, 200, 4).iloc[subject].assign(dose=rng.normal(size=1600))
    y = X.dose + X.x2 + rng.normal(scale=0.4, size=200)[subject]
    assert selected(X, y, {"groups": subject}) == ["x2", "dose"]


@SEEDS
def test_random_walks_beside_autocorrelated_noise(seed):
    rng = np.random.default_rng(seed)
    X = normal(rng, 2000, 6).cumsum().assign(driver=rng.normal(size=2000))
    y = X.driver + lfilter([0.2], [1, -0.98], rng.normal(size=2000))
    assert selected(X, y, {"times": np.arange(2000)}) == ["driver"]


@pytest.mark.parametrize("given", ["cv", "shuffled dates", "dates and groups"])
def test_a_column_that_stopped_working_drifts(rng, given):
    X, day = normal(rng, 2400, 4), np.arange(2400) // 20
    y = X.x0 + 3 * X.x1 * (day < 48) + rng.normal(scale=0.5, size=len(X))
    if given == "cv":
        found = fit(X, y, cv=TimeSeriesSplit(5))
    else:
        rows, groups = rng.permutation(len(X)), rng.integers(60, size=len(X))
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
        by_row = {"times": dates[rows], "groups": groups if "groups" in given else None}
        found = fit(X.iloc[rows], y.iloc[rows], by_row, gap="3D")
    assert found.result_.selected == ["x0"]
    assert found.reasons_.reason["x1"] == "drifts"
    assert found.result_.score > 0.6


@SEEDS
def test_repeated_rows_stay_on_one_side(seed):
    rng = np.random.default_rng(seed)
    X = normal(rng, 1000, 10)
    y = X.x0 + rng.normal(scale=1.1, size=1000)
    result = fit(pd.concat([X, X]), pd.concat([y, y])).result_
    assert result.selected == ["x0"]
    assert result.score == pytest.approx(np.corrcoef(X.x0, y)[0, 1] ** 2, abs=0.05)


def test_natural_repeats_are_shared_out(rng):
    X = pd.DataFrame(rng.integers(2, size=(2000, 3)), columns=[*"abc"])
    result = fit(X, (X.a ^ X.b) + rng.normal(scale=0.25, size=2000)).result_
    assert (result.selected, result.score) == (["a", "b"], pytest.approx(0.8, abs=0.03))


def test_a_rare_class_keeps_all_its_rows_in_the_sample(rng):
    X = normal(rng, 100_000, 10)
    y = rng.random(len(X)) < expit(X.iloc[:, :5].sum(axis=1) - 8.3)
    result = fit(X, y).result_
    assert y.mean() < 0.004
    assert result.selected == [*X][:5]
    assert "of 75,000 training rows" in result.method


def test_a_class_rarer_than_the_folds(rng):
    X = normal(rng, 600, 5)
    y = np.where(X.x2 > 0, "up", "down").astype(object)
    y[:2] = "odd"
    assert selected(X, y) == ["x2"]


def test_a_category_of_many_levels(rng):
    X, (real, other) = normal(rng, 12_000, 3), rng.integers(600, size=(2, 12_000))
    X = X.assign(shop=real.astype(str), clerk=pd.Categorical(other), id=X.index.astype(str))
    y = 3 * rng.normal(size=600)[real] + X.x0 + rng.normal(scale=0.5, size=len(X))
    assert selected(X, y) == ["x0", "shop"]


@pytest.mark.parametrize("change", [lambda y: y * 1e-9, lambda y: y + 1.7e9])
def test_the_units_do_not_matter(rng, change):
    X = normal(rng, 1000, 6)
    y = X.x0 + X.x1 + rng.normal(scale=0.5, size=1000)
    plain, changed = fit(X, y).result_, fit(change(X), change(y)).result_
    assert plain.selected == changed.selected == ["x0", "x1"]
    assert changed.score == pytest.approx(plain.score, abs=0.02)


def test_columns_that_act_only_together(rng):
    X = normal(rng, 4000, 101)
    y = X.x0 + X.x1 + X.x2 + X.x50 * X.x60 + rng.normal(size=4000)
    assert selected(X, y) == ["x0", "x1", "x2", "x50", "x60"]


def test_a_column_that_matters_in_one_row_of_500(rng):
    X = normal(rng, 30_000, 8)
    X["x7"] = rng.random(len(X)) < 0.002
    assert selected(X, X.x0 + 5 * X.x7 + rng.normal(size=len(X))) == ["x0", "x7"]


@SEEDS
def test_a_decisive_flag_that_is_set_in_a_dozen_rows(seed):
    rng = np.random.default_rng(seed)
    X = normal(rng, 1000, 6).assign(flag=rng.permutation(1000) < 12)
    assert {"x0", "flag"} <= {*selected(X, 15 * X.flag + X.x0 + rng.normal(scale=0.3, size=1000))}


def test_periods_are_dates(rng):
    days = pd.period_range("2020-01-01", periods=1500, freq="D")
    X = normal(rng, 1500, 2).assign(day=days)
    assert selected(X, (days.day_of_week > 4) + rng.normal(scale=0.3, size=1500)) == ["day"]


def test_reasons_say_when_the_size_decided(graded, rng):
    X, y = graded
    assert fit(X, y, n_features_to_select=1).reasons_.reason["x1"] == "ranked low"
    assert {*fit(X, y, max_loss=2).reasons_.reason[:4]} == {"adds too little"}
    reasons = fit(X, rng.normal(size=len(y)), n_features_to_select=2).reasons_.reason
    assert reasons.value_counts().to_dict() == {"ranked low": 10, "fills the size": 2}


def test_dates_text_and_missing_values_as_they_are(rng):
    X = normal(rng, 2000, 3).assign(
        when=pd.Timestamp("2020-01-01", tz="CET")
        + pd.to_timedelta(rng.integers(999, size=2000), "D"),
        kind=rng.choice(["a", "b", None], 2000),
        flag=pd.array(rng.choice([True, False, None], 2000), "boolean"),
        wait=pd.to_timedelta(rng.random(2000), "h"),
        empty=np.nan,
    )
    X.loc[::3, "x1"], X.loc[5, "x0"] = np.nan, np.inf
    y = 1.0 * (X.when.dt.day_of_week > 4) + X.kind.isna() + X.x1.isna()
    before = X.copy()
    found = fit(X, y + rng.normal(scale=0.3, size=2000))
    assert found.result_.selected == ["x1", "when", "kind"]
    assert found.reasons_.reason["empty"] == "constant"
    pd.testing.assert_frame_equal(X, before)


def test_several_classes_from_sparse_input(rng):
    X = sparse.random(2000, 40, 0.3, "csr", rng=rng)
    assert selected(X, X[:, [3, 9, 20]].toarray().argmax(axis=1)) == ["x3", "x9", "x20"]


@SEEDS
def test_thousands_of_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 3100))
    assert selected(X, X[:, 7] + X[:, 3000] + rng.normal(scale=0.3, size=300)) == ["x7", "x3000"]


@pytest.mark.parametrize("shape", [(200, 10), (500, 100), (3000, 5), (60, 300)])
@pytest.mark.parametrize("scoring", ["r2", "roc_auc"])
def test_pure_noise_gives_nothing(rng, shape, scoring):
    X, y = normal(rng, *shape), rng.normal(size=shape[0])
    found = fit(X, y > 0 if scoring == "roc_auc" else y, scoring=scoring)
    assert (found.result_.selected, found.result_.stop_reason) == ([], "no signal")
    assert found.transform(X).shape == (len(X), 0)


def test_weights_count(rng):
    X = normal(rng, 2000, 4)
    is_heavy = X.index < 500
    y, weights = np.where(is_heavy, X.x0, X.x1), np.where(is_heavy, 1000.0, 1.0)
    assert selected(X, y, {"sample_weight": weights}, n_features_to_select=1) == ["x0"]
    assert selected(X, y, n_features_to_select=1) == ["x1"]


def test_of_two_copies_the_earlier_stands_in(graded):
    X, y = graded
    found = fit(X.assign(twin=X.x0, near=X.x1 + 1e-3 * X.x9), y)
    assert found.reasons_.loc["twin"].tolist() == ["replaced", "x0"]
    assert len(found.result_.selected) == 4


@pytest.mark.parametrize(("max_loss", "size"), [(0.003, 4), (0.03, 3), (0.1, 2), (0.3, 1), (2, 0)])
def test_max_loss_decides_the_size(graded, max_loss, size):
    found = fit(*graded, max_loss=max_loss)
    path = found.result_.path
    assert (found.result_.selected, found.max_loss_) == ([*graded[0]][:size], max_loss)
    assert path.n_features[path.mean_score >= path.mean_score.max() - max_loss].min() == size


@pytest.mark.parametrize(
    ("wanted", "size"), [(2, 2), (7, 7), (12, 12), (0.25, 3), ((1, 3), 3), ((2, 9), 4)]
)
def test_a_size_or_bounds_on_it(graded, wanted, size):
    names = selected(*graded, n_features_to_select=wanted)
    assert (len(names), names[:4][:size]) == (size, [*graded[0]][:4][:size])


def test_groups_of_features_and_fixed_ones(graded):
    options = {"feature_groups": {"pair": ["x3", "x8"]}, "fixed_features": ["x11"]}
    found = fit(*graded, **options)
    assert found.result_.selected == ["x0", "x1", "x2", "x3", "x8", "x11"]
    assert found.reasons_.reason[["pair", "x11"]].tolist() == ["needed", "always kept"]


def test_any_scorer_gives_the_scores_of_its_named_twin(graded):
    scorers = [
        "neg_mean_absolute_error",
        make_scorer(lambda y, guess: -mean_absolute_error(y, guess)),
        lambda model, X, y: -np.abs(model.predict(X) - y).mean(),
    ]
    named, *others = (fit(*graded, scoring=scoring).result_.path for scoring in scorers)
    for other in others:
        pd.testing.assert_frame_equal(other, named)


def test_a_fold_with_no_positive_row_is_left_out(rng):
    X = normal(rng, 1200, 4)
    y = (X.x0 > 0.5) & ~X.index.isin(range(800, 1000))
    result = fit(X, y, scoring="roc_auc", cv=TimeSeriesSplit(5)).result_
    assert (result.selected, len(result.tables["folds_left_out"])) == (["x0"], 1)
    assert result.score > 0.99


def test_it_nests(graded):
    X, y = graded
    found = nested_score(AutoSelector(Ridge(), random_state=0), X[:600], y[:600], cv=2, n_jobs=1)
    assert found.mean == pytest.approx(85 / 86, abs=0.01)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X, y: (X, ["a"] * len(y)), {}, "only one class"),
        (lambda X, y: (X, y * 0 + 1.5), {}, "y is constant"),
        (lambda X, y: (X[:6], y[:6]), {}, "too few rows"),
        (lambda X, y: (X * 0, y), {}, "No column of X varies"),
        (lambda X, y: (X, np.c_[y, y]), {}, "one target"),
        (lambda X, y: (X, y, {"groups": X.index % 3}), {}, "as many groups, and there are only 3"),
        (lambda X, y: (X, y, {"times": X.index.astype(str)}), {}, "dates or numbers"),
        (lambda X, y: (X, y), {"max_loss": -0.1}, "max_loss must be"),
        (lambda X, y: (X, y), {"gap": 5}, "gap needs times"),
        (lambda X, y: (X, y), {"n_features_to_select": 13}, "12 feature"),
        (lambda X, y: (X, y), {"scoring": "roc_auc"}, "continuous"),
        (lambda X, y: (X, y), {"scoring": "neg_mean_squared_log_error"}, "metric has no value"),
    ],
)
def test_bad_input_is_named(graded, change, options, message):
    with pytest.raises(ValueError, match=message):
        fit(*change(*graded), **options)


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_options_keeps_to_the_size_and_the_fixed_features(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(60, 400), rng.choice([2, 5, 14, 45])
    X = normal(rng, n_rows, n_columns).round(rng.choice([0, 3])).assign(same=1.0)
    y = rng.choice([0, 1, 3]) * X.x1 + rng.normal(size=n_rows)
    low, high = sorted(rng.integers(1, n_columns + 2, size=2).tolist())
    by_row = {"groups": X.index // 4, "times": X.index // 3, "sample_weight": rng.random(n_rows)}
    names = selected(
        X,
        y > 0 if seed % 3 == 0 else y,
        {name: values for name, values in by_row.items() if rng.random() < 0.4},
        estimator=Ridge() if seed % 3 == 1 else None,
        n_features_to_select=(low, high),
        fixed_features=["x0"],
        max_loss=rng.choice([None, 0.0, 0.05]),
    )
    assert low <= len(names) <= high
    assert "x0" in names
