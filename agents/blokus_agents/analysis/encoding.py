"""What a learner is given, drawn: the planes of an observation and the action mask."""

import numpy as np
from matplotlib.figure import Figure

from blokus_agents.analysis import boards
from blokus_env import Game
from blokus_env.agent import require_turn
from blokus_env.render.palette import INK, PALETTE, WHITE
from blokus_env.render.shapes import center
from blokus_env.rules import checks


def plot_planes(game: Game, player: int | None = None) -> Figure:
    """Every plane of `game.observe(player)`. Dark is the largest value that the plane can hold."""
    rules, observation = game.rules, game.observe(player)
    geometry = rules.geometry
    levels_of: dict[str, list[int]] = {}
    for plane, name in enumerate(rules.plane_names):
        levels_of.setdefault(name.partition("_level_")[0], []).append(plane)

    figure, every = boards.panels(geometry, len(levels_of), across=6)
    for axes, (name, planes) in zip(every, levels_of.items(), strict=True):
        values, top = np.moveaxis(observation[..., planes], -1, 0), rules.planes.high[planes[0]]
        if rules.plane_names[planes[0]] in rules.planes.board_names:
            boards.draw_values(axes, geometry, values.reshape(geometry.shape), top=top)
        else:  # the vector is packed into the array, with no regard for the board's outline
            axes.set_autoscale_on(True)
            axes.imshow(values[0], cmap="Blues", vmin=-0.1 * top, vmax=top)
        boards.set_title(axes, name)
    observer = (game.player or 0) if player is None else player
    boards.set_heading(figure, geometry, f"Player {observer}'s observation {observation.shape}")
    return figure


def plot_mask(game: Game, piece: str) -> Figure:
    """One piece's slices of `game.action_mask().reshape(action_shape)`.

    There is a board for each orientation, with a dot at each legal position. The first of those
    moves is drawn in full.
    """
    require_turn(game)
    rules, geometry = game.rules, game.rules.geometry
    number = rules.piece_names.index(checks.one_of("piece", piece, rules.piece_names))
    first, stop = rules.actions.first_shape[number : number + 2]
    mask = game.action_mask().reshape(rules.action_shape)
    color = rules.color_names[game.color or 0]

    figure, every = boards.panels(geometry, stop - first, across=3 if stop - first <= 3 else 4)
    for orientation, axes in enumerate(every):
        boards.draw_position(axes, game)
        positions = np.argwhere(mask[first + orientation]).tolist()
        if positions:
            action = rules.encode(number, orientation, positions[0])
            boards.draw_action(axes, game, action, PALETTE[color].fill)
            dots = np.array([center(boards.polygon(geometry, tuple(at))) for at in positions])
            axes.scatter(dots[:, 0], dots[:, 1], 22, INK, edgecolors=WHITE, lw=0.7, zorder=3)
        boards.set_title(axes, f"mask[{first + orientation}]: {len(positions)} legal")
    share = f"{mask[first:stop].sum()} of {color}'s {mask.sum()} legal actions"
    boards.set_heading(figure, geometry, f"Piece {piece}: {share}")
    return figure
