"""Figures of a game: its moves, what a learner is given, and what a network thinks of it."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from blokus_agents.analysis import figures
from blokus_agents.analysis.figures import INK, WHITE
from blokus_agents.arena import play_match
from blokus_agents.arena.entrants import AgentLike, enter
from blokus_agents.figure import new_figure
from blokus_env import Game, Rules, as_rules
from blokus_env.agent import require_turn
from blokus_env.render import PALETTE, to_rgb
from blokus_env.rules import VariantLike, checks

if TYPE_CHECKING:
    from blokus_agents.network import Evaluation, Evaluator

_MOVES_SHOWN = 3


def sample_game(
    agent: AgentLike,
    variant: VariantLike | Rules = "classic",
    *,
    moves: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Game:
    """A game with one agent in every seat, at its end or after some moves.

    Args:
        agent: A spec or an agent object.
        variant: As for `Game`.
        moves: How many moves to keep. The default is all.
        seed: For whatever the agent does at random.
        **options: The game options.
    """
    if moves is not None:
        checks.integer("moves", moves, 0)
    rules = as_rules(variant, **options)
    match = play_match([agent] * rules.num_players, rules, games=1, seed=seed, fixed_seats=True)
    game = match.game(0)
    while moves is not None and len(game.history) > moves:
        game.undo()
    return game


def plot_position(game: Game, **details: Any) -> Figure:
    """The picture of `game`, which in a notebook is a fraction of the SVG's size.

    `**details` are those of `blokus_env.render`: `names`, `caption`, `legal` and `values`.
    """
    pixels = to_rgb(game, width=900, **details)
    figure = new_figure(9, 6)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(pixels)
    axes.set_axis_off()
    figure.set_layout_engine("none")
    return figure


def plot_moves(game: Game, every: int = 1) -> Figure:
    """The board after each move of `game`, or after one move in `every` and the last."""
    checks.integer("every", every, 1)
    colors, rules = [color for color, _ in game.moves], game.rules
    if not colors:
        raise ValueError("this game has no moves to show yet")
    numbers = [*range(every, len(colors), every), len(colors)]

    figure, panels = figures.panels(rules.geometry, len(numbers), across=6)
    position = game.copy()
    for axes, number in reversed(list(zip(panels, numbers, strict=True))):
        while len(position.history) > number:
            position.undo()
        figures.draw_position(axes, position, last=True)
        figures.set_title(axes, f"{number}. {rules.color_names[colors[number - 1]]}")
    scores = zip(rules.color_names, game.color_scores, strict=True)
    figures.set_heading(figure, rules.geometry, ", ".join(f"{name} {n}" for name, n in scores))
    return figure


def plot_planes(game: Game, player: int | None = None) -> Figure:
    """Every plane of what `player` observes in `game`. Dark is a plane's largest value."""
    rules, observation = game.rules, game.observe(player)
    geometry = rules.geometry
    levels_of: dict[str, list[int]] = {}
    for plane, name in enumerate(rules.plane_names):
        levels_of.setdefault(name.partition("_level_")[0], []).append(plane)

    figure, every = figures.panels(geometry, len(levels_of), across=6)
    for axes, (name, planes) in zip(every, levels_of.items(), strict=True):
        values, top = np.moveaxis(observation[..., planes], -1, 0), rules.planes.high[planes[0]]
        if rules.plane_names[planes[0]] in rules.planes.board_names:
            figures.draw_values(axes, geometry, values.reshape(geometry.shape), top=top)
        else:  # the vector is packed into the array, with no regard for the board's outline
            axes.set_autoscale_on(True)
            axes.imshow(values[0], cmap="Blues", vmin=-0.1 * top, vmax=top)
        figures.set_title(axes, name)
    observer = (game.player or 0) if player is None else player
    figures.set_heading(figure, geometry, f"Player {observer}'s observation {observation.shape}")
    return figure


