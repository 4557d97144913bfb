"""How many simulations a second a search with the shipped networks runs, on one thread.

    python benchmarks/search.py [--baseline COMMIT] [--avx2] [--rounds N] [--seconds S]

Each search starts from nothing, in one of four positions before the endgame solver takes over.
"""

import argparse
from functools import partial

import baseline
import numpy as np
from network import shipped

from blokus_agents.budget import Budget
from blokus_agents.network import Models, PolicyAgent
from blokus_agents.search.guided import SearchAgent
from blokus_env import Game


def search(
    variant: str, plies: tuple[int, ...], simulations: int, threads: int = 1
) -> baseline.Work:
    models, game, games = shipped(variant), Game(variant), []
    game.play(np.random.default_rng(0).choice(game.legal_actions()))
    while len(game.history) <= max(plies):
        games += [game.copy()] * (len(game.history) in plies)
        game.play(PolicyAgent(models).act(game))
    if threads > 1:  # an earlier commit has no such argument
        models = Models(models.networks, threads=threads)
    agent = SearchAgent(models, Budget(simulations))

    def work() -> int:
        for game in games:
            agent.reset(0, 0)
            agent.act(game)
        return simulations * len(games)

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulations", type=int, default=400, help="for each move")
    arguments = baseline.parse(parser, rounds=5, seconds=0.2)
    workloads = {
        variant: partial(search, variant, plies, arguments.simulations)
        for variant, plies in {"duo": (2, 6, 10, 14), "classic": (4, 16, 28, 40)}.items()
    }
    baseline.compare(workloads, arguments)


if __name__ == "__main__":
    main()
