"""How large a game can be. The engine's arrays have these fixed capacities."""

MAX_CELLS = 768
MAX_SIDE = 32
MIN_SIDE = 3
MAX_COLORS = 4
MAX_PIECES = 64  # for each colour, copies included
MAX_PIECE_SIZE = 8
MAX_ORIENTATIONS = 512
