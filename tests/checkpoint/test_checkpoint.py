import errno
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from dfeatsel import (
    RFECV,
    CheckpointWarning,
    PruningSelector,
    feature_importance,
    load_result,
    permutation_importance,
    prune_checkpoint,
)
from dfeatsel.checkpoint import journal, records
from dfeatsel.importance.names import MEASURES
from tests.helpers import Slow, assert_same_result, logged_fits, select, wait_until


@pytest.fixture(params=["folder", "object store"])
def place(request, tmp_path):
    return tmp_path / "checkpoint" if request.param == "folder" else f"memory://{tmp_path.name}"


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression(), RandomForestRegressor(2)])
def test_running_again_reuses_everything_and_extending_reuses_what_is_known(X, place, model):
    y, options = (X.a + X.b > 0) * 1, {"checkpoint": place, "cv": KFold(3, shuffle=True)}
    first, again, longer = (select(model, X, y, n, **options) for n in (2, 2, 3))
    assert (first.n_computed, first.n_reused) == (24, 0)
    assert (again.n_computed, again.n_reused) == (0, 24)
    assert (longer.n_computed, longer.n_reused) == (6, 24)
    assert_same_result(again, first)
    assert_same_result(
        longer, select(model, X, y, 3, cv=options["cv"], random_state=first.seed), 1e-6
    )
    assert load_result(place).selected == longer.selected


@pytest.mark.parametrize("method", sorted(MEASURES))
def test_every_measure_resumes(X, tmp_path, method):
    options = {"estimator": LogisticRegression(), "n_bootstrap": 3, "checkpoint": tmp_path}
    first, again = (feature_importance(X.abs(), X.a > 1, method, **options) for _ in range(2))
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    assert first.n_computed
    pd.testing.assert_frame_equal(again.to_frame(), first.to_frame())


def test_a_fitted_model_is_known_by_what_it_has_learnt(X, tmp_path):
    def reused(y):
        model = RandomForestRegressor(2, random_state=0).fit(X, y)
        return permutation_importance(model, X, X.a, checkpoint=tmp_path).n_reused

    assert [reused(X.a), reused(X.a), reused(X.b)] == [0, 20, 0]


@pytest.mark.parametrize(
    "selector",
    [RFECV(Slow(0), cv=2), PruningSelector(Slow(0), cv=2, rerank=True)],
    ids=["RFECV", "pruning"],
)
def test_selectors_resume(X, noise, tmp_path, selector):
    selector.set_params(checkpoint=tmp_path)
    first, again = (selector.fit(X, X.a + noise).result_ for _ in range(2))
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    assert_same_result(again, first)


def defined(source):
    """As in a notebook: the same name, in no file."""
    namespace = {"__name__": "__main__", "np": np, "Ridge": Ridge}
    exec(source, namespace)
    return namespace["it"]


SCORER = (
    "power = {}\ndef it(model, X, y): return -np.mean(np.abs(model.predict(X) - y) ** power) {}"
)
CLASS = "class it(Ridge):\n def predict(self, X): return super().predict(X) * {}"
CLOSURE = "def make(k): return lambda model, X, y: k * model.score(X, y)\nit = make({})"


@pytest.mark.parametrize(
    ("option", "make", "before", "after"),
    [
        ("estimator", Ridge, 1.0, 2.0),
        ("estimator", lambda k: defined(CLASS.format(k))(), 1, 2),
        ("cv", lambda gap: TimeSeriesSplit(2, gap=gap), 0, 9),
        ("scoring", str, "r2", "neg_mean_squared_error"),
        ("scoring", lambda k: defined(SCORER.format(k, "")), 1, 2),
        ("scoring", lambda k: defined(SCORER.format(1, k)), "", "+ 1"),
        ("scoring", lambda k: defined(CLOSURE.format(k)), 1, 2),
        ("fit_params", lambda k: {"sample_weight": np.arange(200) % k + 1}, 2, 3),
        ("feature_groups", lambda other: {"g": ["a", other]}, "b", "c"),
        ("y", lambda k: np.arange(200.0) % k, 7, 8),
        ("X", lambda k: pd.DataFrame(np.eye(200, 4) * [1, 1, 1, k], columns=list("abcd")), 1, 2),
    ],
)
def test_a_change_never_reuses_a_stale_score(X, tmp_path, option, make, before, after):
    def reused(value):
        arguments = {"estimator": Ridge(), "X": X, "y": X.a, option: make(value)}
        return select(**arguments, checkpoint=tmp_path).n_reused > 0

    assert [reused(before), reused(before), reused(after)] == [False, True, False]


