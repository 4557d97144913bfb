"""AlphaZero's replay buffer. It keeps games as their moves, and rebuilds positions on demand."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.positions import Positions
from blokus_agents.training.learner import Examples, owned
from blokus_env import Rules
from blokus_env.engine import STATE, single, tables_for


class Games(NamedTuple):
    """One row for each finished game."""

    logs: NDArray[np.int32]
    """The `log` of its last state."""
    owners: NDArray[np.int8]
    """The colour that shows on each cell at the end."""


class Targets(NamedTuple):
    """One row for each position, in the order of their games."""

    games: NDArray[np.int32]
    """The row of `Games`."""
    plies: NDArray[np.int16]
    returns: NDArray[np.float32]
    places: NDArray[np.int32]
    """Of the searched moves among the legal ones, and then -1."""
    policy: NDArray[np.float16]


class Replay:
    """The latest whole games that fit in so many positions, and always at least one."""

    def __init__(self, rules: Rules, capacity: int) -> None:
        self.rules, self.capacity = rules, capacity
        self._kept: tuple[Games, Targets] | None = None

    def __len__(self) -> int:
        return 0 if self._kept is None else len(self._kept[1].games)

    def add(self, games: Games, targets: Targets) -> None:
        if self._kept is not None:
            old_games, old_targets = self._kept
            targets = targets._replace(games=targets.games + np.int32(len(old_games.logs)))
            games = Games(*_joined(old_games, games))
            targets = Targets(*_joined(old_targets, targets))
        excess = len(targets.games) - self.capacity
        first_game = min(targets.games[excess - 1] + 1, targets.games[-1]) if excess > 0 else 0
        first = np.searchsorted(targets.games, first_game)
        targets = targets._replace(games=targets.games - np.int32(first_game))
        self._kept = (
            Games(*_rows(games, np.s_[first_game:])),
            Targets(*_rows(targets, np.s_[first:])),
        )

    def take(self, rows: NDArray[np.int64]) -> tuple[Examples, Targets]:
        assert self._kept is not None
        games, targets = self._kept[0], Targets(*_rows(self._kept[1], rows))
        states, tables = np.zeros(len(rows), STATE), tables_for(self.rules)
        states["log"][:, : games.logs.shape[1]] = games.logs[targets.games]
        for row, plies in enumerate(targets.plies.tolist()):
            single.replay(tables, states[row : row + 1], plies)
        positions = Positions.from_states(self.rules, states)
        ownership = owned(self.rules, games.owners[targets.games], positions.colors)
        return Examples(positions, targets.returns, ownership), targets

    def state(self) -> dict[str, Tensor]:
        arrays = [entry for part in self._kept or () for entry in part._asdict().items()]
        return {name: torch.from_numpy(array.copy()) for name, array in arrays}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        def saved(names: tuple[str, ...]) -> list[Any]:
            return [tensors[name].numpy().copy() for name in names]

        if tensors:
            self._kept = Games(*saved(Games._fields)), Targets(*saved(Targets._fields))


def _joined(old: tuple[Any, ...], new: tuple[Any, ...]) -> list[Any]:
    return [np.concatenate(pair) for pair in zip(old, new, strict=True)]


def _rows(arrays: tuple[Any, ...], rows: Any) -> list[Any]:
    return [array[rows] for array in arrays]
