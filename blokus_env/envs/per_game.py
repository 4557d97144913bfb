"""Checked copies of arguments that have one entry for each game."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def integers(name: str, values: ArrayLike, games: int) -> NDArray[np.int64]:
    return _checked(name, values, games, "iu", "integers").astype(np.int64)


def flags(name: str, values: ArrayLike, games: int) -> NDArray[np.bool_]:
    return _checked(name, values, games, "b", "booleans").copy()


def _checked(name: str, values: ArrayLike, games: int, kinds: str, what: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (games,) or array.dtype.kind not in kinds:
        raise ValueError(
            f"{name} must be {what} of shape ({games},), with one entry for each game, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array
