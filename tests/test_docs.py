"""Runs the examples: each page's `python` blocks in order, in one namespace and an empty folder.

A block that imports a library which `make test` does not install runs by itself, where it is.
"""

import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LIBRARIES = ["jax", "minari", "onnxruntime", "optuna", "pyspiel", "ray", "tianshou", "torchrl"]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(text):
    """Each block's source, padded so that a traceback gives the line in the page."""
    return [
        "\n" * text.count("\n", 0, match.start(2)) + textwrap.dedent(match[2])
        for match in BLOCK.finditer(text)
    ]


def library(source):
    found = re.search(rf"^(?:from|import) ({'|'.join(LIBRARIES)})\b", source, re.MULTILINE)
    return found and found[1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    module = types.ModuleType("docs_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # as dataclasses and pickle expect
    monkeypatch.setenv("RAY_ENABLE_AUTO_CONNECT", "0")  # Ray raises instead of starting
    monkeypatch.chdir(tmp_path)
    return lambda source, page: exec(compile(source, page, "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_python_block_is_marked_so_that_it_runs(page):
    text = page.read_text(encoding="utf-8")
    marks = re.findall(r"^[ >]*(?:`{3,}|~{3,}) *(py.*)", text, re.MULTILINE | re.IGNORECASE)
    assert marks == ["python"] * len(blocks(text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run):
    for source in blocks(page.read_text(encoding="utf-8")):
        if not library(source):
            run(source, page)


@pytest.mark.parametrize(
    ("page", "source"),
    [
        pytest.param(page, source, id=f"{page.name}-{library(source)}")
        for page in PAGES
        for source in blocks(page.read_text(encoding="utf-8"))
        if library(source)
    ],
)
def test_an_example_for_another_library_runs(page, source, run):
    pytest.importorskip(library(source), exc_type=ModuleNotFoundError)
    run(source, page)
