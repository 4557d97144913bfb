"""What the run loop asks of an algorithm, and the parts that the algorithms have in common."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.model import Output, margins
from blokus_agents.network.positions import Positions
from blokus_agents.training.ranks import Ranks
from blokus_env import BatchEnv, Rules, Step
from blokus_env.rules import Symmetry


class Round(NamedTuple):
    """One turn of playing and learning."""

    number: int
    progress: float
    """From 0 to 1 over the run, for schedules."""
    rules: Rules
    generator: np.random.Generator
    """Seeded by the run's seed, the rank and the number, so there is no random state to lose."""


class Learner(Protocol):
    """Built from `(config, network, optimizer, ranks)`."""

    metrics: tuple[str, ...]

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play and update. Returns this rank's steps, and a value for each of `metrics`."""

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs of this rank, beyond the network and the optimiser."""

    def load_state(self, tensors: dict[str, Tensor]) -> None: ...


class Examples(NamedTuple):
    """Positions, with what the value heads should say of them."""

    positions: Positions
    returns: NDArray[np.float32]
    """(positions, players) final margins."""
    ownership: NDArray[np.float32]
    """(positions, rows, columns, colours): the chance that each ends up showing on the cell.

    Colours are in the order of the observation.
    """

    def take(self, rows: NDArray[np.int64]) -> "Examples":
        return Examples(self.positions.take(rows), self.returns[rows], self.ownership[rows])

    def turned(self, symmetry: Symmetry) -> "Examples":
        cells = self.ownership.reshape(len(self.ownership), -1, self.ownership.shape[3])
        ownership = cells.take(np.argsort(symmetry.cell_map[: cells.shape[1]]), 1)
        return Examples(
            self.positions.turned(symmetry), self.returns, ownership.reshape(self.ownership.shape)
        )


def any_symmetry(round: Round) -> Symmetry:
    return round.rules.symmetries[round.generator.integers(len(round.rules.symmetries))]


def owned(rules: Rules, owners: NDArray[np.int8], first: NDArray[np.int64]) -> NDArray[np.float32]:
    """Boards seen from above as `Examples.ownership`, with the colours counted from `first`."""
    shown = (first[:, None] + np.arange(rules.num_colors)) % rules.num_colors
    return np.asarray(owners[..., None] == shown[:, None, None].astype(np.int8), np.float32)


def from_above(boards: NDArray[np.int8]) -> NDArray[np.int8]:
    """The colour that shows on each cell of some boards, flat or stacked."""
    if boards.ndim == 3:
        return boards
    top = np.maximum((boards >= 0).sum(1, keepdims=True) - 1, 0)
    return np.take_along_axis(boards, top, 1)[:, 0]


def value_losses(rules: Rules, output: Output, examples: Examples) -> tuple[Tensor, Tensor]:
    """The squared error of the margins, and the cross-entropy of ownership summed over cells."""
    positions, device = examples.positions, output.to_come.device
    returns = torch.from_numpy(examples.returns).to(device)
    value = functional.mse_loss(margins(rules, positions, output.to_come), returns)
    assert output.ownership is not None
    wanted = torch.from_numpy(examples.ownership).to(device)
    ownership = functional.binary_cross_entropy_with_logits(
        output.ownership, wanted, output.open_cells, reduction="sum"
    )
    return value, ownership / positions.size


def start_games(round: Round, games: int, opening_moves: int) -> tuple[BatchEnv, Step]:
    """A batch of games to play to their ends, each after up to so many random moves."""
    seed = int(round.generator.integers(1 << 62))
    batch = BatchEnv(games, round.rules, seed=seed, autoreset=False)
    step = batch.reset()
    lengths = round.generator.integers(opening_moves + 1, size=games)
    for move in range(lengths.max()):
        step = batch.step(batch.sample(), where=lengths > move)
    return batch, batch.reset(where=step.terminated) if step.terminated.any() else step


def minibatches(
    count: int, size: int, generator: np.random.Generator, ranks: Ranks
) -> Iterator[NDArray[np.int64]]:
    """One shuffled pass, in as many parts on this rank as on every other."""
    counts = ranks.gather(count)
    parts = min(max(sum(counts) // (size * ranks.count), 1), *counts)
    if parts:
        yield from np.array_split(generator.permutation(count), parts)
