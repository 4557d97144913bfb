"""Measures of progress: the network's likeliest moves against greedy, and against other agents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from blokus_agents import factories
from blokus_agents.arena import play_match
from blokus_agents.arena.entrants import Entrant, EntrantSupply
from blokus_agents.network import Evaluator, Model, Models, PolicyAgent, Positions
from blokus_agents.network.positions import best_moves, color_scores
from blokus_agents.training.loop.config import blaming
from blokus_env import BatchEnv, Game, Rules, Step
from blokus_env.agent import Agent
from blokus_env.envs.rewards import margin, win_shares


class Score(NamedTuple):
    """How a network did against greedy."""

    games: int
    win_rate: float
    """A shared win counts for its share."""
    margin: float
    by_seat: tuple[float, ...]
    """The win rate on each side."""
    example: Game
    """One of the games, in which the network was player 0."""


def against_greedy(network: Model, rules: Rules, games: int, seed: int) -> Score:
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


def against(spec: str, network: Model, rules: Rules, games: int, seed: int) -> dict[str, float]:
    """A match's two columns. Each colour's first move is random, so that the games differ."""
    agents = {"network": PolicyAgent(Models([network.eval()])), "opponent": _source(spec)}
    settings = {"games": games, "seed": seed, "opening": rules.num_colors}
    own = play_match(agents, rules, device=str(network.device), **settings).standings[0]  # type: ignore[arg-type]
    return {f"win_rate/{spec}": own.win_share.value, f"margin/{spec}": own.margin.value}


def admitted(key: str, spec: str, games: Sequence[Rules], device: torch.device) -> EntrantSupply:
    """The agents for a spec that a config key names, if they can play these games."""
    with blaming(key):
        supply = EntrantSupply(Entrant(str(spec), _source(spec), device=str(device)))
        try:
            for rules in games:
                supply.admit(rules)
        except BaseException:
            supply.close()
            raise
    return supply


def _source(spec: str) -> str | Agent:
    target: object = spec.target if isinstance(spec, factories.Named) else None
    return target if isinstance(target, Agent) and not isinstance(target, type) else spec


def positions_of(batch: BatchEnv, step: Step) -> Positions:
    scores = color_scores(batch.rules, batch.get_state())
    return Positions(step.observation, step.legal_actions, step.legal_offsets, step.color, scores)
