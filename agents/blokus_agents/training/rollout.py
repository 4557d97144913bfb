"""Whole games of self-play, as examples for PPO."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_agents.network import Evaluator, Network
from blokus_agents.network.positions import Positions, color_scores, sample_moves
from blokus_agents.training.config import PpoConfig
from blokus_agents.training.learner import Examples, Round, from_above, start_games
from blokus_env import BatchEnv, Step
from blokus_env.envs.rewards import margin, outcome

_WIN_POINTS = 10


class Rollout(NamedTuple):
    examples: Examples
    choices: NDArray[np.int64]
    """The place of the move played among its position's legal moves."""
    log_probs: NDArray[np.float32]
    advantages: NDArray[np.float32]
    """For the player who moved."""


class _Ply(NamedTuple):
    games: NDArray[np.int64]
    players: NDArray[np.int64]
    positions: Positions
    choices: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    values: NDArray[np.float32]


def positions_of(batch: BatchEnv, step: Step) -> Positions:
    scores = color_scores(batch.rules, batch.get_state())
    return Positions(step.observation, step.legal_actions, step.legal_offsets, step.color, scores)


def play_games(network: Network, past: Network | None, config: PpoConfig, round: Round) -> Rollout:
    """Self-play. In `pool_share` of the games, `past` plays every side but one, if it is given."""
    rules, generator = round.rules, round.generator
    batch, step = start_games(round, config.games, config.opening_moves)
    sides = np.array(rules.seating.player_sides)
    own_side = generator.integers(rules.seating.num_sides, size=config.games)
    versus_past = (generator.random(config.games) < config.pool_share) & (past is not None)

    plies = []
    while not step.terminated.all():
        everyone = positions_of(batch, step)
        pasts_turn = versus_past & (sides[step.player] != own_side)
        actions = np.zeros(config.games, np.int64)
        for mover, turn in ((network, ~pasts_turn), (past, pasts_turn)):
            games = np.flatnonzero(turn & ~step.terminated)
            if mover is None or len(games) == 0:
                continue
            positions = everyone.take(games)
            log_probs, values = Evaluator(mover, rules).predict(positions)
            chosen = sample_moves(log_probs, positions.offsets, generator)
            actions[games] = positions.legal[chosen]
            if mover is network:
                choices = chosen - positions.offsets[:-1]
                plies.append(
                    _Ply(games, step.player[games], positions, choices, log_probs[chosen], values)
                )
        step = batch.step(actions)

    if not plies:  # random openings left the network no move at all
        return play_games(network, past, config, round)
    final = margin(rules, step.final_scores)
    if config.reward == "outcome":
        final = _WIN_POINTS * outcome(rules, step.final_scores)
    return _credit(plies, final.astype(np.float32), from_above(step.final_board), config.gae_lambda)


def _credit(
    plies: list[_Ply], final: NDArray[np.float32], owners: NDArray[np.int8], gae_lambda: float
) -> Rollout:
    """Lambda returns. Every ply has a value for every player, so it matters not who moves next."""
    returns = []
    for ply in reversed(plies):
        returns.append(final[ply.games])
        final[ply.games] = gae_lambda * final[ply.games] + (1 - gae_lambda) * ply.values
    targets = np.concatenate(returns[::-1])
    games, players, choices, log_probs, values = (
        np.concatenate([getattr(ply, name) for ply in plies])
        for name in ("games", "players", "choices", "log_probs", "values")
    )
    examples = Examples(Positions.join([ply.positions for ply in plies]), targets, owners[games])
    advantages = (targets - values)[np.arange(len(games)), players]
    return Rollout(examples, choices, log_probs, advantages)
