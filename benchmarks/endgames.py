"""Makes the benchmark's solved endgames, or checks them with a search of its own.

    python benchmarks/endgames.py check [TASK]...
    python benchmarks/endgames.py make TASK...     # for a new task; a released one never changes

`make` takes at most one position from each game of `heuristic` against itself: the earliest in
which the choice matters, among the last ones that the solver finishes within its limit. `check`
works out the margin of every legal move again by plain alpha-beta, which shares only the rules
with the solver.
"""

import json
import sys
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numba
import numpy as np

from blokus_agents.ratings.tasks import ENDGAMES, ENDGAMES_FORMAT, TASKS, Endgame, Task
from blokus_agents.search import HeuristicAgent
from blokus_agents.search.solver import solve
from blokus_env import Game, engine

POSITIONS = 300
SOLVER_LIMIT = 15_000  # positions, for the best move
REPLY_LIMIT = 100_000  # for each of the others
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
        solved = (_solved(position) for position in reversed(solvable))
        found = next((one for one in solved if one and choice_matters(one)), None)
        if found and found.game.key not in seen:
            seen.add(found.game.key)
            yield found


def _solved(game: Game) -> Endgame | None:
    legal, mover, margins = sorted(game.legal_actions().tolist()), game.player or 0, {}
    if len(legal) < FEWEST_MOVES:
        return None
    for action in legal:
        child = game.copy()
        child.play(action)
        if child.is_over:
            margins[action] = float(child.scores[mover] - child.scores[1 - mover])
        elif reply := solve(child, REPLY_LIMIT):
            margins[action] = reply.margin if child.player == mover else -reply.margin
        else:
            return None
    return Endgame(game, margins)


def choice_matters(endgame: Endgame) -> bool:
    """Few moves are best, and taking any of the largest pieces is not enough."""
    margins = np.array(list(endgame.margins.values()))
    sizes = np.array([len(endgame.game.rules.actions.cells(action)) for action in endgame.margins])
    best = margins == margins.max()
    return bool(best.mean() <= MOST_BEST and not best[sizes == sizes.max()].all())


def make(task: Task) -> None:
    lines: list[dict[str, Any]] = [{**ENDGAMES_FORMAT, "task": task.name}]
    for game, margins in islice(find_endgames(task), POSITIONS):
        lines.append({"actions": game.history, "margins": [round(m) for m in margins.values()]})
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (ENDGAMES / f"{task.name}.jsonl").write_text(text, "utf-8", newline="\n")


@numba.njit  # type: ignore[untyped-decorator, unused-ignore]
def _alpha_beta(tables: Any, states: Any, lists: Any, depth: int, low: float, high: float) -> float:
    """Player 0's final margin from `states[depth]`, if that lies between `low` and `high`."""
    rules, state, moves = tables[0], states[depth], engine.new_moves()
    found = engine.find_moves(rules, state, state.color, moves)
    if not found:
        return engine.player_score(rules, state, 0) - engine.player_score(rules, state, 1)
    engine.list_moves(rules, moves, lists[depth], 0)
    for index in range(found - 1, -1, -1):  # large pieces have the higher numbers
        engine.copy_record(states[depth + 1], state)
        engine.play(rules, states[depth + 1], lists[depth, index], moves)
        value = _alpha_beta(tables, states, lists, depth + 1, low, high)
        if state.color % 2 == 0:  # two players take the colours in turn
            low = max(low, value)
        else:
            high = min(high, value)
        if low >= high:
            break
    return low if state.color % 2 == 0 else high


def wrong_moves(endgame: Endgame) -> list[int]:
    """The actions whose stored margin is not the true one."""
    game, wrong = endgame.game, []
    depth = int(game.hands.sum()) + 1
    states = np.empty(depth, engine.STATE)
    lists = np.empty((depth, game.rules.actions.placements + engine.LIST_SLACK), np.int32)
    for action, margin in endgame.margins.items():
        child = game.copy()
        child.play(action)
        states[0], claimed = child.state[0], float(-margin if game.player else margin)
        # Only the true value comes back from the inside of a window.
        if _alpha_beta(game.tables, states, lists, 0, claimed - 0.5, claimed + 0.5) != claimed:
            wrong.append(action)
    return wrong


def check(task: Task) -> None:
    endgames = task.endgames()
    moves = sum(len(one.margins) for one in endgames)
    wrong = sum(len(wrong_moves(one)) for one in endgames)
    print(f"{task.name}: {len(endgames)} positions, {moves} moves, {wrong} wrong")
    if wrong:
        raise SystemExit(1)


if __name__ == "__main__":
    verb, *names = sys.argv[1:] or [""]
    if verb not in ("make", "check") or not set(names) <= set(TASKS) or [verb, *names] == ["make"]:
        raise SystemExit(__doc__)
    for name in names or TASKS:
        (make if verb == "make" else check)(TASKS[name])
