"""Games to look at, and a game move by move."""

from typing import Any, Unpack

from matplotlib.figure import Figure

from blokus_agents.analysis import boards
from blokus_agents.analysis.figures import new_figure
from blokus_agents.arena import play_match
from blokus_agents.arena.entrants import AgentLike
from blokus_env import Game, Rules
from blokus_env.game import as_rules
from blokus_env.render import to_rgb
from blokus_env.render.scene import Details
from blokus_env.rules import VariantLike, checks


def sample_game(
    agent: AgentLike,
    variant: VariantLike | Rules = "classic",
    *,
    moves: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Game:
    """A game with one agent in every seat, at its end or after some moves."""
    if moves is not None:
        checks.integer("moves", moves, 0)
    rules = as_rules(variant, **options)
    match = play_match([agent] * rules.num_players, rules, games=1, seed=seed, fixed_seats=True)
    game = match.game(0)
    while moves is not None and len(game.history) > moves:
        game.undo()
    return game


def plot_position(game: Game, **details: Unpack[Details]) -> Figure:
    """The picture of `blokus_env.render`, which in a notebook is a fraction of the SVG's size."""
    pixels = to_rgb(game, width=900, **details)
    figure = new_figure(9, 6)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(pixels)
    axes.set_axis_off()
    figure.set_layout_engine("none")
    return figure


def plot_moves(game: Game, every: int = 1) -> Figure:
    """The board after each move of a game's history, or after every few and the last."""
    checks.integer("every", every, 1)
    colors, rules = [color for color, _ in game.moves], game.rules
    if not colors:
        raise ValueError("this game has no moves to show yet")
    numbers = [*range(every, len(colors), every), len(colors)]

    figure, panels = boards.panels(rules.geometry, len(numbers), across=6)
    position = game.copy()
    for axes, number in reversed(list(zip(panels, numbers, strict=True))):
        while len(position.history) > number:
            position.undo()
        boards.draw_position(axes, position, last=True)
        boards.set_title(axes, f"{number}. {rules.color_names[colors[number - 1]]}")
    scores = zip(rules.color_names, game.color_scores, strict=True)
    boards.set_heading(figure, rules.geometry, ", ".join(f"{name} {n}" for name, n in scores))
    return figure
