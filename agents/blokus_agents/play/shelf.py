"""Games on disk. Each is an ordinary record, with one more property for how play stood."""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import re
import secrets
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import platformdirs
import pydantic

from blokus_agents.play.layout import layout_of
from blokus_agents.play.line import Bookmark
from blokus_agents.play.match import Match
from blokus_env.atomic import expanded, write_atomically
from blokus_env.records import Record, read_record, write_record

_log = logging.getLogger(__name__)

PROPERTY, VERSION = "BLOKUSPLAY", 1
MOST_LISTED = 20

_SUFFIX = ".blksgf"
_NAME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}-[0-9]{6}-[0-9a-f]{6}")
"""A request can name no other file, and no other file in the folder is ever written to."""
_LOCK_SECONDS = 5


def games_folder(given: str | os.PathLike[str] | None) -> Path:
    if given is None:
        return platformdirs.user_data_path("blokus", appauthor=False) / "games"
    return expanded(given).absolute()


class _Versioned(pydantic.BaseModel):
    version: int


class _Standing(_Versioned):
    paused: bool
    bookmark: Bookmark


def _new_name() -> str:
    return f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}"


@dataclass(eq=False)
class _Held:
    match: Match
    edition: Hashable = None
    """The latest that needs no writing."""
    name: str = field(default_factory=_new_name)
    digest: bytes | None = None
    """Of the file, when it was last read or written here."""

    @property
    def unwritten(self) -> bool:
        return self.edition != self.match.edition


class Shelf:
    """One table's use of a folder, which other tables and other programs may share.

    The table's latest games stay in memory too, with their analyses, and so does any game that
    could not be written.

    Attributes:
        trouble: Why some game could not be written.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: list[_Held] = []  # the last is being played
        self.trouble: str | None = None

    @property
    def matches(self) -> list[Match]:
        return [held.match for held in self._held]

    @property
    def current(self) -> str | None:
        """The name of the game that is being played, once it has a file."""
        return self._held[-1].name if self._held[-1].digest else None

    def begin(self, match: Match, *, stored: bool = True) -> None:
        """Unless it is to be `stored` at once, a game gets a file when it first changes."""
        self._put_last(_Held(match, None if stored else match.edition))

    def reopen(self, name: str, agents: Iterable[str]) -> Match:
        """A game that will be played on, with `agents` as for `Match`."""
        held = next((each for each in self._held if each.name == name), None)
        if held is None or not (held.unwritten or self._is_as_left(held)):
            if not _NAME.fullmatch(name):
                raise ValueError("no such game has been stored")
            match, digest = _read(self._path(name), agents)
            held = _Held(match, match.edition, name, digest)
        self._put_last(held)
        return held.match

    def _put_last(self, held: _Held) -> None:
        others = [each for each in self._held if each.name != held.name]
        older, newer = others[:-MOST_LISTED], others[-MOST_LISTED:]
        self._held = [*(each for each in older if each.unwritten), *newer, held]

    def store(self) -> None:
        """Write whatever has changed. A failure is noted, and tried again at the next call."""
        trouble = None
        for held in [each for each in self._held if each.unwritten]:
            try:
                self._write(held)
            except (OSError, ValueError) as error:
                trouble = f"games cannot be stored in {self._folder}: {_reason(error)}"
        if trouble and trouble != self.trouble:
            _log.warning("%s", trouble)
        self.trouble = trouble

    def _write(self, held: _Held) -> None:
        record, bookmark = held.match.record()
        standing = _Standing(version=VERSION, paused=held.match.paused, bookmark=bookmark)
        record.root.properties[PROPERTY] = [standing.model_dump_json()]
        content = write_record(record).encode()
        self._folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self._folder / ".lock", timeout=_LOCK_SECONDS):
            # A file that another has changed is theirs now, and this game goes on in a new one.
            name = held.name if self._is_as_left(held) else _new_name()
            write_atomically(self._path(name), content)
        held.name, held.digest, held.edition = name, _digest(content), held.match.edition

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}{_SUFFIX}"

    def _is_as_left(self, held: _Held) -> bool:
        try:
            return _digest(self._path(held.name).read_bytes()) == held.digest
        except OSError:
            return held.digest is None

    def earlier(self) -> list[dict[str, Any]]:
        """The other games that have moves, latest first. One that is damaged has an `error`."""
        *others, current = self._held
        unwritten = [held for held in reversed(others) if held.unwritten]
        in_memory = [{"file": held.name, **_summary(held.match)} for held in unwritten]
        on_disk = self._files({held.name for held in [current, *unwritten]})
        listed = (game for game in itertools.chain(in_memory, on_disk) if game.get("moves") != 0)
        return list(itertools.islice(listed, MOST_LISTED + len(unwritten)))

    def _files(self, left_out: set[str]) -> Iterator[dict[str, Any]]:
        found = []
        for path in self._folder.glob(f"*{_SUFFIX}"):
            if _NAME.fullmatch(path.stem) and path.stem not in left_out:
                with contextlib.suppress(OSError):  # it has just been deleted
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_size, path))
        for changed, size, path in sorted(found, reverse=True):
            yield {"file": path.stem, "time": changed // 10**6, **_glance(path, changed, size)}


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _read(path: Path, agents: Iterable[str]) -> tuple[Match, bytes]:
    try:
        content = path.read_bytes()
        record = read_record(content)
        standing = _standing(record)
    except (OSError, ValueError) as error:
        raise ValueError(f"the game in {path} cannot be opened: {_reason(error)}") from None
    match = Match(record, agents, standing.bookmark if standing else None)
    match.paused = standing.paused if standing else True
    return match, _digest(content)


def _standing(record: Record) -> _Standing | None:
    """Takes the property out of a record. Without a sound one, the moves are still all there."""
    text, *_ = record.root.properties.pop(PROPERTY, [""])
    try:
        if _Versioned.model_validate_json(text).version > VERSION:
            raise ValueError("a later release stored it; upgrade blokus-env")
        return _Standing.model_validate_json(text)
    except pydantic.ValidationError:
        return None


@functools.lru_cache(1024)
def _glance(path: Path, *version: int) -> dict[str, Any]:
    try:
        return _summary(_read(path, ())[0])
    except ValueError as error:
        return {"error": str(error)}


def _summary(match: Match) -> dict[str, Any]:
    line = match.line
    return {
        "title": layout_of(line.rules)["title"],
        "moves": sum(line.steps[step].node.has_move for step in line.main),
        "names": match.record()[0].names,
    }
