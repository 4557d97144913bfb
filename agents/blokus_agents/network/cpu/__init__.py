"""Compiled twins of torch code, for speed on a CPU. Tests hold each to its plain version."""
