"""How much of a guided search's time goes on anything but the network.

    python benchmarks/search.py [--weights FILE] [--budget 0.5s] [--games N]

The agent plays whole games of Duo against itself on one thread, and times are processor time. By
default the network is an untrained one of 32 channels and 4 dense layers.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar
from unittest import mock

import torch
from rich.console import Console
from rich.table import Table

from blokus_agents.budget import Budget
from blokus_agents.network import Evaluator, Model, Models, Network, NetworkSettings, load_network
from blokus_agents.search import guided, solver
from blokus_env import Game, get_rules

T = TypeVar("T")
_SHAPE = NetworkSettings(network="dense", width=32, depth=4)
NETWORK, EVALUATION, SOLVER = "network", "evaluation", "solver"


def measure(network: Model, budget: Budget, games: int) -> Table:
    nanoseconds: Counter[str] = Counter()
    batches: list[int] = []

    def timed(name: str, function: Callable[..., T]) -> Callable[..., T]:
        def call(*arguments: Any) -> T:
            start = time.process_time_ns()
            result = function(*arguments)
            nanoseconds[name] += time.process_time_ns() - start
            if name == EVALUATION:
                batches.append(len(arguments[-1]))
            return result

        return call

    seats = [
        guided.SearchAgent(Models([network]), budget, seed, 0.5, clock=time.process_time)
        for seed in range(network.rules.num_players)
    ]
    for agent in seats:
        agent.act(Game(network.rules))  # compiles
    with (
        mock.patch.object(Evaluator, "predict", timed(NETWORK, Evaluator.predict)),
        mock.patch.object(Evaluator, "evaluate", timed(EVALUATION, Evaluator.evaluate)),
        mock.patch.object(guided, "solve_if_near", timed(SOLVER, solver.solve_if_near)),
    ):
        for _ in range(games):
            game = Game(network.rules)
            while game.player is not None:
                game.play(timed("all", seats[game.player].act)(game))

    total = nanoseconds["all"]
    parts = {
        "network": nanoseconds[NETWORK],
        "observations and legal moves": nanoseconds[EVALUATION] - nanoseconds[NETWORK],
        "tree": total - nanoseconds[EVALUATION] - nanoseconds[SOLVER],
        "endgame solver": nanoseconds[SOLVER],
        "everything but the network (target: under 25%)": total - nanoseconds[NETWORK],
    }
    leaves = sum(batches)
    caption = f"{1e9 * leaves / total:,.0f} leaves a second, {leaves / len(batches):.0f} a batch"
    table = Table("Part", "Share", "Microseconds a leaf", caption=caption)
    for name, spent in parts.items():
        table.add_row(name, f"{spent / total:.1%}", f"{spent / 1e3 / leaves:.1f}")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weights", help="a weight file or a run's folder, for any game")
    parser.add_argument("--budget", type=Budget.parse, default="0.5s")
    parser.add_argument("--games", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if arguments.weights:
        network = load_network(arguments.weights)
    else:
        network = Network(get_rules("duo", observation="rich"), _SHAPE)
    Console().print(measure(network.eval(), arguments.budget, arguments.games))


if __name__ == "__main__":
    main()
