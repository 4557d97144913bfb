"""Positions that stay on a GPU, where copying them back and forth would take most of the time."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.architecture.positions import Positions, color_scores, to_device
from blokus_agents.network.move_lists import observe, offsets_of
from blokus_env import Rules
from blokus_env.engine import run_parts
from blokus_env.rules import Symmetry

_LEAST_FOR_A_THREAD = 128  # positions


class DevicePositions(Positions):
    """`observations`, `legal`, `rows` and the places of moves are tensors. The rest are arrays.

    The host knows every size from `offsets`, so nothing here waits for the device.
    """

    observations: Any
    legal: Any

    @classmethod
    def observe(
        cls, rules: Rules, states: NDArray[np.void], device: torch.device, threads: int
    ) -> "DevicePositions":
        """Like `from_states`, on several threads and for states that the engine has made."""
        shape, pinned = (len(states), *rules.observation_shape), device.type == "cuda"
        observations = torch.empty(shape, dtype=torch.int8, pin_memory=pinned)
        count = max(min(threads, len(states) // _LEAST_FOR_A_THREAD), 1)
        shares = np.array_split(states, count)
        parts: list[Any] = np.array_split(observations.numpy(), count)

        def work(k: int) -> None:
            lists = observe(rules, shares[k], parts[k])
            parts[k] = Positions(parts[k], *lists, color_scores(rules, shares[k]))

        run_parts(work, count)
        legal = np.concatenate([part.legal for part in parts])
        return cls._of(to_device(observations, device), to_device(legal, device), parts)

    @classmethod
    def join(cls, parts: Sequence[Any]) -> "DevicePositions":
        observations = torch.cat([part.observations for part in parts])
        return cls._of(observations, torch.cat([part.legal for part in parts]), parts)

    @classmethod
    def _of(cls, observations: Any, legal: Any, parts: Sequence[Positions]) -> "DevicePositions":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        colors = np.concatenate([part.colors for part in parts])
        scores = np.concatenate([part.color_scores for part in parts])
        return cls(observations, legal, offsets, colors, scores)

    def _there(self, array: NDArray[Any]) -> Tensor:
        return to_device(array, self.legal.device)

    def _split(self, rules: Rules) -> tuple[Tensor, Tensor]:
        """`rules.split_observation`, whose list of planes would have to be sent to the device."""
        place = rules.planes.vector_planes
        before, packed, after = self.observations.tensor_split([place.start, place.stop], 3)
        return torch.cat([before, after], 3), packed.flatten(1)[:, : len(rules.planes.vector_names)]

    @cached_property
    def rows(self) -> Any:
        counts = self._there(np.diff(self.offsets))
        return torch.repeat_interleave(counts, output_size=len(self.legal))

    def _checked(self, actions: int = 0) -> "DevicePositions":
        """The engine has made its lists."""
        return self

    def take(self, rows: NDArray[np.int64]) -> "DevicePositions":
        moves, offsets = self.moves_of(rows)
        there = self.observations.index_select(0, self._there(rows)), self.legal[moves]
        return DevicePositions(*there, offsets, self.colors[rows], self.color_scores[rows])

    def turned(self, symmetry: Symmetry) -> "DevicePositions":
        sources, action_map = _maps(symmetry, self.legal.device)
        observations = self.observations.flatten(1)[:, sources].view(self.observations.shape)
        return self._replace(observations=observations, legal=action_map[self.legal])

    def moves_by_piece(self, rules: Rules) -> Any:
        pieces = len(rules.pieces)
        shapes = self.legal // rules.geometry.size
        places = self.rows * pieces + self._there(rules.actions.shape_piece.copy())[shapes]
        ones = torch.ones_like(places, dtype=torch.float32)
        return ones.new_zeros(self.size * pieces).index_add(0, places, ones).view(-1, pieces)

    def moves_of(self, rows: NDArray[np.int64]) -> tuple[Any, NDArray[np.int64]]:
        counts = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(counts)
        shifts, repeats = self._there(np.stack([self.offsets[rows] - offsets[:-1], counts]))
        moves = shifts.repeat_interleave(repeats, output_size=int(offsets[-1]))
        return moves + torch.arange(len(moves), device=moves.device), offsets


@cache
def _maps(symmetry: Symmetry, device: torch.device) -> tuple[Any, Any]:
    """Where each entry of a flat observation comes from, and where each action goes."""
    shape = symmetry.planes.shape
    sources = symmetry.observation(np.arange(np.prod(shape)).reshape(shape)).ravel()
    return torch.tensor(sources, device=device), torch.tensor(symmetry.action_map, device=device)
