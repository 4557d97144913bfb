"""Runs the examples: each page's `python` blocks in order, in one namespace and an empty folder."""

import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(text):
    """Each block's source, padded so that a traceback gives the line in the page."""
    return [
        "\n" * text.count("\n", 0, match.start(2)) + textwrap.dedent(match[2])
        for match in BLOCK.finditer(text)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    sources = blocks(text)
    assert len(sources) == len(re.findall(r"^\W*```python", text, re.MULTILINE))
    module = types.ModuleType("docs_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # as dataclasses and pickle expect
    monkeypatch.chdir(tmp_path)
    for source in sources:
        exec(compile(source, page, "exec"), vars(module))
