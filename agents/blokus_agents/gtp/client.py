"""A GTP engine as an agent."""

import contextlib
import math
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import blokus_env
from blokus_agents.gtp import dialect
from blokus_agents.gtp.process import EngineError, EngineProcess, Refusal, excerpt
from blokus_env import Game, Rules
from blokus_env.agent import Forfeit, require_turn
from blokus_env.atomic import expanded

TIMEOUT = 120.0
_TIME_TO_START = 20.0
_LEVELS = tuple("123456789")
_PENTOBI_TIMEOUTS = {"7": 600.0, "8": 1800.0, "9": 3600.0}


class GtpAgent:
    """Plays the moves of an engine, which it starts on first use and keeps from game to game.

    `act` works on any position: the engine is told whatever it does not know yet. After a crash
    or a hang, which raise EngineError, the next call starts the engine again.

    Args:
        arguments: The program and its arguments.
        seed: Sent with `set_random_seed`, if the engine has that command.
        timeout: How many seconds the engine may take over one command.
    """

    def __init__(
        self, arguments: Sequence[str], seed: int | None = None, timeout: float | None = None
    ) -> None:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.arguments = tuple(arguments)
        self.timeout = TIMEOUT if timeout is None else timeout
        self._seed = seed
        self._process: EngineProcess | None = None
        self._game: str | None = None
        self._origin: object = None  # what the engine's board started from; None if unknown
        self._moves: list[tuple[int, str]] = []

    def supports(self, rules: Rules) -> bool:
        """Whether the protocol has these `rules`, with fixed starts, and the engine takes them."""
        name = dialect.game_name(rules)
        if name is None or rules.starts != dialect.rules_named(name).starts:
            return False
        try:
            self._set_game(name)
        except Refusal:
            return False
        return True

    def reset(self, player: int, seed: int | None) -> None:
        """Begin a game as any `player`, and send the engine the `seed`."""
        self._seed, self._origin = seed, None
        self._send_seed()

    def act(self, game: Game) -> int:
        """The engine's move in `game`. Forfeit if it resigns, and EngineError if it fails."""
        require_turn(game)
        assert game.color is not None
        self._catch_up(game)
        origin, self._origin = self._origin, None
        reply = self.send(f"genmove {dialect.color_ids(game.rules)[game.color]}")
        if reply.lower() == "resign":
            raise Forfeit("the engine resigned")
        if reply.lower() == "pass":
            raise EngineError("the engine passed, although it has a legal move")
        try:
            action = game.parse(reply)
            game.copy().play(action)
        except ValueError as error:
            reason = str(error)[:300]
            raise EngineError(f"the engine's move {excerpt(reply)} is illegal: {reason}") from None
        self._moves.append((game.color, game.notation(action)))
        self._origin = origin
        return action

    def send(self, command: str) -> str:
        """The engine's answer to a `command` that leaves its board alone, such as `param`."""
        if not command.strip() or not command.isprintable():
            raise ValueError(f"a GTP command is one line of text, not {command!r}")
        return self._running().ask(command, self.timeout)

    def identity(self) -> str:
        """The name and version that the engine gives."""
        return " ".join(f"{self._optional('name')} {self._optional('version')}".split())[:200]

    def cpu_seconds(self) -> float | None:
        """The processor time that the running engine has used, if it tells."""
        if self._process and self._process.is_usable:
            with contextlib.suppress(ValueError):
                seconds = float(self.send("cputime"))
                return seconds if math.isfinite(seconds) else None
        return None

    def close(self) -> None:
        """End the engine's process. That also happens when the agent or the program goes."""
        process, self._process = self._process, None
        if process:
            process.close()

    def _running(self) -> EngineProcess:
        if self._process is None or not self._process.is_usable:
            self._game = self._origin = None
            self._process = EngineProcess(self.arguments)
            with contextlib.suppress(Refusal):
                self._process.ask("name", max(self.timeout, _TIME_TO_START))
            self._send_seed()
        assert self._process is not None
        return self._process

    def _optional(self, command: str) -> str:
        try:
            return self.send(command)
        except Refusal:
            return ""

    def _send_seed(self) -> None:
        if self._seed is not None:
            self._optional(f"set_random_seed {self._seed % 2**31}")

    def _set_game(self, name: str) -> None:
        self._running()
        if name == self._game:
            return
        self._game = self._origin = None
        try:
            self.send(f"set_game {name}")
        except Refusal as refusal:
            if "unknown command" not in refusal.reason.lower():  # else it plays one game only
                raise
        self._game = name

    def _catch_up(self, game: Game) -> None:
        name = dialect.game_name(game.rules)
        if name is None:
            raise ValueError(f"the engine cannot play {game.rules}; {dialect.ENGINE_GAMES}")
        self._set_game(name)
        origin, moves = (game.setup, game.first_color), game.moves
        follows = origin == self._origin and moves[: len(self._moves)] == self._moves
        self._origin = None
        if not follows:
            self._start_from(game, dialect.rules_named(name))
        for color, move in moves[len(self._moves) if follows else 0 :]:
            try:
                self.send(f"play {dialect.color_ids(game.rules)[color]} {move}")
            except Refusal as refusal:
                if game.rules.starts == dialect.rules_named(name).starts:
                    raise
                raise ValueError(f'{refusal}; GTP engines need games with start="fixed"') from None
        self._origin, self._moves = origin, moves

    def _start_from(self, game: Game, rules: Rules) -> None:
        if not game.setup and game.first_color == 0:
            self.send("clear_board")
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "setup.blksgf")
            start = Game.from_setup(game.setup, game.first_color, **rules.options)
            blokus_env.save_record(start, path)
            self.send(f'loadsgf "{path}"' if " " in folder else f"loadsgf {path}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts an engine of its own."""
        return type(self), (self.arguments, self._seed, self.timeout)


def gtp_agent(command: str, seed: int | None = None, timeout: float | None = None) -> GtpAgent:
    """The agent for `gtp:COMMAND`, with `seed` and `timeout` as for `GtpAgent`.

    Quotes group the words of `command` as in a shell, and a path may start with `~`. No shell is
    involved.
    """
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":
        words.escape = ""
    try:
        arguments = [command] if expanded(command[:255]).is_file() else list(words)
    except ValueError as error:
        raise ValueError(f"cannot read the command in 'gtp:{command}': {error}") from None
    if not arguments:
        raise ValueError("gtp: needs a command, as in 'gtp:pentobi-gtp --nobook --level 3'")
    program = _find_program(arguments[0])
    if program is None:
        raise EngineError(f"cannot start the engine: {arguments[0]!r} is no executable program")
    return GtpAgent([program, *map(_from_home, arguments[1:])], seed, timeout)


def find_pentobi() -> str | None:
    """The path of Pentobi's GTP engine, from PENTOBI_GTP or else from PATH."""
    given = os.environ.get("PENTOBI_GTP")
    program = _find_program(given or "pentobi-gtp")
    if given and program is None:
        raise EngineError(f"PENTOBI_GTP is {given!r}, which is no executable program")
    return program


def pentobi_agent(
    level: str | int, seed: int | None = None, timeout: float | None = None
) -> GtpAgent:
    """The agent for `pentobi:LEVEL`: one thread, no opening book and no resigning.

    Args:
        level: From 1 to 9.
        seed: The same seed gives the same games.
        timeout: The seconds after which it counts as hung. The default is 120, or 10, 30 and 60
            minutes at levels 7, 8 and 9.
    """
    level = str(level)
    if level not in _LEVELS:
        raise ValueError(f"Pentobi's level must be from 1 to 9, as in pentobi:5, not {level!r}")
    program = find_pentobi()
    if program is None:
        raise EngineError(
            "pentobi-gtp was not found: put it on PATH or set PENTOBI_GTP. It is built from "
            "Pentobi's source (https://github.com/enz/pentobi); Debian's package lacks it"
        )
    flags = ["--level", level, "--threads", "1", "--nobook", "--noresign", "--quiet"]
    limit = _PENTOBI_TIMEOUTS.get(level) if timeout is None else timeout
    return GtpAgent([program, *flags], seed, limit)


def _from_home(word: str) -> str:
    """Only the path of a file or folder that exists is expanded, so that other text stays text."""
    path = expanded(word)
    return str(path) if word.startswith(("~/", "~\\")) and os.access(path, os.F_OK) else word


def _find_program(name: str) -> str | None:
    found = shutil.which(os.path.expanduser(name))  # noqa: PTH111 (a Path would drop "./")
    return found and str(Path(found).absolute())
