"""Tree search over an endgame's placements, with playouts that learn while it runs.

A playout draws each move in proportion to its placement's weight. The weight rises for a placement
after which playouts turned out better than after its alternatives. So the playouts come to follow
plans far longer than the tree is deep, such as a way to fit every remaining piece, or to stop one.

A node is a run of EDGE records, and is described by the edge that leads to it. Edge 0 leads to the
root. Each player maximises its own result: its margin and any bonus for winning, scaled to vary
about as much as a margin alone does.
"""

import math

import numpy as np

from blokus_agents.search.kernels import MAX_COLORS, MAX_PLIES, Array, Record
from blokus_agents.search.kernels.placements import (
    MAX_PIECES,
    MOST,
    ROOM,
    list_legal,
    new_position,
    place,
    restart,
)
from blokus_agents.search.kernels.playouts import best_and_share, write_margins
from blokus_env.engine import NOBODY, copy_record, inner, kernel, new_state, on_stack, random_below

_EXPLORATION = 6.0  # c_puct, in points
_POLICY_SHARE = np.float32(0.6)  # of the root's prior; the playouts' weights give the rest
_DOUBLING_BONUS = 24  # with this bonus for winning, results vary twice as much as margins
_TRUST = np.float32(2)  # the visits for which a move is taken to be as good as its node
_EXPAND_AFTER = 6
_POINTS_PER_LOGIT = np.float32(0.5)
_LARGEST_CHANGE = np.float32(2.5)  # of a logit
_DOUBT = np.float32(4)  # the tries for which a placement is taken to have no advantage
_RENEW_EVERY, _MEMORY, _USUAL_MEMORY = 32, 1000, 200  # in playouts
_STEPS = 1 << 23  # of a random fraction
_ONE = np.float32(1)

EDGE = np.dtype(
    [
        ("placement", "i4"),
        ("prior", "f4"),  # the network's, for the root's moves alone
        ("hint", "f4"),  # what the network's own search adds to such a move's mean
        ("visits", "i4"),
        ("mean", "f4"),  # the result of the player who chooses it
        ("margin", "f4"),  # that player's margin, in points
        ("first", "i4"),  # the edges of the node that it leads to
        ("children", "i4"),
        ("node_mean", "f4"),  # the mean result of whoever moves in that node
    ],
    align=True,
)
SEARCH = np.dtype(
    [
        ("logit", "f4", (ROOM,)),  # before any learning
        ("weight", "f4", (ROOM,)),
        # Their ratio is a placement's advantage: the slope of the result on its being drawn.
        ("covariance", "f4", (ROOM,)),
        ("variance", "f4", (ROOM,)),
        ("usual", "f4", (MAX_COLORS,)),  # each player's recent mean result
        ("offered", "u2", (MAX_PIECES * MOST,)),  # the legal placements at a playout's choices
        ("running", "f4", (MOST,)),  # the sum of the weights of those of one choice
        ("win_bonus", "f8"),
        ("forced", "i8"),  # if not zero, the edge with which every simulation starts
        ("used", "i8"),  # edges
        ("stream", "u8", (1,)),
    ],
    align=True,
)
_new_trace = on_stack(
    np.dtype(
        [
            ("edges", "i4", (MAX_PLIES + 1,)),
            ("choosers", "i1", (MAX_PLIES,)),  # who chose the edge after
            ("depth", "i8"),
            ("drawn", "i4", (MAX_PLIES,)),  # at each choice of the playout
            ("drawers", "i1", (MAX_PLIES,)),
            ("total", "f4", (MAX_PLIES,)),  # of the weights
            ("starts", "i4", (MAX_PLIES + 1,)),  # in `offered`
            ("choices", "i8"),
            ("margins", "f4", (MAX_COLORS,)),
            ("results", "f4", (MAX_COLORS,)),
        ],
        align=True,
    )
)


@inner
def _add_edges(search: Record, edges: Array, parent: int, count: int) -> None:
    edges[parent].first, edges[parent].children = search.used, count
    for index in range(count):
        edge = edges[search.used + index]
        edge.placement, edge.visits, edge.children = search.offered[index], 0, 0
        edge.prior = edge.hint = edge.mean = edge.margin = edge.node_mean = 0
    search.used += count


@kernel
def set_root(
    tables: Array, records: Array, game: Array, searches: Array, edges: Array, priors: Array
) -> None:
    """Start a tree, with `priors` for the legal moves in the order of their actions."""
    search, position = searches[0], new_position()
    restart(tables[0], records[0], position)
    count = list_legal(records[0], position, game[0].color, search.offered)
    search.used, edges[0].visits, edges[0].node_mean = 1, 0, 0
    _add_edges(search, edges, 0, count)
    for index in range(count):
        edges[1 + index].prior = priors[index]


@inner
def _select(search: Record, edges: Array, parent: int) -> int:
    """PUCT, with the playouts' weights as the prior."""
    node, total = edges[parent], np.float32(0)
    children = edges[node.first : node.first + node.children]
    for edge in children:
        total += search.weight[np.uint32(edge.placement)]
    reach = np.float32(_EXPLORATION * math.sqrt(node.visits + 1))
    by_policy = reach * _POLICY_SHARE * np.float32(parent == 0)
    by_weight, assumed = (reach - by_policy) / total, _TRUST * node.node_mean
    best, best_score = 0, np.float32(-np.inf)
    for index, edge in enumerate(children):
        visits = np.float32(edge.visits)
        bonus = by_weight * search.weight[np.uint32(edge.placement)] + by_policy * edge.prior
        mean = (edge.mean * visits + assumed) / (visits + _TRUST)
        score = mean + bonus / (visits + _ONE) + edge.hint
        if score > best_score:
            best, best_score = index, score
    return int(node.first + best)


