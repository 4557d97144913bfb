"""Runs a network without gradients, on the device that suits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_agents.network.cpu.inference import twin_of
from blokus_agents.network.model import WIN_POINTS, Model, Network, checked, fits, margin_weights
from blokus_agents.network.positions import Positions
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

    Attributes:
        win_points: What a win is worth if the values are outcomes, and None if they are margins.
    """

    def __init__(self, network: Model, rules: Rules) -> None:
        if isinstance(network, Network) and not fits(network.rules, rules):
            raise ValueError(
                f"a network for {network.rules} cannot play {rules}: the board, the pieces and the "
                "number of colours must be the same"
            )
        self.network = network
        self.rules = rules.with_observation(network.rules.observation)
        self.win_points = WIN_POINTS if network.value_kind == "outcome" else None

    def evaluate(self, states: NDArray[np.void]) -> Evaluation:
        """For an array of `engine.STATE` records. A finished game's values are exact."""
        positions = Positions.from_states(self.rules, states)
        log_probs, values = self.predict(positions, np.ravel(states)["color"] == NOBODY)
        return Evaluation(positions.legal, positions.offsets, log_probs, values)

    def predict(
        self, positions: Positions, over: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The log-probabilities and values of positions that are already observed."""
        twin = twin_of(self.network)
        suits = twin and getattr(positions.observations, "dtype", None) == np.int8
        log_probs, to_come = twin(positions) if twin and suits else self._by_torch(positions)
        if over is not None:
            to_come[over] = 0
        weights = margin_weights(self.rules)
        points = positions.color_scores[:, :, None] * weights[0]
        values = (points + to_come[:, :, None] * weights[positions.colors]).sum(1)
        if over is not None and self.win_points:
            scores = positions.color_scores[over] @ self.rules.seating.weights.T
            values[over] = self.win_points * outcome(self.rules, scores)
        return log_probs, values

    @torch.inference_mode()
    def _by_torch(self, positions: Positions) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        largest = _LARGEST_BATCH if self.network.device.type == "cpu" else _LARGEST_DEVICE_BATCH
        parts = [positions]
        if positions.size > largest:
            count = -(-positions.size // largest)
            parts = [positions.take(r) for r in np.array_split(np.arange(positions.size), count)]
        outputs = [checked(self.network, part)[:2] for part in parts]
        log_probs, to_come = (torch.cat(field) for field in zip(*outputs, strict=True))
        both = torch.cat([log_probs.float(), to_come.float().flatten()]).cpu().numpy()  # one wait
        return both[: len(log_probs)], both[len(log_probs) :].reshape(to_come.shape)

    @torch.inference_mode()
    def territory(self, game: Game) -> NDArray[np.float32]:
        """(colours, rows, columns): the chance that a colour ends up showing on an open cell."""
        positions = Positions.from_states(self.rules, game.state)
        output = checked(self.network, positions)
        if output.ownership is None or output.open_cells is None:
            raise ValueError("this model does not predict who ends up with each cell")
        chances = (output.ownership.sigmoid() * output.open_cells)[0].permute(2, 0, 1)
        result: NDArray[np.float32] = chances.roll(int(positions.colors[0]), 0).cpu().numpy()
        return result


def states_of(games: Sequence[Game]) -> NDArray[np.void]:
    return np.frombuffer(bytearray().join(game.state.tobytes() for game in games), STATE)


def find_device(name: str = "auto", local_rank: int = 0) -> torch.device:
    """The device of a name. That of "auto" is CUDA if there is one, and else the CPU."""
    if name in ("auto", "cuda") and torch.cuda.is_available():
        return torch.device("cuda", local_rank % torch.cuda.device_count())
    try:
        device = torch.device("cpu" if name == "auto" else name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise ValueError(f"device {name!r} cannot be used ({reason}); try auto or cpu") from None
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """bfloat16 is much faster on hardware that has it, and slower where it is emulated."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    check = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and check is not None and bool(check())
