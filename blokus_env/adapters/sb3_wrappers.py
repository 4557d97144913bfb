"""The wrappers that a Stable-Baselines3 model was trained under: repeated in play, or refused."""

import math
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from blokus_env.envs.spaces import observation_space
from blokus_env.rules import Rules
from blokus_env.rules.planes import OBSERVATIONS

_CURE = (
    "sb3: repeats only FlattenObservation and VecNormalize. For others, write an agent that "
    "prepares the observations, and name it as py:module:factory"
)


class Normalizer:
    """What a `VecNormalize` does to observations. It follows the statistics as they change.

    The wrapper itself cannot be sent on to a worker, since it can be pickled only once.
    """

    def __init__(self, wrapper: Any) -> None:
        self._moments = wrapper.obs_rms if wrapper.norm_obs else None
        self._epsilon, self._clip = wrapper.epsilon, wrapper.clip_obs

    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]:
        if self._moments is None:
            return observations
        scaled = (observations - self._moments.mean) / np.sqrt(self._moments.var + self._epsilon)
        return np.asarray(scaled.clip(-self._clip, self._clip), np.float32)

    def arrays(self) -> list[NDArray[Any]]:
        return [] if self._moments is None else [self._moments.mean, self._moments.var]


def was_rescaled(model: Mapping[str, Any]) -> bool:
    """By a model's attributes, among which are the last observations that it learned from."""
    seen = model.get("_last_obs")
    if seen is None:  # `load` and `set_env` forget them
        return model.get("_last_original_obs") is not None
    return isinstance(seen, np.ndarray) and bool((seen % 1).any())


def saved_normalizer(path: Path, model: Mapping[str, Any]) -> Normalizer | None:
    """The statistics beside a saved model, which holds only a sign that it needs them."""
    if not was_rescaled(model):
        return None
    if model["_last_original_obs"] is None:
        raise ValueError(f"{path} learned from observations that a wrapper rescaled. {_CURE}")
    own = path.with_name(f"{path.name.removesuffix('.zip')}_vecnormalize.pkl")
    checkpoint = re.sub(r"(_[0-9]+_steps)_vecnormalize\.pkl$", r"_vecnormalize\1.pkl", own.name)
    file = next(filter(Path.is_file, [own, path.with_name(checkpoint)]), None)
    if file is None:
        raise ValueError(
            f"{path} was trained under VecNormalize, and needs its statistics. Save them with "
            f"env.save({str(own)!r}), or give your file of them that name"
        )
    try:
        wrapper = pickle.loads(file.read_bytes())
        if wrapper.observation_space != model["observation_space"]:
            raise ValueError("they are of other observations than the model's")
        return Normalizer(wrapper)
    except Exception as error:  # unpickling can raise anything
        raise ValueError(f"cannot use {file} as VecNormalize's statistics: {error}") from error


def observation_kind(space: spaces.Space[Any], rules: Rules, name: str) -> str | None:
    """Which observations a model with the game's actions takes. None if it is of another game."""
    raw = {kind: observation_space(rules.with_observation(kind)) for kind in OBSERVATIONS}
    for kind, own in raw.items():
        if space in (own, spaces.flatten_space(own)):
            return kind
    if any(_is_wrapped(space, own) for own in raw.values()):
        raise ValueError(
            f"{name} has this game's actions, but takes a {type(space).__name__} of shape "
            f"{space.shape}, as a wrapper such as VecFrameStack makes. {_CURE}"
        )
    return None


def _is_wrapped(space: spaces.Space[Any], raw: spaces.Box) -> bool:
    """The same actions with other planes may also be the same board with other colours."""
    frames, rest = divmod(math.prod(space.shape or [0]), raw.high.size)
    like = space.dtype == raw.dtype and (space.shape or ())[:-1] in (raw.shape[:-1], ())
    if like and isinstance(space, spaces.Box):
        return np.array_equal(space.high.ravel(), raw.high.repeat(frames))
    return not rest


def as_shaped_for(space: spaces.Space[Any], observations: Any, masks: Any) -> Any:
    """Flattened, if the space is flat."""
    flat = isinstance(space, spaces.Box) and len(space.shape) == 1
    return np.reshape(observations, (*np.shape(masks)[:-1], -1)) if flat else observations
