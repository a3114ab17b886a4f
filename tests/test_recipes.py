"""The recipes of docs/architecture.md work as printed, in a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("title", ["Add a search", "Add a measure", "Add an engine"])
def test_a_recipe_works(title, tmp_path):
    page = (ROOT / "docs/architecture.md").read_text()
    recipe = re.search(rf"^### {title}\n(.*?)^##", page, re.DOTALL | re.MULTILINE)[1]
    (new_file, code), (old_file, line) = re.findall(r"`(\S+)`:\n\n```py\n(.*?)```", recipe, re.S)
    (example,) = re.findall(r"```pycon\n(>>> .*?)```", recipe, re.DOTALL)
    assert line.count("\n") == 1

    shutil.copytree(ROOT / "dfeatsel", tmp_path / "dfeatsel")
    for name, mode, text in [(new_file, "x", code), (old_file, "a", line), ("try", "x", example)]:
        with (tmp_path / name).open(mode) as file:
            file.write(text)
    run = subprocess.run(
        [sys.executable, "-m", "doctest", "try"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
