"""What a `BatchEnv` returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import batched
from blokus_env.rules import checks


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """What a `BatchEnv` returns: arrays with one row for each game, which are yours to keep.

    Attributes:
        observation: (games, rows, columns, planes), for whoever moves next. In a game that waits,
            it is player 0's.
        player: (games,): who moves next, or -1 in a game that waits.
        color: (games,): the same for the colour.
        legal_actions: (moves,): every game's sorted actions, end to end.
        legal_offsets: (games + 1,): game i has `legal_actions[offsets[i]:offsets[i + 1]]`.
        rewards: (games, players): what this step paid.
        terminated: (games,): those that have just ended, and those that wait after their end.
        final_scores: (games, players), of the terminated games. Other rows hold 0.
        final_board: (games, *board.shape), of the terminated games. Other rows hold -1.
        num_actions: The size of the action space.
    """

    observation: NDArray[np.int8]
    player: NDArray[np.int64]
    color: NDArray[np.int64]
    legal_actions: NDArray[np.int32]
    legal_offsets: NDArray[np.int64]
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    final_scores: NDArray[np.float64]
    final_board: NDArray[np.int8]
    num_actions: int = field(repr=False)

    def action_mask(self) -> NDArray[np.int8]:
        """(games, actions), with 1 for each legal action."""
        legal, offsets = self._lists()
        masks = np.zeros((len(self.player), self.num_actions), np.int8)
        if not batched.mark(legal, offsets, masks):
            raise ValueError(
                f"this step's legal_actions must be from 0 to {self.num_actions - 1}, and its "
                f"legal_offsets must rise from 0 to at most {len(legal)}"
            )
        return masks

    def _lists(self) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """A caller can put anything into a step, and the kernel checks only the values."""
        legal, offsets = np.asarray(self.legal_actions), np.asarray(self.legal_offsets)
        integers = legal.dtype.kind in "iu" and offsets.dtype.kind in "iu"
        if not integers or legal.ndim != 1 or offsets.ndim != 1 or len(offsets) <= len(self.player):
            raise ValueError(
                "this step's legal_actions and legal_offsets must be flat arrays of integers, "
                f"with {len(self.player) + 1} offsets for its {len(self.player)} games"
            )
        return legal, offsets.astype(np.int64, copy=False)

    def padded_legal(self, width: int) -> NDArray[np.int32]:
        """(games, width) legal actions, padded with -1. ValueError if `width` is too small."""
        counts = np.diff(self.legal_offsets)
        if counts.max() > checks.integer("width", width, 1):
            raise ValueError(
                f"game {counts.argmax()} has {counts.max()} legal actions, "
                f"which do not fit in width={width}"
            )
        padded = np.full((len(counts), width), -1, np.int32)
        padded[np.arange(width) < counts[:, None]] = self.legal_actions
        return padded
