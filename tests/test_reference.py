"""The manual's links lead somewhere, and its generated pages follow the code."""

import re
import runpy
from pathlib import Path

import pytest

from blokus_agents.training import PPO, AlphaZero, Imitation, Lookahead

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_a_generated_page_follows_the_code(name):
    written = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"][name]()
    assert (ROOT / "docs" / name).read_text("utf-8") == written, "run python docs/generate.py"


@pytest.mark.parametrize("algorithm", [PPO, Lookahead, AlphaZero, Imitation])
def test_the_page_of_settings_has_every_key(algorithm):
    keys = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE)
    assert set(algorithm.Config.model_fields) <= set(keys)


def test_the_site_and_the_readme_lead_to_every_page():
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    for contents in ("mkdocs.yml", "README.md"):
        assert pages <= set(re.findall(r"\w+\.md", (ROOT / contents).read_text("utf-8")))
