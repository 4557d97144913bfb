"""How much each seat is worth, when one agent sits in all of them."""

import functools
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from blokus_agents.analysis.figures import FAINT_INK, INK, mix
from blokus_agents.arena import MatchResult, play_match
from blokus_agents.arena.entrants import AgentLike
from blokus_agents.arena.intervals import CONFIDENCE, Estimate, mean_interval, share_interval
from blokus_agents.figure import new_figure
from blokus_env import Rules, as_rules
from blokus_env.render import PALETTE
from blokus_env.rules import VariantLike, checks

_MEASURES = ("margin", "win_share", "score")
_AXIS_NAMES = {"margin": "Margin in points", "win_share": "Win share", "score": "Score"}
_TRIAL_GAMES = 3
_MARKERS = "oDPs"


def play_seats(
    agent: AgentLike,
    settings: Mapping[str, VariantLike | Rules],
    *,
    games: int = 1000,
    seed: int = 0,
    **arena: Any,
) -> pd.DataFrame:
    """Play an agent against itself in each setting. There is a row for each game and seat.

    If the agent would repeat one game, each game begins with a random move for each colour.

    Args:
        agent: A spec or an agent object.
        settings: Rules or variants, by name.
        games: For each setting.
        seed: Each setting derives its own from this and its name, so they are independent.
        **arena: For `play_match`, such as `workers`, `temperature` or `opening`.
    """
    if not isinstance(settings, Mapping) or not settings:
        raise ValueError("give the settings by name, such as {'duo': get_rules('duo')}")
    checks.integer("seed", seed, 0)
    every = {name: as_rules(variant) for name, variant in settings.items()}
    frames = []
    for name, rules in every.items():
        own_seed = seed << 32 | zlib.crc32(str(name).encode())
        agents = [agent] * rules.num_players
        play = functools.partial(
            play_match, agents, rules, seed=own_seed, fixed_seats=True, **arena
        )
        opening = arena.get("opening")
        if opening is None and games > 1:
            trial = play(games=_TRIAL_GAMES, workers=1, out=None, records=None, progress=False)
            opening = rules.num_colors if trial.distinct_games == 1 else None
        match = play(games=games, opening=opening)
        if match.forfeits:
            raise ValueError(f"the agent forfeited in {name!r}: {match.forfeits[0]['reason']}")
        rows = pd.DataFrame(match.rows())
        layouts = [_layout(match, number) for number in range(match.num_games)]
        rows["setting"] = name
        rows["color"] = [rules.color_names[seat] for seat in rows["seat"]]
        rows["layout"] = [layouts[number] for number in rows["game"]]
        frames.append(rows[["setting", "game", "seat", "color", "layout", *_MEASURES, "digest"]])
    return pd.concat(frames, ignore_index=True)


def _layout(match: MatchResult, number: int) -> str | None:
    """Who started furthest from the first colour, where four colours share four starts."""
    rules = match.rules
    if rules.num_colors != 4 or len(set().union(*rules.starts)) != 4:
        return None
    starts = [cells[0] for cells in rules.starts]
    if len(rules.starts[0]) > 1:
        first_moves = match.game(number).history[:4]
        covered = [set(rules.actions.cells(action)) for action in first_moves]
        starts = [cell for cells in covered for cell in rules.starts[0] if cell in cells]
        if len(starts) != 4:  # on a tiny board, one piece can take two starts
            return None
    opposite = max(range(4), key=lambda color: math.dist(starts[0], starts[color]))
    return f"{rules.color_names[opposite]} opposite {rules.color_names[0]}"


def seat_advantages(
    games: pd.DataFrame, measure: str = "margin", by: str | Sequence[str] = "setting"
) -> pd.DataFrame:
    """Each seat's mean in each group of games, with a 95% interval.

    Args:
        games: From `play_seats`. Games that repeat others move for move do not narrow an interval.
        measure: "margin", "win_share" or "score".
        by: The column, or columns, that make the groups.
    """
    estimates = {}
    for key, rows in _samples(games, measure, by).items():
        values, distinct = rows[measure].tolist(), rows["digest"].nunique()
        is_share = measure == "win_share"
        found = share_interval(values, 1, distinct) if is_share else mean_interval(values, distinct)
        estimates[key] = (*found, len(rows))
    return _table(estimates, measure)


