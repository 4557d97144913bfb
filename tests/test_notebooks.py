"""The notebooks run from top to bottom, and what is saved in them is fit to be shown."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
MACHINE_PATH = re.compile(r"/(?:tmp|home|root|work|Users|var|usr|private)/|\b[A-Z]:\\\\")
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def count_pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def warnings(notebook):
    return [output.text for output in outputs(notebook) if output.get("name") == "stderr"]


def test_the_manual_lists_every_notebook():
    page = (FOLDER.parent / "docs" / "notebooks.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\(\.\./notebooks/(\S+)\)", page))
    assert listed == {path.name for path in NOTEBOOKS} != set()


@every_notebook
def test_a_whole_clean_run_is_saved(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert count_pictures(notebook) >= 2
    assert not [output for output in outputs(notebook) if output.output_type == "error"]
    assert not warnings(notebook), "execute it again, now that the kernels are compiled"
    assert path.stat().st_size < 700_000

    for output in outputs(notebook):
        output.get("data", {}).pop("image/png", None)
    assert not MACHINE_PATH.findall(json.dumps(notebook))


@every_notebook
def test_links_lead_to_files(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    targets = re.findall(r"\]\(([^)#:]+)[)#]", prose)
    assert [target for target in targets if not (FOLDER / target).exists()] == []


@pytest.mark.slow
@every_notebook
def test_it_runs_on_a_reduced_budget(path, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOKUS_QUICK", "1")
    notebook = nbformat.read(path, as_version=4)
    saved_pictures = count_pictures(notebook)
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=900, startup_timeout=300, resources=resources).execute()
    assert count_pictures(notebook) >= saved_pictures
    assert [text for text in warnings(notebook) if "compiling kernels" not in text] == []
    assert list(tmp_path.iterdir()) == []