@inner
def _draw(search: Record, trace: Record, offered: Array, player: int) -> int:
    """One of some legal placements. A player's choice is noted, to be learned from."""
    if player == NOBODY or len(offered) == 1:
        return int(offered[random_below(search.stream, 0, len(offered))])
    total, choice = np.float32(0), trace.choices
    for index in range(len(offered)):
        total += search.weight[offered[index]]
        search.running[index] = total
    wanted, passed = total * np.float32(random_below(search.stream, 0, _STEPS) / _STEPS), 0
    for index in range(len(offered) - 1):
        passed += search.running[index] <= wanted
    trace.drawn[choice], trace.drawers[choice], trace.total[choice] = offered[passed], player, total
    trace.starts[choice + 1] = trace.starts[choice] + len(offered)
    trace.choices += 1
    return int(offered[passed])


@inner
def _write_results(tables: Record, state: Record, win_bonus: float, trace: Record) -> None:
    best, share = best_and_share(tables, trace.margins, write_margins(tables, state, trace.margins))
    scale = _DOUBLING_BONUS / (_DOUBLING_BONUS + win_bonus)
    for player in range(tables.players):
        margin = trace.margins[player]
        trace.results[player] = scale * (margin + win_bonus * share * (margin == best))


@inner
def _back_up(edges: Array, trace: Record) -> None:
    edges[0].visits += 1
    for level in range(trace.depth):
        node, edge = edges[trace.edges[level]], edges[trace.edges[level + 1]]
        edge.visits += 1
        player = trace.choosers[level]
        if player != NOBODY:
            since_expanded = max(node.visits - _EXPAND_AFTER * (level > 0), 1)
            node.node_mean += (trace.results[player] - node.node_mean) / since_expanded
            edge.mean += (trace.results[player] - edge.mean) / edge.visits
            edge.margin += (trace.margins[player] - edge.margin) / edge.visits


@inner
def _learn(search: Record, trace: Record, players: int, playouts: int) -> None:
    for player in range(players):
        surprise = trace.results[player] - search.usual[player]
        search.usual[player] += surprise / min(playouts, _USUAL_MEMORY)
    for choice in range(trace.choices):
        player, per_weight = trace.drawers[choice], _ONE / trace.total[choice]
        surprise = trace.results[player] - search.usual[player]
        search.covariance[trace.drawn[choice]] += surprise
        for placement in search.offered[trace.starts[choice] : trace.starts[choice + 1]]:
            chance = search.weight[placement] * per_weight
            search.covariance[placement] -= surprise * chance
            search.variance[placement] += chance - chance * chance


@inner
def _renew_weights(search: Record, count: int) -> None:
    """Old playouts fade, since the other colours have learned something since."""
    kept = np.float32(1 - _RENEW_EVERY / _MEMORY)
    for index in range(count):
        if search.variance[index] > 0.01:  # most placements are hardly ever in question
            advantage = search.covariance[index] / (search.variance[index] + _DOUBT)
            change = min(max(advantage / _POINTS_PER_LOGIT, -_LARGEST_CHANGE), _LARGEST_CHANGE)
            search.weight[index] = math.exp(search.logit[index] + change)
            search.covariance[index] *= kept
            search.variance[index] *= kept


@kernel
def simulate(
    tables: Array,
    footprints: Array,
    records: Array,
    game: Array,
    searches: Array,
    edges: Array,
    playouts: int,
) -> None:
    """Add playouts to a tree. Once `edges` is full, the tree stops growing."""
    rules, placements, search = tables[0], records[0], searches[0]
    state, position, trace = new_state(), new_position(), _new_trace()
    for _ in range(playouts):
        copy_record(state, game[0])
        restart(rules, placements, position)
        at = trace.edges[0] = trace.depth = trace.starts[0] = trace.choices = 0
        while state.color != NOBODY:
            if edges[at].children == 0:
                if edges[at].visits < _EXPAND_AFTER or search.used + MOST > len(edges):
                    break
                count = list_legal(placements, position, state.color, search.offered)
                _add_edges(search, edges, at, count)
            if state.player == NOBODY:
                at = edges[at].first + random_below(search.stream, 0, edges[at].children)
            else:
                at = search.forced if search.forced and at == 0 else _select(search, edges, at)
            trace.choosers[trace.depth], trace.edges[trace.depth + 1] = state.player, at
            trace.depth += 1
            place(rules, footprints, placements, position, state, edges[at].placement)
        while state.color != NOBODY:
            room = search.offered[trace.starts[trace.choices] :]
            offered = room[: list_legal(placements, position, state.color, room)]
            drawn = _draw(search, trace, offered, state.player)
            place(rules, footprints, placements, position, state, drawn)
        _write_results(rules, state, search.win_bonus, trace)
        _back_up(edges, trace)
        _learn(search, trace, rules.players, edges[0].visits)
        if edges[0].visits % _RENEW_EVERY == 0:
            _renew_weights(search, 64 * int(placements.first_word[rules.colors]))
