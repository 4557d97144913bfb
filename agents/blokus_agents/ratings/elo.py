"""Ratings on the Elo scale, from the rows of any matches."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Group, RenderableType

from blokus_agents.arena import tables
from blokus_agents.arena.intervals import Estimate, Z
from blokus_agents.arena.results import FORMAT_VERSION, MatchResult
from blokus_agents.ratings.likelihood import Fit, Outcome
from blokus_agents.ratings.outcomes import read_outcomes
from blokus_env.rules import checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ELO = 400 / math.log(10)
_WIDEST_CROSS_TABLE = 12


class Ratings(tables.Report, Mapping[str, Estimate]):
    """Each agent's rating and 95% interval by name, best first. `print` it for the tables.

    `fit_ratings` builds it, from the agents' `names`, the games' `outcomes` and its `anchor`.

    Attributes:
        reference: The agents whose mean rating is zero.
        cross_table: `cross_table[a][b]` is a's part of the wins that went to a or b when they met.
        match: The games, if they are those of one match or round robin.
    """

    def __init__(
        self,
        names: Sequence[str],
        outcomes: Sequence[Outcome],
        anchor: str | None,
        match: MatchResult | None,
    ) -> None:
        fit = Fit(outcomes, len(names))
        wins = _wins(outcomes, len(names))
        chained = _chains(wins > 0)
        if anchor is None:
            reference = _main_group(chained, fit.strengths)
        else:
            reference = np.array(names) == checks.one_of("anchor", anchor, names)
        contrasts = np.eye(len(names)) - reference / reference.sum()
        values, halves = ELO * contrasts @ fit.strengths, ELO * Z * fit.standard_errors(contrasts)
        lows = np.where(chained[:, reference].any(1), values - halves, -np.inf)
        highs = np.where(chained[reference].any(0), values + halves, np.inf)

        order = np.argsort(-values, kind="stable")
        self._estimates = {
            names[i]: Estimate(float(values[i]), float(lows[i]), float(highs[i])) for i in order
        }
        self.reference: list[str] = [names[i] for i in order if reference[i]]
        met = wins + wins.T
        self.cross_table = {
            names[a]: {names[b]: float(wins[a, b] / met[a, b]) for b in order if met[a, b]}
            for a in order
        }
        self.match = match
        self._games = Counter(names[a] for o in outcomes for a in set().union(*o.sides))

    def __getitem__(self, name: str) -> Estimate:
        return self._estimates[name]

    def __iter__(self) -> Any:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    def to_dict(self) -> dict[str, Any]:
        """What `blokus rate --json` prints."""
        return {
            "format": "blokus-ratings",
            "version": FORMAT_VERSION,
            "ratings": [
                {"name": name, "rating": rating.to_dict(), "games": self._games[name]}
                for name, rating in self.items()
            ],
            "reference": self.reference,
            "cross_table": self.cross_table,
            "match": self.match and self.match.to_dict(),
        }

    def plot(self) -> "Figure":
        """The ratings and their intervals. Needs the `plots` extra."""
        from blokus_agents.ratings import plots

        return plots.ratings(self, self._zero())

    def plot_cross_table(self) -> "Figure":
        """The cross table, as a picture. Needs the `plots` extra."""
        from blokus_agents.ratings import plots

        return plots.cross_table(self.cross_table)

    def _zero(self) -> str:
        if len(self.reference) == len(self):
            return "the mean of all"
        if len(self.reference) == 1:
            return self.reference[0]
        return f"the mean of the {len(self.reference)} agents that have traded wins"

    def __rich__(self) -> Group:
        opponents = list(self) if len(self) <= _WIDEST_CROSS_TABLE else []
        rows = []
        for rank, (name, rating) in enumerate(self.items(), 1):
            shares = self.cross_table[name]
            cross = [f"{shares[other]:.0%}" if other in shares else "" for other in opponents]
            elo = tables.interval(rating.to_dict(), "+.0f")
            rows.append([f"{rank} {name}", elo, str(self._games[name]), *cross])
        headings = ["Agent", "Elo (95%)", "Games", *(f"v {n + 1}" for n in range(len(opponents)))]
        parts: list[RenderableType] = [tables.table(headings, rows)]
        parts.append(tables.text(f"Zero is {self._zero()}."))
        if not all(map(math.isfinite, np.ravel(list(self.values())))):
            parts.append(tables.text("An infinite bound comes from perfect scores."))
        if self.match:
            summary = self.match.to_dict()
            parts = [tables.match_title(summary), *parts, *tables.footnotes(summary)]
        return Group(*parts)


def fit_ratings(*matches: Any, anchor: str | None = None) -> Ratings:
    """Rate all the agents in some matches. Games that are given twice count once.

    Agents of the same name are the same agent, unless the results show other weights, another
    temperature, search or engine. Those are rated apart, with a warning. Rows do not show these.

    Args:
        *matches: Results of `play_match`, or rows like theirs, as dicts or a DataFrame. A row
            needs `game`, `agent` and `win_share`. With `side`, rows can be team-mates, with
            `block`, games can be paired, and with `digest`, repeats are known.
        anchor: The agent whose rating is zero. By default that is the mean of all agents, or,
            if perfect scores cut some off, of the largest group that remains.
    """
    names, outcomes = read_outcomes(matches)
    if len(names) < 2:
        raise ValueError("ratings need games between at least two agents")
    only = matches[0] if len(matches) == 1 and isinstance(matches[0], MatchResult) else None
    return Ratings(names, outcomes, anchor, only)


def _wins(outcomes: Iterable[Outcome], agents: int) -> NDArray[np.float64]:
    """For each pair, the first one's wins in games against the second."""
    wins = np.zeros((agents, agents))
    for sides, shares, *_ in outcomes:
        won: dict[int, float] = defaultdict(float)
        for members, share in zip(sides, shares, strict=True):
            for agent in set(members):
                won[agent] += share
        for agent, other in {(a, b) for x, y in permutations(sides, 2) for a in x for b in y}:
            wins[agent, other] += won[agent] * (agent != other)
    return wins


def _chains(beat: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether a chain of wins leads from one agent to another. Only that limits their gap."""
    from scipy.sparse.csgraph import shortest_path

    return np.asarray(np.isfinite(shortest_path(beat, unweighted=True)))


def _main_group(chained: NDArray[np.bool_], strengths: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The largest group with chains both ways; among equals, the one nearest the middle."""
    groups = chained & chained.T
    distances = np.abs(strengths - np.median(strengths)).round(3)
    return np.asarray(groups[np.lexsort((strengths, distances, -groups.sum(1)))[0]])
