"""Monte Carlo tree search with a move prior, playouts and RAVE.

A node is a run of EDGE records, and is described by the edge that leads to it. Edge 0 leads to the
root. Each edge holds results for the player who chooses it, so every player maximises its own.
"""

import math

import numpy as np

from blokus_agents.search.kernels import MAX_COLORS, MAX_PLIES, Array, Record
from blokus_agents.search.kernels.playouts import play_out, write_margins, write_results
from blokus_agents.search.kernels.rating import rate
from blokus_env.engine import (
    NOBODY,
    copy_record,
    find_moves,
    inner,
    kernel,
    list_moves,
    new_moves,
    new_state,
    on_stack,
    play,
    random_below,
)

EDGE = np.dtype(
    [
        ("action", "i4"),
        ("prior", "f4"),
        ("doubt", "f4"),  # how far below its node's mean the prior expects it to be
        ("visits", "i4"),
        ("mean", "f4"),
        ("later_visits", "f4"),  # RAVE: simulations in which the colour played it now or later
        ("later_mean", "f4"),
        ("first", "i4"),  # the edges of the node that it leads to
        ("children", "i4"),
        ("node_mean", "f4"),  # the mean result of whoever moves in that node
    ],
    align=True,
)
SEARCH = np.dtype(
    [
        ("exploration", "f8"),
        ("temperature", "f8"),  # of the prior
        ("cutoff", "f8"),  # a wide node drops moves whose logit is this far below the best
        ("doubt", "f8"),  # for each unit by which a move's logit is below the best
        ("trust", "f8"),  # the visits that the prior's expectation counts for
        ("rave", "f8"),  # the most visits that an edge's RAVE mean can count for
        ("margin_scale", "f8"),
        ("candidates", "i8"),  # for each move of a playout
        ("expand_after", "i8"),
        ("forced", "i8"),  # if not zero, the edge with which every simulation starts
        ("used", "i8"),  # edges
    ],
    align=True,
)
_NARROW = 24  # a node with no more moves than this keeps them all
_new_path = on_stack(
    np.dtype(
        [
            ("edges", "i4", (MAX_PLIES + 1,)),
            ("players", "i1", (MAX_PLIES + 1,)),  # who chose the edge after
            ("results", "f8", (MAX_COLORS,)),
        ],
        align=True,
    )
)


@inner
def _add_edges(
    search: Record, edges: Array, parent: int, actions: Array, ratings: Array, keep_all: bool
) -> None:
    best = ratings[0]
    for index in range(len(actions)):
        best = max(best, ratings[index])
    first, total = search.used, 0.0
    for index in range(len(actions)):
        logit = (ratings[index] - best) / search.temperature
        if keep_all or len(actions) <= _NARROW or logit > -search.cutoff:
            edge = edges[search.used]
            edge.action, edge.prior = actions[index], math.exp(logit)
            edge.doubt = -search.doubt * logit
            edge.visits = edge.children = 0
            edge.mean = edge.later_visits = edge.later_mean = edge.node_mean = 0
            total += edge.prior
            search.used += 1
    for index in range(first, search.used):
        edges[index].prior /= total
    edges[parent].first, edges[parent].children = first, search.used - first


@inner
def _select(search: Record, edges: Array, parent: int) -> int:
    """PUCT, on a mean that starts at the node's and leans on RAVE while visits are few."""
    node = edges[parent]
    reach = np.float32(search.exploration * math.sqrt(node.visits + 1))
    rave, trust, one = np.float32(search.rave), np.float32(search.trust), np.float32(1)
    best, best_score = node.first, np.float32(-np.inf)
    for index in range(node.first, node.first + node.children):
        edge = edges[index]
        visits = np.float32(edge.visits)
        later = edge.later_visits * rave / (edge.later_visits + rave + one)
        total = edge.mean * visits + edge.later_mean * later
        total += (node.node_mean - edge.doubt) * trust
        score = total / (visits + later + trust) + reach * edge.prior / (visits + one)
        if score > best_score:
            best, best_score = index, score
    return int(best)


@inner
def _back_up(edges: Array, path: Record, depth: int, end: Record, start: int, seen: Array) -> None:
    """Credit the path, and every sibling that its colour went on to play.

    `seen` is zero between calls. Here it holds one more than the ply of each entry of the log.
    """
    for ply in range(start, end.plies):
        seen[end.log[ply]] = ply + 1
    edges[0].visits += 1
    for level in range(depth + 1):
        node, player = edges[path.edges[level]], path.players[level]
        if player == NOBODY:
            if level < depth:
                edges[path.edges[level + 1]].visits += 1
            continue
        result = path.results[player]
        node.node_mean += (result - node.node_mean) / node.visits
        if level == depth:
            break
        edge = edges[path.edges[level + 1]]
        edge.visits += 1
        edge.mean += (result - edge.mean) / edge.visits
        now = start + level
        color = end.log[now] % MAX_COLORS
        for index in range(node.first, node.first + node.children):
            edge = edges[index]
            played = seen[np.uint64(edge.action * MAX_COLORS + color)]
            if played:
                weight = 1 - (played - 1 - now) / (end.plies - now)  # sooner says more
                edge.later_visits += weight
                edge.later_mean += weight * (result - edge.later_mean) / edge.later_visits
    for ply in range(start, end.plies):
        seen[end.log[ply]] = 0


@kernel
def simulate(
    tables: Array,
    rule: Array,
    footprints: Array,
    game: Array,
    settings: Array,
    edges: Array,
    actions: Array,
    ratings: Array,
    seen: Array,
    margins: Array,
    stream: Array,
    simulations: int,
) -> None:
    """Add simulations to a tree. Once `edges` is full, the tree stops growing.

    Unless `margins` is empty, the root keeps all its moves, and the mover's final margins are
    added up there for each.
    """
    rules, search = tables[0], settings[0]
    state, moves, path = new_state(), new_moves(), _new_path()
    for _ in range(simulations):
        copy_record(state, game[0])
        if edges[0].children == 0:
            find_moves(rules, state, state.color, moves)
        at = depth = 0
        while True:
            path.edges[depth], path.players[depth] = at, state.player
            chance = state.player == NOBODY
            if edges[at].children == 0:
                ripe = at == 0 or edges[at].visits >= search.expand_after
                if not ripe or moves.count == 0 or search.used + moves.count > len(edges):
                    break
                list_moves(rules, moves, actions, 0)
                rate(rules, rule[0], footprints, state, actions[: moves.count], ratings)
                keep_all = chance or (at == 0 and len(margins) > 0)
                _add_edges(search, edges, at, actions[: moves.count], ratings, keep_all)
            if chance:
                at = edges[at].first + random_below(stream, 0, edges[at].children)
            elif at == 0 and search.forced:
                at = search.forced
            else:
                at = _select(search, edges, at)
            play(rules, state, edges[at].action, moves)
            depth += 1
        play_out(rules, rule[0], footprints, state, moves, search.candidates, stream)
        if len(margins):
            write_margins(rules, state, path.results)
            margins[path.edges[1]] += path.results[path.players[0]]
        write_results(rules, state, search.margin_scale, path.results)
        _back_up(edges, path, depth, state, game[0].plies, seen)
