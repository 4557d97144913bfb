"""Which files of a folder are read as records, and why others that may hold games are not."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from blokus_env.atomic import expanded
from blokus_env.records import codes, sgf
from blokus_env.text import decode_text

Source = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_LOGS = (".txt", ".log")
_ARCHIVES = (".7z", ".bz2", ".gz", ".rar", ".tar", ".tgz", ".xz", ".zip", ".zst")
_HEAD = 65_536
_SGF = re.compile(r"GM\s*+\[\s*+Blokus|;\s*+[BW1-4]\[[a-z]{1,2}\d", re.ASCII | re.IGNORECASE)


class Found(NamedTuple):
    """A file to read or, with a reason, a file or folder that is passed over."""

    path: Path
    reason: str | None = None
    expected: bool = False
    """Whether passing it over needs no warning."""


def find_records(source: Source) -> list[Path]:
    """The files that `load_examples` reads, in its order.

    Args:
        source: A file, a folder or a list of either, as for `load_examples`.
    """
    return [found.path for found in survey(source) if found.reason is None]


def survey(source: Source) -> list[Found]:
    """Once each, all that may hold games. What is given by its own path is always read."""
    found: list[Found] = []
    paths = [source] if isinstance(source, str | os.PathLike) else source
    given = dict.fromkeys(map(expanded, paths))
    for path in given:
        path.stat()  # a mistyped folder is an error even if bad files are skipped
        found += _search(path) if path.is_dir() else [Found(path)]
    return [each for each in dict.fromkeys(found) if each.reason is None or each.path not in given]


def _search(folder: Path) -> Iterator[Found]:
    for path in sorted(folder.iterdir()):
        try:
            if not path.is_dir():
                yield from _judge(path)
            elif path.name.startswith("."):
                yield Found(path, "a hidden folder is searched only if it is given itself", True)
            elif path.is_symlink():
                yield Found(path, "a link to a folder is searched only if it is given itself")
            else:
                yield from _search(path)
        except OSError as error:
            yield Found(path, f"it cannot be read: {error.strerror}")


def _judge(file: Path) -> Iterator[Found]:
    """Nothing, for a file without any sign of a move."""
    suffix, hidden = file.suffix.lower(), file.name.startswith(".")
    if suffix == ".blksgf" and not hidden:
        yield Found(file)
    elif suffix in _ARCHIVES:
        yield Found(file, "an archive is not searched; unpack any records in it", True)
    elif file.is_file() or (suffix in _LOGS and not hidden and not file.exists()):
        with file.open("rb") as opened:
            head = opened.read(_HEAD)
        if suffix in _LOGS and not hidden and _is_log(head):
            yield Found(file)
        elif _has_moves(head):
            kinds = "visible .blksgf files, and contest logs named .txt or .log"
            reason = f"it seems to hold moves, but a folder is searched only for {kinds}"
            yield Found(file, f"{reason}; give its own path to have it read", hidden)


def _is_log(head: bytes) -> bool:
    text = "\n".join(decode_text(head).splitlines())
    return sgf.find_opening(text) is None and codes.starts_like_a_log(text)


def _has_moves(head: bytes) -> bool:
    narrow = head.replace(b"\0", b"").decode("latin-1")  # ASCII survives, whatever the encoding
    return _SGF.search(narrow) is not None or codes.mentions_codes(narrow)
