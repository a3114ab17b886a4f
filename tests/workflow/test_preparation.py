"""How the command prepares, splits and inspects a table."""

import numpy as np
import pandas as pd
import pytest

from dfeatsel.workflow.assessment.leaks import find_leaks
from dfeatsel.workflow.estimators import choose_model
from dfeatsel.workflow.holdout import make_splitter, split_holdout
from dfeatsel.workflow.preparation.prepare import prepare
from dfeatsel.workflow.settings import from_options


def prepared(frame, **options):
    settings = from_options({"path": "table", "target": "y", **options})
    return prepare(frame, settings, choose_model(settings)), settings.validation


@pytest.mark.parametrize(
    ("values", "options", "classify"),
    [
        (["no", "yes"], {}, True),
        ([-0.5, 0.5], {}, True),
        ([1, 2, 3, 4], {}, True),
        ([1, 2, 3, 4], {"task": "regression"}, False),
        ([1, 2, 3, 4], {"scoring": "r2"}, False),
        ([0, 1], {"model": "ridge"}, False),
        ([1, 2] * 99 + [3, 4], {}, False),
        (range(50), {}, False),
    ],
)
def test_task(X, values, options, classify):
    table, _ = prepared(X.assign(y=np.resize(values, len(X))), **options)
    assert table.classify == classify


def test_identifiers(X, rng):
    n = len(X)
    frame = X.assign(
        serial=rng.permutation(n) + 7,
        customerId=rng.integers(10**9, size=n),
        email=[f"{at}@example.org" for at in range(n)],
        paid=rng.integers(10**9, size=n),
        shop_id=rng.integers(5, size=n),
        y=X.a,
    )
    assert prepared(frame)[0].names == [*X, "paid", "shop_id"]
    assert "serial" in prepared(frame, keep=("serial",))[0].names


def test_every_class_reaches_the_holdout_and_each_fold(X):
    table, validation = prepared(X.assign(y=["common"] * 193 + ["rare"] * 6 + ["stray"]))
    assert table.classes == ["common", "rare"]
    assert "'stray'" in table.notes[0].note
    split = split_holdout(table, validation)
    assert (table.y[split.test].sum(), table.y[split.train].sum()) == (1, 5)


def test_groups_stay_whole(X):
    table, validation = prepared(X.assign(y=X.a, g=X.index % 20), group_column="g")
    split = split_holdout(table, validation)
    assert len(split.test) == 40
    assert not {*table.groups[split.train]} & {*table.groups[split.test]}
    assert "Group" in repr(make_splitter(table, validation))


@pytest.mark.parametrize("order", ["rising", "falling", "named"])
def test_the_latest_rows_are_held_out(X, rng, order):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index // 7, "D")
    frame = X.assign(day=days, y=X.index * 1.5)
    rows = {"rising": X.index, "falling": X.index[::-1], "named": rng.permutation(len(X))}[order]
    table, validation = prepared(frame.iloc[rows], time_column="day" if order == "named" else None)
    split = split_holdout(table, validation)
    assert table.y[split.train].max() < table.y[split.test].min()
    assert table.times[split.train].max() < table.times[split.test].min()
    assert "TimeSplit" in repr(make_splitter(table, validation))
    assert prepared(frame, shuffle=True)[0].times is None


def test_leaks(X, noise):
    def leaks(frame):
        return find_leaks(prepared(frame)[0].sample(5000))

    assert leaks(X.assign(y=X.a + X.b + noise)) == []
    assert leaks(X.assign(y=X.a - 2 * X.c)) == [["a", "c"]]
    assert leaks(X.assign(y=np.exp(3 * X.b))) == [["b"]]
    assert leaks(X.assign(y=X.a > 1)) == [["a"]]
    outcome = np.where(noise > 0, "won", "lost")
    assert leaks(X.assign(y=noise > 0, outcome=outcome)) == [["outcome"]]
    # Sorted by the target, a column that rarely varies must not look like one that gives it.
    assert leaks(X.assign(y=noise > 0, rare=X.a > 2).sort_values("y")) == []


def test_the_bikeshare_leak(real_data):
    table, _ = prepared(pd.read_csv(real_data / "bikeshare.csv.gz"), target="bikers")
    assert find_leaks(table.sample(5000)) == [["casual", "registered"]]
