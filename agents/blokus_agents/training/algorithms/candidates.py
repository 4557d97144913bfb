"""Lookahead's work on every legal move and every cell: in NumPy, or where a GPU has the numbers."""

import contextvars
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.network import Model, Network, Positions
from blokus_agents.network.architecture.device_positions import DevicePositions
from blokus_agents.network.architecture.positions import to_device
from blokus_agents.network.architecture.scores import held_cells, showing
from blokus_agents.network.backends.cpu.threads import kernel_threads
from blokus_agents.network.evaluator import infer
from blokus_agents.training.selfplay import Rows
from blokus_env import Rules
from blokus_env.engine import kernel, run_parts

T = TypeVar("T")
_USABLE = 0.6  # the share of a GPU's memory for a round; the rest is for the activations
Floats = NDArray[np.float32]
Array = Any
"""An array on the host, and a tensor on a device."""


class Nodes(NamedTuple):
    """Some states, and the network's policy for them."""

    states: NDArray[np.void]
    positions: Positions
    log_probs: Array


class Candidates(NamedTuple):
    """The moves that are drawn in some positions, with a row for each."""

    moves: Rows
    """Their places in the flat list of legal moves."""
    rows: Rows
    """Their positions."""
    starts: Rows
    """Where each position's candidates begin, and the last one's end."""
    actions: NDArray[np.int32]
    log_probs: Floats
    ranking: NDArray[np.floating[Any]]
    """The log-probabilities with the noise by which they were drawn."""


class Children(NamedTuple):
    """What the network makes of the positions after the candidates."""

    after: Nodes
    to_come: Floats
    by_cell: Sequence[Array]
    """The network's `ownership` and `open_cells`, if it has them."""


class OnHost:
    """For any model, on any device.

    Attributes:
        actors: Into how many groups a round's games are split, which are played at once.
        threads: For the engine, in each group.
    """

    actors = 1

    def __init__(self, network: Model) -> None:
        self.network, self.device = network, network.device

    @property
    def threads(self) -> int:
        return 1

    def require_room(self, rules: Rules, games: int) -> None:
        """ValueError if a round of so many games would not fit."""

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return [job() for job in jobs]

    def value(self, rules: Rules, states: NDArray[np.void]) -> Children:
        positions = Positions.from_states(rules, states)
        log_probs, to_come, *by_cell = infer(self.network, positions, cells=True)
        return Children(Nodes(states, positions, log_probs), to_come, by_cell)

    def draw(self, nodes: Nodes, count: int, generator: np.random.Generator) -> Candidates:
        """Up to `count` moves in each position, from the policy and without replacement."""
        ranking = nodes.log_probs + generator.gumbel(size=len(nodes.log_probs))
        rows, starts = _layout(nodes.positions, count)
        moves = np.empty_like(rows)
        _highest(ranking.copy(), nodes.positions.offsets, starts, moves)
        actions = nodes.positions.legal[moves]
        return Candidates(moves, rows, starts, actions, nodes.log_probs[moves], ranking[moves])

    def policy(self, nodes: Nodes, moves: Rows, steps: Floats, temperature: float) -> Array:
        """The log-probabilities once the logits of some `moves` have taken their `steps`."""
        logits = nodes.log_probs.copy()
        logits[moves] += steps
        return nodes.positions.log_softmax(torch.from_numpy(logits / temperature)).numpy()

    def owners(
        self, rules: Rules, children: Children, rows: Rows, shares: Floats, played: Rows
    ) -> Array:
        """(2, positions, rows, columns, colours): who gets each cell, in the game's colours.

        The first is the candidates' mean by their `shares`, and the second is after the `played`.
        Where a colour cannot play, the board decides.
        """
        after, board = children.after.positions, rules.observation_shape[:2]
        ownership = np.zeros((2, len(played), *board, rules.num_colors), np.float32)
        if children.by_cell:
            logits, open_cells = children.by_cell
            open_cells[children.after.states["color"] < 0] = 0
            chances = torch.from_numpy(logits).sigmoid().numpy()
            cells = after.observations, rules.geometry.levels, after.colors, chances, open_cells
            _add_owners(*cells, rows, shares, played, ownership)
        return ownership

    def put(self, array: NDArray[Any]) -> Array:
        return array

    def joined(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts)

    def rolled(self, cells: Array, first: Rows) -> Array:
        """(positions, rows, columns, colours), with each position's colours from its `first` on."""
        for color in range(1, cells.shape[3]):
            cells[first == color] = np.roll(cells[first == color], -color, 3)
        return cells


