"""Compiled parts of the network. They sit apart so that other edits do not recompile them."""
