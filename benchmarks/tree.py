"""What the search's settings are worth, and how often the best move is one that a node drops.

    python benchmarks/tree.py settings leaves=8 win_bonus=10,win_spread=3 [--variant V] [--games N]
    python benchmarks/tree.py width [--variant V] [--games N]

`settings` plays a search with each change against the default search, or against `--opponent`.

`width` goes through the network's own games. Wherever a node would drop moves, it takes the three
of them that the network values most after one ply. They and the search's choice are then searched
afresh and equally long, so that none is flattered by having been picked.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import yaml

from blokus_agents import play_match
from blokus_agents.budget import Budget
from blokus_agents.network import Evaluator, PolicyAgent, open_models
from blokus_agents.search.forest import Forest, TreeSettings
from blokus_agents.search.guided import SearchAgent
from blokus_agents.search.kernels.tree import WIDTH
from blokus_env import Game, Rules, get_rules
from blokus_env.envs.rewards import margin

OUTSIDERS = 3


def compare(rules: Rules, arguments: Any) -> None:
    weights, budget = arguments.weights, arguments.budget
    print("| Change | Score (95%) | Margin (95%) |\n|---|---|---|")
    for change in arguments.changes:
        settings = TreeSettings(**yaml.safe_load(f"{{{change.replace('=', ': ')}}}"))
        changed = SearchAgent(open_models(weights), Budget.parse(budget), 0, settings=settings)
        agents = {"changed": changed, "other": arguments.opponent or f"{weights}:{budget}"}
        options = {"games": arguments.games, "opening": rules.num_colors, "seed": arguments.seed}
        ours = play_match(agents, rules, **options).standings[0]
        score = "{:.1%} ({:.1%} to {:.1%})".format(*ours.win_share)
        lead = "{:+.1f} ({:+.1f} to {:+.1f})".format(*ours.margin)
        print(f"| {change} | {score} | {lead} |", flush=True)


def worth(evaluator: Evaluator, simulations: int, game: Game, action: int) -> float:
    """The mover's margin after a move, by a search from there."""
    child = game.copy()
    child.play(action)
    if child.is_over:
        return float(margin(game.rules, child.scores)[game.player])
    forest = Forest(game.rules, evaluator, TreeSettings())
    forest.set_roots(child.state, evaluator.evaluate(child.state))
    for _ in range(simulations // 8):
        forest.grow(np.zeros(8, np.int32))
    return float(forest.roots["totals"][0, game.player] / forest.roots["visits"][0])


def width(rules: Rules, arguments: Any) -> None:
    models, simulations = open_models(arguments.weights), int(arguments.budget)
    policy = PolicyAgent(models, arguments.seed, temperature=0.5)
    search = SearchAgent(models, Budget(simulations))
    searched, gains, moves = partial(worth, models.evaluator(rules), simulations), [], 0
    for _ in range(arguments.games):
        game = Game(rules)
        while not game.is_over:
            moves += 1
            if len(game.legal_actions()) > WIDTH:
                dropped = sorted(policy.analyze(game)[WIDTH:], key=lambda line: -line.margin)
                chosen = search.analyze(game, top=1)[0].action
                best = max(searched(game, line.action) for line in dropped[:OUTSIDERS])
                gains.append(best - searched(game, chosen))
            game.play(policy.act(game))
    print(f"{len(gains)} of {moves} positions have more than {WIDTH} moves")
    for points in (0, 1, 2):
        print(f"a dropped move leads by over {points}: {np.mean(np.greater(gains, points)):.1%}")
    print(f"to keep them all would gain {np.maximum(gains, 0).mean():.2f} points in each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["settings", "width"])
    parser.add_argument("changes", nargs="*", help="such as leaves=8,exploration=6")
    parser.add_argument("--variant", default="duo")
    parser.add_argument("--weights", default="pretrained")
    parser.add_argument("--budget", default="100")
    parser.add_argument("--opponent")
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rules = get_rules(arguments.variant, start="fixed")
    (compare if arguments.what == "settings" else width)(rules, arguments)


if __name__ == "__main__":
    main()
