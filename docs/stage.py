"""Gathers the site's pages in build/pages, from which Zensical builds it.

They are docs/, the README, the changelog, a page for each public module, and the linked files.
The Markdown links as it does in the repository, so that it reads the same there.
"""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
DOCS, STAGE = ROOT / "docs", ROOT / "build/pages"
ROOT_PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
LANGUAGES = {".py": "python", ".yaml": "yaml", ".cff": "yaml", ".toml": "toml", "": "text"}
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!https?:)([^)#]+)(#[^)]*)?\)", re.DOTALL)
Names = dict[str, list[str]]
"""By module."""


def main() -> None:
    sources = {**ROOT_PAGES, **{path: path.name for path in DOCS.glob("*.md")}}
    linked = {DOCS / "site.css"}
    pages = {name: relinked(path, linked) for path, name in sources.items()}
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "agents"])
    for package in ("blokus_env", "blokus_agents"):
        loader.load(package)
    names = public_names(loader.modules_collection)
    for module, text in module_pages(loader.modules_collection, names):
        pages[f"api/{module}.md"] = text
    for path in set(listed_in_the_reference()):
        module = path if path in names else path.rpartition(".")[0]
        link = f"[`{path}`](api/{module}.md)"
        pages["reference.md"] = pages["reference.md"].replace(f"`{path}`", link)
    files = {name: text.encode() for name, text in pages.items()}
    for path in linked:
        name = address(path)
        files[name] = listing(path).encode() if name.endswith(".md") else path.read_bytes()
    shutil.rmtree(STAGE, ignore_errors=True)
    for name, content in files.items():
        (STAGE / name).parent.mkdir(parents=True, exist_ok=True)
        (STAGE / name).write_bytes(content)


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
            raise SystemExit(f"{page.name} links to {match[1]}, which does not exist")
        if target.suffix != ".md":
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


def public_names(everything: griffe.ModulesCollection) -> Names:
    """What the table of modules lists: a module's `__all__`, or a single name."""
    names = defaultdict(list)
    for path in listed_in_the_reference():
        if everything[path].is_module:
            names[path] += map(str, everything[path].exports)
        else:
            module, _, name = path.rpartition(".")
            names[module].append(name)
    return names


def listed_in_the_reference() -> list[str]:
    return re.findall(r"`(blokus_[\w.]+)`", (DOCS / "reference.md").read_text("utf-8"))


def module_pages(everything: griffe.ModulesCollection, names: Names) -> Iterator[tuple[str, str]]:
    """Each public module, and its page. A name with two homes is shown once."""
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


if __name__ == "__main__":
    main()
