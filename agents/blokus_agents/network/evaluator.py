"""Runs a network without gradients, by the quickest way."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.cores import checked_threads
from blokus_agents.network.architecture.model import Model, checked
from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.scores import WIN_POINTS, array_margins, fits
from blokus_agents.network.backends.choice import reason_for_torch, twin_of
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_env import Game, Rules
from blokus_env.engine import NOBODY, STATE
from blokus_env.envs.rewards import outcome

_LARGEST_BATCH = 128  # larger ones fall out of the processor's cache, and are no faster
_LARGEST_DEVICE_BATCH = 4096  # only to bound the memory


class Evaluation(NamedTuple):
    """A policy and values for some games."""

    legal_actions: NDArray[np.int32]
    """(moves,): those of one game after those of the other."""
    legal_offsets: NDArray[np.int64]
    """(games + 1,): game i's are `legal_actions[legal_offsets[i]:legal_offsets[i + 1]]`."""
    log_probs: NDArray[np.float32]
    """(moves,): one for each legal action."""
    values: NDArray[np.float32]
    """(games, players): each player's expected final margin, in points."""


class Evaluator:
    """A network applied to one game, whose seating decides how colours add up to values.

    Args:
        network: Ours, or a model of your own.
        rules: The game.
        threads: How many share a batch on a CPU. By default a compiled network has one, and any
            other has torch's.

    Attributes:
        win_points: What a win is worth if the values are outcomes, and None if they are margins.
    """

    def __init__(self, network: Model, rules: Rules, *, threads: int | None = None) -> None:
        if isinstance(network, Network) and not fits(network.rules, rules):
            raise ValueError(
                f"a network for {network.rules} cannot play {rules}: the board, the pieces and the "
                "number of colours must be the same"
            )
        self.network, self._threads = network, checked_threads(threads)
        self.rules = rules.with_observation(network.rules.observation)
        self.win_points = WIN_POINTS if network.value_kind == "outcome" else None

    def evaluate(self, states: NDArray[np.void]) -> Evaluation:
        """For `states`, an array (games,) of `engine.STATE`. A finished game's values are exact."""
        positions = Positions.from_states(self.rules, states)
        log_probs, values = self.predict(positions, np.ravel(states)["color"] == NOBODY)
        return Evaluation(positions.legal, positions.offsets, log_probs, values)

    def predict(
        self, positions: Positions, over: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The log-probabilities (moves,) and values (positions, players) of `positions`.

        `over`, of shape (positions,), marks the finished games, whose values are then exact.
        """
        log_probs, to_come = infer(self.network, positions, threads=self._threads)
        if over is not None:
            to_come[over] = 0
        values = array_margins(self.rules, positions, to_come)
        if over is not None and self.win_points:
            scores = positions.color_scores[over] @ self.rules.seating.weights.T
            values[over] = self.win_points * outcome(self.rules, scores)
        return log_probs, values

    def territory(self, game: Game) -> NDArray[np.float32]:
        """(colours, rows, columns): the chance that a colour ends up on an open cell of `game`."""
        positions = Positions.from_states(self.rules, game.state)
        if not (by_cell := infer(self.network, positions, cells=True)[2:]):
            raise ValueError("this model does not predict who ends up with each cell")
        chances: NDArray[np.float32] = torch.from_numpy(by_cell[0]).sigmoid().numpy() * by_cell[1]
        return np.roll(chances.squeeze(0).transpose(2, 0, 1), int(positions.colors[0]), 0)


def infer(
    network: Model, positions: Positions, cells: bool = False, threads: int | None = None
) -> tuple[NDArray[np.float32], ...]:
    """The first fields of the network's `Output`, as arrays and by the quickest way.

    They are `log_probs` and `to_come` and, given `cells`, any `ownership` and `open_cells`.
    """
    twin = twin_of(network)
    if twin and getattr(positions.observations, "dtype", None) == np.int8:
        with using_threads(threads, compiled=True) if threads else nullcontext():
            return twin(positions, cells)
    largest = _LARGEST_BATCH if network.device.type == "cpu" else _LARGEST_DEVICE_BATCH
    parts = [positions]
    if positions.size > largest:
        count = -(-positions.size // largest)
        parts = [positions.take(r) for r in np.array_split(np.arange(positions.size), count)]
    with torch.inference_mode(), ExitStack() as stack:
        if threads:
            stack.enter_context(using_threads(threads, reason_for_torch(network) is None))
        outputs: list[Any] = [checked(network, part)[:4] for part in parts]
        wanted = 4 if cells and outputs[0][2] is not None else 2
        fields = [torch.cat([output[k] for output in outputs]) for k in range(wanted)]
        flat = torch.cat([field.float().flatten() for field in fields]).cpu()  # a GPU's one wait
    pieces = flat.split([field.numel() for field in fields])
    return tuple(p.numpy().reshape(f.shape) for p, f in zip(pieces, fields, strict=True))


def states_of(games: Sequence[Game]) -> NDArray[np.void]:
    return np.frombuffer(bytearray().join(game.state.tobytes() for game in games), STATE)
