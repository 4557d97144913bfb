"""Makes the solved endgames of a new benchmark task. A released task's never change.

    python benchmarks/endgames.py TASK

It takes at most one position from each game of `heuristic` against itself: the earliest in which
the choice matters, among the last ones that the solver finishes within its limit.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from blokus_agents.ratings.tasks import ENDGAMES, ENDGAMES_FORMAT, TASKS, Endgame, Task
from blokus_agents.search import HeuristicAgent
from blokus_agents.search.solver import solve, solve_moves
from blokus_env import Game

POSITIONS = 300
SOLVER_LIMIT = 15_000  # positions, for the best move
MOVES_LIMIT = 2_000_000  # for all the moves
FEWEST_MOVES, MOST_BEST = 8, 1 / 4


def find_endgames(task: Task) -> Iterator[Endgame]:
    seen = set()
    for seed in count():
        game, agent, chance = Game(task.rules), HeuristicAgent(seed), np.random.default_rng(seed)
        while not game.is_over:
            opening = len(game.history) < task.opening
            game.play(chance.choice(game.legal_actions()) if opening else agent.act(game))
        solvable = []
        game.undo()
        while solve(game, SOLVER_LIMIT):
            solvable.append(game.copy())
            game.undo()
        for position in reversed(solvable):
            margins = solve_moves(position, MOVES_LIMIT)
            if margins and choice_matters(Endgame(position, margins)):
                if position.key not in seen:
                    seen.add(position.key)
                    yield Endgame(position, margins)
                break


def choice_matters(endgame: Endgame) -> bool:
    """Few of many moves are best, and taking any of the largest pieces is not enough."""
    if len(endgame.margins) < FEWEST_MOVES:
        return False
    margins = np.array(list(endgame.margins.values()))
    sizes = np.array([len(endgame.game.rules.actions.cells(action)) for action in endgame.margins])
    best = margins == margins.max()
    return bool(best.mean() <= MOST_BEST and not best[sizes == sizes.max()].all())


def make(task: Task) -> None:
    lines: list[dict[str, Any]] = [{**ENDGAMES_FORMAT, "task": task.name}]
    for game, margins in islice(find_endgames(task), POSITIONS):
        lines.append({"actions": game.history, "margins": [round(m) for m in margins.values()]})
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    with (ENDGAMES / f"{task.name}.jsonl").open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=TASKS)
    make(TASKS[parser.parse_args().task])
