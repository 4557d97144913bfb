"""Records, pictures, the AEC loop and JAX, beside an earlier commit.

    python benchmarks/interfaces.py [--baseline COMMIT] [--only WORD]

The games are random and new in every run. The JAX rows need the extra `jax`.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from baseline import Work, Workload, compare, parse

import blokus_env
from blokus_env.records import load_examples, write_record

FOLDERS, GAMES = 40, 50


def play(env: Any) -> Iterator[None]:
    """One random game, as PettingZoo's documentation plays it. It pauses after each move."""
    env.reset()
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.step(None)
            continue
        env.step(env.action_space(agent).sample(observation["action_mask"]))
        yield


def aec(variant: str) -> Work:
    env = blokus_env.env(variant)
    return lambda: sum(1 for _ in play(env))


def frames(variant: str) -> Work:
    env = blokus_env.env(variant, render_mode="rgb_array")
    return lambda: sum(env.render() is not None for _ in play(env))


def write_records(root: Path, variant: str) -> None:
    env = blokus_env.env(variant, start="fixed")
    for folder, number in itertools.product(range(FOLDERS), range(GAMES)):
        list(play(env))
        (root / str(folder)).mkdir(parents=True, exist_ok=True)
        (root / str(folder) / f"{number}.blksgf").write_text(write_record(env.game))


def examples(root: Path) -> Work:
    folders = itertools.cycle(sorted(root.iterdir()))
    return lambda: len(load_examples(next(folders)))


def jax_steps(variant: str, observation: str, games: int = 256) -> Work:
    import jax

    import blokus_env.jax

    env = blokus_env.jax.make(variant, observation=observation)

    def turn(state: Any, key: jax.Array) -> Any:
        after = env.step(state, env.sample(state, key))
        return jax.tree.map(partial(jax.numpy.where, after.terminated), env.init(), after)

    step, seeds = jax.jit(jax.vmap(turn), donate_argnums=0), itertools.count()
    states = jax.tree.map(jax.numpy.copy, jax.vmap(env.init)(np.arange(games)))

    def work() -> int:
        nonlocal states
        keys = jax.random.split(jax.random.key(next(seeds)), games)
        states = jax.block_until_ready(step(states, keys))
        return games

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", default="", metavar="WORD", help="the paths with this in their name"
    )
    arguments = parse(parser, rounds=5, seconds=0.4)
    with tempfile.TemporaryDirectory() as folder:
        workloads: dict[str, Workload] = {}
        for variant in ("classic", "trigon"):
            if arguments.only in (name := f"load_examples, {variant}: moves"):
                write_records(Path(folder, variant), variant)
                workloads[name] = partial(examples, Path(folder, variant))
            workloads[f"rgb_array, {variant}: frames"] = partial(frames, variant)
            workloads[f"AEC, {variant}: moves"] = partial(aec, variant)
            for kind in ("default", "rich") if find_spec("jax") else ():
                workloads[f"JAX, {variant}, {kind}: steps"] = partial(jax_steps, variant, kind)
        compare(
            {name: workloads[name] for name in sorted(workloads) if arguments.only in name},
            arguments,
        )


if __name__ == "__main__":
    main()
