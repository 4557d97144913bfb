"""Compiled code for the baselines, the solver and the trees. Any edit here recompiles all of it."""

from typing import Any, TypeAlias

from blokus_env.engine import STATE

MAX_COLORS, WORDS = STATE["held"].shape  # a set of cells has a bit for each, in so many words
MAX_CELLS = 64 * WORDS
MAX_PLIES = STATE["log"].shape[0]

Array: TypeAlias = Any
"""An array inside compiled code."""
Record: TypeAlias = Any
"""One element of a structured array, whose fields compiled code reads as attributes."""
