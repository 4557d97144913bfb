"""What a network thinks of a position: where it would play, and who will get each cell."""

import os
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from blokus_agents import specs
from blokus_agents.analysis import boards
from blokus_agents.arena.entrants import AgentLike
from blokus_env import Game
from blokus_env.agent import require_turn
from blokus_env.render import PALETTE
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.lattice import SQUARES

if TYPE_CHECKING:
    from blokus_agents.network import Evaluation, Evaluator

_MOVES_SHOWN = 3


def policy_map(game: Game, agent: AgentLike) -> NDArray[np.float64]:
    """Shaped like `game.board`: the chance that a move drawn from the policy covers each cell."""
    return _coverage(game, _evaluator(game, agent).evaluate(game.state))


def territory_map(game: Game, agent: AgentLike) -> NDArray[np.float32]:
    """(colours, rows, columns): the chance that each colour ends up showing on each open cell."""
    return _evaluator(game, agent).territory(game)


def plot_policy(game: Game, agent: AgentLike) -> Figure:
    """The policy's map, and its three likeliest moves."""
    seen = _evaluator(game, agent).evaluate(game.state)
    geometry, color = game.rules.geometry, game.rules.color_names[game.color or 0]
    best = np.argsort(-seen.log_probs, kind="stable")[:_MOVES_SHOWN]

    figure, (first, *others) = boards.panels(geometry, 1 + len(best), across=4)
    cells = boards.draw_values(first, geometry, _coverage(game, seen))
    boards.draw_pieces(first, game, pale=True)
    boards.set_title(first, "Chance of being covered next")
    figure.colorbar(cells, ax=first, location="left", shrink=0.7)
    for axes, index in zip(others, best, strict=True):
        action = int(seen.legal_actions[index])
        boards.draw_position(axes, game)
        boards.draw_action(axes, game, action, PALETTE[color].fill)
        piece = game.rules.piece_names[game.rules.decode(action).piece]
        boards.set_title(axes, f"Piece {piece}: {np.exp(seen.log_probs[index]):.1%}")
    heading = f"The policy for {color}, over {len(seen.legal_actions)} legal moves"
    boards.set_heading(figure, geometry, heading)
    return figure


def plot_territory(game: Game, agent: AgentLike) -> Figure:
    """Each colour's expected territory. A stacked board is seen from above, without its pieces."""
    rules, chances = game.rules, territory_map(game, agent)
    stacked = rules.geometry.stacked
    plan = Geometry(SQUARES, rules.geometry.on_board[0]) if stacked else rules.geometry

    figure, every = boards.panels(plan, rules.num_colors, across=max(rules.num_colors, 3))
    for axes, name, own in zip(every, rules.color_names, chances, strict=True):
        cells = boards.draw_values(axes, plan, own)
        if not stacked:
            boards.draw_pieces(axes, game, pale=True)
        boards.set_title(axes, f"{name}: {own.sum():.1f} open cells expected")
    figure.colorbar(cells, ax=every, shrink=0.7)
    boards.set_heading(figure, plan, "The chance of ending up with each open cell")
    return figure


def _evaluator(game: Game, agent: AgentLike) -> "Evaluator":
    require_turn(game)
    built = specs.load(agent) if isinstance(agent, str | os.PathLike) else agent
    if not hasattr(built, "models"):
        raise ValueError(f"{agent!r} has no network; give 'pretrained', a run or a weight file")
    evaluator: Evaluator = built.models.evaluator(game.rules)
    return evaluator


def _coverage(game: Game, seen: "Evaluation") -> NDArray[np.float64]:
    geometry, cells = game.rules.geometry, game.rules.covers[seen.legal_actions]
    chances = np.broadcast_to(np.exp(seen.log_probs)[:, None], cells.shape)
    totals = np.bincount(cells[cells >= 0], chances[cells >= 0], geometry.size)
    return np.asarray(totals, np.float64).reshape(geometry.shape)
