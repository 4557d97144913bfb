"""The manual's links lead somewhere, and its reference lists every public name."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {
    "blokus_env": ["", ".rules", ".records", ".render"],
    "blokus_agents": ["", ".training", ".network", ".search", ".arena", ".ratings", ".gtp"],
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("module", [p + part for p, parts in PUBLIC.items() for part in parts])
def test_the_reference_lists_every_exported_name(module):
    listed = re.findall(r"`([\w.]+)`", (ROOT / "docs/reference.md").read_text("utf-8"))
    assert set(importlib.import_module(module).__all__) <= set(listed)
