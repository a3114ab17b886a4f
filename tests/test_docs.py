"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from dfeatsel.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch, X, noise):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "new.csv"):
        X.assign(y=X.a + noise).to_csv(name, index=False)
    X.assign(benzene=X.a + noise, b=X.b.where(X.b < 1, -200)).to_csv("air.csv", index=False)
    return tmp_path


@each_page([page for page in PAGES if blocks(page, "python")])
def test_examples_run(page, folder, capsys):
    """Blocks marked `py` need another machine."""
    exec(blocks(page, "python"), {"__name__": "example"})
    assert capsys.readouterr().out


@each_page([ROOT / "README.md", ROOT / "docs/command.md", ROOT / "docs/files.md"])
def test_commands_run(page, folder):
    job = 'version = 1\n[data]\npath = "data.csv"\ntarget = "y"\n[output]\nfolder = "out"'
    (folder / "job.toml").write_text(job)
    commands = re.findall(r"^dfeatsel (.*)", blocks(page, "sh"), re.MULTILINE)
    assert commands
    for command in commands:
        outcome = CliRunner().invoke(main, shlex.split(command, comments=True))
        assert outcome.exit_code == 0, (command, outcome.output)


@each_page(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    for name, make in runpy.run_path(ROOT / "docs/make_reference.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == make(), "run `make reference`"
