"""Recorded moves as arrays, for imitation and offline learning."""

import os
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from blokus_env.rules import Rules, checks

if TYPE_CHECKING:
    from pandas import DataFrame

_BY_ROW = (
    *("observations", "actions", "final_scores", "players", "games", "colors", "color_scores"),
    *("rewards", "terminated", "names", "move_numbers"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """One row for each move that a player chose, at first in the order of the files and moves.

    `examples[rows]` takes a slice, an array of row numbers or a boolean mask, and gives an
    `Examples` of those rows. It keeps all of `files` and `final_boards`, so a game keeps its
    number.

    Attributes:
        observations: (rows, *rules.observation_shape): what the player saw before the move.
        actions: (rows,): the move.
        final_scores: (rows, players): how the row's game ended.
        players: (rows,): who moved, and so which of the final scores is the mover's.
        legal_actions: (moves,): the legal actions of every row, end to end.
        legal_offsets: (rows + 1,): row i has `legal_actions[legal_offsets[i]:legal_offsets[i+1]]`.
        games: (rows,): each row's place in `files` and `final_boards`.
        files: Each game's file. One that holds several games is listed for each.
        skipped: By path, a line for each game or part of a game that was left out, and why.
        rules: The game that the rows belong to.
        colors: (rows,): the colour to move.
        color_scores: (rows, colours): the scores before the move, with colour 0 first.
        final_boards: (games, *board.shape): each game's last `Game.board`.
        rewards: (rows, players): what each player is paid from this move until the game's next
            row, as in a step of `BatchEnv`. A game's last row has everyone's final reward.
        terminated: (rows,): whether this is the last row of a game that was played to its end.
        names: (rows,): the mover's name in the record, or None.
        move_numbers: (rows,): the move's place in its game's history, from 1.
    """

    observations: NDArray[np.int8]
    actions: NDArray[np.int64]
    final_scores: NDArray[np.float64]
    players: NDArray[np.int64]
    legal_actions: NDArray[np.int32]
    legal_offsets: NDArray[np.int64]
    games: NDArray[np.int64]
    files: tuple[Path, ...]
    skipped: dict[Path, str]
    rules: Rules
    colors: NDArray[np.int64]
    color_scores: NDArray[np.int64]
    final_boards: NDArray[np.int8]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    names: NDArray[np.object_]
    move_numbers: NDArray[np.int64]

    __iter__ = None  # or Python would iterate by asking for one row at a time

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> Self:
        if not isinstance(rows, slice):
            rows = _as_index(rows)
        # Chosen first, so that a row out of range is reported against the number of rows.
        starts, stops = self.legal_offsets[:-1][rows], self.legal_offsets[1:][rows]
        offsets = np.concatenate([[0], np.cumsum(stops - starts)], dtype=np.int64)
        places = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
        chosen = {name: getattr(self, name)[rows] for name in _BY_ROW}
        legal = self.legal_actions[places]
        return replace(self, legal_actions=legal, legal_offsets=offsets, **chosen)

    def shuffled(self, seed: int | None = None) -> Self:
        """The same rows in a random order.

        Args:
            seed: The same seed gives the same order.
        """
        return self[np.random.default_rng(checks.seed(seed)).permutation(len(self))]

    def split(self, share: float, seed: int | None = None) -> tuple[Self, Self]:
        """The rows to train on and the rows to hold out, with no game in both.

        Games that end in the same position count as one, so all copies go to the same side.

        Args:
            share: The share of the games to hold out, between 0 and 1. It is rounded to whole
                games, with at least one on each side.
            seed: The same seed holds out the same games.
        """
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise ValueError(f"share must be a number above 0 and below 1, not {share!r}")
        originals = self._originals()
        games = np.unique(originals)
        if len(games) < 2:
            copies = " without copies" * (len(games) < len(np.unique(self.games)))
            raise ValueError(
                f"a split by game needs 2 games or more, and these are {len(games)}{copies}"
            )
        count = min(max(round(share * len(games)), 1), len(games) - 1)
        order = np.random.default_rng(checks.seed(seed)).permutation(games)
        held_out = np.isin(originals, order[:count])
        return self[~held_out], self[held_out]

    def _originals(self) -> NDArray[np.int64]:
        """For each row, the first game that its own is a copy of, or else its own."""
        games, places = np.unique(self.games, return_inverse=True)
        marks = [self.final_boards[game].tobytes() for game in games]
        first: dict[bytes, int] = {}
        return np.array(list(map(first.setdefault, marks, games)), np.int64)[places]

    def to_frame(self, *, arrays: bool = False) -> "DataFrame":
        """The rows as a pandas table, which `to_parquet` can save. Needs the `notebook` extra.

        The columns are `game`, `file`, `move_number`, `player`, `name`, `color`, `action`, `move`
        in notation, `terminated`, the mover's `final_score`, and for each player `reward_0` and
        so on.

        Args:
            arrays: Also give `observation`, flattened, and `legal_actions`.
        """
        if not find_spec("pandas"):
            raise ImportError("to_frame needs pandas: pip install 'blokus-env[notebook]'")
        import pandas as pd

        files = [os.fsencode(file).decode(errors="backslashreplace") for file in self.files]
        actions, places = np.unique(self.actions, return_inverse=True)
        moves = [self.rules.actions.notation(action) for action in actions]
        columns: dict[str, Any] = {
            "game": self.games,
            "file": np.array(files, object)[self.games],
            "move_number": self.move_numbers,
            "player": self.players,
            "name": self.names,
            "color": self.colors,
            "action": self.actions,
            "move": np.array(moves, object)[places],
            "terminated": self.terminated,
            "final_score": self.final_scores[np.arange(len(self)), self.players],
        }
        columns |= {f"reward_{player}": own for player, own in enumerate(self.rewards.T)}
        if arrays:
            columns["observation"] = [each.flatten() for each in self.observations]
            columns["legal_actions"] = np.split(self.legal_actions.copy(), self.legal_offsets)[1:-1]
        return pd.DataFrame(columns).astype(dict.fromkeys(("file", "name", "move"), "string"))

    def __repr__(self) -> str:
        return f"<Examples: {len(self)} moves of {len(np.unique(self.games))} games, {self.rules}>"


def _as_index(rows: Any) -> NDArray[Any]:
    index = np.asarray(rows)
    if index.shape == (0,):
        return index.astype(np.int64)  # NumPy takes an empty list for floats
    if index.ndim != 1 or index.dtype.kind not in "biu":
        raise TypeError(
            "rows are chosen by a slice, a flat list of integers or a boolean mask, "
            f"such as examples[[3]], not by {reprlib.repr(rows)}"
        )
    return index
