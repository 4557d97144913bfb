"""Compiled kernels over plain arrays: the one implementation of the rules.

The names here are for your own Numba code. They take records: `tables_for(rules)[0]`, an
element of `game.state` or of `batch.get_state()`, and scratch space from `new_moves()`. They
check nothing, so pass states from elsewhere through `check_states` first. Python can call only
that, `tables_for`, `seed_streams`, `on_stack`, `run_parts` and the decorators `kernel` and `inner`.
"""

from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.intrinsics.memory import claim, copy_record, on_stack
from blokus_env.engine.layout import NOBODY, STATE
from blokus_env.engine.lists import LIST_SLACK, list_moves
from blokus_env.engine.moves import find_moves, is_legal, new_moves, nth_move
from blokus_env.engine.observe import write_observation
from blokus_env.engine.policies import greedy_move, random_below, random_move, seed_streams
from blokus_env.engine.tables import tables_for
from blokus_env.engine.threads import run_parts
from blokus_env.engine.turns import new_state, play, player_score
from blokus_env.engine.validation import check_states

__all__ = [
    "LIST_SLACK",
    "NOBODY",
    "STATE",
    "check_states",
    "claim",
    "copy_record",
    "find_moves",
    "greedy_move",
    "inner",
    "is_legal",
    "kernel",
    "list_moves",
    "new_moves",
    "new_state",
    "nth_move",
    "on_stack",
    "play",
    "player_score",
    "random_below",
    "random_move",
    "run_parts",
    "seed_streams",
    "tables_for",
    "write_observation",
]
