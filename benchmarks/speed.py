"""Moves a second in random play, beside the AEC loop of blokus-rl 0.4.0.

    python benchmarks/speed.py [--rounds N] [--seconds S] [--avx2] [--cpu-time] [--baseline COMMIT]

Every path runs once in each round, so that a change in the machine's load touches all alike.
Figures are medians over the rounds, and so are the ratios, each taken within one round.
With `--baseline`, the paths that use one thread run beside an earlier commit instead.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import baseline
import numpy as np
from baseline import Work, Workload
from rich.console import Console
from rich.table import Table

import blokus_env

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Path(NamedTuple):
    name: str
    workload: Workload
    beside: str | None = None
    target: str = ""
    threads: int = 1
    ours: bool = True


def peer_env() -> Any:
    import blokus_rl

    return blokus_rl.BlokusEnv()


def our_env() -> Any:
    return blokus_env.env("classic")


def aec_loop(make_env: Callable[[], Any], tutorial: bool = False) -> Work:
    """One game as PettingZoo's documentation plays it. Both environments get the same sampler."""
    env, generator = make_env(), np.random.default_rng(0)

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


def batch_loop(games: int, threads: int = 1, observation: str = "default") -> Work:
    batch = blokus_env.BatchEnv(games, "classic", threads=threads, seed=0, observation=observation)
    batch.reset()
    # Spread the games evenly over a game's length, as they are in a long run.
    delays = np.random.default_rng(0).integers(60, size=games)
    for ply in range(60):
        batch.step(batch.sample(), where=delays <= ply)
    return lambda: len(batch.step(batch.sample()).observation)


def rich_from_nothing() -> Work:
    """What search pays: the rich observation of a state that has no earlier one to build on."""
    batch = blokus_env.BatchEnv(256, "classic", seed=0, observation="rich")
    step = batch.reset()
    for ply in range(60):
        step = batch.step(batch.sample(), where=np.arange(len(batch)) % 60 <= ply)
    return lambda: len(batch.observe(step.player))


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
    peer, tutorial = "blokus-rl, AEC loop", "blokus-rl, action_space.sample(mask)"
    batch, classic = "BatchEnv, 1,024 games", "playouts, Classic"
    fill = partial(write_observations, 1024)
    return [
        Path(peer, partial(aec_loop, peer_env), ours=False),
        Path("AEC loop", partial(aec_loop, our_env), peer, "2.5"),
        Path("  limit: a mask and the sampler alone", sampler_alone, peer, ours=False),
        Path(tutorial, partial(aec_loop, peer_env, True), ours=False),
        Path(
            "AEC loop, action_space.sample(mask)", partial(aec_loop, our_env, True), tutorial, "2.5"
        ),
        Path(batch, partial(batch_loop, 1024), peer, "40"),
        Path("  limit: writing the observations alone", fill, peer, ours=False),
        Path(f"{batch}, rich", partial(batch_loop, 1024, observation="rich"), peer, "15"),
        Path("rich observations from nothing", rich_from_nothing, peer),
        Path(f"{batch}, two threads", partial(batch_loop, 1024, 2), batch, "1.7", threads=2),
        Path("BatchEnv, 10,240 games", partial(batch_loop, 10_240), batch, "0.77"),
        Path(classic, partial(playouts, "classic"), peer, "60"),
        Path(
            "  limit of two threads: playouts on two",
            partial(playouts, "classic", 2),
            classic,
            threads=2,
        ),
        Path("playouts, Duo", partial(playouts, "duo"), classic),
        Path("playouts, Trigon", partial(playouts, "trigon"), classic, "0.33"),
        Path("playouts, 3D", partial(playouts, "3d"), classic, "0.2"),
    ]


def rate(work: Work, seconds: float, clock: Callable[[], float]) -> float:
    moves, start = 0, clock()
    while (elapsed := clock() - start) < seconds:
        moves += work()
    return moves / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine: use processor time, and leave out the paths with two threads",
    )
    arguments = baseline.parse(parser, rounds=9, seconds=0.3)
    by_processor = arguments.cpu_time or arguments.baseline
    measured = [path for path in paths() if path.threads == 1 or not by_processor]
    if arguments.baseline:
        baseline.compare({path.name: path.workload for path in measured if path.ours}, arguments)
        return

    clock = time.process_time if by_processor else time.perf_counter
    works = {path.name: path.workload() for path in measured}
    for work in works.values():
        work()
    rounds = [
        {name: rate(work, arguments.seconds, clock) for name, work in works.items()}
        for _ in range(arguments.rounds)
    ]

    table = Table("Path", "Moves a second", "Ratio", "Range", "Target", "Beside", box=None)
    for name, _, beside, target, *_ in measured:
        cells = [name, f"{statistics.median(rates[name] for rates in rounds):,.0f}"]
        if beside is not None:
            ratios = [rates[name] / rates[beside] for rates in rounds]
            spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
            cells += [f"{statistics.median(ratios):.2f}", spread, target, beside]
        table.add_row(*cells)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
