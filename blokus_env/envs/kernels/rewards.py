"""The compiled twin of `rewards.outcome` and `rewards.margin`, for a batch.

Threads cannot share this part of a step, and NumPy's dozen calls would be a twentieth of it.
"""

from blokus_env.engine.compiler import kernel
from blokus_env.engine.layout import Array


@kernel
def pay_at_end(reports: Array, sides: int, by_margin: bool, rewards: Array) -> None:
    """Fill the rows of the games that have just ended. The first players are on one side each."""
    for index in range(len(reports)):
        if not (reports[index].moved and reports[index].terminated):
            continue
        scores, total, leaders = reports[index].after, 0.0, 0
        best = scores[0]
        for side in range(sides):
            total += scores[side]
            best = scores[side] if scores[side] > best else best
        for side in range(sides):
            leaders += scores[side] == best
        for player in range(rewards.shape[1]):
            own = scores[player]
            if by_margin:
                rewards[index, player] = own - (total - own) / (sides - 1)
            else:
                rewards[index, player] = ((own == best) / leaders * sides - 1) / (sides - 1)
