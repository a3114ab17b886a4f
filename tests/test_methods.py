"""Best subset, stepwise, Boruta, stability, consensus, comparison and nested scores."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBRegressor

from dfeatsel import (
    RFE,
    BorutaSelector,
    ConsensusSelector,
    ExhaustiveFeatureSelector,
    ImportanceSelector,
    SequentialFeatureSelector,
    StabilitySelector,
    StepwiseSelector,
    compare,
    load_result,
    nested_score,
)
from dfeatsel.engines.linear import all_subsets as sweep
from dfeatsel.importance import Permutation
from dfeatsel.search import exhaustive
from tests.helpers import Slow, logged_fits, mixed_pipeline, select

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def forward(model, n, **options):
    return SequentialFeatureSelector(model, n_features_to_select=n, **options)


@parametrize_with_checks(
    [ExhaustiveFeatureSelector(Ridge(), min_features=1, max_features=1, cv=2), StepwiseSelector()],
    expected_failed_checks=lambda selector: {
        f"check_sample_weight_equivalence_on_{form}_data": "tests count rows, not weights"
        for form in ("dense", "sparse")
        if isinstance(selector, StepwiseSelector)
    },
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@given(st.integers(0, 2**30), st.booleans(), st.data())
def test_best_subset_equals_brute_force(seed, sweeps, data):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(50, 5)), columns=list("abcde"))
    y = X @ rng.normal(size=5) * (rng.random(50) < 0.7)
    X = data.draw(st.sampled_from([X, X.assign(e=X.a - X.b), X.assign(c=(X.index == 3) * 1.0)]))
    model = data.draw(st.sampled_from([LinearRegression(), Ridge(3), KNeighborsRegressor()]))
    units = data.draw(st.sampled_from([[*"abcde"], ["a", "bd", "c", "e"]]))
    fixed = data.draw(st.sampled_from([[], ["c"]]))
    least, most = data.draw(st.integers(0, 2)), data.draw(st.integers(2, 5))
    truth = {}
    for size in range(least, most + 1):
        for chosen in (c for c in combinations(units, size) if {*fixed} <= {*c}):
            names = sorted("".join(chosen))
            scored = (model, X[names]) if names else (DummyRegressor(), X)
            truth[size, tuple(names)] = cross_val_score(*scored, y, cv=2).mean()
    groups = {unit: [*unit] for unit in units}
    options = {"feature_groups": groups, "fixed_features": fixed, "cv": 2, "n_best": 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exhaustive, "_WORTH_SWEEPING", 0 if sweeps else 99)
        patch.setattr(exhaustive, "MOST_KEPT", data.draw(st.sampled_from([0, 99])))
        patch.setattr(sweep, "_CELLS_PER_PART", 100)
        selector = ExhaustiveFeatureSelector(
            model, min_features=least, max_features=most, **options
        )
        result = selector.fit(X, y).result_
    assert result.score == pytest.approx(max(truth.values()))
    assert result.path["n_features"].tolist() == sorted({size for size, _ in truth})
    for size, names, score, _ in result.path.itertuples(index=False):
        assert score == pytest.approx(truth[size, names])
        assert score == pytest.approx(max(s for (k, _), s in truth.items() if k == size))
    assert selector.best_subsets_["mean_score"].tolist() == pytest.approx(
        sorted(truth.values())[::-1][:3]
    )


def test_best_subset_keeps_the_earlier_of_identical_columns_and_a_short_history(rng):
    X = rng.normal(size=(100, 16))
    X[:, 9] = X[:, 2]
    result = ExhaustiveFeatureSelector(LinearRegression()).fit(X, X[:, 2] + X[:, 5]).result_
    assert result.selected == ["x2", "x5"]
    assert result.n_computed >= 5 * 2**16
    assert len(result.evaluations) < 500


def test_an_impossible_count_is_refused_at_once(rng, tmp_path):
    selector = ExhaustiveFeatureSelector(Slow(0, tmp_path / "fits"))
    for n_columns, count in ((60, "1,152,921,504,606,846,976"), (25, "33,554,432")):
        with pytest.raises(ValueError, match=f"{count} subsets.*max_features"):
            selector.fit(rng.normal(size=(30, n_columns)), rng.normal(size=30))
    assert not logged_fits(tmp_path / "fits")


def test_carseats_best_subset(real_data):
    X = pd.read_csv(real_data / "carseats.csv")
    y = X.pop("Sales")
    model = mixed_pipeline(LinearRegression(), sparse_output=False)
    result = ExhaustiveFeatureSelector(model, scoring="neg_mean_squared_error").fit(X, y).result_
    assert result.selected == ["CompPrice", "Income", "Advertising", "Price", "ShelveLoc", "Age"]
    assert (result.score, result.baseline_score) == pytest.approx((-1.066267, -8.004329), abs=2e-6)


def test_caravan_stepwise(caravan):
    steps = StepwiseSelector(family="gaussian").fit(*caravan).steps_
    assert steps.index.tolist() == [
        *("PPERSAUT", "MKOOPKLA", "PWAPART", "APLEZIER", "MOPLHOOG", "PBRAND", "MBERBOER"),
        *("MRELGE", "PWALAND", "ABRAND", "AZEILPL", "MINK123M", "PBYSTAND", "PGEZONG"),
        *("AGEZONG", "MHHUUR"),
    ]
    assert set(steps["action"]) == {"add"}
    expected = [2.14684e-42, 1.36739e-21, 0.00630075]
    assert steps["p_value"].iloc[[0, 1, -1]].tolist() == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("criterion", ["pvalue", "aic", "bic"])
@pytest.mark.parametrize("family", ["gaussian", "weighted", "binomial"])
def test_stepwise_statistics_match_statsmodels(rng, criterion, family):
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    # c is the best single predictor, and useless once a and b are in.
    X = X.assign(c=X.a + X.b + 0.7 * X.c, kind=rng.choice(list("uvw"), len(X)), e=X.a)
    y = X.a + X.b + (X.kind == "u") + rng.logistic(size=len(X)) / 2
    y = (y > 0) * 1 if family == "binomial" else y
    weights = rng.uniform(1, 4, len(X)) if family == "weighted" else np.ones(len(X))

    def fit(names):
        formula, frame = " + ".join(["y ~ 1", *names]), X.assign(y=y)
        if family == "binomial":
            return smf.logit(formula, frame).fit(disp=0)
        return smf.wls(formula, frame, weights=weights).fit()

    selector = StepwiseSelector(criterion=criterion).fit(X, y, sample_weight=weights)
    assert {"a", "b", "kind"} <= {*selector.result_.selected} <= {"a", "b", "kind", "d"}
    assert selector.steps_.loc["c", "action"].tolist() == ["add", "drop"]
    names = set()
    for name, step in selector.steps_.iterrows():
        small, large = fit(names - {name}), fit(names | {name})
        names ^= {name}
        gain, degrees = 2 * (large.llf - small.llf), large.df_model - small.df_model
        test = (
            (gain, stats.chi2.sf(gain, degrees))
            if family == "binomial"
            else large.compare_f_test(small)
        )
        expected = [*test[:2], fit(names).aic, fit(names).bic]
        assert step.iloc[1:].tolist() == pytest.approx(expected, rel=1e-5, abs=0)


def test_stepwise_ends_on_perfect_fits_and_on_more_columns_than_rows(X, rng):
    for criterion in ("pvalue", "aic"):
        selector = StepwiseSelector(criterion=criterion, p_enter=0.5, p_remove=0.5)
        assert selector.fit(X, X.a - X.c).result_.selected == ["a", "c"]
        assert selector.fit(X, X.b > 0).result_.selected == ["b"]
        assert selector.fit(rng.normal(size=(12, 1200)), rng.normal(size=12)).support_.sum() < 11


def test_boruta_finds_interactions_categories_and_twins_despite_gaps(rng):
    X = pd.DataFrame(rng.normal(size=(1000, 8)), columns=list("abcdefgh"))
    X = X.assign(c=X.a + 0.1 * X.c, kind=rng.choice(list("uvw"), len(X)))
    y = 2 * np.sign(X.a * X.b) + 2 * (X.kind == "v") + rng.normal(size=len(X))
    X.loc[::9, ["b", "e", "kind"]] = np.nan
    selector = BorutaSelector(max_iter=40, random_state=0).fit(X, y)
    assert selector.confirmed_ == selector.result_.selected == ["a", "b", "c", "kind"]
    assert len(selector.rejected_) + len(selector.tentative_) == 5
    assert selector.fit(X, rng.normal(size=len(X))).result_.selected == []


@pytest.mark.parametrize("method", ["model", Permutation(1), "spearman"])
def test_boruta_with_any_measure_groups_and_a_pipeline_that_names_columns(X, noise, method):
    scaled = ColumnTransformer([("some", StandardScaler(), ["a", "d"])], remainder="passthrough")
    options = {"feature_groups": {"cd": ["c", "d"]}, "fixed_features": ["b"], "random_state": 0}
    model = make_pipeline(scaled, Ridge())
    selector = BorutaSelector(model, method=method, max_iter=8, cv=2, **options)
    selector.fit(X, X.d + noise, sample_weight=1 + X.index % 2)
    assert selector.result_.selected == ["b", "c", "d"]


def test_boruta_gives_an_eval_set_shadows_too(X, noise):
    model, y = XGBRegressor(n_estimators=9, max_depth=2, early_stopping_rounds=2), X.d + noise
    selector = BorutaSelector(model, max_iter=8, random_state=0)
    selector.fit(X[:150], y[:150], eval_set=[(X[150:], y[150:])], verbose=False)
    assert selector.confirmed_ == ["d"]


def test_madelon_boruta(real_data):
    from benchmarks.tables import MADELON_RELEVANT

    X = pd.read_csv(real_data / "madelon.csv.gz")[:2000]
    picked = set(BorutaSelector(random_state=1).fit(X.drop(columns="y"), X["y"]).confirmed_)
    assert len(picked & {*MADELON_RELEVANT}) >= 19
    assert len(picked - {*MADELON_RELEVANT}) <= 1


@pytest.mark.parametrize("inner", [forward(LinearRegression(), 3), SelectKBest(f_regression, k=3)])
def test_stability_selection_and_its_bound(rng, inner):
    X = rng.normal(size=(200, 30))
    selector = StabilitySelector(inner, n_resamples=20, random_state=0)
    selector.fit(X, X[:, 3] + X[:, 8] + rng.normal(size=200))
    assert selector.result_.selected == ["x3", "x8"]
    assert selector.frequencies_.sum() == pytest.approx(3)
    assert selector.false_pick_bound_ == pytest.approx(3**2 / (0.5 * 30))


def test_halves_are_complementary_and_keep_groups_whole():
    class Witness(SelectKBest):
        def fit(self, X, y):
            seen.append(np.bincount(y.astype(int), minlength=30))
            return super().fit(X, y)

    seen, groups = [], np.arange(90.0) // 3
    selector = StabilitySelector(Witness(f_regression, k=1), n_resamples=4, n_jobs=1)
    selector.fit(np.random.default_rng(0).normal(size=(90, 2)), groups, groups=groups)
    assert [sorted(half) for half in seen] == [[0] * 15 + [3] * 15] * 4
    assert (seen[0] + seen[1] == 3).all()
    assert (seen[0] != seen[2]).any()


def test_voters_vote_and_share_their_evaluations(X, noise, tmp_path):
    model = Slow(0, tmp_path / "fits")
    voters = [
        ("one", forward(model, 1)),
        ("two", forward(model, 2)),
        ("k", SelectKBest(f_regression)),
    ]
    selector = ConsensusSelector(voters).set_params(k__k=3)
    selector.fit(X, 3 * X.a + 2 * X.b + X.c + noise)
    assert selector.votes_["votes"].tolist() == [3, 2, 1, 0]
    assert (selector.always_, selector.sometimes_, selector.never_) == (["a"], ["b", "c"], ["d"])
    assert selector.result_.selected == ["a", "b"]
    assert len(logged_fits(tmp_path / "fits")) == (4 + 3) * 5


@pytest.mark.parametrize(
    "selector",
    [
        ExhaustiveFeatureSelector(Ridge(), max_features=5),
        StepwiseSelector(),
        BorutaSelector(max_iter=3),
        StabilitySelector(RFE(Ridge()), n_resamples=4),
        ConsensusSelector([("a", StepwiseSelector()), ("b", forward(RandomForestRegressor(2), 1))]),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_on_a_cluster_then_resumed_here(connect, selector, tmp_path):
    with connect():
        first = selector.set_params(checkpoint=tmp_path).fit(*DIABETES).result_
    again = selector.fit(*DIABETES).result_
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    seed = {"random_state": first.seed} if "random_state" in selector.get_params() else {}
    fresh = selector.set_params(checkpoint=None, **seed).fit(*DIABETES).result_
    for other in (again, fresh, load_result(tmp_path)):
        assert other.selected == first.selected
        for name, table in first.tables.items():
            pd.testing.assert_frame_equal(other.tables[name], table, check_index_type=False)


def test_compare_ranks_inside_each_fold():
    found = compare(*DIABETES, ["f_test", "permutation"], estimator=Ridge(), max_features=3)
    for size, score in found.to_frame()["f_test"].items():
        honest = make_pipeline(SelectKBest(f_regression, k=size), Ridge())
        assert score == pytest.approx(cross_val_score(honest, *DIABETES).mean())
    assert found.to_frame().columns.tolist() == ["f_test", "permutation"]


def test_nested_score_is_cross_validation_of_the_whole_procedure():
    selector = ImportanceSelector("model", estimator=Ridge(), n_features_to_select=3)
    found = nested_score(selector, *DIABETES)
    np.testing.assert_allclose(
        found.scores, cross_val_score(make_pipeline(selector, Ridge()), *DIABETES)
    )
    assert found.frequencies["bmi"] == 1
    assert 0.5 < found.stability <= 1


def test_on_noise_the_search_looks_good_and_the_nested_score_is_at_chance():
    own, nested, y = [], [], np.arange(40) % 2
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(40, 30))
        own.append(select(LogisticRegression(), X, y, 5).score)
        nested.append(nested_score(forward(LogisticRegression(), 5), X, y).mean)
    assert np.mean(own) > 0.65
    assert np.mean(nested) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("model", [RandomForestRegressor(32, max_depth=2), KNeighborsRegressor()])
def test_racing_is_repeatable_and_scores_the_winner_in_full(rng, model):
    X = rng.normal(size=(1300, 12))
    y, options = X[:, 7] + rng.normal(size=1300), {"cv": 2, "random_state": 0}
    raced, again = (select(model, X, y, race=True, **options) for _ in range(2))
    exact = select(model, X, y, fixed_features=[7], **options)
    assert (raced.selected, raced.score) == (again.selected, again.score) == (["x7"], exact.score)
    assert "approximate" in raced.method
    assert len(raced.evaluations) == (1 + 3) * 2
