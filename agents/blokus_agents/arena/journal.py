"""A match's finished games on disk, from which it resumes.

The file has one JSON object a line: the settings, then each game as it ends. A name says little
about the user's own agent, so the first line also has a fingerprint of each.
"""

import ast
import codecs
import contextlib
import functools
import hashlib
import inspect
import json
import logging
import os
import random
import sys
import textwrap
import types
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pydantic

from blokus_agents import factories
from blokus_agents.arena.referee import Played
from blokus_agents.arena.results import FORMAT_VERSION, replay, save_text
from blokus_env import Rules
from blokus_env.rules import checks

FILE_NAME = "games.jsonl"
_FORMAT = "blokus-match-games"
_MUST_AGREE = ("options", "seed", "opening", "agents", "lineups")
_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
_NO_IDENTITY = (random.Random, np.random.Generator, np.random.RandomState, logging.Logger)

_changed_by_playing: set[tuple[str | None, str | None]] = set()
"""Fingerprints before and after a match in this process, which are those of one agent."""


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
        header = {"format": _FORMAT, "version": FORMAT_VERSION, **settings, "fingerprints": prints}
        self._header = header
        content = path.read_bytes() if path.exists() else b""
        self.played = self._read(content, rules, json.loads(json.dumps(header)))
        self.changed = self._compare_agents() if self.played else []
        if not self.played:
            self._header = header
            save_text(path, json.dumps(header) + "\n")
        elif not content.endswith(b"\n"):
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

    def remember(self, prints: list[str | None]) -> None:
        """What the agents are like after playing, which may have filled caches and counters."""
        _changed_by_playing.update(
            zip(self._header.get("fingerprints") or [], prints, strict=False)
        )

    def _rewrite(self) -> None:
        save_text(self._path, f"{json.dumps(self._header)}\n{_written(self.played)}")

    def _compare_agents(self) -> list[int]:
        stored = self._header.get("fingerprints")
        if isinstance(stored, list) and len(stored) == len(self._prints):
            pairs = enumerate(zip(map(str, stored), self._prints, strict=True))
            return [
                n
                for n, (old, new) in pairs
                if new and old != new and (old, new) not in _changed_by_playing
            ]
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
        version = checks.integer(f"the version in {self._path}", found.get("version"), 0)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has format version {version}, and this release reads up to "
                f"version {FORMAT_VERSION}; upgrade blokus-env"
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
        self._header = found


def stored_agents(folder: Path) -> list[dict[str, Any]]:
    """What a folder says of its match's agents. `open_journal` reports whatever is wrong."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        with (folder / FILE_NAME).open("rb") as file:
            first = next((line for line in file if line.strip()), b"")
        return [dict(agent) for agent in json.loads(first)["agents"]]
    return []


@contextlib.contextmanager
def open_journal(
    folder: Path, rules: Rules, settings: dict[str, Any], agents: Sequence[Any]
) -> Iterator[Journal]:
    """`agents` has what to take each entrant's fingerprint of, or None where none is needed."""

    def fingerprints() -> list[str | None]:
        return [None if agent is None else _fingerprint(agent, rules) for agent in agents]

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"another process is playing the match in {folder}") from None
    try:
        journal = Journal(folder / FILE_NAME, rules, settings, fingerprints())
        try:
            yield journal
        finally:
            if not journal.changed:
                journal.remember(fingerprints())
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


def _fingerprint(agent: Any, rules: Rules) -> str:
    """A checksum of the code and the data that an agent can reach, the same in every process.

    A pickle would not do: it names functions instead of holding them, and differs between runs.
    """
    digest, waiting = hashlib.sha256(), [agent]
    seen: dict[int, Any] = {}  # it holds the objects, so that no id is used twice
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, _SCALARS):
            digest.update(thing if isinstance(thing, bytes) else ascii(thing).encode())
        elif isinstance(thing, tuple):  # whether equal ones are shared is up to the compiler
            waiting += [*thing, len(thing)]
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            waiting.append(type(thing).__qualname__)
            with contextlib.suppress(Exception):  # what will not open counts by its type alone
                waiting.append(tuple(_parts(thing, rules)))
    return digest.hexdigest()[:32]


def _parts(thing: Any, rules: Rules) -> Sequence[Any]:
    kind, torch = type(thing), sys.modules.get("torch")
    if isinstance(thing, _NO_IDENTITY):
        return []
    if isinstance(thing, Rules | os.PathLike):
        return [str(thing), getattr(thing, "observation", None)]
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, list | deque):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(_fingerprint(m, rules) for m in thing if isinstance(m, (*_SCALARS, tuple)))
    if torch and isinstance(thing, torch.Tensor):
        return [
            tuple(thing.shape),
            thing.detach().cpu().flatten().contiguous().view(torch.uint8).numpy(),
        ]
    if not isinstance(thing, type) and hasattr(kind, "__array__"):
        array = np.asarray(thing)
        return [array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()]
    if isinstance(thing, types.FunctionType):
        return _function_parts(thing)
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, types.MethodType | types.BuiltinFunctionType):
        return [getattr(thing, "__func__", thing.__name__), thing.__self__]
    if isinstance(thing, types.ModuleType):
        return [thing.__name__]
    if isinstance(thing, type):
        return _class_parts(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, property):
        return [thing.fget]
    if hasattr(thing, "__wrapped__"):  # cached, compiled or static
        return [thing.__wrapped__]
    if kind.__module__.startswith(("blokus_env", "blokus_agents")):  # what is private is a cache
        own = {name: value for name, value in vars(thing).items() if not name.startswith("_")}
        return [own, thing.weight_hash(rules) if hasattr(thing, "weight_hash") else None]
    return [kind, thing.__getstate__()]


def _function_parts(function: types.FunctionType) -> list[Any]:
    """Of the user's function, also the globals that it uses, in its own module or in others."""
    code, parts = function.__code__, [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            parts.append(cell.cell_contents)
    if not factories.is_users(function.__globals__.get("__name__", "")):
        return [*parts, function.__qualname__]
    names, spaces = sorted(_names(code)), [function.__globals__]
    for space in spaces:
        for value in (space[name] for name in names if name in space):
            parts.append(value)
            is_users = isinstance(value, types.ModuleType) and factories.is_users(value.__name__)
            if is_users and not any(vars(value) is other for other in spaces):
                spaces.append(vars(value))
    return [*parts, code]


def _names(code: types.CodeType) -> set[str]:
    inner = (
        _names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)
    )
    return set(code.co_names).union(*inner)


def _class_parts(kind: type) -> list[Any]:
    """A number on a class is often a counter, so it counts as written, if there is a source."""
    if not factories.is_users(kind.__module__):
        return [kind.__qualname__]
    members = {n: v for n, v in vars(kind).items() if callable(v) or not n.startswith("__")}
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        source = ast.dump(ast.parse(textwrap.dedent(inspect.getsource(kind))))
        return [
            kind.__bases__,
            source,
            [v for v in members.values() if not isinstance(v, _SCALARS)],
        ]
    return [kind.__bases__, members]
