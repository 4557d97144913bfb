"""Lookahead's work on every legal move and every cell: in NumPy, or where a GPU has the numbers."""

import contextvars
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.network import Model, Network, Positions
from blokus_agents.network.cpu.threads import kernel_threads
from blokus_agents.network.evaluator import infer
from blokus_agents.network.model import showing
from blokus_agents.network.positions import log_softmax, to_device
from blokus_agents.network.resident import Resident
from blokus_agents.training.selfplay import Rows
from blokus_env import Rules
from blokus_env.engine import kernel, run_parts

T = TypeVar("T")
Floats = NDArray[np.float32]
Bulk = Any
"""An array on the host, and a tensor on a device."""


class Seen(NamedTuple):
    """Some states, and the network's policy for them."""

    states: NDArray[np.void]
    positions: Positions
    log_probs: Bulk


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


class Valued(NamedTuple):
    """What the network makes of the positions after the candidates."""

    after: Seen
    to_come: Floats
    by_cell: Sequence[Bulk]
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

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return [job() for job in jobs]

    def value(self, rules: Rules, states: NDArray[np.void]) -> Valued:
        positions = Positions.from_states(rules, states)
        log_probs, to_come, *by_cell = infer(self.network, positions, cells=True)
        return Valued(Seen(states, positions, log_probs), to_come, by_cell)

    def draw(self, seen: Seen, count: int, generator: np.random.Generator) -> Candidates:
        """Up to `count` moves in each position, from the policy and without replacement."""
        ranking = seen.log_probs + generator.gumbel(size=len(seen.log_probs))
        rows, starts = _layout(seen.positions, count)
        moves = np.empty_like(rows)
        _highest(ranking.copy(), seen.positions.offsets, starts, moves)
        actions = seen.positions.legal[moves]
        return Candidates(moves, rows, starts, actions, seen.log_probs[moves], ranking[moves])

    def policy(self, seen: Seen, moves: Rows, steps: Floats, temperature: float) -> Bulk:
        """The log-probabilities once the logits of some `moves` have taken their `steps`."""
        logits = seen.log_probs.copy()
        logits[moves] += steps
        return normalized(logits / temperature, seen.positions.offsets)

    def owners(
        self, rules: Rules, valued: Valued, rows: Rows, shares: Floats, played: Rows
    ) -> Bulk:
        """(2, positions, rows, columns, colours): who gets each cell, in the game's colours.

        The first is the candidates' mean by their `shares`, and the second is after the `played`.
        Where a colour cannot play, the board decides.
        """
        after, board = valued.after.positions, rules.observation_shape[:2]
        ownership = np.zeros((2, len(played), *board, rules.num_colors), np.float32)
        if valued.by_cell:
            logits, open_cells = valued.by_cell
            open_cells[valued.after.states["color"] < 0] = 0
            chances = torch.from_numpy(logits).sigmoid().numpy()
            cells = after.observations, rules.geometry.levels, after.colors, chances, open_cells
            _add_owners(*cells, rows, shares, played, ownership)
        return ownership

    def bulk(self, array: NDArray[Any]) -> Bulk:
        return array

    def joined(self, parts: Sequence[Bulk]) -> Bulk:
        return np.concatenate(parts)

    def rolled(self, cells: Bulk, first: Rows) -> Bulk:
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
    def value(self, rules: Rules, states: NDArray[np.void]) -> Valued:
        positions = Resident.observe(rules, states, self.device, self.threads)
        log_probs, to_come, *by_cell = self.network(positions)[:4]
        return Valued(Seen(states, positions, log_probs), to_come.cpu().numpy(), by_cell)

    def draw(self, seen: Seen, count: int, generator: np.random.Generator) -> Candidates:
        positions, (rows, starts) = seen.positions, _layout(seen.positions, count)
        waits = self.bulk(generator.standard_exponential(len(seen.log_probs), np.float32))
        ranking = seen.log_probs - (waits + 1e-30).log()
        offsets, widest = self.bulk(positions.offsets), int(np.diff(positions.offsets).max())
        places = offsets[:-1, None] + torch.arange(widest, device=self.device)
        real, places = places < offsets[1:, None], places.clamp(max=len(ranking) - 1)
        best = ranking[places].where(real, -torch.inf).topk(min(count, widest)).indices
        wanted = rows * best.shape[1] + np.arange(len(rows)) - starts[rows]
        moves = places.gather(1, best).flatten()[self.bulk(wanted)]
        whole = torch.stack([moves, positions.legal[moves]]).cpu().numpy()
        floats = torch.stack([seen.log_probs[moves], ranking[moves]]).cpu().numpy()
        if not np.isfinite(floats).all():
            raise FloatingPointError("the network's output is no longer finite")
        return Candidates(whole[0], rows, starts, whole[1].astype(np.int32), *floats)

    def policy(self, seen: Seen, moves: Rows, steps: Floats, temperature: float) -> Bulk:
        logits = seen.log_probs.index_add(0, self.bulk(moves), self.bulk(steps))
        return seen.positions.log_softmax(logits / temperature)

    def owners(
        self, rules: Rules, valued: Valued, rows: Rows, shares: Floats, played: Rows
    ) -> Bulk:
        (states, after, _), (logits, open_cells) = valued.after, valued.by_cell
        colors, levels, planes = rules.num_colors, rules.geometry.levels, after.observations
        held = planes[..., : 3 * colors * levels].unflatten(3, (colors, 3, levels))[..., 0, :]  # type: ignore[attr-defined]
        is_open = (open_cells > 0) & self.bulk(states["color"] >= 0)[:, None, None, None]
        chances = self.rolled(logits.sigmoid().where(is_open, showing(held.float())), -after.colors)
        mean = chances.new_zeros(len(played), *chances.shape[1:])
        mean.index_add_(0, self.bulk(rows), chances * self.bulk(shares)[:, None, None, None])
        return torch.stack([mean, chances[self.bulk(played)]])

    def bulk(self, array: NDArray[Any]) -> Bulk:
        return to_device(array, self.device)

    def joined(self, parts: Sequence[Bulk]) -> Bulk:
        return torch.cat(list(parts))

    def rolled(self, cells: Bulk, first: Rows) -> Bulk:
        order = self.bulk((first[:, None] + np.arange(cells.shape[3])) % cells.shape[3])
        return cells.gather(3, order[:, None, None].expand_as(cells))


def workplace(network: Model, may_stay: bool) -> OnHost:
    """A user's model is promised arrays, and so is a user's algorithm, for which none may stay."""
    stays = may_stay and type(network) is Network and network.device.type != "cpu"
    return OnDevice(network) if stays else OnHost(network)


def normalized(logits: Floats, offsets: Rows) -> Floats:
    return log_softmax(torch.from_numpy(logits), offsets).numpy()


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
