"""Output folders and checkpoints that a release wrote: `stored/samples.py` says how."""

import json
import tarfile
from pathlib import Path

import pytest

from dfeatsel import SelectionResult, load_result
from dfeatsel.checkpoint import records
from tests.stored import mended, samples

STORED = Path(samples.__file__).parent
RELEASES = sorted({archive.parent.name for archive in STORED.glob("*/*.tar.xz")})


@pytest.fixture(scope="module", params=RELEASES)
def unpacked(request, tmp_path_factory):
    """A release's samples, by the versions that wrote them. The nearest to ours come last."""
    folders = []
    for archive in sorted((STORED / request.param).glob("*.tar.xz")):
        folders.append(tmp_path_factory.mktemp("stored"))
        with tarfile.open(archive) as tar:
            tar.extractall(folders[-1], filter="data")
    return sorted(folders, key=lambda f: len(versions_of(f).items() & samples.versions().items()))


@pytest.fixture
def same_versions(unpacked, monkeypatch):
    """Enter the nearest samples' folder, and tell whether our libraries wrote them."""
    monkeypatch.chdir(unpacked[-1])
    # Drawing is most of the time of a small run.
    monkeypatch.setattr(SelectionResult, "to_html", lambda _, path: path.write_text(""))
    return versions_of(unpacked[-1]) == samples.versions()


def versions_of(folder):
    return json.loads((folder / "versions.json").read_text())


def count_records(folder):
    """Every fit of a search or a measure adds to the journal."""
    journals = Path(folder).rglob("*.journal")
    return sum(key != "started" for j in journals for key, _ in records.decode(j.read_bytes()))


def test_every_result_opens_whole(unpacked):
    summaries = [path for folder in unpacked for path in folder.glob("*/summary.json")]
    assert summaries
    for path in summaries:
        summary, result = json.loads(path.read_text()), load_result(path.parent)
        assert (result.selected, result.score) == (summary["selected"], summary["cv_score"])
        assert load_result(path.parent / "checkpoint").selected == result.selected


@pytest.mark.parametrize("name", samples.COMMANDS)
def test_an_output_folder_resumes_with_no_fit_redone(same_versions, name):
    selects = samples.COMMANDS[name].startswith("select")
    stored = json.loads(Path(name, "summary.json" if selects else "importances.json").read_text())
    n_records = count_records(name)
    assert n_records
    answer = samples.run_command(name)
    if selects:
        assert answer["gained"] is not None
    if not same_versions:
        pytest.skip("it ran, but scores are reused only under the libraries that gave them")
    assert count_records(name) == n_records
    if selects:
        assert (answer["selected"], answer["n_computed"]) == (stored["selected"], 0)
        assert answer["cv_score"] == pytest.approx(stored["cv_score"])
    else:
        assert answer["importances"] == [pytest.approx(row) for row in stored["importances"]]


def released_numbers(case):
    return json.loads(Path(case.__name__, "numbers.json").read_text())


@pytest.mark.parametrize("case", mended.WRONG)
def test_no_score_that_was_wrong_is_reused(same_versions, case):
    (resumed, numbers), (_, fresh) = (mended.run_case(case, at) for at in (case.__name__, None))
    assert resumed.n_reused == 0
    assert numbers == pytest.approx(fresh)
    if same_versions:
        assert numbers != pytest.approx(released_numbers(case))
    again, _ = mended.run_case(case, case.__name__)
    assert again.n_computed == 0


@pytest.mark.parametrize("case", mended.RIGHT)
def test_scores_that_were_right_are_still_reused(same_versions, case):
    if not same_versions:
        pytest.skip("scores are reused only under the libraries that gave them")
    (resumed, numbers), (_, fresh) = (mended.run_case(case, at) for at in (case.__name__, None))
    assert resumed.n_computed == 0
    assert numbers == released_numbers(case) == pytest.approx(fresh)
