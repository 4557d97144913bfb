"""The Gymnasium spaces of a game."""

from typing import Any

import numpy as np
from gymnasium import spaces

from blokus_env.rules import Rules


class ActionSpace(spaces.Discrete):
    """`Discrete`, with the same samples from a mask in a fraction of the time."""

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        plain = isinstance(mask, np.ndarray) and mask.dtype == np.int8 and mask.shape == (self.n,)
        if plain and probability is None:
            legal = mask.view(bool).nonzero()[0]
            # An empty mask, or one with other values than 0 and 1, is left to `Discrete`.
            if 0 < len(legal) == mask[legal].tobytes().count(1):
                return self.start + legal[self.np_random.integers(len(legal))]
        return super().sample(mask, probability)


def action_space(rules: Rules) -> ActionSpace:
    return ActionSpace(rules.num_actions)


def observation_space(rules: Rules) -> spaces.Box:
    high = np.broadcast_to(rules.planes.high, rules.observation_shape).copy()
    return spaces.Box(np.zeros_like(high), high, dtype=np.int8)


def mask_space(rules: Rules) -> spaces.Box:
    return spaces.Box(0, 1, (rules.num_actions,), np.int8)
