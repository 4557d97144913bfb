"""Runs a match from the first check to the last file."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import blokus_env
from blokus_agents import factories
from blokus_agents.arena import schedule, tables
from blokus_agents.arena.entrants import (
    AgentLike,
    Agents,
    Entrant,
    EntrantSupply,
    choose_rules,
    distinct,
    newest_generation,
)
from blokus_agents.arena.journal import Journal, open_journal, stored_header
from blokus_agents.arena.options import (
    Folder,
    MatchOptions,
    entrants_for,
    split_options,
    takes_match_options,
)
from blokus_agents.arena.referee import Conditions, Played, Referee
from blokus_agents.arena.results import MatchResult, as_json, save_game, save_text, stored_options
from blokus_agents.arena.schedule import Fixture, Pairing
from blokus_agents.arena.stored import as_stored
from blokus_agents.arena.workers import play_in_executor, play_in_workers
from blokus_agents.cores import usable_cores
from blokus_agents.gtp import dialect
from blokus_env import Rules, as_rules
from blokus_env.rules import VariantLike, checks

MAX_GAMES = 10_000_000
_BATCH = 32
_BATCH_BESIDE_STATE = 8  # each seat of each game may hold a search tree


@takes_match_options
def play_match(
    agents: Agents | Sequence[Any],
    variant: VariantLike | Rules | None = None,
    *,
    games: int = 100,
    opening: int | None = None,
    fixed_seats: bool = False,
    **options: Any,
) -> MatchResult:
    """Play agents against each other.

    Args:
        agents: Specs, factories or agent objects, as a list or by name. Give one for each seat, or
            two: then each takes a team, or else the first plays against copies of the second.
            With `teams=True`, `[[a, b], [c, d]]` keeps two teams together and reports by team.
        variant: By default the game that the first weights were trained on, or else Classic.
        games: Rounded up so that every seating is played equally often. At most 10 million.
        opening: How many random moves start each game. All seatings get the same openings. The
            default is none, or one for each colour if trained policies would repeat one game.
        fixed_seats: Seat the agents only in the order given.
        **options: The game options, and the [match options][blokus_agents.arena.MatchOptions].
    """
    plan, options = split_options(options)
    members = _members(agents)
    entrants, listed = distinct(entrants_for(plan, members or agents))
    if variant is None and _holds_classic(plan.out, options):
        variant = "classic"
    rules = choose_rules(entrants, variant, options)
    if variant is None and len(listed) not in (2, rules.num_players):
        rules = as_rules("classic", **options)  # the weights' game is ruled out
    if members and rules.num_players == rules.seating.num_sides:
        raise ValueError(
            f"{tables.game_title(rules.options)} has no teams; give teams=True, or --teams, in a "
            "game of four colours, or else list single agents"
        )
    pairing = (schedule.team_lineups if members else schedule.lineups)(rules, listed, fixed_seats)
    teams = [list(listed[:2]), list(listed[2:])] if members else None
    return play_pairings(rules, entrants, [pairing], games, opening, plan, teams=teams)


def _holds_classic(out: Folder, options: dict[str, Any]) -> bool:
    """A stored match of Classic goes on, whichever game its weights were trained on."""
    with contextlib.suppress(ValueError):
        classic = as_rules("classic", **options)
        choices = classic, dialect.with_fixed_starts(classic)
        return stored_header(out).get("options") in [stored_options(own) for own in choices]
    return False


def _members(agents: Any) -> list[AgentLike]:
    """The four agents of two fixed teams, or none if `agents` are not given as teams."""
    entries = list(agents.values()) if isinstance(agents, Mapping) else agents
    if not isinstance(entries, list | tuple) or not any(map(_is_team, entries)):
        return []
    if isinstance(agents, Mapping):
        raise ValueError("give teams in a list, as in [[a, b], [c, d]]; members name their team")
    sizes = [len(team) if _is_team(team) else 1 for team in agents]
    if sizes != [2, 2]:
        raise ValueError(
            f"a match has two teams of two agents, as in [[a, b], [c, d]], and these have "
            f"{' and '.join(map(str, sizes))}; list an agent twice for both of a team's seats"
        )
    return [member for team in agents for member in team]


def _is_team(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and not hasattr(entry, "act")


def play_pairings(
    rules: Rules,
    entrants: Sequence[Entrant],
    pairings: Sequence[Pairing],
    games: int,
    opening: int | None,
    plan: MatchOptions,
    *,
    teams: list[list[int]] | None = None,
    table: bool = False,
) -> MatchResult:
    """Play every block of every pairing.

    Args:
        teams: The entrants of two fixed teams, which `schedule.team_lineups` has seated.
        table: Whether each pairing is a line-up of a cross-play table. They then share their
            seeds, and `plan.out` may hold the table of some of the entrants.
    """
    games = checks.integer("games", games, 1, MAX_GAMES)
    opening = None if opening is None else checks.integer("opening", opening, 0)
    if games * len(pairings) > MAX_GAMES:
        raise ValueError(
            f"games={games} for each of {len(pairings)} pairs is over {MAX_GAMES:,} in all"
        )
    with factories.exit_as_error(), contextlib.ExitStack() as stack:
        if plan.out is not None:
            out = Path(plan.out)
            entrants = [
                replace(as_stored(entrant, [out]), out=out.absolute()) for entrant in entrants
            ]
        supplies = [stack.enter_context(contextlib.closing(EntrantSupply(e))) for e in entrants]
        rules, notes = _adapt(rules, supplies, len(pairings[0]), games)
        if opening is None:
            opening = _default_opening(rules, supplies, pairings, games, plan.out)
        if isinstance(plan.workers, int) and any(supply.is_timed for supply in supplies):
            # More would take each other's time.
            room = max(usable_cores() // (plan.threads or 1), 1)
            plan = replace(plan, workers=min(plan.workers, room))
        settings = _settings(rules, supplies, pairings, opening, plan)
        settings |= {key: kind for key, kind in (("teams", teams), ("table", table)) if kind}
        fixtures = schedule.fixtures(pairings, games, same_seeds=table)
        numbers = {fixture[:3]: number for number, fixture in enumerate(fixtures)}
        played: dict[tuple[int, int, int], Played] = {}

        def keep(finished: Sequence[Played]) -> None:
            for game in finished:
                played[game.key] = game
                if plan.records is not None:
                    save_game(Path(plan.records), numbers[game.key], rules, settings, game)

        if plan.records is not None:
            Path(plan.records).mkdir(parents=True, exist_ok=True)
        widths = [_batch_width([supplies[e] for e in pairing[0]]) for pairing in pairings]
        hashes = [agent["weight_hash"] for agent in settings["agents"]]
        conditions = Conditions(rules, entrants, hashes, plan.seed, opening)
        journal = None
        if plan.out is not None:
            unnamed = [supply.unnamed for supply in supplies]
            journal = stack.enter_context(open_journal(Path(plan.out), rules, settings, unnamed))
            if journal.changed:
                _play_again(journal, conditions, supplies, pairings, widths, plan, table)
            notes += journal.notes
            keep([game for game in journal.played if game.key in numbers])

        batches = [
            left
            for batch in schedule.batches(fixtures, widths)
            if (left := [fixture for fixture in batch if fixture[:3] not in played])
        ]
        show = stack.enter_context(_progress(plan.progress, settings, len(played), len(fixtures)))
        results = _play(conditions, supplies, batches, plan.workers)
        for finished in stack.enter_context(contextlib.closing(results)):
            if journal:
                journal.add(finished)
            keep(finished)
            show(finished)

        result = MatchResult(rules, settings, played.values(), notes)
        if plan.out is not None:
            save_text(Path(plan.out, "match.json"), as_json(result.to_dict()))
            result.save_csv(Path(plan.out, "games.csv"))
        return result


def _play_again(
    journal: Journal,
    conditions: Conditions,
    supplies: Sequence[EntrantSupply],
    pairings: Sequence[Pairing],
    widths: Sequence[int],
    plan: MatchOptions,
    same_seeds: bool,
) -> None:
    """Stored games stand for an agent that has changed only if they come out the same again."""
    names = " and ".join(supplies[entrant].name for entrant in journal.changed)
    stored = {game.key: (game.actions, game.offender) for game in journal.played}
    blocks = 1 + max(block for _, block, _ in stored)
    fixtures = [
        fixture
        for fixture in schedule.fixtures(pairings, blocks * max(map(len, pairings)), same_seeds)
        if fixture[:3] in stored and not set(journal.changed).isdisjoint(fixture.lineup)
    ]
    console = Console(stderr=True, quiet=not plan.progress)
    console.print(tables.text(f"{names} changed, so {len(fixtures)} games are checked."))
    results = _play(conditions, supplies, schedule.batches(fixtures, widths), plan.workers)
    with contextlib.closing(results):
        if any((g.actions, g.offender) != stored[g.key] for games in results for g in games):
            raise ValueError(
                f"{plan.out} holds a match with an earlier {names}: the code or the data has "
                "changed under the same name, and the stored games do not come out the same "
                "again; choose another folder, or delete this one"
            )
    journal.accept_changes()


def _adapt(
    rules: Rules, supplies: Sequence[EntrantSupply], seatings: int, games: int
) -> tuple[Rules, list[str]]:
    notes = [
        f"{supply.name} is {began}, with which the match began."
        for supply in supplies
        if (began := supply.entrant.shipped) and began != newest_generation()
    ]
    engines = any(supply.is_engine for supply in supplies)
    if engines and (fixed := dialect.with_fixed_starts(rules)).starts != rules.starts:
        rules = fixed
        notes.append("Switched to fixed starts, which GTP engines need.")
    if games % seatings:
        notes.append(
            f"Rounded {games} games up to {games + -games % seatings}, to play each of the "
            f"{seatings} seatings equally often."
        )
    return rules, notes


def _default_opening(
    rules: Rules,
    supplies: Sequence[EntrantSupply],
    pairings: Sequence[Pairing],
    games: int,
    out: Folder,
) -> int:
    """That of a stored match, or else random moves where a line-up would repeat its game."""
    if checks.is_integer(stored := stored_header(out).get("opening")):
        return int(stored or 0)
    repeated = (lineup for pairing in pairings if games > len(pairing) for lineup in pairing)
    alike = any(all(supplies[entrant].is_deterministic for entrant in own) for own in repeated)
    return rules.num_colors if alike else 0


def _settings(
    rules: Rules,
    supplies: Sequence[EntrantSupply],
    pairings: Sequence[Pairing],
    opening: int,
    plan: MatchOptions,
) -> dict[str, Any]:
    agents = []
    for supply in supplies:
        agents.append(supply.describe(rules))
        if len(pairings) > 1 or plan.workers != 1:
            supply.rest()
    return {
        "versions": _versions(),
        "devices": [supply.device(rules) for supply in supplies],
        "options": stored_options(rules),
        "seed": plan.seed,
        "opening": opening,
        "even_share": 1 / rules.seating.num_sides,
        "agents": agents,
        "lineups": [[list(lineup) for lineup in pairing] for pairing in pairings],
    }


def _versions() -> dict[str, str]:
    versions = {"blokus_env": blokus_env.__version__, "python": platform.python_version()}
    for library in ("numpy", "numba", "torch"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions


def _batch_width(supplies: Sequence[EntrantSupply]) -> int:
    """How many games to play side by side. Each would need engine processes of its own."""
    if any(s.is_engine for s in supplies) or not any(s.takes_batches for s in supplies):
        return 1
    if any(s.gathers for s in supplies) or not any(s.keeps_state for s in supplies):
        return _BATCH
    return _BATCH_BESIDE_STATE


def _play(
    conditions: Conditions,
    supplies: Sequence[EntrantSupply],
    batches: Sequence[Sequence[Fixture]],
    workers: int | Executor,
) -> Generator[list[Played], None, None]:
    if isinstance(workers, Executor):
        yield from play_in_executor(conditions, batches, workers)
    elif workers > 1:
        yield from play_in_workers(conditions, batches, workers)
    else:
        yield from map(Referee(conditions, supplies).play, batches)


@contextlib.contextmanager
def _progress(
    wanted: bool, settings: dict[str, Any], done: int, total: int
) -> Iterator[Callable[[Sequence[Played]], None]]:
    """A bar on a terminal or in a notebook, and a line for every tenth in a log."""
    console = Console(stderr=True, quiet=not wanted)
    live = wanted and (console.is_terminal or console.is_jupyter)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
    task = bar.add_task("Playing", total=total, completed=done)
    if settings.get("table"):
        lineups = len(settings["lineups"])
        console.print(
            tables.text(f"The table has {lineups:,} line-ups, and takes {total:,} games.")
        )
    if done:
        console.print(tables.text(f"Resuming after {done} of {total} games."))

    def show(games: Sequence[Played]) -> None:
        nonlocal done
        before, done = done, done + len(games)
        bar.update(task, completed=done)
        for game in games:
            if game.offender is not None:
                entrant = settings["lineups"][game.pairing][game.seating][game.offender]
                name = settings["agents"][entrant]["name"]
                console.print(tables.text(f"{name} forfeits: {game.forfeit}"), soft_wrap=True)
        if not live and done * 10 // total > before * 10 // total:
            console.print(tables.text(f"{done}/{total} games"))

    with bar if live else contextlib.nullcontext():
        yield show
