"""The trees of a search that a network guides. Any number of them share one array of nodes.

`gather` walks down to new leaves and marks its paths as pending, which steers the next walks of the
same batch elsewhere. After the network has evaluated the leaves, `back_up` gives them their moves
and carries their values up. Values are in points, one for each player. Each player maximises its
utility: its value, plus `win_bonus` times its chance of winning.
"""

import math

import numpy as np

from blokus_agents.search.kernels import MAX_COLORS, Array, Record
from blokus_agents.search.kernels.playouts import write_margins, write_outcomes
from blokus_env.engine import (
    NOBODY,
    copy_record,
    inner,
    is_legal,
    kernel,
    new_moves,
    play,
    random_below,
    random_move,
)

WIDTH = 48
"""A node keeps this many of its likeliest moves."""
OUTCOMES = 6
"""A neutral colour's turn is stood in for by this many random ones."""
NONE = -1
_ONE = np.uint64(1)
_CERTAIN = 1e-3  # the `win_spread` of a finished game
WAITING, CHOICE, CHANCE, END = range(4)

NODE = np.dtype(
    [
        ("kind", "i4"),
        ("player", "i4"),
        ("parent", "i4"),
        ("slot", "i4"),  # among its parent's moves
        ("width", "i4"),
        ("visits", "i4"),
        ("totals", "f8", (MAX_COLORS,)),  # by player, over all visits
        ("utility", "f8"),  # of `player`, over all visits
        ("action", "i4", (WIDTH,)),  # in a CHANCE node, the seed of an outcome
        ("child", "i4", (WIDTH,)),
        ("prior", "f4", (WIDTH,)),
        ("tried", "f4", (WIDTH,)),
        ("pending", "f4", (WIDTH,)),
        ("mean", "f4", (WIDTH,)),  # the utility of `player`
    ],
    align=True,
)
POOL = np.dtype(
    [
        ("exploration", "f8"),
        ("softening", "f8"),
        ("caution", "f8"),
        ("pending_loss", "f8"),
        ("win_bonus", "f8"),
        ("win_spread", "f8"),
        ("win_points", "f8"),  # if not zero, values are outcomes with a win worth this much
        ("sides", "i8"),
        ("utilities", "f4", (MAX_COLORS,)),  # by player, of the visit that is being counted
        ("used", "i8"),  # nodes
        ("stream", "u8", (1,)),
    ],
    align=True,
)


@inner
def _new_node(pool: Record, nodes: Array, parent: int, slot: int, state: Record) -> int:
    node = nodes[pool.used]
    node.kind = END if state.color == NOBODY else CHANCE if state.player == NOBODY else WAITING
    node.player, node.parent, node.slot = state.player, parent, slot
    node.width = OUTCOMES if node.kind == CHANCE else 0
    node.visits, node.utility = 0, 0.0
    for player in range(MAX_COLORS):
        node.totals[player] = 0
    for k in range(WIDTH):
        node.child[k] = NONE
        node.prior[k] = node.tried[k] = node.pending[k] = node.mean[k] = 0
    for k in range(node.width):
        node.action[k] = random_below(pool.stream, 0, 1 << 23)
    pool.used += 1
    return int(pool.used - 1)


@inner
def _select(pool: Record, node: Record) -> int:
    """PUCT. An untried move is taken to be a little worse than its node."""
    walks, explored = 1.0, 0.0
    for k in range(node.width):
        walks += node.tried[k] + node.pending[k]
        explored += node.prior[k] * (node.tried[k] > 0)
    if node.kind == CHANCE:
        return int(walks - 1) % OUTCOMES
    untried = node.utility / node.visits - pool.caution * math.sqrt(explored)
    reach = pool.exploration * math.sqrt(walks)
    best, best_score = 0, -np.inf
    for k in range(node.width):
        mean = node.mean[k] if node.tried[k] else untried
        bonus = reach * node.prior[k] - pool.pending_loss * node.pending[k]
        score = mean + bonus / (1 + node.tried[k] + node.pending[k])
        if score > best_score:
            best, best_score = k, score
    return best


@inner
def _set_utilities(pool: Record, values: Array, spread: float) -> None:
    """The chances of winning are a softmax of the sides' expected scores over `spread`."""
    players, best, total = len(values), values[0], 0.0
    if not pool.win_bonus or pool.win_points:
        for player in range(players):
            pool.utilities[player] = values[player]
        return
    per_point = (pool.sides - 1) / (pool.sides * spread)  # margins lie further apart than scores
    for value in values:
        best = max(best, value)
    for value in values:
        total += math.exp((value - best) * per_point) * pool.sides / players
    for player in range(players):
        chance = math.exp((values[player] - best) * per_point) / total
        pool.utilities[player] = values[player] + pool.win_bonus * chance


