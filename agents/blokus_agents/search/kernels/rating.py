"""Rates moves without looking ahead.

A move's rating is a sum over the cells that it covers, borders and touches. Row `action` of a
`footprints` table lists them all, as `kind * MAX_CELLS + cell`, and is padded with NOWHERE.
"""

import numpy as np

from blokus_agents.search.kernels import MAX_CELLS, WORDS, Array, Record
from blokus_env.engine import (
    find_moves,
    inner,
    kernel,
    list_moves,
    new_moves,
    on_stack,
    random_below,
)

COVERED, BORDERED, TOUCHED, NOWHERE = (kind * MAX_CELLS for kind in range(4))
MAX_NEIGHBORS = 6

WEIGHTS = (
    "size",
    "takes_rival_corner",
    "crowds_rival_corner",
    "takes_contested",
    "takes_friend_corner",
    "takes_own_corner",
    "central",
    "borders_usable",
    "borders_private",
    "borders_corner",
    "new_corner",
    "new_corner_room",
    "new_corner_private",
    "shows_face",
    "hides_rival",
    "caps_column",
)
RULE = np.dtype(
    [
        *((name, "f4") for name in WEIGHTS),
        ("opening", "f4"),  # how many of a colour's pieces are drawn to the centre
        ("quick", "f4", (4,)),  # what `rate_quickly` pays for a marked cell of each kind
        ("closeness", "f4", (MAX_CELLS,)),  # to the centre
        ("neighbors", "i2", (MAX_CELLS, MAX_NEIGHBORS)),  # by an edge or a face, or -1
    ],
    align=True,
)

_RIVAL_CORNERS, _RIVAL_USABLE, _RIVAL_HELD, _FRIEND_CORNERS, _SIDE_HELD, _CORNERS = range(6)
_new_survey = on_stack(
    np.dtype([("sets", "u8", (6, WORDS)), ("worth", "f4", (NOWHERE + 1,))], align=True)
)
new_marks = on_stack(np.dtype([("sets", "u8", (4, WORDS))], align=True))


@inner
def has(sets: Array, row: int, cell: int) -> bool:
    return bool(sets[row, cell >> 6] >> np.uint64(cell & 63) & np.uint64(1))


@inner
def _is_rival(tables: Record, state: Record, color: int) -> bool:
    """Whether a colour scores against whoever is to move."""
    side = tables.color_side[color]
    return bool(side >= 0 and side != tables.player_side[max(state.player, 0)])


@inner
def _survey(tables: Record, state: Record, sets: Array) -> None:
    words = (tables.cells + 63) >> 6
    for row in range(len(sets)):
        for word in range(words):
            sets[row, word] = 0
    for color in range(tables.colors):
        rival = color != state.color and _is_rival(tables, state, color)
        for word in range(words):
            usable = np.uint64(0) if state.out[color] else state.usable[color, word]
            corners = usable & state.contact[color, word] & state.support[0, word]
            if rival:
                sets[_RIVAL_CORNERS, word] |= corners
                sets[_RIVAL_USABLE, word] |= usable
                sets[_RIVAL_HELD, word] |= state.held[color, word]
            elif color == state.color or tables.color_side[color] >= 0:
                sets[_CORNERS if color == state.color else _FRIEND_CORNERS, word] |= corners
                sets[_SIDE_HELD, word] |= state.held[color, word]


