"""An agent as a GTP engine, with Pentobi's commands."""

import inspect
import re
import time
import traceback
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np

import blokus_env
from blokus_agents import factories
from blokus_agents.gtp import dialect
from blokus_env import Game, Rules
from blokus_env.agent import Forfeit, Seat, Supply
from blokus_env.records import load_before
from blokus_env.rules import checks

_LONGEST_LINE = 1 << 16
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ufeff]")
_WORD = re.compile(r'"((?:\\"|[^"])*)"|(#.*)|(\S+)')
_TWO_COLOR_NAMES = {"black": 0, "blue": 0, "white": 1, "green": 1}


class Engine:
    """Each method named `do_...` is a command. Its parameters are the command's arguments."""

    def __init__(self, supply: Supply, rules: Rules, seed: int | None = None) -> None:
        self._supply = supply
        seed = None if seed is None else checks.integer("seed", seed, 0)
        self._random = np.random.default_rng(seed)
        self._game = Game(rules)
        self._seated: dict[int, Seat] = {}
        self._commands: dict[str, Callable[..., str | None]] = {
            name.removeprefix("do_"): getattr(self, name) for name in dir(self) if name[:3] == "do_"
        }
        self._has_quit = False

    def serve(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        """Answer every line until `quit` or the end of the input."""
        try:
            for line in _lines(commands):
                if (reply := self.answer(line)) is not None:
                    replies.write(reply.encode(errors="backslashreplace"))
                    replies.flush()
                if self._has_quit:
                    break
        finally:
            self._dismiss()

    def answer(self, line: str) -> str | None:
        """The whole reply to one line, or None if the line is empty or a comment."""
        words = _words(line[:_LONGEST_LINE])
        if not words:
            return None
        number = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
        try:
            if len(line) > _LONGEST_LINE:
                raise ValueError("the line is too long")
            with factories.exit_as_error():
                status, text = "=", self._run(*words) or ""
        except Exception as error:  # a fault in the agent should not end the session
            kind = "" if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: "
            status, text = "?", f"{kind}{error}"[:1000]
            if factories.raised_by_user(error):
                traceback.print_exception(error)
        first, *others = text.split("\n")  # an empty line would end the reply
        return "\n".join([f"{status}{number} {first}", *filter(str.strip, others)]) + "\n\n"

    def _run(self, name: str = "", *arguments: str) -> str | None:
        if name not in self._commands:
            raise ValueError(f"unknown command ({name[:40]})")
        signature = inspect.signature(self._commands[name])
        try:
            signature.bind(*arguments)
        except TypeError:
            usage = [
                p.name.upper() if p.default is p.empty else f"[{p.name.upper()}]"
                for p in signature.parameters.values()
            ]
            raise ValueError(f"usage: {' '.join([name, *usage])}") from None
        return self._commands[name](*arguments)

    def do_protocol_version(self) -> str:
        return "2"

    def do_name(self) -> str:
        return f"blokus-env {self._supply.name}"

    def do_version(self) -> str:
        return blokus_env.__version__

    def do_known_command(self, command: str) -> str:
        return "true" if command in self._commands else "false"

    def do_list_commands(self) -> str:
        return "\n".join(self._commands)

    def do_quit(self) -> None:
        self._has_quit = True

    def do_cputime(self) -> str:
        return f"{time.process_time():.6f}"

    def do_set_random_seed(self, seed: str) -> None:
        self._random = np.random.default_rng(_number("the seed", seed, 0))
        self._dismiss()

    def do_param(self, key: str | None = None, value: str | None = None) -> str | None:
        if key is None:
            return "use_book 0"
        if (key, value) != ("use_book", "0"):
            raise ValueError("the only parameter is use_book, and there is no book")
        return None

    def do_param_base(self, key: str | None = None, value: str | None = None) -> str | None:
        if key is None:
            return "resign 0"
        if key != "resign" or value not in ("0", "1"):  # an agent need not use the permission
            raise ValueError("the only parameter is resign, which is 0 or 1")
        return None

    def do_set_game(self, *name: str) -> None:
        names = {known.lower(): known for known in dialect.GAMES}
        given = " ".join(name)
        known = checks.one_of("game", names.get(given.lower(), given), dialect.GAMES)
        self._take_up(Game(dialect.rules_named(known)))

    def do_clear_board(self) -> None:
        self._dismiss()
        self._game = Game(self._game.rules)

    def do_loadsgf(self, file: str, move_number: str | None = None) -> None:
        if move_number is None:
            self._take_up(blokus_env.load_record(file).game())
        else:
            self._take_up(load_before(file, _number("the move number", move_number, 1)))

    def do_savesgf(self, file: str) -> None:
        blokus_env.save_record(self._game, file)

    def do_showboard(self) -> str:
        return f"\n{self._game}"

    def do_undo(self) -> None:
        earlier = self._game.copy()
        earlier.undo()
        self._dismiss()
        self._game = earlier

    def do_all_legal(self, color: str) -> str:
        return "\n".join(map(self._game.notation, self._game.legal_actions(self._color(color))))

    def do_play(self, color: str, *move: str) -> None:
        text = " ".join(move)
        if self._has_turn(color):
            self._play(self._game.parse(text))
        elif text.lower() != "pass":
            name = self._game.rules.color_names[self._color(color)]
            raise ValueError(f"illegal move: {name} has no moves left")

    def do_p(self, *move: str) -> None:
        self._play(self._game.parse(" ".join(move)))

    def do_genmove(self, color: str) -> str:
        return self._generate(play=True) if self._has_turn(color) else "pass"

    def do_g(self) -> str:
        return "pass" if self._game.is_over else self._generate(play=True)

    def do_reg_genmove(self, color: str) -> str:
        return self._generate(play=False) if self._has_turn(color) else "pass"

    def do_final_score(self) -> str:
        game = self._game
        if game.rules.seating.num_sides > 2:
            return " ".join(map(str, game.color_scores))
        lead = game.scores[0] - game.scores[1]
        return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"

    def do_get_place(self, color: str) -> str:
        scores = self._game.color_scores
        own = scores[self._color(color)]
        return f"{1 + (scores > own).sum()}{' shared' if (scores == own).sum() > 1 else ''}"

    def _color(self, word: str) -> int:
        rules = self._game.rules
        known = dict(_TWO_COLOR_NAMES) if rules.num_colors == 2 else {}
        for names in (dialect.color_ids(rules), rules.color_names):
            known |= {name: color for color, name in enumerate(names)}
        if word.lower() not in known:
            choices = ", ".join(dialect.color_ids(rules))
            raise ValueError(f"invalid colour {word[:40]!r}; choose from {choices}")
        return known[word.lower()]

    def _has_turn(self, word: str) -> bool:
        """True if the colour is to move, False if it is blocked, and otherwise an error."""
        game, color = self._game, self._color(word)
        if game.color is None or not len(game.legal_actions(color)):
            return False
        if color != game.color:
            names = game.rules.color_names
            raise ValueError(f"{names[color]} is out of turn: {names[game.color]} is to move")
        return True

    def _generate(self, play: bool) -> str:
        game = self._game
        try:
            if game.player is None:
                action = int(self._random.choice(game.legal_actions()))
            else:
                action = self._seat(game.player).act(game)
        except Forfeit as error:
            raise ValueError(f"the agent gave up: {error}") from None
        if play:
            self._play(action)
        else:
            game.copy().play(action)
        return game.notation(action)

    def _seat(self, player: int) -> Seat:
        if player not in self._seated:
            self._supply.admit(self._game.rules)
            self._seated[player] = Seat(self._supply, int(self._random.integers(2**31)))
            self._seated[player].begin(player)
        return self._seated[player]

    def _play(self, action: int) -> None:
        self._game.play(action)
        if self._game.is_over:
            self._dismiss()

    def _take_up(self, game: Game) -> None:
        self._dismiss()
        self._supply.admit(game.rules)
        self._game = game

    def _dismiss(self) -> None:
        """End the game for the agents, so that none sees a history that does not follow on."""
        while self._seated:
            self._seated.popitem()[1].leave(self._game)


def _lines(stream: IO[bytes]) -> Iterator[str]:
    """Lines in bounded memory. Of one that is too long, enough is kept to show that."""
    limit = 4 * _LONGEST_LINE + 4
    while line := stream.readline(limit):
        rest = line
        while len(rest) == limit and not rest.endswith(b"\n"):
            rest = stream.readline(limit)
        yield line.decode(errors="replace")


def _words(line: str) -> list[str]:
    """Double quotes hold a word together, and a word that starts with # begins a comment."""
    found = _WORD.findall(_CONTROL.sub("", line))
    return [bare or quoted.replace('\\"', '"') for quoted, comment, bare in found if not comment]


def _number(name: str, word: str, lowest: int) -> int:
    return checks.integer(name, int(word) if re.fullmatch("[0-9]{1,30}", word) else word, lowest)
