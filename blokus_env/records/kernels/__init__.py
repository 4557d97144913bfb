"""The records' own kernels, in a folder apart because their cache key covers a folder."""
