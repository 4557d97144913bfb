"""Compiled code for the baselines, the solver and the trees. Any edit here recompiles all of it."""
