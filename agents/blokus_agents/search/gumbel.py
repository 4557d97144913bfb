"""Gumbel root search, which improves on a policy even with a handful of simulations.

It follows "Policy improvement by planning with Gumbel" (Danihelka and others, 2022) at the root.
Values are in points, so they are scaled by a constant instead of being normalised. Below the root,
the trees use PUCT.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_agents.search.forest import Forest


class Decisions(NamedTuple):
    """One row for each game."""

    actions: NDArray[np.int32]
    """The move to play, which is in effect a sample from the improved policy."""
    places: NDArray[np.int64]
    """(games, candidates): where the searched moves are among the legal ones, and then -1."""
    policy: NDArray[np.float32]
    """Their probabilities in the improved policy. What is left over belongs to the other moves."""
    values: NDArray[np.float32]
    """(games, players): the expected margins under that policy."""


def halving_schedule(simulations: int, candidates: int) -> list[int]:
    """How many of the best candidates get a simulation in each pass. It adds up to the budget."""
    passes: list[int] = []
    alive = candidates
    for phases_left in range((candidates - 1).bit_length(), 1, -1):
        left = simulations - sum(passes)
        passes += [alive] * min(max(left // (phases_left * alive), 1), left // alive)
        alive = -(-alive // 2)
    whole, rest = divmod(simulations - sum(passes), alive)
    return passes + [alive] * whole + [rest] * (rest > 0)


def gumbel_search(
    forest: Forest,
    states: NDArray[np.void],
    generator: np.random.Generator,
    simulations: int,
    candidates: int,
    value_scale: float,
) -> Decisions:
    """Search some positions at once. Each pass of the schedule is one batch for the network.

    Args:
        states: In each, a player is to move.
        simulations: For each position. At least `candidates`.
        candidates: How many moves are sampled from the policy, without replacement.
        value_scale: What a point of margin adds to a move's logit.
    """
    evaluation = forest.evaluator.evaluate(states)
    offsets, games = evaluation.legal_offsets, np.arange(len(states))
    ranks = evaluation.log_probs + generator.gumbel(size=len(evaluation.log_probs))
    forest.set_roots(states, evaluation, ranks)

    counts = np.diff(offsets)
    real = np.arange(candidates) < counts[:, None]
    actions = forest.roots["action"][:, :candidates].astype(np.int64)
    # With the game's number in the high bits, the flat list of legal actions is sorted.
    keys = evaluation.legal_actions + (np.repeat(games, counts) << 32)
    found = np.searchsorted(keys, np.where(real, actions, 0) + (games[:, None] << 32))

    def scores(alive: NDArray[np.bool_]) -> NDArray[Any]:
        means = forest.roots["mean"][:, :candidates]
        return np.where(alive, ranks[found] + value_scale * means, -np.inf)

    alive = real
    for number, kept in enumerate(halving_schedule(simulations, candidates)):
        visited = alive & (np.argsort(np.argsort(-scores(alive), 1), 1) < kept)
        alive = visited if kept > 1 else alive  # one spare simulation must not settle the choice
        needed = (counts > 1) | (number == 0)  # a forced move needs only its value
        forest.grow(*np.nonzero(visited & needed[:, None]))
    chosen = actions[games, scores(alive).argmax(1)].astype(np.int32)

    prior = np.where(real, np.exp(evaluation.log_probs[found].astype(np.float64)), 0)
    own_values = evaluation.values[games, states["player"]]
    policy = _improved(prior, forest.roots, own_values, value_scale, counts > candidates)
    shares = policy / policy.sum(1, keepdims=True)
    values = np.einsum("gc,gcp->gp", shares, forest.move_values(candidates))
    places = np.where(real, found - offsets[:-1, None], -1)
    return Decisions(chosen, places, policy.astype(np.float32), values.astype(np.float32))


def _improved(
    prior: NDArray[np.float64],
    roots: NDArray[np.void],
    own_values: NDArray[Any],
    value_scale: float,
    has_others: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """softmax(logits + scaled values), where a move that was not searched has the mean value."""
    means, tried = (roots[name][:, : prior.shape[1]] for name in ("mean", "tried"))
    searched, visits = prior.sum(1), tried.sum(1)
    mixed = (own_values + visits * (prior * means).sum(1) / searched) / (1 + visits)
    priors = np.column_stack([prior, np.maximum(1 - searched, 0) * has_others])
    gains = np.where(priors > 0, value_scale * np.column_stack([means, mixed]), -np.inf)
    weights = priors * np.exp(gains - gains.max(1, keepdims=True))
    policy: NDArray[np.float64] = weights[:, :-1] / weights.sum(1, keepdims=True)
    return policy
