"""Whole games of self-play, as examples for PPO."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.network import Model as Network
from blokus_agents.network.model import margins
from blokus_agents.network.positions import Positions, color_scores, sample_moves
from blokus_agents.training.config import PpoConfig
from blokus_agents.training.kernels.credit import blend_ownership
from blokus_agents.training.learner import (
    Examples,
    Round,
    any_symmetry,
    from_above,
    owned,
    start_games,
)
from blokus_env import BatchEnv, Step
from blokus_env.envs.rewards import margin, outcome
from blokus_env.rules import Symmetry

_WIN_POINTS = 10


class Rollout(NamedTuple):
    examples: Examples
    choices: NDArray[np.int64]
    """The place of the move played among its position's legal moves."""
    log_probs: NDArray[np.float32]
    advantages: NDArray[np.float32]
    """For the player who moved."""


class _Ply(NamedTuple):
    """One move of some games. Boards are as the network saw them, under `symmetry`."""

    games: NDArray[np.int64]
    players: NDArray[np.int64]
    symmetry: Symmetry
    positions: Positions
    choices: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    values: NDArray[np.float32]
    ownership: NDArray[np.float32]
    """(games, cells, colours): predictions, until `_credit` turns them into targets."""
    open_cells: NDArray[np.float32]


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
            positions = everyone if len(games) == config.games else everyone.take(games)
            # Turned here, since in the update the clip would take a turn for a change of policy.
            symmetry = any_symmetry(round) if config.symmetry else rules.symmetries[0]
            ply = _move(mover, round, games, step.player[games], symmetry, positions)
            actions[games] = positions.legal[positions.offsets[:-1] + ply.choices]
            if mover is network:
                plies.append(ply)
        step = batch.step(actions)

    if not plies:  # random openings left the network no move at all
        return play_games(network, past, config, round)
    final = margin(rules, step.final_scores)
    if config.reward == "outcome":
        final = _WIN_POINTS * outcome(rules, step.final_scores)
    boards = owned(rules, from_above(step.final_board), np.zeros(config.games, np.int64))
    return _credit(plies, final.astype(np.float32), boards, config)


@torch.inference_mode()
def _move(
    network: Network,
    round: Round,
    games: NDArray[np.int64],
    players: NDArray[np.int64],
    symmetry: Symmetry,
    positions: Positions,
) -> _Ply:
    positions = positions.turned(symmetry)
    output = network(positions)
    values = margins(round.rules, positions, output.to_come)
    by_cell = output.ownership.sigmoid().flatten(1, 2), output.open_cells.flatten(1, 2)
    log_probs, *predictions = (t.cpu().numpy() for t in (output.log_probs, values, *by_cell))
    chosen = sample_moves(log_probs, positions.offsets, round.generator)
    choices = chosen - positions.offsets[:-1]
    return _Ply(games, players, symmetry, positions, choices, log_probs[chosen], *predictions)


def _credit(
    plies: list[_Ply], final: NDArray[np.float32], boards: NDArray[np.float32], config: PpoConfig
) -> Rollout:
    """Lambda returns. Every ply has a value for every player, so it matters not who moves next."""
    returns, kept = [], config.gae_lambda
    running = boards.reshape(len(boards), -1, boards.shape[3])
    for ply in reversed(plies):
        returns.append(final[ply.games])
        final[ply.games] = kept * final[ply.games] + (1 - kept) * ply.values
        frame = ply.games, ply.positions.colors, ply.symmetry.cell_map
        blend_ownership(running, ply.ownership, ply.open_cells, *frame, config.ownership_lambda)
    targets = np.concatenate(returns[::-1])
    players, choices, log_probs, values, ownership = (
        np.concatenate([getattr(ply, name) for ply in plies])
        for name in ("players", "choices", "log_probs", "values", "ownership")
    )
    ownership = ownership.reshape(-1, *boards.shape[1:])
    examples = Examples(Positions.join([ply.positions for ply in plies]), targets, ownership)
    advantages = (targets - values)[np.arange(len(players)), players]
    return Rollout(examples, choices, log_probs, advantages)
