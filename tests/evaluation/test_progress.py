"""Progress in the log, when standard error is not a terminal."""

import logging

import pytest
from sklearn.neighbors import KNeighborsRegressor

from dfeatsel.evaluation import progress
from tests.helpers import select


@pytest.fixture(autouse=True)
def info_level(caplog):
    caplog.set_level(logging.INFO, "dfeatsel")


def test_a_line_every_half_minute_gives_the_time_left_at_the_recent_pace(caplog):
    meter = progress.Progress(None)
    meter.expected = 2000
    for elapsed, meter.done in [(29, 900), (30, 1000), (59, 1005), (60, 1010), (90, 1010)]:
        meter.refresh(elapsed)
    for elapsed, meter.done in [(120, 1020), (150, 2001)]:
        meter.refresh(elapsed)
    assert caplog.messages == [
        "1,000 of 2,000 fits done in 0:00:30, about 0:00:30 left.",
        "1,010 of 2,000 fits done in 0:01:00, about 0:49:30 left.",
        "1,010 of 2,000 fits done in 0:01:30.",
        "1,020 of 2,000 fits done in 0:02:00, about 1:38:00 left.",
        "2,001 fits done in 0:02:30.",
    ]


@pytest.mark.parametrize(
    ("verbose", "on_terminal", "logs"),
    [(None, False, True), (None, True, False), (False, False, False)],
)
def test_a_fit_logs_only_when_nobody_watches(
    X, noise, caplog, monkeypatch, verbose, on_terminal, logs
):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    monkeypatch.setattr(progress, "_on_terminal", lambda: on_terminal)
    select(KNeighborsRegressor(), X, noise, verbose=verbose, n_jobs=1)
    lines = {(r.name, r.levelname) for r in caplog.records if "of 25 fits" in r.message}
    assert lines == ({("dfeatsel", "INFO")} if logs else set())
    assert any(message.endswith(" left.") for message in caplog.messages) == logs
