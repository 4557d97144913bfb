"""How often a review marks a planted mistake among its player's worst three moves.

    python benchmarks/review.py --variant duo --player pretrained --games 10

An agent plays itself after one random move for each colour. Then one of its moves of four or more
cells, from any stage, is replaced by a random one of at most three, and it plays the game out.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np

import blokus_agents
from blokus_agents.analysis.review import Reviewer, Verdict, worst_moves
from blokus_env import Game

SMALL = 3
MISTAKES_A_GAME = 4


def played_out(game: Game, agent: blokus_agents.Agent) -> list[tuple[Game, int]]:
    """Each position from here on, with the move that the agent makes in it."""
    game, moves = game.copy(), []
    while not game.is_over:
        moves.append((game.copy(), agent.act(game)))
        game.play(moves[-1][1])
    return moves


def small_moves(game: Game) -> list[int]:
    return [int(a) for a in game.legal_actions() if len(game.rules.actions.cells(a)) <= SMALL]


def trials(
    reviewer: Reviewer, game: Game, player: str, seed: int
) -> Iterator[tuple[Verdict, bool]]:
    """The verdict on each mistake planted in one game, and whether it was marked."""
    random, agent = np.random.default_rng(seed), blokus_agents.load(player, seed)
    for _ in range(game.rules.num_colors):
        game.play(random.choice(game.legal_actions()))
    moves, size = played_out(game, agent), game.rules.actions.cells
    places = [n for n, (g, a) in enumerate(moves) if len(size(a)) > SMALL and small_moves(g)]
    known: dict[tuple[bytes, int], Verdict] = {}  # the trials of one game begin alike
    for place in random.choice(places, min(MISTAKES_A_GAME, len(places)), replace=False):
        before, after = moves[place][0], moves[place][0].copy()
        after.play(mistake := int(random.choice(small_moves(before))))
        line = [*moves[:place], (before, mistake), *played_out(after, agent)]
        own = [(position, action) for position, action in line if position.player == before.player]
        for position, action in own:
            if (position.key, action) not in known and (found := reviewer.judge(position, action)):
                known[position.key, action] = found
        planted = known[before.key, mistake]
        yield planted, planted in worst_moves(known[g.key, a] for g, a in own)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variant", default="duo")
    parser.add_argument("--player", default="pretrained", help="The agent that plays.")
    parser.add_argument("--agent", help="The agent that reviews, if not the default.")
    parser.add_argument("--games", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0, help="That of the first game.")
    flags = parser.parse_args()
    reviewer, marks = Reviewer(Game(flags.variant).rules, flags.agent), []
    for seed in range(flags.seed, flags.seed + flags.games):
        for verdict, marked in trials(reviewer, Game(flags.variant), flags.player, seed):
            marks.append(marked)
            found = "marked" if marked else "missed"
            print(f"game {seed}, move {verdict.number}: loses {verdict.loss:.1f}, {found}")
    print(f"{reviewer.name} marked {sum(marks)} of {len(marks)} in {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
