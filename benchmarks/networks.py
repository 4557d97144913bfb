"""Positions, simulations and training steps a second.

    python benchmarks/networks.py [WORD] [--baseline COMMIT | --torch | --threads N] [--avx2]

The networks that play and search are those of the first generation, which every commit has. Each
search starts from nothing, in one of four positions before the endgame solver takes over. Training
is a whole short run of the version's own config, with its start, logs and checkpoint.
"""

import argparse
import tempfile
from functools import partial
from typing import Any

import baseline
import numpy as np
from baseline import Row, Work

from blokus_agents import load, train
from blokus_env import Game

SIMULATIONS = 400


def positions(variant: str, seed: int) -> list[Game]:
    """Those of a game that the network plays against itself, after one random move."""
    agent, game, seen = load("pretrained@1"), Game(variant), []
    game.play(np.random.default_rng(seed).choice(game.legal_actions()))
    while not game.is_over:
        seen.append(game.copy())
        game.play(agent.act(game))
    return seen


def policy(variant: str, batch: int, threads: int) -> Work:
    agent: Any = load("pretrained@1", threads=threads)
    games = positions(variant, 0) + positions(variant, 1)
    if batch == 1:
        return lambda: len([agent.act(game) for game in games])
    batches = [(games * 2)[start : start + batch] for start in range(0, len(games), batch)]
    return lambda: sum(len(agent.act_batch(some)) for some in batches)


def search(variant: str, plies: tuple[int, ...], threads: int) -> Work:
    agent: Any = load(f"pretrained@1:{SIMULATIONS}", threads=threads)
    games = [game for game in positions(variant, 0) if len(game.history) in plies]

    def work() -> int:
        for game in games:
            agent.reset(0, 0)
            agent.act(game)
        return SIMULATIONS * len(games)

    return work


def training(config: str, steps: int, threads: int) -> Work:
    settings: dict[str, Any] = {"threads": threads, "eval_games": 0, "device": "cpu", "quiet": True}

    def work() -> int:
        with tempfile.TemporaryDirectory() as folder:
            return train(config, folder, steps=steps, **settings).steps

    return work


PATHS = {
    "policy, Duo, one at a time": partial(policy, "duo", 1),
    "policy, Duo, 32 at a time": partial(policy, "duo", 32),
    "policy, Classic, one at a time": partial(policy, "classic", 1),
    "policy, Classic, 32 at a time": partial(policy, "classic", 32),
    "search, Duo": partial(search, "duo", (2, 6, 10, 14)),
    "search, Classic": partial(search, "classic", (4, 16, 28, 40)),
    "training, duo_quick": partial(training, "duo_quick", 3000),
    "training, classic_ppo": partial(training, "classic_ppo", 2000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("word", nargs="?", default="", help="only the paths with this in the name")
    parser.add_argument("--threads", type=int, help="compare with one thread, on an idle machine")
    arguments = baseline.parse(parser, rounds=5, seconds=0.5)
    paths = {name: path for name, path in PATHS.items() if arguments.word in name}
    threads = arguments.threads
    if not threads:
        baseline.compare({name: partial(path, 1) for name, path in paths.items()}, arguments)
        return
    rows = []
    for name, path in paths.items():
        rows.append(Row(name, partial(path, 1)))
        rows.append(Row(f"{name}, threads={threads}", partial(path, threads), name, threads))
    baseline.side_by_side(rows, arguments)


if __name__ == "__main__":
    main()
