"""Moves a second in random play, beside the AEC loop of blokus-rl 0.4.0.

    python benchmarks/speed.py [--rounds N] [--seconds S] [--avx2] [--cpu-time] [--baseline COMMIT]

With `--baseline`, our paths that use one thread run beside an earlier commit instead.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import baseline
import gymnasium
import numpy as np
from baseline import Row, Work

import blokus_env

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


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


def vector_loop(mode: str, games: int = 64) -> Work:
    """The learner's steps against `greedy`. A step that only restarts a game does not count."""
    envs = gymnasium.make_vec("Blokus-v0", games, mode, opponent="greedy")
    generator, info, over = np.random.default_rng(0), envs.reset(seed=0)[1], np.zeros(games, bool)

    def step() -> int:
        nonlocal info, over
        legal = [mask.view(bool).nonzero()[0] for mask in info["action_mask"]]
        moves, draws = games - int(over.sum()), generator.random(games)
        actions = [
            own[int(draw * len(own))] if len(own) else 0
            for own, draw in zip(legal, draws, strict=True)
        ]
        _, _, over, _, info = envs.step(np.array(actions))
        return moves

    return step


def playouts(variant: str, threads: int = 1) -> Work:
    game = blokus_env.Game(variant)
    return lambda: int(game.playouts(500, threads=threads).lengths.sum())


def rows() -> list[Row]:
    peer, tutorial = "blokus-rl, AEC loop", "blokus-rl, action_space.sample(mask)"
    batch, classic = "BatchEnv, 1,024 games", "playouts, Classic"
    return [
        Row(peer, partial(aec_loop, peer_env)),
        Row("AEC loop", partial(aec_loop, our_env), peer),
        Row(tutorial, partial(aec_loop, peer_env, True)),
        Row("AEC loop, action_space.sample(mask)", partial(aec_loop, our_env, True), tutorial),
        Row(batch, partial(batch_loop, 1024), peer),
        Row(f"{batch}, rich", partial(batch_loop, 1024, observation="rich"), peer),
        Row(f"{batch}, two threads", partial(batch_loop, 1024, 2), batch, threads=2),
        Row("BatchEnv, 10,240 games", partial(batch_loop, 10_240), batch),
        Row("SyncVectorEnv", partial(vector_loop, "sync")),
        Row("Our vector environment", partial(vector_loop, "vector_entry_point"), "SyncVectorEnv"),
        Row(classic, partial(playouts, "classic"), peer),
        Row("playouts, two threads", partial(playouts, "classic", 2), classic, threads=2),
        Row("playouts, Duo", partial(playouts, "duo"), classic),
        Row("playouts, Trigon", partial(playouts, "trigon"), classic),
        Row("playouts, 3D", partial(playouts, "3d"), classic),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine: use processor time, and leave out the paths with two threads",
    )
    arguments = baseline.parse(parser, rounds=9, seconds=0.3)
    alone = [row for row in rows() if row.threads == 1]
    if arguments.baseline:
        ours = {row.name: row.workload for row in alone if not row.name.startswith("blokus-rl")}
        baseline.compare(ours, arguments)
    else:
        baseline.side_by_side(alone if arguments.cpu_time else rows(), arguments)


if __name__ == "__main__":
    main()
