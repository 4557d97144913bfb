"""From matches to the outcomes that are fitted: who is who, and which games are repeats."""

import hashlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from blokus_agents import specs
from blokus_agents.arena.results import MatchResult
from blokus_agents.ratings.likelihood import Outcome

Row = Mapping[str, Any]
_COLUMNS = ("game", "agent", "win_share")
_APART = "pass separate matches as separate arguments"
_CURE = "To choose their names, give play_match a dict of agents"


class _Traits(NamedTuple):
    """What a result records that tells agents of one name apart."""

    weights: str | None
    temperature: float
    engine: str | None
    budget: int | str | None
    search: str | None


class _Block(NamedTuple):
    games: list[list[Row]]
    course: Hashable
    """Equal for blocks that repeat each other move for move."""


def read_outcomes(matches: Sequence[Any]) -> tuple[list[str], list[Outcome]]:
    """The agents' names, and the games with agents as places among those."""
    matches = list({id(match): match for match in matches}.values())
    labels = _labels([match for match in matches if isinstance(match, MatchResult)])
    names: dict[str, int] = {}
    meetings: dict[frozenset[str], dict[int, list[_Block]]] = defaultdict(lambda: defaultdict(list))
    for number, match in enumerate(matches):
        own, rows = labels.get(id(match), {}), [dict(row) for row in _rows(match)]
        for row in rows:
            row["agent"] = own.get(row["agent"], str(row["agent"]))
            names.setdefault(row["agent"], len(names))
        for block in _blocks(rows):
            agents = frozenset(row["agent"] for seats in block.games for row in seats)
            meetings[agents][number].append(block)

    outcomes: list[Outcome] = []
    for by_match in meetings.values():
        blocks = _without_copies(by_match.values())
        # Repeats add no certainty, but they do show which games are the likely ones.
        weight = len({block.course for block in blocks}) / len(blocks)
        for number, block in enumerate(blocks, outcomes[-1].block + 1 if outcomes else 0):
            outcomes += [_outcome(seats, names, number, weight) for seats in block.games]
    return list(names), outcomes


def _labels(results: Sequence[MatchResult]) -> dict[int, dict[str, str]]:
    """By the id of each result, new names for agents that share theirs with a different agent."""
    if len(results) < 2:
        return {}
    entries = [(result, agent) for result in results for agent in result.to_dict()["agents"]]
    by_name = defaultdict(set)
    for result, agent in entries:
        spec = specs.parse(agent["spec"]) if agent["spec"] else None
        shipped = spec and spec.is_trained and spec.path is None
        # `pretrained` is one agent with a network for each game.
        by_name[agent["name"], result.rules if shipped else None].add(_traits(agent))
    shared = {_stem(name) for (name, _), traits in by_name.items() if len(traits) > 1}

    labels: dict[int, dict[str, str]] = defaultdict(dict)
    for stem in sorted(shared):
        namesakes = [(result, agent) for result, agent in entries if _stem(agent["name"]) == stem]
        kinds = {_traits(agent) for _, agent in namesakes}
        for result, agent in namesakes:
            own, mark = labels[id(result)], _mark(_traits(agent), kinds)
            own[agent["name"]] = f"{agent['name'] if stem + mark in own.values() else stem}{mark}"
        listed = ", ".join(sorted(stem + _mark(traits, kinds) for traits in kinds))
        message = f"different agents are named {stem!r}, and are rated apart: {listed}. {_CURE}"
        warnings.warn(message, stacklevel=4)
    return labels


def _traits(agent: Row) -> _Traits:
    weights, temperature = agent.get("weight_hash"), agent.get("temperature") or 0.0
    search = agent.get("search") and hashlib.sha256(str(agent["search"]).encode()).hexdigest()
    return _Traits(weights, temperature, agent.get("engine"), agent.get("budget"), search)


def _stem(name: str) -> str:
    """Without the number by which a match tells namesakes apart."""
    return re.sub(r"#[0-9]+$", "", name)


def _mark(traits: _Traits, kinds: Iterable[_Traits]) -> str:
    """Those traits that are not the same for all, with checksums cut short."""
    differing = [
        f"{name} {value!s:.8}" if re.fullmatch("[0-9a-f]{64}", str(value)) else f"{name} {value}"
        for name, value in traits._asdict().items()
        if any(getattr(other, name) != value for other in kinds)
    ]
    return f" ({', '.join(differing)})"


def _rows(match: Any) -> list[Row]:
    if isinstance(match, MatchResult):
        return list(match.rows())
    rows = match.to_dict("records") if hasattr(match, "columns") else match
    rows = list(rows) if isinstance(rows, Iterable) else [rows]
    for row in rows:
        if not isinstance(row, Mapping) or not all(column in row for column in _COLUMNS):
            columns = ", ".join(map(repr, _COLUMNS))
            raise ValueError(f"give match results, or rows with {columns}, not {row!r:.200}")
    return rows


def _blocks(rows: Iterable[Row]) -> list[_Block]:
    blocks: dict[Any, dict[Any, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        blocks[row.get("block", row["game"])][row["game"]].append(row)
    return [
        _Block(list(games.values()), frozenset(Counter(map(_course, games.values())).items()))
        for games in blocks.values()
    ]


def _course(seats: list[Row]) -> Hashable:
    """A digest is only unique among games of the same agents. Without one, no game is a repeat."""
    sitting = frozenset((row.get("seat"), row["agent"], row.get("digest")) for row in seats)
    if "seat" in seats[0] and len(sitting) > len({row.get("seat") for row in seats}):
        raise ValueError(f"game {seats[0]['game']!r} has different rows for one seat; {_APART}")
    return sitting if "digest" in seats[0] else object()


def _without_copies(matches: Iterable[list[_Block]]) -> list[_Block]:
    """A match adds nothing if another has all its blocks, as a longer one with its seed does."""
    kept: list[Counter[Hashable]] = []
    blocks = []
    for own in sorted(matches, key=len, reverse=True):
        courses = Counter(block.course for block in own)
        if all(courses - other for other in kept):
            kept.append(courses)
            blocks += own
    return blocks


def _outcome(seats: list[Row], names: dict[str, int], block: int, weight: float) -> Outcome:
    sides = defaultdict(list)
    for seat, row in enumerate(seats):
        sides[row.get("side", seat)].append(row)
    members = tuple(tuple(names[row["agent"]] for row in own) for own in sides.values())
    shares = tuple(float(own[0]["win_share"]) for own in sides.values())
    if len(shares) < 2 or not (min(shares) >= 0 and abs(sum(shares) - 1) < 0.02):
        raise ValueError(
            f"game {seats[0]['game']!r} needs two or more sides whose win shares add up to 1, not "
            f"{list(shares)}; {_APART}"
        )
    return Outcome(members, shares, block, weight)
