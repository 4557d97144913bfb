"""Asks a network about positions, without gradients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.network.model import Network, margins
from blokus_agents.network.positions import Positions
from blokus_env import Game, Rules
from blokus_env.engine import NOBODY, STATE

_LARGEST_BATCH = 128  # larger ones fall out of the processor's cache, and are no faster


class Evaluation(NamedTuple):
    legal_actions: NDArray[np.int32]
    legal_offsets: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    """One for each legal action."""
    values: NDArray[np.float32]
    """(games, players): each player's expected final margin, in points."""


class Evaluator:
    """A network applied to one game, whose seating decides how colours add up to values."""

    def __init__(self, network: Network, rules: Rules) -> None:
        self.network = network
        self.rules = rules.with_observation(network.rules.observation)

    def evaluate(self, states: NDArray[np.void]) -> Evaluation:
        """For an array of `engine.STATE` records. A finished game's values are exact."""
        positions = Positions.from_states(self.rules, states)
        log_probs, values = self.predict(positions, states["color"] == NOBODY)
        return Evaluation(positions.legal, positions.offsets, log_probs, values)

    @torch.inference_mode()
    def predict(
        self, positions: Positions, over: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The log-probabilities and values of positions that are already observed."""
        parts = [positions]
        if positions.size > _LARGEST_BATCH:
            count = -(-positions.size // _LARGEST_BATCH)
            parts = [positions.take(r) for r in np.array_split(np.arange(positions.size), count)]
        outputs = [self.network(part) for part in parts]
        log_probs = torch.cat([output.log_probs for output in outputs])
        to_come = torch.cat([output.to_come for output in outputs]).cpu()
        if over is not None:
            to_come.numpy()[over] = 0
        return log_probs.cpu().numpy(), margins(self.rules, positions, to_come).numpy()

    @torch.inference_mode()
    def territory(self, game: Game) -> NDArray[np.float32]:
        """(colours, rows, columns): the chance that a colour ends up showing on an open cell."""
        positions = Positions.from_states(self.rules, game.state)
        output = self.network(positions)
        chances = (output.ownership.sigmoid() * output.open_cells)[0].permute(2, 0, 1)
        result: NDArray[np.float32] = chances.roll(int(positions.colors[0]), 0).cpu().numpy()
        return result


def states_of(games: Sequence[Game]) -> NDArray[np.void]:
    return np.frombuffer(bytearray().join(game.state.tobytes() for game in games), STATE)
