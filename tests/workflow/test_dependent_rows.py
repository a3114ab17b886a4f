"""Groups, time order and repeated rows bind the holdout and the search, by any way in."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit

import dfeatsel
from dfeatsel.search.auto.estimators import BoostedTrees
from tests.cli.test_commands import answer_of


def named(values):
    return pd.DataFrame(values).add_prefix("x")


@pytest.fixture(params=["python", "command"])
def answer(request, tmp_path):
    def through_the_command(table, **options):
        table.to_parquet(tmp_path / "t.parquet")
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return answer_of("select", tmp_path / "t.parquet", "--target=y", "--n-jobs=1", *flags)

    if request.param == "command":
        return through_the_command
    return lambda table, **options: dfeatsel.select(table, "y", n_jobs=1, **options).summary()


def test_columns_that_only_tell_subjects_apart(answer, rng):
    subject, dose = np.arange(1000) // 20, rng.normal(size=1000)
    y = dose + rng.normal(size=50)[subject] + rng.normal(0, 0.3, 1000)
    table = named(rng.normal(size=(50, 6))[subject]).assign(dose=dose, subject=subject, y=y)
    found = answer(table, group_column="subject")
    assert (found["selected"], found["likely_leaks"]) == (["dose"], [])


def test_random_walks_beside_autocorrelated_noise(answer, rng):
    driver, noise = rng.normal(size=1500), lfilter([0.2], [1, -0.98], rng.normal(size=1500))
    table = named(rng.normal(size=(1500, 6)).cumsum(axis=0))
    table = table.assign(driver=driver, time=table.index, y=driver + noise)
    assert answer(table, time_column="time")["selected"] == ["driver"]


@pytest.fixture
def drifting(rng):
    live, old, time = rng.normal(size=1500), rng.normal(size=1500), np.arange(1500)
    y = live + 3 * old * (time < 600) + rng.normal(0, 0.3, 1500)
    return named(rng.normal(size=(1500, 2))).assign(live=live, old=old, time=time, y=y)


def test_a_column_that_has_stopped_working(answer, drifting):
    found = answer(drifting.sample(frac=1, random_state=0), time_column="time")
    assert (found["selected"], found["degraded"]) == (["live"], False)
    assert found["holdout_score"] > 0.7


def test_a_time_splitter_orders_the_holdout_too(drifting):
    study = dfeatsel.select(drifting.drop(columns="time"), "y", cv=TimeSeriesSplit(5), n_jobs=1)
    assert (study.selected, study.reasons.loc["old", "reason"]) == (["live"], "drifts")
    assert "the latest" in study.summary()["notes"][-1]


def test_a_selection_that_is_clearly_worse_than_nothing_is_degraded(drifting):
    options = {"model": "linear", "method": "f_test", "n_features": 1, "n_jobs": 1}
    study = dfeatsel.select(drifting, "y", time_column="time", **options)
    assert (study.selected, study.summary()["degraded"]) == (["old"], True)
    assert "worse than no columns" in study.summary()["notes"][0]


def test_every_row_twice(answer, rng):
    table = named(rng.normal(size=(1000, 10)))
    table["y"] = table.x0 + rng.normal(size=1000)
    found = answer(pd.concat([table, table], ignore_index=True))
    assert found["selected"] == ["x0"]
    assert 0.35 < found["holdout_score"] < 0.58
    assert any("1,000 repeated rows" in note for note in found["notes"])


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1.7e9)])
def test_the_targets_units(answer, rng, scale, shift):
    table = named(rng.normal(size=(400, 4)))
    table["y"] = (table.x0 + table.x1 + rng.normal(0, 0.3, 400)) * scale + shift
    for options in ({}, {"method": "f_test", "cv": 2}):
        found = answer(table, **options)
        assert (found["selected"], found["holdout_score"] > 0.8) == (["x0", "x1"], True)


@pytest.mark.parametrize("method", ["auto", "forward", "f_test"])
def test_a_time_fold_with_one_class(real_data, method):
    path = real_data / "as_published" / "occupancy.txt"
    options = [] if method == "auto" else ["--model", "logistic", "--method", method]
    found = answer_of("select", path, "--target", "Occupancy", "--n-jobs", 1, *options)
    assert (found["scoring"], found["likely_leaks"]) == ("roc_auc", [])
    assert not found["degraded"]
    assert min(found["cv_score"], found["holdout_score"]) > 0.9
    assert any("from the other folds" in note for note in found["notes"])


class Spy(LinearRegression):
    """Records the rows of each fit beside those that it is then scored on."""

    pairs = []  # noqa: RUF012

    def fit(self, X, y):
        self.rows_ = np.asarray(y).round().astype(int)
        return super().fit(X, y)

    @staticmethod
    def scorer(model, X, y):
        if isinstance(fitted := getattr(model, "named_steps", {}).get("model", model), Spy):
            Spy.pairs.append((fitted.rows_, np.asarray(y).round().astype(int)))
        return -np.abs(model.predict(X) - y).mean()


@pytest.mark.parametrize("method", ["auto", "forward"])
@pytest.mark.parametrize("ties", ["groups and time", "repeats"])
def test_no_fit_is_scored_on_rows_tied_to_its_own(rng, monkeypatch, method, ties):
    monkeypatch.setattr(Spy, "pairs", [])
    row = np.arange(600)
    table = named(rng.normal(size=(600, 2))).assign(y=row + 0.1)
    if ties == "repeats":
        table, options = pd.concat([table, table]), {}
    else:
        table = table.assign(shop=row % 15, day=pd.Timestamp(0) + pd.to_timedelta(row // 15, "D"))
        options = {"group_column": "shop", "time_column": "day", "gap": "2D"}
    dfeatsel.select(
        table, "y", model=Spy(), method=method, scoring=Spy.scorer, cv=2, n_jobs=1, **options
    )
    # The first is the trial of the model on a few of its own rows.
    assert len(Spy.pairs) > 5
    for train, test in Spy.pairs[1:]:
        assert not {*train} & {*test}
        if ties != "repeats":
            assert not {*train % 15} & {*test % 15}
            assert train.max() // 15 + 2 < test.min() // 15


def test_the_trees_stop_early_by_groups_and_time_and_never_see_the_holdout(X, noise, monkeypatch):
    def spy(self, X, y, sample_weight=None, groups=None, times=None):
        seen.append((len(y), len(groups), max(times)))
        return fit(self, X, y, sample_weight, groups, times)

    seen, fit = [], BoostedTrees.fit
    monkeypatch.setattr(BoostedTrees, "fit", spy)
    table = X.assign(y=X.a + noise, visit=X.index // 4, time=X.index)
    dfeatsel.select(table, "y", group_column="visit", time_column="time", cv=2, n_jobs=1)
    assert {*seen} == {(160, 160, 159)}


@pytest.mark.parametrize("method", ["boruta", "stability", "consensus", "rfecv"])
@pytest.mark.parametrize("ties", ["time", "repeats"])
def test_methods_that_resample_take_the_same_splits(X, noise, method, ties):
    table = X.assign(y=X.a + noise)
    options = {"time_column": "time", "gap": 3} if ties == "time" else {}
    table = table.assign(time=X.index) if options else pd.concat([table, table])
    if method == "stability":
        options |= {"measure": "permutation", "n_features": 1, "params": {"n_resamples": 4}}
    study = dfeatsel.select(table, "y", model="linear", method=method, cv=2, n_jobs=1, **options)
    assert (study.selected, study.summary()["degraded"]) == (["a"], False)


def daily(rng):
    """x1 matters only in the earlier rows."""
    table = named(rng.normal(size=(2000, 3)))
    y = 2 * table.x0 + np.where(table.index < 900, 3 * table.x1, 0) + rng.normal(0, 0.5, 2000)
    return table.assign(day=pd.date_range("2020", periods=2000), y=y)


def notes_of(table, **options):
    quick = {"model": "linear", "method": "f_test", "n_features": 1, "n_jobs": 1}
    return " ".join(dfeatsel.select(table, "y", **quick | options).summary()["notes"])


def test_date_order_is_found_beside_groups(rng):
    table = daily(rng).assign(shop=rng.integers(0, 60, 2000))
    found, told = (
        dfeatsel.select(table, "y", group_column="shop", n_jobs=1, **options)
        for options in ({"drop": "day"}, {"time_column": "day"})
    )
    assert found.selected == told.selected == ["x0"]
    assert found.summary()["holdout_score"] == told.summary()["holdout_score"]


@pytest.mark.parametrize("options", [{"group_column": "shop"}, {}])
def test_a_panel_is_pointed_out(rng, options):
    table = daily(rng).assign(shop=rng.integers(0, 60, 2000)).sort_values(["shop", "day"])
    assert "time_column" in notes_of(table, **options)
    assert "panel" not in notes_of(table, shuffle=True, **options)
    assert "panel" not in notes_of(table.sample(frac=1, random_state=0), **options)


def test_periods_are_dates(rng):
    table = daily(rng)
    periods = table.assign(day=table.day.dt.to_period("D"))
    for options in ({}, {"time_column": "day", "gap": "7D"}, {"missing": ["?"]}):
        assert notes_of(periods, **options) == notes_of(table, **options)
    assert "the latest by 'day'" in notes_of(periods.set_index("day"))
    table = table.assign(y=table.index / 100 + table.x2).sample(frac=1, random_state=0)
    as_dates, as_periods = (
        dfeatsel.select(each, "y", n_jobs=1).summary()
        for each in (table, table.assign(day=periods.day))
    )
    assert as_periods["selected"] == ["x2", "day"]
    assert as_periods["holdout_score"] == as_dates["holdout_score"]


def test_copies_that_differ_in_their_load_time(rng):
    noise = named(rng.normal(size=(400, 5))).assign(y=rng.normal(size=400))
    table = pd.concat([noise] * 4, ignore_index=True)
    assert "splitter may part them" in notes_of(table, cv=KFold(3))
    table["loaded"] = pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(1600), unit="h")
    found = dfeatsel.select(table, "y", n_jobs=1).summary()
    assert (found["selected"], found["holdout_score_all_features"] < 0.05) == ([], True)
    assert "1,200 repeated rows among 1,600, apart from 'loaded'" in notes_of(table)
    assert "may fall on both sides" in notes_of(table.sort_values("loaded"))
    # With targets of their own, they are separate observations.
    assert "repeated" not in notes_of(table.assign(y=rng.normal(size=1600)))
