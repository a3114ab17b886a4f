"""Dates after 2262, such as the 9999-12-31 that stands for "never", are read as they are."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from dfeatsel.data.partitioned.sources import open_partitioned
from dfeatsel.data.reading import read_table
from dfeatsel.workflow.preparation.columns import days_since_1970
from tests.cli.test_commands import LINEAR, answer_of

DATES = [datetime(9999, 12, 31), datetime(2024, 2, 13, 8, 30, 0, 5), datetime(1500, 1, 1)]


@pytest.fixture
def folder(tmp_path, X, noise):
    """As Spark writes it."""
    table = X[["a"]].assign(ends=pd.Series(np.resize(np.array(DATES, "M8[us]"), len(X))))
    table["y"] = table.ends.dt.year / 1000 + noise
    for part in (0, 1):
        path = tmp_path / f"region={part}" / "part.parquet"
        path.parent.mkdir()
        table.to_parquet(path, use_deprecated_int96_timestamps=True, row_group_size=70)
    return tmp_path


def test_int96_timestamps_in_a_file_and_in_a_folder(folder):
    assert read_table(folder / "region=0" / "part.parquet").ends[:3].tolist() == DATES
    frame = open_partitioned(str(folder)).compute()
    assert frame.ends.tolist()[:3] == frame.ends.tolist()[200:203] == DATES
    assert frame.region.tolist() == [0] * 200 + [1] * 200


@pytest.mark.parametrize("inside", ["", "region=0/part.parquet"])
def test_selecting_such_a_date(folder, inside):
    answer = answer_of("select", folder / inside, *LINEAR, "--n-features", 1)
    assert (answer["selected"], answer["holdout_score"] > 0.99) == (["ends"], True)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_days_are_exactly_those_from_nanoseconds(rng, unit, zone):
    """A checkpoint is filed by the table's hash, so the last bit counts."""
    dates = pd.Series(pd.to_datetime([*rng.integers(-1e18, 4e18, 500), None]))
    dates = dates.dt.as_unit(unit).dt.tz_localize(zone, nonexistent="NaT", ambiguous="NaT")
    expected = (dates - pd.Timestamp(0, tz=zone)).dt.total_seconds() / 86_400
    np.testing.assert_array_equal(days_since_1970(dates, zone), expected)
