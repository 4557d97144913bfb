"""Every line-up of some agents: the payoff table of a population, and its equilibrium."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group

from blokus_agents import factories
from blokus_agents.arena import MatchResult, tables
from blokus_agents.arena.entrants import Agents, Entrant, choose_rules, distinct, named
from blokus_agents.arena.intervals import Estimate, mean_interval, share_interval
from blokus_agents.arena.match import play_pairings
from blokus_agents.arena.options import entrants_for, split_options, takes_match_options
from blokus_agents.arena.results import as_json, save_rows, save_text
from blokus_agents.ratings import equilibria
from blokus_agents.ratings.equilibria import Floats
from blokus_env import Rules
from blokus_env.rules import VariantLike, checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
MAX_GAMES = 1_000_000  # whose results take about 5 GB


@takes_match_options
def cross_play(
    agents: Agents,
    variant: VariantLike | Rules | None = None,
    *,
    games: int = 8,
    opening: int | None = None,
    **options: Any,
) -> "CrossPlay":
    """Play every way to fill the seats with some agents, each any number of times.

    A line-up's games are those of `play_match` with `fixed_seats`, so all share their openings.
    If `out` holds the table of some of these agents, only the other line-ups are played.

    Args:
        agents: Specs, factories or agent objects, as a list or by name.
        variant: By default the game that the first weights were trained on, or else Classic.
        games: For each line-up. There can be a million in all.
        opening: As for `play_match`.
        **options: The game options, and the [match options][blokus_agents.arena.MatchOptions].
    """
    plan, options = split_options(options)
    entrants, _ = distinct(entrants_for(plan, agents))
    if not entrants:
        raise ValueError("a table needs one or more agents")
    rules = choose_rules(entrants, variant, options)
    games = checks.integer("games", games, 1)
    count, seats = len(entrants), rules.num_players
    if (total := games * count**seats) > MAX_GAMES:
        raise ValueError(
            f"{count} agents in {seats} seats make {count**seats:,} line-ups, and with "
            f"games={games} that is {total:,} games, where a table can have {MAX_GAMES:,}; "
            "give fewer agents or fewer games, or rate them in pairs with `blokus rate`"
        )
    pairings = [[lineup] for lineup in product(range(count), repeat=seats)]
    match = play_pairings(rules, entrants, pairings, games, opening, plan, table=True)
    table = CrossPlay(match, [_key(entrant) for entrant in entrants])
    if plan.out is not None:
        save_text(Path(plan.out, "crossplay.json"), as_json(table.to_dict()))
        table.save_csv(Path(plan.out, "crossplay.csv"))
    return table


def _key(entrant: Entrant) -> str:
    """Its name, which carries the agent along unless it is a spec, as `opponents` needs."""
    source = entrant.source
    if isinstance(source, factories.Named):
        return named(entrant.name, source.target)
    if entrant.name == entrant.spec:
        return entrant.name
    return named(entrant.name, entrant.spec or source)


class CrossPlay(tables.Report):
    """The payoff table of a population. `print` it for a summary.

    `cross_play` builds it, from its `match` and the agents' `names`.

    Attributes:
        match: Every game.
        names: The agents, in the order of each axis.
        margins: (agents, ..., agents, seats): by the agent in each seat, each seat's mean margin.
        win_shares: The same for win shares.
        margin_intervals: The same with a last axis of 2, for the bounds of a 95% interval.
        win_share_intervals: Those of the win shares.
    """

    def __init__(self, match: MatchResult, names: Sequence[str]) -> None:
        self.match, self.names = match, list(names)
        seats, rows = match.rules.num_players, match.rows()
        shape = (*[len(self.names)] * seats, -1, seats)
        self._games = {
            key: np.moveaxis(np.reshape([row[key] for row in rows], shape), -2, 0)
            for key in ("margin", "win_share", "digest")
        }
        """Each is (games of a line-up, agents, ..., agents, seats)."""
        self.margins: Floats = self._games["margin"].mean(0)
        self.win_shares: Floats = self._games["win_share"].mean(0)
        self.margin_intervals = np.empty((*self.margins.shape, 2))
        self.win_share_intervals = np.empty((*self.margins.shape, 2))
        for cell in np.ndindex(self.margins.shape):
            margins, shares, digests = (own[:, *cell].tolist() for own in self._games.values())
            self.margin_intervals[cell] = mean_interval(margins, len(set(digests)))[1:]
            self.win_share_intervals[cell] = share_interval(shares, 1, len(set(digests)))[1:]

    @property
    def partners(self) -> Floats | None:
        """(agents, agents): each pair of team-mates' mean margin, or None without teams."""
        return self._by_pair(self.margins)

    def _by_pair(self, by_seat: Floats) -> Floats | None:
        sides = self.match.rules.seating.player_sides
        mates = [(a, b) for a, b in np.argwhere(np.equal.outer(sides, sides)) if a != b]
        pairs = [np.moveaxis(by_seat[..., a], (a, b), (0, 1)).mean((2, 3)) for a, b in mates]
        return np.mean(pairs, 0) if pairs else None

    def meta_strategy(self) -> dict[str, float]:
        """By name, weights for which no agent gains margin at a table whose seats draw by them.

        This is a symmetric equilibrium, with the seats dealt at random. A game may have several.
        It can be a config's `opponents`, with `opponent_draw="seat"`.
        """
        payoffs = equilibria.symmetrized(self.margins)
        weights = equilibria.equilibrium(payoffs)
        if (left := equilibria.regret(payoffs, weights)) > equilibria.TOLERANCE * np.ptp(payoffs):
            checks.warn(f"no exact equilibrium was found: the best has a regret of {left:.3g}")
        return dict(zip(self.names, weights.tolist(), strict=True))

    def regret(self, weights: Mapping[Any, float]) -> float:
        """What the best single agent would gain by leaving a mixture, in points.

        Args:
            weights: By name. They need not add up to one, and an agent that is left out has zero.
        """
        return equilibria.regret(equilibria.symmetrized(self.margins), self._mixture(weights))

    def gains(self, weights: Mapping[Any, float]) -> dict[str, Estimate]:
        """By name, each agent's margin when all other seats draw by `weights`, with its interval.

        The line-ups share their openings, so an opening is the unit of the interval.
        """
        mixture, by_opening = self._mixture(weights), []
        for margins in self._games["margin"]:
            payoffs = equilibria.symmetrized(margins)
            by_opening.append(equilibria.against(payoffs, mixture) @ mixture)
        count = len({digests.tobytes() for digests in self._games["digest"]})
        estimates = (mean_interval(own.tolist(), count) for own in np.transpose(by_opening))
        return dict(zip(self.names, estimates, strict=True))

    def _mixture(self, weights: Mapping[Any, float]) -> Floats:
        if not isinstance(weights, Mapping):
            raise ValueError(f"give weights by name, as in {{{self.names[0]!r}: 1}}")
        given = {os.fspath(n) if isinstance(n, os.PathLike) else n: w for n, w in weights.items()}
        checks.known_names("agent", given, self.names)
        mixture = np.array([given.get(name, 0) for name in self.names], np.float64)
        if not (mixture >= 0).all() or not 0 < mixture.sum() < math.inf:
            raise ValueError(f"weights must be finite, not negative and not all zero: {given}")
        return np.asarray(mixture / mixture.sum())

    def _estimates(self, cell: tuple[int, ...]) -> dict[str, Estimate]:
        return {
            "margin": Estimate(self.margins[cell].item(), *self.margin_intervals[cell].tolist()),
            "win_share": Estimate(
                self.win_shares[cell].item(), *self.win_share_intervals[cell].tolist()
            ),
        }

    def rows(self) -> list[dict[str, Any]]:
        """One for each line-up and seat. `pandas.DataFrame(table.rows())` is the table."""
        rows = []
        for cell in np.ndindex(self.margins.shape):
            *lineup, seat = cell
            names = [str(self.names[agent]) for agent in lineup]
            row: dict[str, Any] = {f"seat_{k}": name for k, name in enumerate(names)}
            row |= {"seat": seat, "agent": names[seat], "games": len(self._games["margin"])}
            for key, (value, low, high) in self._estimates(cell).items():
                row |= {key: value, f"{key}_low": low, f"{key}_high": high}
            rows.append(row)
        return rows

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `rows` to `path`. Text that a spreadsheet would run gets a leading `'`."""
        save_rows(path, self.rows())

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`. It holds no times, so that two runs give equal results."""
        summary, weights, partners = self.match.to_dict(), self.meta_strategy(), self.partners
        lineups = []
        for lineup in np.ndindex(self.margins.shape[:-1]):
            seats = (self._estimates((*lineup, seat)) for seat in range(len(lineup)))
            estimates = [{key: own.to_dict() for key, own in seat.items()} for seat in seats]
            lineups.append({"agents": [self.names[a] for a in lineup], "seats": estimates})
        about = ("name", "spec", "weight_hash", "engine", "temperature")
        kept = (
            "versions",
            "devices",
            "options",
            "seed",
            "opening",
            "games",
            "distinct_games",
            "openings",
        )
        return {
            "format": "blokus-crossplay",
            "version": FORMAT_VERSION,
            **{key: summary[key] for key in kept},
            "agents": [{key: agent[key] for key in about} for agent in summary["agents"]],
            "meta_strategy": weights,
            "regret": self.regret(weights),
            "gains": {name: gain.to_dict() for name, gain in self.gains(weights).items()},
            "partners": None if partners is None else partners.tolist(),
            "lineups": lineups,
            "forfeits": summary["forfeits"],
            "notes": summary["notes"],
        }

    def plot(self) -> "Figure":
        """Each agent's margin against copies of each, any pairs' margins, and the equilibrium."""
        from blokus_agents.ratings import plots

        grids = {"Row's margin, with column in all other seats": self._against_copies()}
        if (partners := self.partners) is not None:
            grids["Margin of row and column as a team"] = partners
        return plots.payoffs(grids, self.meta_strategy())

    def _against_copies(self) -> Floats:
        payoffs = equilibria.symmetrized(self.margins)
        return np.asarray(np.einsum(f"i{'j' * (payoffs.ndim - 1)}->ij", payoffs))

    def __rich__(self) -> Group:
        summary, weights = self.match.to_dict(), self.meta_strategy()
        labels = [f"{number} {name}" for number, name in enumerate(self.names, 1)]

        def grid(title: str, margins: Floats) -> Group:
            cells = ([f"{margin:+z.1f}" for margin in row] for row in margins)
            rows = ([label, *own] for label, own in zip(labels, cells, strict=True))
            numbers = [str(number) for number in range(1, len(labels) + 1)]
            return Group(tables.text(title), tables.table(["Agent", *numbers], rows))

        gains = (tables.interval(gain.to_dict(), "+z.1f") for gain in self.gains(weights).values())
        mixture = zip(labels, (f"{w:.1%}" for w in weights.values()), gains, strict=True)
        title = (
            f"{tables.game_title(summary['options'])}: {summary['games']} games in "
            f"{math.prod(self.margins.shape[:-1])} line-ups, {summary['distinct_games']} distinct, "
            f"{tables.openings(summary)}, seed {summary['seed']}"
        )
        parts = [
            tables.text(title),
            tables.table(["Agent", "Equilibrium", "Margin against it (95%)"], mixture),
            grid("Each row's margin, with the column in all other seats:", self._against_copies()),
        ]
        if (partners := self.partners) is not None:
            parts.append(grid("The margin of each row and column as a team:", partners))
        return Group(*parts, *tables.footnotes(summary))  # type: ignore[arg-type]
