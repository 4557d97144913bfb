"""Lookahead's teacher for the end of a game: the playouts that search uses there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_agents.lines import ranked
from blokus_agents.network import Evaluator, Model
from blokus_agents.network.backends.cpu.threads import kernel_threads
from blokus_agents.search.endgame import Endgame, placements_left
from blokus_env import Game
from blokus_env.engine import run_parts

_DOUBT = 8  # the playouts for which a move is taken to be as good as the policy's usual one


class Advice(NamedTuple):
    """What a search found in one position."""

    best: int
    """The place of its choice among the legal moves."""
    action: int
    gains: NDArray[np.float32]
    """For each legal move, the points by which it beats the policy's mean."""
    values: NDArray[np.float32]
    """Each player's final margin."""


def advise(
    network: Model, games: Sequence[Game], playouts: int, generator: np.random.Generator
) -> list[Advice | None]:
    """Search each game, unless it has too many placements left. Threads change no result."""
    seeds, found = generator.integers(1 << 62, size=len(games)).tolist(), dict[int, Advice]()
    waiting = iter(range(len(games)))

    def work(_: int) -> None:
        for k in waiting:
            if (left := placements_left(games[k])) is not None:
                evaluator = Evaluator(network, games[k].rules, threads=threads)
                found[k] = _advice(Endgame(games[k], left, evaluator, 0, seeds[k]), playouts)

    threads = 1 if kernel_threads() > 1 else None
    run_parts(work, kernel_threads())
    return [found.get(k) for k in range(len(games))]


def _advice(search: Endgame, playouts: int) -> Advice:
    search.play_out(playouts)
    actions, visits, means = search.moves
    best, trust = ranked(visits, means)[0], visits / (visits + _DOUBT)
    gains = trust * (means - np.average(means, weights=trust * search.policy + 1e-9 * trust))
    return Advice(best, int(actions[best]), gains.astype(np.float32), search.results)
