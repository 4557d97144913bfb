"""Lambda returns for who ends up with each cell."""

import numpy as np

from blokus_env.engine.compiler import kernel
from blokus_env.engine.layout import Array


@kernel
def blend_ownership(
    running: Array,
    seen: Array,
    open_cells: Array,
    games: Array,
    first_colors: Array,
    cell_map: Array,
    kept: float,
) -> None:
    """Go back one ply: swap the predictions in `seen` for their targets, and blend them in.

    Arrays are (games, cells, colours). `running` has every game, as it is. `seen` and `open_cells`
    have `games` as the network saw them: under `cell_map`, with colours counted from the first.
    """
    colors, share = running.shape[2], np.float32(1 - kept)
    for row, game in enumerate(games):
        for shown in range(colors):
            color = (first_colors[row] + shown) % colors
            for cell in range(running.shape[1]):
                at = row, cell_map[cell], shown
                target = running[game, cell, color]
                running[game, cell, color] += share * open_cells[at] * (seen[at] - target)
                seen[at] = target
