"""Positions with what is to be learned from them, and the arithmetic of values."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network import Output, Positions, margins
from blokus_agents.network.architecture.positions import to_device
from blokus_env import Rules
from blokus_env.rules import Symmetry

Floats = NDArray[np.floating[Any]]
_SPREAD = 0.4  # in points, for each root of the points to come; fitted to four-player Classic
_CERTAIN = 0.02  # so small that only a tie shares the win


class Batch:
    """Positions, and named arrays with an entry for each position or for each legal move.

    Any array that is assigned to it as an attribute goes along into its minibatches.

    Args:
        rules: The game.
        positions: What the network sees.
        **columns: The arrays. `choices` is the place of each move played among the legal ones.
    """

    def __init__(self, rules: Rules, positions: Positions, **columns: Any) -> None:
        vars(self).update(columns)
        self.rules, self.positions = rules, positions

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this batch has no {name!r}, only {', '.join(vars(self))}")

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value

    @property
    def size(self) -> int:
        """The number of positions."""
        return self.positions.size

    @property
    def played(self) -> Any:
        """(positions,): where each move played is in a list of all moves, such as `log_probs`."""
        starts = self.positions.offsets[:-1]
        if isinstance(self.choices, Tensor):
            return self.choices + to_device(starts, self.choices.device)
        return self.choices + starts

    def take(self, rows: NDArray[np.int64]) -> "Batch":
        """The positions with the numbers in `rows`, (n,), and their part of every array."""
        by_length = {len(self.positions.legal): self.positions.moves_of(rows)[0], self.size: rows}
        columns = {}
        for name, column in self._columns().items():
            if np.ndim(column) == 0 or len(column) not in by_length:
                raise ValueError(
                    f"the batch's {name} has shape {tuple(np.shape(column))}, and needs an entry "
                    f"for each of its {self.size} positions or {len(self.positions.legal)} moves"
                )
            columns[name] = _at(column, by_length[len(column)])
        return Batch(self.rules, self.positions.take(rows), **columns)

    def turned(self, symmetry: Symmetry) -> "Batch":
        """The positions and their `ownership` under a `symmetry` from `rules.symmetries`."""
        columns = self._columns()
        if (ownership := columns.get("ownership")) is not None:
            cells = ownership.reshape(self.size, -1, ownership.shape[3])
            order = np.argsort(symmetry.cell_map[: cells.shape[1]])
            moved = _at(cells, order, 1) if isinstance(cells, Tensor) else cells.take(order, 1)
            columns["ownership"] = moved.reshape(ownership.shape)
        return Batch(self.rules, self.positions.turned(symmetry), **columns)

    def to(self, device: torch.device) -> "Batch":
        """With every array as a tensor on `device`, and floats in float32."""
        columns = {}
        for name, column in self._columns().items():
            tensor = torch.as_tensor(column)
            columns[name] = to_device(
                tensor.float() if tensor.is_floating_point() else tensor, device
            )
        return Batch(self.rules, self.positions, **columns)

    def _columns(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("rules", "positions")}


def _at(column: Any, index: Any, axis: int = 0) -> Any:
    """An array's or a tensor's entries, without waiting for a GPU."""
    if isinstance(column, Tensor):
        return column.index_select(axis, to_device(index, column.device))
    return column[index.cpu().numpy() if isinstance(index, Tensor) else index]


def compute_gae(
    rewards: ArrayLike,
    values: ArrayLike,
    games: ArrayLike | None = None,
    *,
    gae_lambda: float,
    gamma: float = 1.0,
) -> tuple[Floats, Floats]:
    """Generalised advantage estimation over whole games, for every player at once.

    Each row has a reward and a value for every player, so it does not matter who moves next.

    Args:
        rewards: (rows, players) or (rows,): what is paid from each row to its game's next one.
        values: The same shape: the expected sum of the rewards from each row on.
        games: (rows,): each row's game. A game's rows are in the order of play, and it ends with
            its last. The default is one game.
        gae_lambda: At 1 a return is the sum of the rewards, and at 0 it is one reward plus the
            next value.
        gamma: The discount for each row.

    Returns:
        The advantages and the λ-returns, each in the shape of `values`.
    """
    paid, expected = np.asarray(rewards), np.asarray(values)
    numbers = np.zeros(len(paid), np.int64) if games is None else np.asarray(games)
    if paid.shape != expected.shape or numbers.shape != paid.shape[:1]:
        raise ValueError(
            "rewards and values must have one shape, and games an entry for each of their rows, "
            f"not shapes {paid.shape}, {expected.shape} and {numbers.shape}"
        )
    if not (0 <= gae_lambda <= 1 and 0 <= gamma <= 1):
        raise ValueError(f"gae_lambda and gamma must be from 0 to 1, not {gae_lambda} and {gamma}")
    by_game = np.argsort(numbers, kind="stable")
    lengths = np.unique(numbers, return_counts=True)[1]
    returns = np.empty(paid.shape, np.result_type(paid, expected, np.float32))
    following = np.zeros((len(lengths), *paid.shape[1:]), returns.dtype)
    for back in range(lengths.max(initial=0)):  # all games together, from their ends
        going = lengths > back
        rows = by_game[lengths.cumsum()[going] - 1 - back]
        returns[rows] = paid[rows] + gamma * following[going]
        following[going] = gae_lambda * returns[rows] + (1 - gae_lambda) * expected[rows]
    return returns - expected, returns


def win_chances(rules: Rules, values: Floats, to_come: Floats, over: ArrayLike = False) -> Floats:
    """(rows, players): what `win_bonus` pays for, which is exact where the game is `over`.

    It is a softmax of the sides' expected scores, and sharpens as fewer points are to come.
    """
    sides = rules.seating.num_sides
    spread = _SPREAD * np.sqrt(np.maximum(to_come.sum(1), 1))
    spread = np.where(over, _CERTAIN, spread)[:, None]
    scores = values * (1 - 1 / sides)  # margins lie further apart than scores
    odds = np.exp((scores - scores.max(1, keepdims=True)) / spread)
    chances: Floats = odds / odds[:, :sides].sum(1, keepdims=True)
    return chances


def value_losses(batch: Batch, output: Output) -> tuple[Tensor, Tensor]:
    """Two scalars: the values' squared error, and ownership's cross-entropy summed over cells.

    Args:
        batch: With `returns`, (positions, players), and `ownership`, (positions, rows, columns,
            colours): the chance that each colour ends up showing on each cell.
        output: The network's. If it predicts no ownership, that loss is zero.
    """
    values = margins(batch.rules, batch.positions, output.to_come)
    value_loss = functional.mse_loss(values, batch.returns)
    if output.ownership is None:
        return value_loss, torch.zeros_like(value_loss)
    total = functional.binary_cross_entropy_with_logits(
        output.ownership, batch.ownership, output.open_cells, reduction="sum"
    )
    return value_loss, total / batch.size


def entropy_of(log_probs: Tensor | Floats, positions: int) -> Tensor:
    """The mean over the positions, in nats."""
    log_probs = torch.as_tensor(log_probs)
    return -(log_probs.exp() @ log_probs) / positions


def owned(rules: Rules, owners: NDArray[np.int8], first: NDArray[np.int64]) -> NDArray[np.float32]:
    """Boards seen from above as `ownership`, with the colours counted from `first`."""
    shown = (first[:, None] + np.arange(rules.num_colors)) % rules.num_colors
    return np.asarray(owners[..., None] == shown[:, None, None].astype(np.int8), np.float32)


def from_above(boards: NDArray[np.int8]) -> NDArray[np.int8]:
    """The colour that shows on each cell of some boards, flat or stacked."""
    if boards.ndim == 3:
        return boards
    top = np.maximum((boards >= 0).sum(1, keepdims=True) - 1, 0)
    return np.take_along_axis(boards, top, 1)[:, 0]
