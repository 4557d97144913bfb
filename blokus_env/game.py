"""One game as an object: the readable face of the engine."""

import importlib
from functools import cache
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_env import description, position
from blokus_env.engine import LIST_SLACK, STATE, check_states, log, seed_streams, single, tables_for
from blokus_env.engine.threads import MAX_THREADS, run_parts, split_evenly
from blokus_env.placements import Placements, color_number, read_placements
from blokus_env.rules import Rules, VariantLike, checks, get_rules

_PLAYOUT_CHUNK = 2048  # Ctrl-C has to wait for a kernel to return
_NOBODY_BYTE = 255
_PICKLE_VERSION = 1
_FIELD_BYTES = {
    name: slice(field[1], field[1] + field[0].itemsize)
    for name, field in (STATE.fields or {}).items()
}


class IllegalMoveError(ValueError):
    """A move that the rules forbid. The message names the rule."""


class Playouts(NamedTuple):
    """What `Game.playouts` returns."""

    scores: NDArray[np.float64]
    """(games, players) final scores."""
    lengths: NDArray[np.int64]
    """(games,): how many moves each game went on for."""


class Game:
    """A game of any variant. It has no randomness: its caller moves a neutral colour.

    Threads may share one. Each call then sees the game before or after another's move.

    Args:
        variant: A variant's name, a `custom` variant, or the `rules` of another game.
        **options: `players`, `teams`, `fourth_color`, `start`, `board`, `bonus`, `observation`.

    Attributes:
        rules: Everything that stays the same during the game.
        state: (1,): the position and its history, as the record that kernels work on.
            Nothing checks what is written to it; edit a copy, and pass that to `from_state`.
        tables: The rules in the same form.
    """

    __slots__ = ("__weakref__", "_memory", "rules", "state", "tables")

    def __init__(self, variant: VariantLike | Rules = "classic", **options: Any) -> None:
        rules = as_rules(variant, **options)
        self._adopt(rules, _opening(rules))

    def _adopt(self, rules: Rules, memory: bytes | bytearray) -> Self:
        self.rules = rules
        self.tables = tables_for(rules)
        self._memory = bytearray(memory)  # far quicker than an array to copy and to index
        self.state = np.frombuffer(self._memory, STATE)
        return self

    @classmethod
    def from_setup(cls, placements: Placements, to_move: int | str = 0, **options: Any) -> Self:
        """A composed position, from which history and undo start.

        Args:
            placements: (colour, move) pairs as in `game.moves`, or {colour: moves}. Colours are
                numbers or names, and moves are notation or actions. Pieces must be in hand and
                must not overlap or float, but need not obey the rules of contact.
            to_move: The colour to move. If it is blocked, the turn passes on.
            **options: As for `Game`, with `variant`.
        """
        game = cls(**options)
        waiting = read_placements(game.rules, placements)
        first_color = color_number(game.rules, to_move, "to_move")
        while waiting:  # a stacked piece may be listed before the one that it rests on
            ready = next((entry for entry in waiting if not position.obstacle(game, *entry)), None)
            if ready is None:
                color, action = waiting[0]
                reason = position.obstacle(game, color, action)
                raise IllegalMoveError(f"cannot set up {game.notation(action)}: {reason}")
            waiting.remove(ready)
            log.set_up(game.tables, game.state, [*log.entries(game.state), ready], first_color)
        log.set_up(game.tables, game.state, log.entries(game.state), first_color)
        return game

    @classmethod
    def from_state(cls, rules: Rules, state: np.void) -> Self:
        """The game in one element of `batch.get_state()`, with its history.

        Args:
            rules: Those of the game or batch that the state is from.
            state: One `engine.STATE` record. ValueError unless `engine.check_states` passes it.
        """
        one = isinstance(state, np.void | np.ndarray) and state.dtype == STATE and state.size == 1
        if not one:
            raise ValueError(f"this is not the state of one game of {rules}")
        game = cls.__new__(cls)._adopt(rules, state.tobytes())
        check_states(rules, game.state)
        return game

    @property
    def color(self) -> int | None:
        """The colour to move, from 0. None at the end."""
        color = self._memory[0]
        return None if color == _NOBODY_BYTE else color

    @property
    def player(self) -> int | None:
        """The player to move, from 0. None for a neutral colour and at the end."""
        player = self._memory[1]
        return None if player == _NOBODY_BYTE else player

    @property
    def is_over(self) -> bool:
        """Whether no colour can move."""
        return self._memory[0] == _NOBODY_BYTE

    def legal_actions(self, color: int | str | None = None) -> NDArray[np.int32]:
        """(moves,): the sorted legal actions.

        Args:
            color: By number or name, a colour whose moves to list as if it were its turn. The
                default is the colour to move.
        """
        number = self.color if color is None else color_number(self.rules, color)
        out = np.empty(self.rules.actions.placements + LIST_SLACK, np.int32)
        found = single.legal_actions(self.tables, self.state, -1 if number is None else number, out)
        return out[:found].copy()

    def play(self, action: SupportsIndex) -> None:
        """Play `action`. If it is illegal, IllegalMoveError says why and nothing changes."""
        if type(action) is int and 0 <= action < self.rules.num_actions:
            number = action
        else:
            try:
                number = self.rules.actions.checked(action)
            except ValueError as error:
                raise IllegalMoveError(str(error)) from None
        if not single.try_play(self.tables, self.state, number):
            raise IllegalMoveError(position.why_illegal(self, number))

    def undo(self) -> None:
        """Take back the last move."""
        if not single.try_undo(self.tables, self.state):
            edited = "; the state was edited, so its moves cannot be replayed" * bool(self.history)
            raise ValueError(f"there is no move to undo{edited}")

    def copy(self) -> Self:
        """The same position and history, to play on independently."""
        return type(self).__new__(type(self))._adopt(self.rules, self._memory)

    @property
    def history(self) -> list[int]:
        """The actions played so far."""
        return [action for _, action in self._played()]

    @property
    def moves(self) -> list[tuple[int, str]]:
        """The history as (colour, notation)."""
        return [(color, self.notation(action)) for color, action in self._played()]

    @property
    def setup(self) -> list[tuple[int, str]]:
        """The (colour, notation) of the pieces that `from_setup` placed."""
        return [(color, self.notation(action)) for color, action in self._composed()]

    def _composed(self) -> list[log.Entry]:
        return log.entries(self.state)[: self.state["setup"][0]]

    def _played(self) -> list[log.Entry]:
        return log.entries(self.state)[self.state["setup"][0] :]

    @property
    def first_color(self) -> int:
        """The colour that was given the turn before the first move of the history."""
        return int(self.state["first_color"][0])

    @property
    def color_scores(self) -> NDArray[np.int64]:
        """(colours,): each colour's points so far."""
        return np.array(self.state["score"][0, : self.rules.num_colors], np.int64)

    @property
    def scores(self) -> NDArray[np.float64]:
        """(players,): team-mates each have the team's sum, and a mean can be a half."""
        return self.rules.seating.weights @ self.color_scores

    @property
    def winners(self) -> list[int]:
        """The players with the best score so far."""
        scores = self.scores
        return [int(player) for player in np.flatnonzero(scores == scores.max())]

    @property
    def board(self) -> NDArray[np.int8]:
        """Each cell's colour, -1 if it is empty or -2 if it is off the board. Read-only.

        Its shape is (rows, columns), or (levels, rows, columns) in 3D.
        """
        board = np.empty(self.rules.geometry.shape, np.int8)
        single.board(self.tables, self.state, board.reshape(-1))
        board.flags.writeable = False
        return board

    @property
    def hands(self) -> NDArray[np.uint8]:
        """How many of each piece each colour has left, as (colours, pieces). Read-only."""
        hands = np.array(self.state["hand"][0, : self.rules.num_colors, : len(self.rules.pieces)])
        hands.flags.writeable = False
        return hands

    @property
    def key(self) -> bytes:
        """Equal for equal positions of the same game, however they were reached."""
        # On a flat board, being out follows from the rest.
        flag = "out" if self.rules.geometry.stacked else "single_last"
        names = ("rules", "color", "held", "hand", flag)
        memory = bytes(self._memory)  # a copy, which no other thread plays on
        return b"".join([memory[_FIELD_BYTES[name]] for name in names])

    def observe(self, player: int | None = None) -> NDArray[np.int8]:
        """(rows, columns, planes): a player's observation, as the environments give it.

        Args:
            player: The default is the player to move, or else player 0.
        """
        rules = self.rules
        if player is None:
            player = self.player or 0
        else:
            player = checks.integer("player", player, 0, rules.num_players - 1)
        out = np.empty(rules.observation_shape, np.int8)
        rich = self.rules.observation == "rich" or None
        single.observe(self.tables, self.state, player, out, None, rich)
        return out

    def with_observation(self, observation: str) -> Self:
        """A copy whose `observe` gives the "default" or the "rich" `observation`."""
        rules = self.rules.with_observation(observation)
        return type(self).__new__(type(self))._adopt(rules, self._memory)

    def action_mask(self) -> NDArray[np.int8]:
        """(actions,), with 1 for each legal action of the colour to move."""
        mask = np.zeros(self.rules.num_actions, np.int8)
        single.mark_legal(self.tables, self.state, mask)
        return mask

    def notation(self, action: SupportsIndex) -> str:
        """The cells that `action` covers, such as "e10,f10", whatever the position."""
        return self.rules.actions.notation(action)

    def parse(self, move: str) -> int:
        """The action that covers the cells in `move`, legal or not. ValueError if none does."""
        return self.rules.actions.parse(move)

    def describe(self, moves: str = "some") -> str:
        """The rules, the pieces, the board and the hands: plain text that is enough to play from.

        Args:
            moves: Which legal moves it lists: "some" (up to three a piece), "all" or "none".
        """
        return description.describe(self, moves)

    def playouts(self, games: int, seed: int | None = None, threads: int = 1) -> Playouts:
        """Play uniformly random games from here.

        Args:
            games: How many.
            seed: The same seed gives the same games.
            threads: How many threads share them. The results do not depend on it.
        """
        games = checks.integer("games", games, 0)
        parts = split_evenly(games, checks.integer("threads", threads, 1, MAX_THREADS))
        streams = seed_streams(checks.seed(seed), games)
        result = Playouts(np.empty((games, self.rules.num_players)), np.empty(games, np.int64))
        start, arrays = self.copy(), (streams, *result)  # other threads may play on meanwhile

        def work(part: int) -> None:
            mine = [array[parts[part]][done : done + _PLAYOUT_CHUNK] for array in arrays]
            single.playouts(start.tables, start.state, *mine)

        for done in range(0, -(-games // len(parts)), _PLAYOUT_CHUNK):  # noqa: B007
            run_parts(work, len(parts))
        return result

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        # Moves instead of the record, whose layout may change between releases.
        setup = self._composed()
        return {
            "version": _PICKLE_VERSION,
            "rules": self.rules,
            "setup": setup,
            "first_color": self.first_color,
            "history": self.history,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if saved["version"] > _PICKLE_VERSION:
            raise ValueError("this game was pickled by a newer blokus-env; upgrade to load it")
        self._adopt(saved["rules"], _opening(saved["rules"]))
        log.set_up(self.tables, self.state, saved["setup"], saved["first_color"])
        for action in saved["history"]:
            self.play(action)

    def __repr__(self) -> str:
        color = self.color
        status = "over" if color is None else f"{self.rules.color_names[color]} to move"
        return f"<Game {self.rules.variant}, {len(self.history)} moves, {status}>"

    def __str__(self) -> str:
        return str(_render().to_text(self, color=False))

    def _repr_svg_(self) -> str:
        return str(_render().to_svg(self))


def as_rules(variant: VariantLike | Rules, **options: Any) -> Rules:
    """Like `get_rules`, and also takes existing rules. It suits a function that takes any game.

    Args:
        variant: What `get_rules` takes, or a `Rules`.
        **options: Game options and `observation`, which override those of a `Rules`.
    """
    if not isinstance(variant, Rules):
        return get_rules(variant, **options)
    if not options:
        return variant
    return get_rules(**{**variant.options, "observation": variant.observation, **options})


@cache
def _opening(rules: Rules) -> bytes:
    state = np.zeros(1, STATE)
    single.begin(tables_for(rules), state)
    return state.tobytes()


def _render() -> Any:
    """The one upward import, by which a game displays itself."""
    return importlib.import_module("blokus_env.render")