@inner
def _count_visit(pool: Record, nodes: Array, at: int, values: Array) -> None:
    """Count a visit from a node to its root, along a path that was pending."""
    _set_utilities(pool, values, _CERTAIN if nodes[at].kind == END else pool.win_spread)
    while True:
        node = nodes[at]
        node.visits += 1
        for player in range(len(values)):
            node.totals[player] += values[player]
        if node.kind == CHOICE:
            node.utility += pool.utilities[node.player]
        if node.parent == NONE:
            return
        at, slot, parent = node.parent, node.slot, nodes[node.parent]
        parent.pending[slot] -= 1
        parent.tried[slot] += 1
        if parent.kind == CHOICE:
            surprise = pool.utilities[parent.player] - parent.mean[slot]
            parent.mean[slot] += surprise / parent.tried[slot]


@kernel
def set_roots(pools: Array, nodes: Array, states: Array) -> None:
    """Start again, with node i as the WAITING root for `states[i]`."""
    pools[0].used = 0
    for index in range(len(states)):
        _new_node(pools[0], nodes, NONE, 0, states[index])


@kernel
def gather(
    tables: Array,
    pools: Array,
    nodes: Array,
    states: Array,
    roots: Array,
    slots: Array,
    leaves: Array,
    leaf_states: Array,
    margins: Array,
) -> tuple[int, int]:
    """Walk down once from each of `roots`, starting with its move in `slots` unless that is NONE.

    `nodes` needs room for two more for each walk. Returns the number of `leaves`, and the number of
    walks that reached the end of the game, which are counted at once. Any other walk met a leaf
    that was already waiting, and is forgotten. If the evaluator has offered an illegal action, the
    result is NONE and that action.
    """
    rules, pool, moves = tables[0], pools[0], new_moves()
    found = ended = repeats = 0
    for walk in range(len(roots)):
        at, slot, state = roots[walk], slots[walk], leaf_states[found]
        copy_record(state, states[at])
        known = pool.used
        while nodes[at].kind == CHOICE or nodes[at].kind == CHANCE:
            node = nodes[at]
            slot = _select(pool, node) if slot == NONE else slot
            node.pending[slot] += 1
            if node.kind == CHOICE:
                action = int(node.action[slot])
                if node.child[slot] == NONE and not is_legal(rules, state, state.color, action):
                    return NONE, action
                play(rules, state, action, moves)
            else:
                state.random[0] = node.action[slot]
                while state.player == NOBODY and state.color != NOBODY:
                    play(rules, state, random_move(rules, moves, state.random, 0), moves)
            if node.child[slot] == NONE:
                node.child[slot] = _new_node(pool, nodes, at, slot, state)
            at, slot = node.child[slot], NONE
        if nodes[at].kind == END:
            if pool.win_points:
                write_outcomes(rules, state, pool.win_points, margins)
            else:
                write_margins(rules, state, margins)
            _count_visit(pool, nodes, at, margins)
            ended += 1
        elif at >= known:
            leaves[found] = at
            found += 1
        else:
            repeats += 1
            leaves[len(roots) - repeats] = at
    for index in range(len(roots) - repeats, len(roots)):
        node = nodes[leaves[index]]
        while node.parent != NONE:
            nodes[node.parent].pending[node.slot] -= 1
            node = nodes[node.parent]
    return found, ended


@inner
def _keep_best(node: Record, ranks: Array, start: int, stop: int) -> None:
    """Leave the highest ranks in `node.prior`, in falling order, and their indices in `action`."""
    width, best, indices = 0, node.prior, node.action
    for index in range(start, stop):
        rank = ranks[index]
        if width == WIDTH and rank <= best[WIDTH - 1]:
            continue
        k = np.uint64(min(width, WIDTH - 1))
        width = min(width + 1, WIDTH)
        while k and best[k - _ONE] < rank:  # unsigned, or each step would test for a wrap-around
            best[k], indices[k] = best[k - _ONE], indices[k - _ONE]
            k -= _ONE
        best[k], indices[k] = rank, index
    node.width = width


@kernel
def back_up(
    pools: Array,
    nodes: Array,
    leaves: Array,
    actions: Array,
    offsets: Array,
    log_probs: Array,
    ranks: Array,
    values: Array,
) -> None:
    """Take in the network's view of some leaves. Each keeps the moves of the highest `ranks`."""
    for index in range(len(leaves)):
        node = nodes[leaves[index]]
        _keep_best(node, ranks, offsets[index], offsets[index + 1])
        total = 1e-30
        for k in range(node.width):
            node.prior[k] = math.exp(log_probs[node.action[k]] / pools[0].softening)
            node.action[k] = actions[node.action[k]]
            total += node.prior[k]
        for k in range(node.width):
            node.prior[k] /= total
        node.kind = CHOICE
        _count_visit(pools[0], nodes, leaves[index], values[index])


@kernel
def copy_subtree(nodes: Array, root: int, target: Array) -> int:
    """Copy the tree below a node to the start of another array, and return its size."""
    copy_record(target[0], nodes[root])
    target[0].parent = NONE
    at, used = 0, 1
    while at < used:
        for k in range(target[at].width):
            if target[at].child[k] != NONE:
                copy_record(target[used], nodes[target[at].child[k]])
                target[used].parent, target[at].child[k] = at, used
                used += 1
        at += 1
    return used
