"""Large output arrays that are the caller's to keep, without the cost of fresh memory."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_KEPT = 3


class Recycler:
    """Hands out uninitialised arrays, reusing the memory of those that nothing refers to.

    The system takes longer to map and zero fresh pages than a batch takes to fill them. Every
    view of an array, and every tensor that shares its memory, holds a reference to its base.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._bases: list[NDArray[Any]] = []
        self._unused = 0

    def take(self, size: int) -> NDArray[Any]:
        for index in range(len(self._bases)):
            if self._references(index) == self._unused and len(self._bases[index]) >= size:
                return self._bases[index][:size]
        self._bases = [np.empty(size, self._dtype), *self._bases[: _KEPT - 1]]
        self._unused = self._references(0)
        return self._bases[0][:size]

    def _references(self, index: int) -> int:
        return sys.getrefcount(self._bases[index])

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, (self._dtype,)
