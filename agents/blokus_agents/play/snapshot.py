"""A position as the page shows it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blokus_agents.play.layout import own_colors
from blokus_agents.play.spots import cells_for_page
from blokus_env import Game


def snapshot(game: Game, players: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`players` are as `Match.players` gives them."""
    rules, moves = game.rules, game.moves
    sides = rules.seating.player_sides
    bonuses = rules.seating.weights @ _bonuses(game)
    return {
        "over": game.is_over,
        "color": game.color,
        "player": game.player,
        "pieces": [
            {"color": color, "cells": cells_for_page(rules, rules.geometry.read_cells(move))}
            for color, move in game.setup + moves
        ],
        "latest": {"color": moves[-1][0], "move": moves[-1][1]} if moves else None,
        "hands": game.hands.tolist(),
        "blocked": _blocked(game),
        "fitting": np.unique(game.legal_actions() // rules.geometry.size).tolist(),
        "players": [
            {
                **players[player],
                "colors": colors,
                "team": sides[player] if rules.options["teams"] else None,
                "score": float(game.scores[player]),
                "bonus": float(bonuses[player]),
                "winner": game.is_over and player in game.winners,
            }
            for player, colors in enumerate(own_colors(rules))
        ],
    }


def _bonuses(game: Game) -> list[int]:
    """What each colour has scored beyond the cells that it covers."""
    board, stacked = game.board, game.rules.geometry.stacked
    scores = enumerate(game.color_scores.tolist())
    return [0 if stacked else score - int((board == color).sum()) for color, score in scores]


def _blocked(game: Game) -> list[bool]:
    """Which colours will never move again. On a stack, moves can open up until one's turn."""
    colors = range(game.rules.num_colors)
    if game.rules.geometry.stacked:
        return [bool(game.state["out"][0, color]) for color in colors]
    return [not len(game.legal_actions(color)) for color in colors]


def open_corners(game: Game) -> list[int]:
    """The corner and start cells that some legal move covers. A stacked board has none."""
    rules, color = game.rules, game.color
    geometry = rules.geometry
    if color is None or geometry.stacked:
        return []
    own = game.board.ravel() == color
    starts = [geometry.index(cell) for cell in rules.starts[color]]
    corners = geometry.corner_neighbors[own] if own.any() else np.array(starts)
    covered = np.intersect1d(corners, rules.covers[game.legal_actions()])
    return [int(cell) for cell in covered if cell >= 0]


def next_color(game: Game, seats: Sequence[str | None]) -> int | None:
    """The colour that a person is to move now or next, whose pieces they can handle meanwhile."""
    if game.color is None:
        return None
    rules, blocked = game.rules, _blocked(game)
    for step in range(rules.num_colors):
        color = (game.color + step) % rules.num_colors
        movers = rules.seating.movers[color]
        player = game.player if step == 0 else movers[0] if len(movers) == 1 else None
        if player is not None and seats[player] is None and not blocked[color]:
            return color
    return None
