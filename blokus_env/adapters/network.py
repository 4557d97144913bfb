"""A small convolutional network for any variant, which the adapters share."""

from collections.abc import Callable
from typing import Any, Self

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_env.game import as_rules
from blokus_env.rules import Rules, VariantLike, checks

ILLEGAL = -1e9
"""The logit of an illegal action. It is finite, so that entropies and gradients stay finite."""

Function = Callable[[NDArray[Any], NDArray[Any]], NDArray[np.int64]]


class BoardNetwork(nn.Module):
    """Logits and a value from observations and masks, with any leading axes.

    The action head is convolutional. It draws three maps over the board, and a move's logit is
    their sum over the cells that it covers, borders and touches, plus a bias for the piece. So
    what is learnt about one move carries over to all, and only legal moves cost any time.

    Args:
        rules: Those of the environment, including its `observation`.
        width: The number of channels.
        depth: The number of residual layers.
    """

    scale: Tensor
    """(board planes,): what each input is multiplied by."""
    taps: Tensor
    """(actions, n): where the terms of each action's logit are."""

    def __init__(self, rules: VariantLike | Rules, width: int = 24, depth: int = 2) -> None:
        super().__init__()
        self.rules = rules = as_rules(rules)
        width, depth = checks.integer("width", width, 1), checks.integer("depth", depth, 0)
        planes, geometry = rules.planes, rules.geometry
        self.stem = nn.Conv2d(len(planes.board_names), width, 3, padding=1)
        self.hands = nn.Linear(len(planes.vector_names), width)
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1 + k % 2, dilation=1 + k % 2) for k in range(depth)
        )
        self.maps = nn.Conv2d(width, 3 * geometry.size // (geometry.rows * geometry.columns), 1)
        self.pieces = nn.Linear(width, len(rules.pieces))
        self.worth = nn.Linear(width, 1)
        with torch.no_grad():  # start from uniform play
            for parameter in (*self.maps.parameters(), *self.pieces.parameters()):
                parameter.zero_()
        scale = 1 / np.minimum(planes.high[planes.board_planes], 16)
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32), persistent=False)
        self.register_buffer("taps", torch.from_numpy(_taps(rules)), persistent=False)

    def forward(self, observation: Any, mask: Any) -> tuple[Tensor, Tensor]:
        """Logits (..., actions), which are ILLEGAL outside the mask, and values (..., 1).

        Args:
            observation: (..., rows, columns, planes), as an array or a tensor.
            mask: (..., actions), nonzero for each legal action.
        """
        rows, actions, logits, values = self.legal_logits(observation, mask)
        dense = logits.new_full((len(values), self.rules.num_actions), ILLEGAL)
        dense[rows, actions] = logits
        leading = observation.shape[:-3]
        return dense.reshape(*leading, -1), values.reshape(*leading, 1)

    def legal_logits(self, observation: Any, mask: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The row, action and logit of every legal action in turn, and values (rows, 1).

        `observation` and `mask` are as for `forward`, whose leading axes become the rows.
        """
        cells = self._features(observation)
        pooled = cells.mean((2, 3))
        mask = torch.as_tensor(mask, device=cells.device)
        if mask.numel() != len(cells) * self.rules.num_actions:
            raise ValueError(
                f"expected {len(cells)} mask(s) of {self.rules.num_actions} actions, "
                f"not shape {tuple(mask.shape)}"
            )
        rows, actions = mask.reshape(len(cells), -1).nonzero(as_tuple=True)
        nothing = pooled.new_zeros(len(cells), 1)
        terms = torch.cat([self.maps(cells).flatten(1), self.pieces(pooled), nothing], 1)
        places = self.taps[actions] + terms.shape[1] * rows[:, None]
        logits = terms.flatten().index_select(0, places.flatten()).view_as(places).sum(1)
        return rows, actions, logits, self.worth(pooled)

    def value(self, observation: Any) -> Tensor:
        """Values (..., 1) alone, for an `observation` as `forward` takes it."""
        values: Tensor = self.worth(self._features(observation).mean((2, 3)))
        return values.reshape(*observation.shape[:-3], 1)

    def _features(self, observation: Any) -> Tensor:
        numbers = torch.as_tensor(observation, device=self.scale.device).float()
        self.rules.planes.check(observation)
        board, vector = self.rules.split_observation(numbers.reshape(-1, *numbers.shape[-3:]))
        board = (board * self.scale).contiguous().permute(0, 3, 1, 2)
        cells = torch.relu(self.stem(board) + self.hands(vector)[:, :, None, None])
        for layer in self.layers:
            cells = cells + torch.relu(layer(cells))
        return cells

    @torch.no_grad()
    def best_actions(self, observation: Any, mask: Any) -> NDArray[np.int64]:
        """The likeliest legal actions, shaped like the leading axes: for `FunctionAgent`.

        `observation` and `mask` are as for `forward`.
        """
        actions: NDArray[np.int64] = self(observation, mask)[0].argmax(-1).cpu().numpy()
        return actions


class ModelFunction:
    """`choose(model, observation, mask)` as a `Function` that can be sent to another process."""

    def __init__(self, name: str, choose: Callable[..., NDArray[np.int64]], model: Any) -> None:
        self.__name__, self._choose, self._model = name, choose, model

    def __call__(self, observation: NDArray[Any], mask: NDArray[Any]) -> NDArray[np.int64]:
        return self._choose(self._model, observation, mask)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # like any function, so a copied agent still follows the model

    def __getstate__(self) -> bytes:
        # A pipe's own pickler would share the tensors' memory, and refuses lambdas in the model.
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, saved: bytes) -> None:
        vars(self).update(cloudpickle.loads(saved))


def _taps(rules: Rules) -> NDArray[np.int32]:
    """For each action, where its terms are among the three maps, the pieces and a last zero.

    They would fit in int16, which DistributedDataParallel cannot broadcast.
    """
    size = rules.geometry.size
    nothing = 3 * size + len(rules.pieces)
    tables = rules.covers, rules.borders, rules.touches
    cells = [np.where(table < 0, nothing, table + k * size) for k, table in enumerate(tables)]
    piece = 3 * size + np.repeat(rules.actions.shape_piece, size)
    taps = np.sort(np.column_stack([*cells, piece]).astype(np.int32))
    return np.ascontiguousarray(taps[:, : (taps < nothing).sum(1).max()])
