"""How many positions a second the shipped networks judge, on one thread.

    python benchmarks/network.py [--baseline COMMIT] [--avx2] [--rounds N] [--seconds S]

The networks are those of the first generation, which every commit has.
"""

import argparse
from functools import partial
from pathlib import Path

import baseline

import blokus_agents
from blokus_agents.network import Models, PolicyAgent, load_network
from blokus_env import Game


def shipped(variant: str) -> Models:
    folder = Path(blokus_agents.__file__).parent / "pretrained"
    return Models([load_network(folder / f"{variant}.safetensors")])


def positions(variant: str, games: int) -> list[Game]:
    """Those of some games that the network plays against itself."""
    agent, seen = PolicyAgent(shipped(variant), seed=0, temperature=1.0), []
    for _ in range(games):
        game = Game(variant)
        while game.player is not None:
            seen.append(game.copy())
            game.play(agent.act(game))
    return seen


def policy(variant: str, batch: int) -> baseline.Work:
    agent, games = PolicyAgent(shipped(variant)), positions(variant, 2)
    if batch == 1:
        return lambda: len([agent.act(game) for game in games])
    batches = [(games * 2)[start : start + batch] for start in range(0, len(games), batch)]
    return lambda: sum(len(agent.act_batch(some)) for some in batches)


def main() -> None:
    arguments = baseline.parse(argparse.ArgumentParser(description=__doc__.splitlines()[0]), 9, 0.2)
    workloads = {
        f"{variant}, {batch} at a time": partial(policy, variant, batch)
        for variant in ("duo", "classic")
        for batch in (1, 32)
    }
    baseline.compare(workloads, arguments)


if __name__ == "__main__":
    main()