def seat_changes(
    games: pd.DataFrame, baseline: str, measure: str = "margin", by: str | Sequence[str] = "setting"
) -> pd.DataFrame:
    """Each seat's mean minus its mean in the `baseline` group, with Welch's 95% interval.

    `games`, `measure` and `by` are as for `seat_advantages`. No game may be in two groups.
    """
    samples = _samples(games, measure, by)
    baseline = checks.one_of("baseline", baseline, dict.fromkeys(group for group, _ in samples))
    estimates = {
        (group, color): (*_difference(rows, samples[baseline, color], measure), len(rows))
        for (group, color), rows in samples.items()
        if group != baseline and (baseline, color) in samples
    }
    if not estimates:
        raise ValueError(f"no other group has a seat in common with {baseline!r}")
    return _table(estimates, f"{measure}_change")


def _samples(
    games: pd.DataFrame, measure: str, by: str | Sequence[str]
) -> dict[tuple[str, str], pd.DataFrame]:
    measure = checks.one_of("measure", measure, _MEASURES)
    columns = [by] if isinstance(by, str) else list(by)
    checks.known_names("column", columns, list(games.columns))
    groups = games.groupby([*columns, "color"], sort=False)
    samples = {(", ".join(map(str, key[:-1])), key[-1]): rows for key, rows in groups}
    if not samples:
        raise ValueError(f"there are no games with a {' and a '.join(columns)}")
    return samples


def _difference(rows: pd.DataFrame, baseline: pd.DataFrame, measure: str) -> Estimate:
    from scipy.special import stdtrit

    change = float(rows[measure].mean() - baseline[measure].mean())
    freedoms = np.array([sample["digest"].nunique() - 1 for sample in (rows, baseline)])
    spreads = np.array([sample[measure].var(ddof=0) for sample in (rows, baseline)])
    half = math.inf
    if freedoms.all() and spreads.any():
        variances = spreads / freedoms
        freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
        half = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variances.sum())
    return Estimate(change, change - half, change + half)


def _table(estimates: Mapping[tuple[str, str], Sequence[float]], name: str) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(list(estimates), names=["group", "color"])
    return pd.DataFrame(list(estimates.values()), index, [name, "low", "high", "games"])


def plot_seats(table: pd.DataFrame) -> Figure:
    """A `table` from `seat_advantages` or `seat_changes`, as a row of intervals for each group."""
    groups, colors = (list(table.index.unique(level)) for level in ("group", "color"))
    column = table.columns[0]
    measure = column.removesuffix("_change")
    figure = new_figure(8.5, 1.1 + 0.14 * (len(colors) + 1) * len(groups))
    axes, handles = figure.subplots(), {}
    for (group, color), (value, low, high, _) in table.iterrows():
        seat, fill = colors.index(color), PALETTE[color].fill
        y = groups.index(group) + (seat + 1) / (len(colors) + 1) - 0.5
        edge = mix(fill, INK, 0.35)
        if math.isfinite(high - low):
            axes.plot([low, high], [y, y], color=edge)
        else:
            axes.axhline(y, color=edge, linestyle=":")
        (handles[color],) = axes.plot(value, y, _MARKERS[seat % 4], color=fill, mec=edge)
    for row in range(0, len(groups), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=FAINT_INK, alpha=0.07, lw=0)
    if measure == "margin" or column != measure:
        axes.axvline(0, color=FAINT_INK, lw=1, zorder=1)
    axes.set_yticks(range(len(groups)), groups, parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    name = (
        _AXIS_NAMES[measure] if column == measure else f"Change in {_AXIS_NAMES[measure].lower()}"
    )
    axes.set_xlabel(f"{name}, with 95% intervals")
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles.values(), handles, loc="outside upper right", ncols=4, frameon=False)
    return figure
