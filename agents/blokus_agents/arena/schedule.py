"""Which games a match consists of, and the seeds of each.

A *line-up* gives the entrant in each seat. A *pairing* is the line-ups in which some entrants
meet: a match has one, a round robin has one for each pair, and a cross-play table has one for
each line-up. A *block* plays each line-up of a pairing once, all from the same opening, and is the
unit of every statistic.
"""

from collections.abc import Sequence
from itertools import groupby, permutations, product
from typing import NamedTuple

import numpy as np

from blokus_env import Rules

Lineup = tuple[int, ...]
Pairing = Sequence[Lineup]


class Fixture(NamedTuple):
    """One game to be played."""

    pairing: int
    block: int
    seating: int
    lineup: Lineup
    stream: int
    """Pairings of one stream have the same seeds."""

    def role(self, seat: int) -> tuple[int, int]:
        """The entrant in a seat, and which copy of it. A table of one entrant has one in each."""
        return self.lineup[seat], seat if len(set(self.lineup)) == 1 else 0

    def chance(self, seed: int) -> np.random.Generator:
        """For the opening and a neutral colour. The games of a block get equal streams."""
        return np.random.default_rng(self._entropy(seed, 0, 0))

    def agent_seed(self, seed: int, seat: int) -> int:
        return int(self._entropy(seed, 1 + self.seating, seat).generate_state(1)[0]) >> 1

    def _entropy(self, seed: int, *purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(seed, spawn_key=(self.stream, self.block, *purpose))


def lineups(rules: Rules, listed: Lineup, fixed: bool = False) -> list[Lineup]:
    """Every different way to seat the entrants listed, or only the way in which they are."""
    sides, count = rules.seating.player_sides, rules.seating.num_sides
    if len(listed) == rules.num_players:
        return [listed] if fixed else list(dict.fromkeys(permutations(listed)))
    if len(listed) != 2:
        every = "" if rules.num_players == 2 else f"{rules.num_players} agents, or "
        raise ValueError(
            f"this game has {rules.num_players} players, so give {every}2 agents, not "
            f"{len(listed)}; `players` sets the number of seats, and `blokus rate` compares "
            "any number of agents"
        )
    by_side = (listed[0], *[listed[1]] * (count - 1))
    orders = [by_side] if fixed else dict.fromkeys(permutations(by_side))
    return [tuple(order[side] for side in sides) for order in orders]


def team_lineups(rules: Rules, listed: Lineup, fixed: bool = False) -> list[Lineup]:
    """The ways to seat the first two entrants as one team, and the last two as the other.

    The first team has side 0 in the first half of them, and in the only one if they are `fixed`.
    """
    sides = rules.seating.player_sides
    places = [(side, sides[:seat].count(side)) for seat, side in enumerate(sides)]
    first, second = (dict.fromkeys(permutations(team)) for team in (listed[:2], listed[2:]))
    by_side = [*product(first, second), *product(second, first)][: 1 if fixed else None]
    return [tuple(teams[side][member] for side, member in places) for teams in by_side]


def rotations(lineup: Lineup) -> list[Lineup]:
    """Each entrant in each seat once, with the same neighbours."""
    return [lineup[-shift:] + lineup[:-shift] for shift in range(len(lineup))]


def fixtures(pairings: Sequence[Pairing], games: int, same_seeds: bool = False) -> list[Fixture]:
    """At least `games` games for each pairing, in whole blocks."""
    return [
        Fixture(number, block, seating, lineup, 0 if same_seeds else number)
        for number, pairing in enumerate(pairings)
        for block in range(-(-games // len(pairing)))
        for seating, lineup in enumerate(pairing)
    ]


def batches(schedule: Sequence[Fixture], widths: Sequence[int]) -> list[list[Fixture]]:
    """The games that are played side by side, given how many each pairing can have at once.

    A network's output depends slightly on its batch, so this must not depend on the workers.
    """
    cut = []
    for pairing, group in groupby(schedule, lambda fixture: fixture.pairing):
        games, width = list(group), widths[pairing]
        cut += [games[start : start + width] for start in range(0, len(games), width)]
    return cut