def test_what_cannot_be_hashed_is_not_reused(X, tmp_path):
    lock = threading.Lock()
    for _ in range(2):
        with pytest.warns(CheckpointWarning, match="lock"):
            result = select(Ridge(), X, X.a, scoring=lambda *_: lock and 1.0, checkpoint=tmp_path)
        assert result.n_reused == 0


@given(st.integers(0, 200), st.integers(0, 200))
def test_a_torn_or_damaged_record_costs_only_itself(cut, flip):
    first, second, third = (records.encode(key, [np.arange(3.0), np.nan]) for key in "abc")
    torn = bytearray(second[: 2 + cut % (len(second) - 1)])
    torn[1 + flip % (len(torn) - 1)] ^= 1
    found = dict(records.decode(first + torn + third))
    assert found.keys() == {"a", "c"}
    np.testing.assert_array_equal(found["c"][0], [0, 1, 2])


def test_a_full_disk_loses_nothing_already_written(X, tmp_path, monkeypatch):
    def fill_up(file, content, room=[1500], write=os.write):  # noqa: B006
        if not room[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        n_written = write(file, content[: room[0]])
        room[0] -= n_written
        return n_written

    with monkeypatch.context() as patch, pytest.warns(CheckpointWarning, match="No space"):
        patch.setattr(journal.os, "write", fill_up)
        first = select(KNeighborsRegressor(), X, X.a, 2, checkpoint=tmp_path, n_jobs=1)
    again = select(KNeighborsRegressor(), X, X.a, 2, checkpoint=tmp_path)
    assert 0 < again.n_reused < first.n_computed
    assert_same_result(again, first)


def test_two_runs_share_a_folder(X, place):
    def search(direction):
        return select(Slow(0.005), X, X.a, 2, direction=direction, checkpoint=place, n_jobs=1)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(search, ["forward", "backward"]))
    for direction, first in zip(["forward", "backward"], results, strict=True):
        again = search(direction)
        assert again.n_computed == 0
        assert_same_result(again, first)


def test_the_best_so_far_can_be_read_while_it_runs(X, noise, tmp_path):
    with ThreadPoolExecutor() as pool:
        search = pool.submit(select, Slow(0.07), X, X.c + noise, 4, checkpoint=tmp_path, n_jobs=1)
        wait_until((tmp_path / "best.json").exists)
        so_far = load_result(tmp_path)
        assert not search.done()
    assert (so_far.stop_reason, so_far.selected[-1]) == ("still running", "c")


def test_pruning_deletes_what_no_run_has_used(X, tmp_path, monkeypatch):
    def reused(y):
        return select(LinearRegression(), X, y, checkpoint=tmp_path).n_reused

    (tmp_path / "notes.txt").write_text("mine")
    with monkeypatch.context() as patch:
        ten_days_ago = time.time() - 10 * 86_400
        patch.setattr(time, "time", lambda: ten_days_ago)
        reused(X.a), reused(X.b)
    reused(X.a)
    assert prune_checkpoint(tmp_path, older_than_days=7) == 1
    assert (reused(X.a), reused(X.b)) == (25, 0)
    assert (tmp_path / "notes.txt").exists()


def test_a_checkpoint_from_the_future_or_in_a_bad_place_is_refused(X, tmp_path):
    manifest = {"format": "dfeatsel-checkpoint", "version": 9}
    (tmp_path / "checkpoint.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="version 9.*Upgrade"):
        select(Slow(0, tmp_path / "fits"), X, X.a, checkpoint=tmp_path)
    with pytest.raises(OSError, match="Cannot use .* as a checkpoint folder"):
        select(Slow(0, tmp_path / "fits"), X, X.a, checkpoint=tmp_path / "checkpoint.json")
    assert not logged_fits(tmp_path / "fits")


@pytest.mark.parametrize("prefix", ["", "memory://", "dir::file://"])
@pytest.mark.parametrize("name", ["alpha=[1]", "new/run *"])
def test_any_folder_resumes_and_is_pruned(X, noise, tmp_path, prefix, name):
    """dir:: has real folders, as SFTP and HDFS have, and is not taken for the local disk."""
    location = f"{prefix}{tmp_path}/{name}"
    first, again = (
        select(LinearRegression(), X, X.a + noise, 2, checkpoint=location) for _ in range(2)
    )
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    assert load_result(location).selected == first.selected
    assert prune_checkpoint(location, older_than_days=0) >= 2
    assert select(LinearRegression(), X, X.a + noise, 2, checkpoint=location).n_reused == 0


def test_another_programs_best_json_is_not_replaced(X, tmp_path):
    (tmp_path / "best.json").write_text('{"alpha": 1}')
    with pytest.raises(ValueError, match="best.json that dfeatsel did not write"):
        select(LinearRegression(), X, X.a, 1, checkpoint=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"alpha": 1}']
