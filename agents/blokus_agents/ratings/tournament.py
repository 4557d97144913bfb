"""Every agent against every other."""

import filecmp
import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from blokus_agents.arena import schedule
from blokus_agents.arena.entrants import AgentLike, Agents, Entrant, choose_rules, distinct
from blokus_agents.arena.match import play_pairings
from blokus_agents.arena.options import entrants_for, split_options, takes_match_options
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.ratings.elo import Ratings, fit_ratings
from blokus_env import Rules
from blokus_env.rules import VariantLike, checks


@takes_match_options
def round_robin(
    agents: Agents,
    variant: VariantLike | Rules | None = None,
    *,
    games: int = 40,
    opening: int | None = None,
    checkpoints: int = 8,
    anchor: str | None = None,
    **options: Any,
) -> Ratings:
    """Play a match for each pair of agents, and rate them. The games are in `.match`.

    With more than two sides, each of a pair plays alone against copies of the other.

    Args:
        agents: Specs or agent objects, as a list or by name.
        variant: By default the game that the first weights were trained on, or else Classic.
        games: For each pair.
        opening: Random moves at the start of each game. The default is one for each colour.
        checkpoints: A run's folder in a list stands for its final weights and for up to this
            many of its checkpoints, evenly spread.
        anchor: As for `fit_ratings`.
        **options: The game options, and the [match options][blokus_agents.arena.MatchOptions].
    """
    checks.integer("checkpoints", checkpoints, 0)
    plan, options = split_options(options)
    entrants, _ = distinct(entrants_for(plan, agents))
    rules = choose_rules(entrants, variant, options)
    if not isinstance(agents, Mapping):
        named = {name: s for e in entrants for name, s in _snapshots(e, checkpoints).items()}
        entrants, _ = distinct(entrants_for(plan, named))
    if len(entrants) < 2:
        raise ValueError("a round robin needs two or more agents, or a run that has checkpoints")
    if anchor is not None:
        anchor = checks.one_of("anchor", anchor, [entrant.name for entrant in entrants])

    pairings = [_both_ways(rules, pair) for pair in combinations(range(len(entrants)), 2)]
    opening = rules.num_colors if opening is None else opening
    match = play_pairings(rules, entrants, pairings, games, opening, plan)
    ratings = fit_ratings(match, anchor=anchor)
    if plan.out is not None:
        save_text(Path(plan.out, "ratings.json"), as_json(ratings.to_dict()))
    return ratings


def _both_ways(rules: Rules, pair: tuple[int, int]) -> schedule.Pairing:
    both = schedule.lineups(rules, pair) + schedule.lineups(rules, pair[::-1])
    return list(dict.fromkeys(both))


def _snapshots(entrant: Entrant, most: int) -> dict[str, AgentLike]:
    """A run's checkpoints and final weights by name. Any other entrant stands for itself."""
    itself: dict[str, AgentLike] = {entrant.name: entrant.source}
    spec = entrant.parsed
    if spec is None or spec.path is None or not spec.path.is_dir():
        return itself
    from blokus_agents.network.weights.folders import RunFiles

    run, budget = RunFiles(spec.path), f":{spec.argument}" if spec.argument else ""
    files, final = sorted(run.snapshot_folder.glob("*.safetensors")), run.weights
    if not files:
        return itself
    if final.exists() and filecmp.cmp(files[-1], final, shallow=False):
        files.pop()
    chosen = _spread([*files, final], most + 1)[:-1] if final.exists() else _spread(files, most)
    label, steps = os.path.normpath(spec.source), {f: n for n, f in run.snapshots().items()}
    earlier = {f"{label}@{steps.get(f, f.stem)}{budget}": f"{f}{budget}" for f in chosen}
    return {**earlier, **itself} if final.exists() else {**earlier} or itself


def _spread(files: Sequence[Path], most: int) -> list[Path]:
    """Evenly spaced, and always with the last."""
    places = np.linspace(len(files) - 1, 0, min(most, len(files))).round().astype(int)
    return [files[place] for place in places[::-1]]
