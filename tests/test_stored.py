"""Files that earlier releases wrote must open whole. Never regenerate those in `stored/`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from dfeatsel import load_result
from dfeatsel.checkpoint import records
from dfeatsel.cli.job_files import read_job
from tests.helpers import select

V1 = Path(__file__).parent / "stored" / "v1"
X = pd.DataFrame({"a": [0, 1, 2, 3, 4, 5, 6, 7.0], "b": [1, 0, 0, 1, 1, 0, 1, 0.0]})
y = [3, 0, 2, 7, 9, 4, 13, 6]


def test_a_version_1_result():
    result = load_result(V1 / "result.json")
    assert (result.selected, result.seed, len(result.evaluations)) == (["a", "b"], 7, 8)
    assert result.score == pytest.approx(cross_val_score(LinearRegression(), X, y, cv=2).mean())


def test_a_version_1_checkpoint(tmp_path):
    folder = shutil.copytree(V1 / "checkpoint", tmp_path / "checkpoint")
    assert load_result(folder).selected == ["a", "b"]
    (journal,) = folder.glob("*/*.journal")
    assert len([*records.decode(journal.read_bytes())]) == 7
    result = select(LinearRegression(), X, y, 2, cv=2, checkpoint=folder)
    assert result.seed == 7
    # Scores are reused under any dfeatsel, but only under the scikit-learn that gave them.
    assert result.n_reused == (8 if sklearn.__version__ == "1.9.1" else 0)


def test_a_version_1_job_file():
    job = read_job(V1 / "job.toml")
    assert [method.name for method in job.method] == ["boruta", "forward", "lasso"]
    assert (job.data.target, job.search.min_votes) == ("churned", 2)
