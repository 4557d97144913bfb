"""The verdict on one move, and which verdicts are marked."""

from collections.abc import Iterable
from typing import NamedTuple

from blokus_agents.lines import Line
from blokus_env import Rules

WORST = 3
"""How many of each player's moves are marked, at the most."""
LEAST_LOSS = 0.5
"""In points. A move that loses less is not marked, and gets no variation."""


class Verdict(NamedTuple):
    """An agent's view of a move that was played. Margins are the mover's, in points."""

    number: int
    """The move's place in the game, from 1."""
    color: int
    """The colour that moved."""
    player: int
    """The player who chose the move."""
    played: Line
    """The agent's line for the move."""
    choice: Line
    """What the agent would have played, which may be the same."""
    random: bool = False
    """Whether the record says that chance made the move. It is then never marked."""

    @property
    def loss(self) -> float:
        """The points by which the agent's choice is better, or zero."""
        return max(self.choice.margin - self.played.margin, 0.0)


def worst_moves(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The moves to mark, worst first: up to `WORST` for each player."""
    marked: list[Verdict] = []
    for verdict in sorted(verdicts, key=lambda verdict: -verdict.loss):
        room = sum(other.player == verdict.player for other in marked) < WORST
        if room and verdict.loss >= LEAST_LOSS and not verdict.random:
            marked.append(verdict)
    return marked


def to_first_side(rules: Rules, player: int) -> int:
    """What turns a player's margin into the first side's, where there are only two."""
    return -1 if rules.seating.num_sides == 2 and rules.seating.player_sides[player] else 1