@inner
def _price_cell(tables: Record, rule: Record, state: Record, cell: int, survey: Record) -> None:
    """What covering, bordering and touching one usable cell are worth."""
    sets, color = survey.sets, state.color
    room, near_rival, open_above = 0, False, False
    for k in range(MAX_NEIGHBORS):
        other = rule.neighbors[cell, k]
        if other >= 0:
            room += has(state.usable, color, other)
            near_rival |= has(sets, _RIVAL_CORNERS, other)
            open_above |= other == cell + tables.area
    contested, corner = has(sets, _RIVAL_USABLE, cell), has(sets, _CORNERS, cell)
    early = max(0.0, 1.0 - state.placed[color] / rule.opening)

    covered = (
        rule.size
        + rule.takes_rival_corner * has(sets, _RIVAL_CORNERS, cell)
        + rule.crowds_rival_corner * (contested and near_rival)
        + rule.takes_contested * contested
        + rule.takes_friend_corner * has(sets, _FRIEND_CORNERS, cell)
        + rule.takes_own_corner * corner
        + rule.central * early * rule.closeness[cell]
    )
    if tables.stacked:
        covered += rule.caps_column * (not open_above)
        if cell < tables.area:
            covered += rule.shows_face
        elif has(state.support, 0, cell):
            covered += rule.shows_face * (not has(sets, _SIDE_HELD, cell - tables.area))
            covered += rule.hides_rival * has(sets, _RIVAL_HELD, cell - tables.area)
    survey.worth[COVERED + cell] = covered
    survey.worth[BORDERED + cell] = (
        rule.borders_usable + rule.borders_private * (not contested) + rule.borders_corner * corner
    )
    if not corner:
        survey.worth[TOUCHED + cell] = (
            rule.new_corner
            + rule.new_corner_room * room
            + rule.new_corner_private * (not contested and room > 0)
        )


@inner
def rate(
    tables: Record, rule: Record, footprints: Array, state: Record, actions: Array, out: Array
) -> None:
    """Write the rating of each of some legal actions of the colour to move."""
    survey = _new_survey()
    _survey(tables, state, survey.sets)
    survey.worth[NOWHERE] = 0
    for cell in range(tables.cells):
        survey.worth[COVERED + cell] = survey.worth[BORDERED + cell] = 0
        survey.worth[TOUCHED + cell] = 0
        if has(state.usable, state.color, cell):
            _price_cell(tables, rule, state, cell, survey)
    for index in range(len(actions)):
        action, total = np.uint64(actions[index]), np.float32(0)
        for k in range(footprints.shape[1]):
            total += survey.worth[footprints[action, k]]
        out[index] = total


@inner
def mark(tables: Record, state: Record, marks: Record) -> None:
    """Prepare for `rate_quickly`: mark rivals' corners, own corners and would-be corners."""
    words = (tables.cells + 63) >> 6
    for word in range(words):
        usable, contact = state.usable[state.color, word], state.contact[state.color, word]
        marks.sets[0, word] = 0
        marks.sets[1, word], marks.sets[2, word] = usable & contact, usable & ~contact
    for color in range(tables.colors):
        if color != state.color and not state.out[color] and _is_rival(tables, state, color):
            for word in range(words):
                corners = state.usable[color, word] & state.contact[color, word]
                marks.sets[0, word] |= corners & state.support[0, word]
    marks.sets[3, 0] = 0


@inner
def rate_quickly(
    tables: Record, rule: Record, footprints: Array, marks: Record, action: int
) -> float:
    """A rougher rating, for when only a few moves of a position need one."""
    shape = np.uint32(action) // np.uint32(tables.cells)
    total = np.float32(tables.piece_size[tables.shape_piece[shape]])
    for k in range(footprints.shape[1]):
        entry: Array = np.uint64(footprints[np.uint64(action), k])
        kind = entry // np.uint64(MAX_CELLS)
        marked = has(marks.sets, kind, entry - kind * np.uint64(MAX_CELLS))
        total += rule.quick[kind] * np.float32(marked)
    return total  # type: ignore[return-value]


@kernel
def best_rated(
    tables: Array,
    rule: Array,
    footprints: Array,
    game: Array,
    actions: Array,
    ratings: Array,
    noise: float,
    stream: Array,
) -> int:
    """The best legal move, after adding up to `noise` to each rating. The arrays are scratch."""
    moves = new_moves()
    found = find_moves(tables[0], game[0], game[0].color, moves)
    list_moves(tables[0], moves, actions, 0)
    rate(tables[0], rule[0], footprints, game[0], actions[:found], ratings)
    best = 0
    for index in range(found):
        ratings[index] += noise * random_below(stream, 0, 1024) / 1024
        if ratings[index] > ratings[best]:
            best = index
    return int(actions[best])
