"""A quick measure of progress: the network's likeliest moves against greedy players."""

from typing import NamedTuple

import numpy as np

from blokus_agents.network import Evaluator
from blokus_agents.network import Model as Network
from blokus_agents.network.positions import best_moves
from blokus_agents.training.rollout import positions_of
from blokus_env import BatchEnv, Game, Rules
from blokus_env.envs.rewards import margin, win_shares


class Score(NamedTuple):
    games: int
    win_rate: float
    """A shared win counts for its share."""
    margin: float
    by_seat: tuple[float, ...]
    """The win rate on each side."""
    example: Game
    """One of the games, in which the network was player 0."""


def against_greedy(network: Network, rules: Rules, games: int, seed: int) -> Score:
    batch = BatchEnv(games, rules, seed=seed, autoreset=False)
    evaluator = Evaluator(network.eval(), rules)
    sides = np.array(rules.seating.player_sides)
    seats = np.arange(games) % rules.seating.num_sides
    step = batch.reset()
    while not step.terminated.all():
        actions = batch.greedy()
        ours = np.flatnonzero(~step.terminated & (sides[step.player] == seats))
        if len(ours):
            positions = positions_of(batch, step).take(ours)
            log_probs, _ = evaluator.predict(positions)
            actions[ours] = positions.legal[best_moves(log_probs, positions.offsets)]
        step = batch.step(actions)
    wins, margins = (
        f(rules, step.final_scores)[np.arange(games), seats] for f in (win_shares, margin)
    )
    by_seat = tuple(float(wins[seats == seat].mean()) for seat in np.unique(seats))
    return Score(games, float(wins.mean()), float(margins.mean()), by_seat, batch.game(0))
