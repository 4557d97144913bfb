"""A match's finished games on disk, from which it resumes.

The file has one JSON object a line: the settings, then each game as it ends.
"""

import codecs
import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import pydantic

from blokus_agents.arena.referee import Played
from blokus_agents.arena.results import FORMAT_VERSION, replay, save_text
from blokus_env import Rules

FILE_NAME = "games.jsonl"
_FORMAT = "blokus-match-games"
_MUST_AGREE = ("options", "seed", "opening", "agents", "lineups")


class Journal:
    def __init__(self, path: Path, rules: Rules, settings: dict[str, Any]) -> None:
        self._path = path
        self.notes: list[str] = []
        header = {"format": _FORMAT, "version": FORMAT_VERSION, **settings}
        content = path.read_bytes() if path.exists() else b""
        self.played = self._read(content, rules, json.loads(json.dumps(header)))
        if not content.strip():
            save_text(path, json.dumps(header) + "\n")
        elif not content.endswith(b"\n"):
            first = json.dumps(json.loads(_lines(content)[0][1]))
            save_text(path, f"{first}\n{_written(self.played)}")

    def add(self, games: Sequence[Played]) -> None:
        with self._path.open("ab") as file:
            file.write(_written(games).encode())

    def _read(self, content: bytes, rules: Rules, header: dict[str, Any]) -> list[Played]:
        lines = _lines(content)
        if not lines:
            return []
        self._check_header(lines[0][1], header)
        reader = pydantic.TypeAdapter(Played)
        played = []
        for number, line in lines[1:]:
            try:
                game = reader.validate_python(json.loads(line))
                _check_game(rules, game)
            except ValueError as error:
                if number == lines[-1][0] and not content.endswith(b"\n"):
                    break  # the writer was killed in mid-line
                raise ValueError(
                    f"{self._path}, line {number}, is not a game of this match "
                    f"({str(error).splitlines()[0]}); delete the line to have it played again"
                ) from None
            played.append(game)
        return played

    def _check_header(self, line: bytes, expected: dict[str, Any]) -> None:
        found = None
        with contextlib.suppress(ValueError):
            found = json.loads(line.decode())
        if not isinstance(found, dict) or found.get("format") != _FORMAT:
            raise ValueError(
                f"{self._path} does not start with the settings of a match, as one line of JSON "
                "in UTF-8; choose another folder"
            )
        if found.get("version") != FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has format version {found.get('version')!r}, and this release "
                f"reads version {FORMAT_VERSION}; upgrade blokus-env"
            )
        if found.get("versions") != expected["versions"]:
            changed = _difference("versions", found.get("versions"), expected["versions"])
            self.notes.append(f"The match began with other software: {changed}.")
        for key in _MUST_AGREE:
            if found.get(key) != expected[key]:
                raise ValueError(
                    f"{self._path.parent} holds another match, with "
                    f"{_difference(key, found.get(key), expected[key])}; repeat its settings "
                    "to resume it, or choose another folder"
                )


@contextlib.contextmanager
def open_journal(folder: Path, rules: Rules, settings: dict[str, Any]) -> Iterator[Journal]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"another process is playing the match in {folder}") from None
    try:
        yield Journal(folder / FILE_NAME, rules, settings)
    finally:
        lock.release()


def _lines(content: bytes) -> list[tuple[int, bytes]]:
    numbered = enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    return [(number, line) for number, line in numbered if line.strip()]


def _written(games: Sequence[Played]) -> str:
    return "".join(json.dumps(vars(game)) + "\n" for game in games)


def _check_game(rules: Rules, played: Played) -> None:
    game = replay(rules, played)
    seats = {len(own) for own in (played.moves, played.seconds, played.cpu_seconds)}
    ended = game.is_over if played.offender is None else played.offender in range(rules.num_players)
    if not ended or seats != {rules.num_players} or played.scores != game.scores.tolist():
        raise ValueError("its moves and its result disagree")


def _difference(key: str, found: Any, expected: Any) -> str:
    """The innermost setting in which two headers differ."""
    if isinstance(found, dict) and isinstance(expected, dict):
        inner = next(k for k in (*expected, *found) if found.get(k, ...) != expected.get(k, ...))
        return _difference(inner, found.get(inner), expected.get(inner))
    if key == "agents" and isinstance(found, list) and len(found) == len(expected):
        return _difference(key, *next(p for p in zip(found, expected, strict=True) if p[0] != p[1]))
    if key in ("agents", "lineups"):
        return f"other {key}"
    return f"{key}={found!r} instead of {expected!r}"
