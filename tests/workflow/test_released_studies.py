"""Output folders that a release wrote open as studies."""

import json
import shutil

import pandas as pd

from dfeatsel import load_study
from tests.cli.test_commands import run
from tests.stored import samples
from tests.test_stored_folders import unpacked  # noqa: F401


def test_each_opens_with_its_summary(unpacked):  # noqa: F811
    paths = [path for folder in unpacked for path in folder.glob("*/summary.json")]
    assert len(paths) >= sum(line.startswith("select") for line in samples.COMMANDS.values())
    for path in paths:
        stored, study = json.loads(path.read_text()), load_study(path.parent)
        assert {key: study.summary()[key] for key in stored} == stored
        assert study.reasons.query("selected").index.tolist() == stored["selected"]
        assert all(name in repr(study) for name in stored["selected"])


def test_one_can_be_applied_reported_and_saved_over(unpacked, tmp_path):  # noqa: F811
    folder = shutil.copytree(unpacked[-1] / "linear-forward", tmp_path / "out")
    study = load_study(folder)
    assert [*study.transform(pd.read_csv(unpacked[-1] / "table.csv"))] == ["b", "kind"]
    assert run("report", folder).exit_code == 0
    study.save(folder)
    assert load_study(folder).summary() == study.summary()
