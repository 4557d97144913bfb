"""PSRO for four players on a small board: a population that grows by best responses.

    python examples/psro.py --seed 0 --out runs/psro

Each generation is PPO against tables whose other seats draw from the population's equilibrium.
At the end, fresh best responses show how far the first agent and the last mixture can be beaten.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import blokus_agents
from blokus_agents.ratings import CrossPlay

BOARD = "custom:size=8:pieces=4:colors=4"
PPO = {
    "variant": BOARD,
    "network": "deep",
    "width": 16,
    "depth": 4,
    "mobility": True,
    "games": 64,
    "ownership_lambda": 0.65,
    "center_advantages": True,
    "symmetry": True,
    "opening_moves": 4,
    "opponent_draw": "seat",
    "eval_games": 0,
    "threads": 1,
}


def respond(
    folder: Path, opponents: Mapping[str, float], steps: int, seed: int, init: str | None = None
) -> str:
    """Train against a mixture, or without one by self-play. A finished run is not repeated."""
    settings = {"opponents": opponents, "steps": steps, "seed": seed, "init": init}
    blokus_agents.train(PPO | settings, folder, resume=folder.exists(), quiet=True)
    return str(folder)


def payoffs(population: list[str], games: int, seed: int, out: Path) -> CrossPlay:
    """The folder keeps the games, so a new generation plays only its own line-ups."""
    return blokus_agents.cross_play(population, BOARD, games=games, opening=4, seed=seed, out=out)


def psro(out: Path, generations: int, steps: int, games: int, seed: int) -> CrossPlay:
    """The table of the first agent, which is from self-play, and of the generations after it."""
    population = [respond(out / "agent_0", {}, steps, 100 * seed)]
    table = payoffs(population, games, seed, out / "table")
    for number in range(1, generations + 1):
        weights = table.meta_strategy()
        folder, init = out / f"agent_{number}", population[-1]
        population.append(respond(folder, weights, steps, 100 * seed + number, init))
        table = payoffs(population, games, seed, out / "table")
        print(f"Generation {number} gains {table.regret(weights):.2f} points on the last mixture")
    return table


def exploitability(
    folder: Path, weights: Mapping[str, float], steps: int, games: int, seed: int
) -> tuple[float, float, float]:
    """A new best response's margin against a mixture, with its 95% interval, on new openings.

    It starts from the mixture's main agent, so whatever it gains is a weakness that it has found.
    """
    mixture = {name: weight for name, weight in weights.items() if weight}
    init = max(mixture, key=mixture.__getitem__)
    response = respond(folder / "response", mixture, steps, 100 * seed + 99, init)
    each = max(games // (1 + len(mixture)) ** 4, 2)
    table = payoffs([response, *mixture], each, 1000 + seed, folder / "table")
    return table.gains(mixture)[response]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/psro"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generations", type=int, default=3)
    parser.add_argument("--steps", type=int, default=100_000, help="for each agent")
    parser.add_argument("--games", type=int, default=32, help="for each line-up")
    flags = parser.parse_args()

    table = psro(flags.out, flags.generations, flags.steps, flags.games, flags.seed)
    print(table)
    targets = {"first": {table.names[0]: 1.0}, "mixture": table.meta_strategy()}
    for name, weights in targets.items():
        budget = flags.steps, 128 * flags.games, flags.seed
        margin, low, high = exploitability(flags.out / name, weights, *budget)
        print(f"A fresh best response to the {name}: {margin:+.2f} ({low:+.2f}, {high:+.2f})")


if __name__ == "__main__":
    main()
