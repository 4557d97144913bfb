"""Moves a second in random play, beside the AEC loop of blokus-rl 0.4.0.

    python benchmarks/speed.py [--rounds N] [--seconds S]

Every path runs once in each round, so that a change in the machine's load touches all alike.
Figures are medians over the rounds, and so are the ratios, each taken within one round.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

import blokus_env

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

Work = Callable[[], int]
"""Does a little work and returns the number of moves in it."""


class Path(NamedTuple):
    name: str
    work: Work
    beside: str | None = None
    target: str = ""


def aec_loop(env: Any, tutorial: bool = False) -> Work:
    """One game as PettingZoo's documentation plays it. Both environments get the same sampler."""
    generator = np.random.default_rng(0)

    def play() -> int:
        moves = 0
        env.reset()
        for agent in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            mask = observation["action_mask"]
            if tutorial:
                env.step(env.action_space(agent).sample(mask))
            else:
                legal = mask.view(bool).nonzero()[0]
                env.step(int(legal[int(generator.random() * len(legal))]))
            moves += 1
        return moves

    return play


def batch_loop(games: int, threads: int = 1) -> Work:
    batch = blokus_env.BatchEnv(games, "classic", threads=threads, seed=0)
    batch.reset()
    # Spread the games evenly over a game's length, as they are in a long run.
    delays = np.random.default_rng(0).integers(60, size=games)
    for ply in range(60):
        batch.step(batch.sample(), where=delays <= ply)
    return lambda: len(batch.step(batch.sample()).observation)


def write_observations(games: int) -> Work:
    """The limit for a batch: filling as many bytes as its observations have, and nothing else."""
    shape = (games, *blokus_env.get_rules("classic").observation_shape)
    observations = np.zeros(shape, np.int8)

    def fill() -> int:
        observations.fill(1)
        return games

    return fill


def sampler_alone() -> Work:
    """The limit for the AEC loop: a fresh mask and the sampler's search through it."""
    game = blokus_env.Game("classic")
    legal = game.legal_actions()[:176]  # as many as random play has on average

    def sample() -> int:
        for _ in range(100):
            mask = np.zeros(game.rules.num_actions, np.int8)
            mask[legal] = 1
            mask.view(bool).nonzero()
        return 100

    return sample


def playouts(variant: str, threads: int = 1) -> Work:
    game = blokus_env.Game(variant)
    return lambda: int(game.playouts(500, threads=threads).lengths.sum())


def paths() -> list[Path]:
    import blokus_rl

    peer, tutorial = "blokus-rl, AEC loop", "blokus-rl, action_space.sample(mask)"
    batch, classic = "BatchEnv, 1,024 games", "playouts, Classic"
    return [
        Path(peer, aec_loop(blokus_rl.BlokusEnv())),
        Path("AEC loop", aec_loop(blokus_env.env("classic")), peer, "2.5"),
        Path("  limit: a mask and the sampler alone", sampler_alone(), peer),
        Path(tutorial, aec_loop(blokus_rl.BlokusEnv(), tutorial=True)),
        Path(
            "AEC loop, action_space.sample(mask)", aec_loop(blokus_env.env(), True), tutorial, "2.5"
        ),
        Path(batch, batch_loop(1024), peer, "20"),
        Path("  limit: writing the observations alone", write_observations(1024), peer),
        Path("BatchEnv, 1,024 games, two threads", batch_loop(1024, threads=2), peer, "34"),
        Path("BatchEnv, 10,240 games", batch_loop(10_240), batch, "0.77"),
        Path(classic, playouts("classic"), peer, "60"),
        Path("  limit of two threads: playouts on two", playouts("classic", threads=2), classic),
        Path("playouts, Duo", playouts("duo"), classic),
        Path("playouts, Trigon", playouts("trigon"), classic, "0.33"),
        Path("playouts, 3D", playouts("3d"), classic, "0.2"),
    ]


def rate(work: Work, seconds: float) -> float:
    moves, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        moves += work()
    return moves / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each path in each round")
    arguments = parser.parse_args()

    measured = paths()
    for path in measured:
        path.work()
    rounds = [
        {path.name: rate(path.work, arguments.seconds) for path in measured}
        for _ in range(arguments.rounds)
    ]

    table = Table("Path", "Moves a second", "Ratio", "Range", "Target", "Beside", box=None)
    for name, _, beside, target in measured:
        cells = [name, f"{statistics.median(rates[name] for rates in rounds):,.0f}"]
        if beside is not None:
            ratios = [rates[name] / rates[beside] for rates in rounds]
            spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
            cells += [f"{statistics.median(ratios):.2f}", spread, target, beside]
        table.add_row(*cells)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
