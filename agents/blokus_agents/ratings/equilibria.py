"""Symmetric equilibria of a game in which every seat chooses among the same agents.

`payoffs[i, j, k, ...]` is what agent i gets, over all seats, at a table with j, k and so on.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
TOLERANCE = 1e-7
"""The regret, as a share of the payoffs' range, up to which a mixture is an equilibrium."""
_RANDOM_STARTS = 300


def symmetrized(by_seat: Floats) -> Floats:
    """The payoffs of a table (agents, ..., agents, seats), when the seats are dealt at random."""
    seats = by_seat.shape[-1]
    orders = list(permutations(range(seats)))
    return np.asarray(sum(by_seat[..., o[0]].transpose(o) for o in orders) / len(orders))


def against(payoffs: Floats, weights: Floats) -> Floats:
    """(agents, agents): what each gets beside each, when any further seats draw by `weights`."""
    while payoffs.ndim > 2:
        payoffs = payoffs @ weights
    return payoffs


def regret(payoffs: Floats, weights: Floats) -> float:
    each = against(payoffs, weights) @ weights
    return max(float(each.max() - weights @ each), 0.0)


def equilibrium(payoffs: Floats) -> Floats:
    """A mixture that no agent beats or, if none is found, the one with the least regret.

    One always exists. With two seats and zero sums the search is a linear programme. With more it
    has local minima, so it starts again until the regret is zero.
    """
    scaled = payoffs / (np.ptp(payoffs) or 1)
    best, least = np.empty(0), np.inf
    for start in _starts(len(payoffs)):
        weights = _descend(scaled, start)
        if (found := regret(scaled, weights)) < least:
            best, least = weights, found
        if least <= TOLERANCE:
            break
    return best


def _starts(agents: int) -> Iterator[Floats]:
    yield np.full(agents, 1 / agents)
    yield from np.eye(agents)
    yield from np.random.default_rng(0).dirichlet(np.full(agents, 0.5), _RANDOM_STARTS)


def _descend(payoffs: Floats, start: Floats) -> Floats:
    """Minimise a bound on what any agent gets, less what the mixture gets. The bound is last."""
    from scipy.optimize import minimize

    agents, others = len(start), payoffs.ndim - 1

    def gap(x: Floats) -> tuple[float, Floats]:
        weights, pairs = x[:-1], against(payoffs, x[:-1])
        slopes = pairs @ weights + others * weights @ pairs
        return x[-1] - weights @ pairs @ weights, np.append(-slopes, 1)

    bounded = {
        "type": "ineq",
        "fun": lambda x: x[-1] - against(payoffs, x[:-1]) @ x[:-1],
        "jac": lambda x: np.column_stack([-others * against(payoffs, x[:-1]), np.ones(agents)]),
    }
    whole = {
        "type": "eq",
        "fun": lambda x: x[:-1].sum() - 1,
        "jac": lambda _: np.append(np.ones(agents), 0),
    }
    found = minimize(
        gap,
        np.append(start, (against(payoffs, start) @ start).max()),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * agents + [(None, None)],
        constraints=[bounded, whole],
        options={"ftol": 1e-14, "maxiter": 200},
    )
    weights = np.where(found.x[:-1] > 1e-9, found.x[:-1], 0.0)
    return weights / weights.sum() if weights.any() else start
