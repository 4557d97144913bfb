"""Where a network loses its points in four-player Classic, against three of an outside opponent.

    python benchmarks/diagnosis.py STUDY [--weights W] [--opponent O] [--games N]

`values` has the error of the network's values by phase, in those games and in its own.
`bonus` has the error of its values late in its own games, beside that of the endgame's playouts.
`phases` hands its seat to a stronger `--helper` for some of its moves.
`doubling` plays with each of some `--budgets`.
"""

import argparse
from typing import Any

import numpy as np

from blokus_agents import load, play_match
from blokus_agents.arena import MatchResult
from blokus_agents.budget import Budget
from blokus_agents.network import open_models
from blokus_agents.search.forest import TreeSettings
from blokus_agents.search.guided import SearchAgent
from blokus_env import Game, get_rules
from blokus_env.envs.rewards import margin

RULES = get_rules("classic", players=4, start="fixed")
PHASES = {"0 to 3": range(4), "4 to 9": range(4, 10), "10 on": range(10, 21)}
"""By the number of pieces that the mover has placed."""


class Helped:
    """One agent, which leaves the moves of one phase to another."""

    def __init__(self, own: str, helper: str, phase: range) -> None:
        self.own, self.helper, self.phase = load(own), load(helper, seed=0), phase

    def act(self, game: Game) -> int:
        agent = self.helper if game.state["placed"][0, game.color] in self.phase else self.own
        return int(agent.act(game))


def against_opponent(name: str, agent: Any, arguments: Any) -> MatchResult:
    agents = {"ours": agent, "theirs": arguments.opponent}
    match = play_match(agents, RULES, games=arguments.games, seed=arguments.seed)
    ours = match.standings[0]
    score = "{:.1%} ({:.1%} to {:.1%})".format(*ours.win_share)
    lead = "{:+.1f} ({:+.1f} to {:+.1f})".format(*ours.margin)
    print(f"| {name} | {score} | {lead} |", flush=True)
    return match


def value_errors(match: MatchResult, weights: str) -> str:
    """For each phase, the root of the mean squared error and the share of variance explained."""
    evaluator, placed, finals, errors = open_models(weights).evaluator(RULES), [], [], []
    for ended in map(match.game, range(match.num_games)):
        game, states = Game(RULES), []
        for action in ended.history:
            states.append(game.state.copy())
            game.play(action)
        seen = np.concatenate(states)
        placed.append(seen["placed"][np.arange(len(seen)), seen["color"]])
        finals.append(np.tile(margin(RULES, ended.scores), (len(seen), 1)))
        errors.append(evaluator.evaluate(seen).values - finals[-1])
    cells = []
    for phase in PHASES.values():
        rows = np.isin(np.concatenate(placed), phase)
        error, whole = (np.square(np.concatenate(part)[rows]).mean() for part in (errors, finals))
        cells.append(f"{error**0.5:.1f} ({1 - error / whole:.0%})")
    return " | ".join(cells)


def values(arguments: Any) -> None:
    weights, options = arguments.weights, {"games": arguments.games, "seed": arguments.seed}
    theirs = against_opponent(weights, weights, arguments)
    own = play_match([weights, weights], RULES, temperature=0.5, **options)
    print(f"\n| Games | {' | '.join(PHASES)} |")
    print(f"| Against {arguments.opponent} | {value_errors(theirs, weights)} |")
    print(f"| Its own | {value_errors(own, weights)} |")


def bonus(arguments: Any) -> None:
    weights, options = arguments.weights, {"games": arguments.games, "seed": arguments.seed}
    own = play_match([weights, weights], RULES, temperature=0.5, **options)
    evaluator = open_models(weights).evaluator(RULES)
    settings = TreeSettings(endgame=True, endgame_bonus=0)
    playouts = SearchAgent(evaluator, Budget(16), settings=settings)
    print("| Move | Positions | RMSE: network | playouts | Bonuses | Bias: network | playouts |")
    for move in 11, 13, 15:
        rows = []
        for ended in map(own.game, range(own.num_games)):
            game = Game(RULES)
            for action in ended.history:
                if game.state["placed"][0, game.color] == move:
                    value = evaluator.evaluate(game.state).values[0]
                    guesses = np.array([value[game.player], playouts.analyze(game)[0].margin])
                    errors = guesses - margin(RULES, ended.scores)[game.player]
                    rows.append([*errors, not ended.hands[game.color].any()])
                game.play(action)
        errors, finished = np.array(rows)[:, :2], np.array(rows)[:, 2] > 0
        spread = " | ".join(f"{x:.1f}" for x in np.sqrt(np.square(errors).mean(0)))
        bias = " | ".join(f"{x:+.1f}" for x in errors[finished].mean(0))
        print(f"| {move} | {len(rows)} | {spread} | {finished.sum()} | {bias} |", flush=True)


def phases(arguments: Any) -> None:
    for name, phase in PHASES.items():
        against_opponent(name, Helped(arguments.weights, arguments.helper, phase), arguments)


def doubling(arguments: Any) -> None:
    for budget in arguments.budgets:
        against_opponent(budget, f"{arguments.weights}:{budget}", arguments)


def main() -> None:
    studies = {study.__name__: study for study in (values, bonus, phases, doubling)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=studies)
    parser.add_argument("--weights", default="pretrained")
    parser.add_argument("--opponent", default="pentobi:5")
    parser.add_argument("--helper", default="pentobi:6")
    parser.add_argument("--budgets", nargs="+", default=["16", "256"])
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    studies[arguments.what](arguments)


if __name__ == "__main__":
    main()
