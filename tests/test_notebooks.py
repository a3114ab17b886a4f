"""Every notebook runs from top to bottom in a real kernel."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def shows_progress(output):
    widget = "application/vnd.jupyter.widget-view+json"
    return "100%|" in output.get("text", "") or widget in output.get("data", {})


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not outputs_of(notebook), "Store notebooks without their outputs."

    # Without a backend of the caller's, the kernel draws inline as it does for a reader.
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    NotebookClient(notebook, timeout=100).execute(cwd=tmp_path, env=environment)

    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        assert not [out.text for out in cell.outputs if "Warning" in out.get("text", "")]
        if "verbose=True" in cell.source:
            assert any(map(shows_progress, cell.outputs))
        if cell.source.endswith(".plot();"):
            assert any("image/png" in out.get("data", {}) for out in cell.outputs)
