"""The copy of the table that local workers share does not outlive a killed run for long."""

import os
import subprocess
import sys
import tempfile

from sklearn.linear_model import LinearRegression

from dfeatsel.cluster.scratch import remove_abandoned_folders
from tests.helpers import select

HOLD_A_COPY = """
from dfeatsel.cluster.files import SharedFiles
files = SharedFiles()
print("ready", flush=True)
input()
"""


def test_the_next_run_deletes_what_a_killed_one_left(X, tmp_path, monkeypatch):
    def run_as_a_new_process():
        remove_abandoned_folders.cache_clear()
        select(LinearRegression(), X, X.a, 1, n_jobs=1)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_A_COPY],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as owner:
        assert owner.stdout.readline() == b"ready\n"
        (copy,) = tmp_path.iterdir()
        (tmp_path / "dfeatsel-notes").mkdir()
        run_as_a_new_process()
        assert copy.exists()
        owner.kill()
    assert copy.exists()
    run_as_a_new_process()
    assert [path.name for path in tmp_path.iterdir()] == ["dfeatsel-notes"]
