"""Compiled code for `heuristic`, `mcts` and the solver. Any edit here recompiles all of it."""
