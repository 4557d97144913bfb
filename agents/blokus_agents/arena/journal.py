"""A match's finished games on disk, from which it resumes.

The file has one JSON object a line: the settings, then each game as it ends. A name says little
about the user's own agent, so the first line also has a fingerprint of each.
"""

import codecs
import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import pydantic

from blokus_agents.arena.fingerprints import before_playing
from blokus_agents.arena.referee import Played
from blokus_agents.arena.results import FORMAT_VERSION, replay, save_text
from blokus_env import Rules
from blokus_env.atomic import remove_leftovers
from blokus_env.rules import checks

FILE_NAME = "games.jsonl"
_FORMAT = "blokus-match-games"
_MUST_AGREE = ("options", "seed", "opening", "agents", "lineups", "teams", "table")


class Journal:
    """Reads the stored games, and adds new ones.

    Attributes:
        changed: The entrants whose fingerprints are not those that played the stored games.
    """

    def __init__(
        self, path: Path, rules: Rules, settings: dict[str, Any], prints: list[str | None]
    ) -> None:
        self._path, self._prints = path, prints
        self.notes: list[str] = []
        self._places: list[int] = []
        """For a table that has other agents now, the new number of each stored line-up."""
        header = {"format": _FORMAT, "version": FORMAT_VERSION, **settings, "fingerprints": prints}
        self._header = header
        content = path.read_bytes() if path.exists() else b""
        self.played = self._read(content, rules, json.loads(json.dumps(header)))
        self.changed = self._compare_agents() if self.played else []
        if not self.played:
            self._header = header
            save_text(path, json.dumps(header) + "\n")
        elif self._places or not content.endswith(b"\n"):
            self._rewrite()

    def add(self, games: Sequence[Played]) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(_written(games).encode())
        except OSError as error:  # a failed write does not say which file
            raise OSError(error.errno, error.strerror, os.fspath(self._path)) from None

    def accept_changes(self) -> None:
        """Take the agents as they are now for those that played the stored games."""
        self._header["fingerprints"], self.changed = self._prints, []
        self._rewrite()

    def _rewrite(self) -> None:
        save_text(self._path, f"{json.dumps(self._header)}\n{_written(self.played)}")

    def _compare_agents(self) -> list[int]:
        stored = self._header.get("fingerprints")
        if isinstance(stored, list) and len(stored) == len(self._prints):
            pairs = enumerate(zip(map(str, stored), self._prints, strict=True))
            return [n for n, (old, new) in pairs if new and old != new]
        if any(self._prints):
            self.notes.append(
                "The stored games have no fingerprints of your own agents, so they are taken to "
                "be unchanged. If one has changed, choose another folder."
            )
        return []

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
                game = replace(game, pairing=self._places[game.pairing]) if self._places else game
            except (ValueError, IndexError) as error:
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
        version = checks.integer(f"the version in {self._path}", found.get("version"), 0)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has format version {version}, and this release reads up to "
                f"version {FORMAT_VERSION}; upgrade blokus-env"
            )
        if found.get("versions") != expected["versions"]:
            changed = _difference("versions", found.get("versions"), expected["versions"])
            self.notes.append(f"The match began with other software: {changed}.")
        devices = found["devices"] if isinstance(found.get("devices"), list) else []
        if began := ", ".join({str(own) for own in devices if own not in expected["devices"]}):
            self.notes.append(f"The match began with its networks on other devices: {began}.")
        with contextlib.suppress(LookupError, TypeError):  # a damaged header is refused below
            found["agents"] = _completed(found["agents"], expected["agents"])
        tables = found.get("table") and expected.get("table")
        if tables and found.get("agents") != expected["agents"]:
            with contextlib.suppress(LookupError, TypeError):
                found = self._widened(found, expected)
        for key in _MUST_AGREE:
            if found.get(key) != expected.get(key):
                raise ValueError(
                    f"{self._path.parent} holds another match, with "
                    f"{_difference(key, found.get(key), expected.get(key))}; repeat its settings "
                    "to resume it, or choose another folder"
                )
        self._header = found

    def _widened(self, found: dict[str, Any], expected: dict[str, Any]) -> dict[str, Any]:
        """A table's header, with its agents in today's order and any new ones among them."""
        numbers = {agent["name"]: number for number, agent in enumerate(expected["agents"])}
        agents, prints = list(expected["agents"]), list(self._prints)
        for agent, own in zip(found["agents"], found["fingerprints"], strict=False):
            if agent["name"] not in numbers:
                raise ValueError(
                    f"{self._path.parent} holds a table with {agent['name']}, whose games would "
                    "be lost; list that agent too, or choose another folder"
                )
            agents[numbers[agent["name"]]], prints[numbers[agent["name"]]] = agent, own
        if found["options"] == expected["options"]:
            moved = [numbers[agent["name"]] for agent in found["agents"]]
            places = {tuple(lineup): place for place, [lineup] in enumerate(expected["lineups"])}
            self._places = [places[tuple(moved[e] for e in own)] for [own] in found["lineups"]]
        renewed = {key: expected[key] for key in ("lineups", "devices")}
        return found | renewed | {"agents": agents, "fingerprints": prints}


def stored_header(folder: str | os.PathLike[str] | None) -> dict[str, Any]:
    """The settings of a folder's match, if any. `open_journal` reports whatever is wrong."""
    if folder is not None:
        with contextlib.suppress(OSError, ValueError, TypeError):
            with Path(folder, FILE_NAME).open("rb") as file:
                first = next((line for part in file for _, line in _lines(part)), b"")
            return dict(json.loads(first))
    return {}


@contextlib.contextmanager
def open_journal(
    folder: Path, rules: Rules, settings: dict[str, Any], agents: Sequence[Any]
) -> Iterator[Journal]:
    """`agents` has what to take each entrant's fingerprint of, or None where none is needed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"another process is playing the match in {folder}") from None
    try:
        remove_leftovers(folder)
        with contextlib.ExitStack() as stack:
            prints = [stack.enter_context(before_playing(agent, rules)) for agent in agents]
            yield Journal(folder / FILE_NAME, rules, settings, prints)
    finally:
        lock.release()


def _completed(found: list[Any], expected: list[Any]) -> list[Any]:
    """Stored agents with what their release did not yet store, which `as_stored` has worked out."""
    by_name = {agent["name"]: agent for agent in expected}
    return [by_name.get(agent["name"], {}) | agent for agent in found]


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
    if key in ("agents", "lineups", "teams"):
        return f"other {key}"
    return f"{key}={found!r} instead of {expected!r}"