def plot_mask(game: Game, piece: str) -> Figure:
    """The slices of the action mask of `game` for one `piece`, given by name.

    There is a board for each orientation, with a dot at each legal position. The first of those
    moves is drawn in full.
    """
    require_turn(game)
    rules, geometry = game.rules, game.rules.geometry
    number = rules.piece_names.index(checks.one_of("piece", piece, rules.piece_names))
    first, stop = rules.actions.first_shape[number : number + 2]
    mask = game.action_mask().reshape(rules.action_shape)
    color = rules.color_names[game.color or 0]

    figure, every = figures.panels(
        geometry, stop - first, across=3 if stop - first <= 3 else 4, coordinates=True
    )
    for orientation, axes in enumerate(every):
        figures.draw_position(axes, game)
        positions = np.argwhere(mask[first + orientation]).tolist()
        if positions:
            action = rules.encode(number, orientation, positions[0])
            figures.draw_action(axes, game, action, PALETTE[color].fill)
            dots = np.mean([figures.polygon(geometry, tuple(at)) for at in positions], 1)
            axes.scatter(dots[:, 0], dots[:, 1], 22, INK, edgecolors=WHITE, lw=0.7, zorder=3)
        figures.set_title(axes, f"mask[{first + orientation}]: {len(positions)} legal")
    share = f"{mask[first:stop].sum()} of {color}'s {mask.sum()} legal actions"
    figures.set_heading(figure, geometry, f"Piece {piece}: {share}")
    return figure


def policy_map(game: Game, agent: AgentLike) -> NDArray[np.float64]:
    """Shaped like `game.board`: the chance that a move drawn from the policy covers each cell.

    `agent` is a trained agent, or its spec.
    """
    with _evaluator(game, agent) as evaluator:
        return _coverage(game, evaluator.evaluate(game.state))


def territory_map(game: Game, agent: AgentLike) -> NDArray[np.float32]:
    """(colours, rows, columns): the chance that each colour ends up showing on each open cell.

    `agent` is a trained agent or its spec, and `game` must not be over.
    """
    with _evaluator(game, agent) as evaluator:
        return evaluator.territory(game)


def plot_policy(game: Game, agent: AgentLike) -> Figure:
    """The `policy_map` of `agent` in `game`, and its three likeliest moves."""
    with _evaluator(game, agent) as evaluator:
        seen = evaluator.evaluate(game.state)
    geometry, color = game.rules.geometry, game.rules.color_names[game.color or 0]
    best = np.argsort(-seen.log_probs, kind="stable")[:_MOVES_SHOWN]

    figure, (first, *others) = figures.panels(geometry, 1 + len(best), across=4, coordinates=True)
    cells = figures.draw_values(first, geometry, _coverage(game, seen))
    figures.draw_pieces(first, game, pale=True)
    figures.set_title(first, "Chance of being covered next")
    figure.colorbar(cells, ax=first, location="left", shrink=0.7)
    for axes, index in zip(others, best, strict=True):
        action = int(seen.legal_actions[index])
        figures.draw_position(axes, game)
        figures.draw_action(axes, game, action, PALETTE[color].fill)
        piece = game.rules.piece_names[game.rules.decode(action).piece]
        figures.set_title(axes, f"Piece {piece}: {np.exp(seen.log_probs[index]):.1%}")
    heading = f"The policy for {color}, over {len(seen.legal_actions)} legal moves"
    figures.set_heading(figure, geometry, heading)
    return figure


def plot_territory(game: Game, agent: AgentLike) -> Figure:
    """The `territory_map` of `agent` in `game`. A 3D board is seen from above, without pieces."""
    rules, chances = game.rules, territory_map(game, agent)
    stacked = rules.geometry.stacked
    plan = rules.geometry.ground

    figure, every = figures.panels(
        plan, rules.num_colors, across=max(rules.num_colors, 3), coordinates=True
    )
    for axes, name, own in zip(every, rules.color_names, chances, strict=True):
        cells = figures.draw_values(axes, plan, own)
        if not stacked:
            figures.draw_pieces(axes, game, pale=True)
        figures.set_title(axes, f"{name}: {own.sum():.1f} open cells expected")
    figure.colorbar(cells, ax=every, shrink=0.7)
    figures.set_heading(figure, plan, "The chance of ending up with each open cell")
    return figure


@contextlib.contextmanager
def _evaluator(game: Game, agent: AgentLike) -> Iterator["Evaluator"]:
    require_turn(game)
    built: Any = agent if hasattr(agent, "models") else enter([agent])[0].build(0)
    try:
        if not hasattr(built, "models"):
            raise ValueError(f"{agent!r} has no network; give 'pretrained', a run or a weight file")
        yield built.models.evaluator(game.rules)
    finally:
        if built is not agent and hasattr(built, "close"):
            built.close()


def _coverage(game: Game, seen: "Evaluation") -> NDArray[np.float64]:
    geometry, cells = game.rules.geometry, game.rules.covers[seen.legal_actions]
    chances = np.broadcast_to(np.exp(seen.log_probs)[:, None], cells.shape)
    totals = np.bincount(cells[cells >= 0], chances[cells >= 0], geometry.size)
    return np.asarray(totals, np.float64).reshape(geometry.shape)
