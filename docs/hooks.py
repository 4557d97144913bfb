"""Adds to the site what is not in docs/: the README, the changelog, the reference and linked files.

The Markdown links as it does in the repository, so that it reads the same there.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel

from blokus_agents.commands import build_app

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
ROOT_PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
LANGUAGES = {".py": "python", ".yaml": "yaml", ".cff": "yaml", ".toml": "toml", "": "text"}
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!https?:)([^)#]+)(#[^)]*)?\)", re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    reference = dict(module_pages())
    sources = {**ROOT_PAGES, **{DOCS / f.src_uri: f.src_uri for f in files.documentation_pages()}}
    linked: set[Path] = set()
    pages = {uri: relinked(path, linked) for path, uri in sources.items()}
    pages["commands.md"] = commands_page()
    section = (config.nav or [])[-1]["Reference"]
    for module, text in reference.items():
        uri = f"api/{module}.md"
        pages[uri] = text
        pages["reference.md"] = pages["reference.md"].replace(f"`{module}`", f"[`{module}`]({uri})")
        section.append({module: uri})
    for uri, text in pages.items():
        if original := files.get_file_from_path(uri):
            files.remove(original)
        files.append(File.generated(config, uri, content=text))
    for path in linked:
        content = listing(path) if address(path).endswith(".md") else path.read_bytes()
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, address(path), content=content, inclusion=unlisted))
    return files


def address(path: Path) -> str:
    """Where a file of the repository is in the site: text as a page, and else as a download."""
    if path in ROOT_PAGES:
        return ROOT_PAGES[path]
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"files/{path.relative_to(ROOT).as_posix()}{'.md' * (path.suffix in LANGUAGES)}"


def relinked(page: Path, linked: set[Path]) -> str:
    """A page's text with the site's addresses. Files that it needs are added to `linked`."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        target = Path(os.path.normpath(page.parent / match[1]))
        if not target.exists():
            raise PluginError(f"{page.name} links to {match[1]}, which does not exist")
        if address(target).startswith("files/"):
            linked.add(target)
        return f"]({address(target)}{match[2] or ''})"

    return CODE_OR_LINK.sub(replace, page.read_text("utf-8"))


def listing(path: Path) -> str:
    """A page with the text of a file, or of a folder's files. Search leaves it out."""
    parts = ["---\nsearch:\n  exclude: true\n---", f"# `{path.relative_to(ROOT).as_posix()}`"]
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file.is_file() and file.suffix in LANGUAGES:
            parts += [f"## `{file.name}`"] * path.is_dir()
            parts.append(f"````{LANGUAGES[file.suffix]}\n{file.read_text('utf-8')}````")
    return "\n\n".join(parts)


def module_pages() -> Iterator[tuple[str, str]]:
    """Each module of the public surface, and its page. A name with two homes is shown once."""
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "agents"])
    for package in ("blokus_env", "blokus_agents"):
        loader.load(package)
    everything = loader.modules_collection
    lines = (ROOT / "tests/data/surface.txt").read_text("utf-8").splitlines()
    names = defaultdict(list)
    for line in lines:
        if match := re.fullmatch(r"([a-z0-9_.]+)\.(\w+)", line):
            names[match[1]].append(match[2])

    homes: dict[str, str] = {}
    for module in sorted(names, key=lambda name: (not name.startswith("blokus_env"), name)):
        shown, elsewhere = [], []
        for name in names[module]:
            path = f"{module}.{name}"
            home = homes.setdefault(everything[path].canonical_path, path)
            if home != path:
                elsewhere.append(f"[`{name}`][{home}]")
            else:
                bare = "\n    options: {show_if_no_docstring: true}" * everything[path].is_attribute
                shown.append(f"::: {path}{bare}")
        about = everything[module].docstring.value
        also = [f"Also importable from here: {', '.join(elsewhere)}."] * bool(elsewhere)
        yield module, "\n\n".join([f"# `{module}`", about, *also, *shown])


def commands_page() -> str:
    """What `--help` prints for each command."""
    app: Any = typer.main.get_command(build_app())
    parts = ["# Commands"]
    for name, command in app.commands.items():
        context = command.context_class(command, info_name=f"blokus {name}", terminal_width=84)
        parts += [f"## `blokus {name}`", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts)