class OnDevice(OnHost):
    """For our own network. Only a few numbers for each candidate come back to the host.

    While the engine makes one group's positions, the device values another's.
    """

    actors = 3

    @property
    def threads(self) -> int:
        return max(max(kernel_threads(), torch.get_num_threads()) // self.actors, 1)

    def require_room(self, rules: Rules, games: int) -> None:
        if self.device.type != "cuda":
            return
        room = torch.cuda.get_device_properties(self.device).total_memory
        each = bytes_for_a_game(rules)
        if games > (most := int(_USABLE * room / each)):
            raise ValueError(
                f"a round of {games:,} games holds about {games * each / 1e9:.0f} GB beside the "
                f"network's own work, and {self.device} has {room / 1e9:.0f} GB; set games to "
                f"{most:,} or fewer"
            )

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        if self.device.type != "cuda":
            return super().at_once(jobs)
        results: list[Any] = [contextvars.copy_context() for _ in jobs]

        def work(k: int) -> None:
            with torch.cuda.stream(_stream(self.device, k)):
                results[k] = results[k].run(jobs[k])

        torch.cuda.synchronize(self.device)
        run_parts(work, len(jobs))
        torch.cuda.synchronize(self.device)
        return results

    @torch.no_grad()
    def value(self, rules: Rules, states: NDArray[np.void]) -> Children:
        positions = DevicePositions.observe(rules, states, self.device, self.threads)
        log_probs, to_come, *by_cell = self.network(positions)[:4]
        return Children(Nodes(states, positions, log_probs), to_come.cpu().numpy(), by_cell)

    def draw(self, nodes: Nodes, count: int, generator: np.random.Generator) -> Candidates:
        positions, (rows, starts) = nodes.positions, _layout(nodes.positions, count)
        waits = self.put(generator.standard_exponential(len(nodes.log_probs), np.float32))
        ranking = nodes.log_probs - (waits + 1e-30).log()
        offsets, widest = self.put(positions.offsets), int(np.diff(positions.offsets).max())
        places = offsets[:-1, None] + torch.arange(widest, device=self.device)
        real, places = places < offsets[1:, None], places.clamp(max=len(ranking) - 1)
        best = ranking[places].where(real, -torch.inf).topk(min(count, widest)).indices
        wanted = rows * best.shape[1] + np.arange(len(rows)) - starts[rows]
        moves = places.gather(1, best).flatten()[self.put(wanted)]
        whole = torch.stack([moves, positions.legal[moves]]).cpu().numpy()
        floats = torch.stack([nodes.log_probs[moves], ranking[moves]]).cpu().numpy()
        if not np.isfinite(floats).all():
            raise FloatingPointError("the network's output is no longer finite")
        return Candidates(whole[0], rows, starts, whole[1].astype(np.int32), *floats)

    def policy(self, nodes: Nodes, moves: Rows, steps: Floats, temperature: float) -> Array:
        logits = nodes.log_probs.index_add(0, self.put(moves), self.put(steps))
        return nodes.positions.log_softmax(logits / temperature)

    def owners(
        self, rules: Rules, children: Children, rows: Rows, shares: Floats, played: Rows
    ) -> Array:
        (states, after, _), (logits, open_cells) = children.after, children.by_cell
        held = held_cells(rules, torch.as_tensor(after.observations))
        is_open = (open_cells > 0) & self.put(states["color"] >= 0)[:, None, None, None]
        chances = self.rolled(logits.sigmoid().where(is_open, showing(held.float())), -after.colors)
        mean = chances.new_zeros(len(played), *chances.shape[1:])
        mean.index_add_(0, self.put(rows), chances * self.put(shares)[:, None, None, None])
        return torch.stack([mean, chances[self.put(played)]])

    def put(self, array: NDArray[Any]) -> Array:
        return to_device(array, self.device)

    def joined(self, parts: Sequence[Array]) -> Array:
        return torch.cat(list(parts))

    def rolled(self, cells: Array, first: Rows) -> Array:
        order = self.put((first[:, None] + np.arange(cells.shape[3])) % cells.shape[3])
        return cells.gather(3, order[:, None, None].expand_as(cells))


def bytes_for_a_game(rules: Rules) -> int:
    """What a round holds: for each move, two copies of its observation and five of ownership."""
    rows, columns, planes = rules.observation_shape
    moves = rules.num_colors * rules.hand_size
    return moves * rows * columns * (2 * planes + 5 * 4 * rules.num_colors)


def work_for(network: Model, may_stay: bool) -> OnHost:
    """A `forward` of the user's own is promised arrays."""
    stays = may_stay and type(network).forward is Network.forward and network.device.type != "cpu"
    return OnDevice(network) if stays else OnHost(network)


def shares_of(logits: Floats, starts: Rows) -> Floats:
    """The softmax within each position's candidates."""
    counts = np.diff(starts)
    odds: Floats = np.exp(logits - np.maximum.reduceat(logits, starts[:-1]).repeat(counts))
    odds /= np.add.reduceat(odds, starts[:-1]).repeat(counts)
    return odds


def _layout(positions: Positions, count: int) -> tuple[Rows, Rows]:
    """The candidates' `rows` and `starts`."""
    counts = np.minimum(np.diff(positions.offsets), count)
    return np.repeat(np.arange(positions.size), counts), np.r_[0, counts.cumsum()]


@cache
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """The same ones in every round, since torch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(device)


@kernel
def _highest(ranking: Any, offsets: Any, starts: Any, moves: Any) -> None:
    """Fill each position's part of `moves` with its best by `ranking`, which is used up."""
    for row in range(len(offsets) - 1):
        for place in range(starts[row], starts[row + 1]):
            best = offsets[row]
            for move in range(offsets[row], offsets[row + 1]):
                if ranking[move] > ranking[best]:
                    best = move
            moves[place], ranking[best] = best, -np.inf


@kernel
def _add_owners(
    observations: Any,
    levels: int,
    first: Any,
    chances: Any,
    open_cells: Any,
    rows: Any,
    shares: Any,
    played: Any,
    ownership: Any,
) -> None:
    """Add each candidate to what `owners` returns."""
    colors = chances.shape[3]
    for child, row in enumerate(rows):
        for y in range(chances.shape[1]):
            for x in range(chances.shape[2]):
                on_top = -1
                for level in range(levels):
                    for shown in range(colors):
                        if observations[child, y, x, 3 * shown * levels + level]:
                            on_top = shown
                for shown in range(colors):
                    at, color = (child, y, x, shown), (first[child] + shown) % colors
                    chance = chances[at] if open_cells[at] else np.float32(shown == on_top)
                    ownership[0, row, y, x, color] += shares[child] * chance
                    if child == played[row]:
                        ownership[1, row, y, x, color] = chance
