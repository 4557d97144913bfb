"""What a match found: as numbers, as JSON and as one row for each game and seat."""

import csv
import hashlib
import io
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import blokus_env
from blokus_agents.arena import tables
from blokus_agents.arena.intervals import Estimate, mean_interval, share_interval
from blokus_agents.arena.referee import Played
from blokus_env import Game, Rules
from blokus_env.atomic import expanded, write_atomically
from blokus_env.envs.rewards import margin, win_shares
from blokus_env.records import write_record

FORMAT_VERSION = 1
Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Standing:
    """How one agent did, in all its seats or in one. Copies of an agent are averaged."""

    name: str
    games: int
    win_share: Estimate
    margin: Estimate
    score: float
    forfeits: int
    seconds_per_move: float | None
    cpu_seconds_per_move: float | None
    seats: dict[int, "Standing"] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        entry = {**vars(self), "win_share": self.win_share.to_dict()}
        entry["margin"] = self.margin.to_dict()
        if seats := entry.pop("seats"):
            entry["seats"] = [{"seat": seat, **own.to_dict()} for seat, own in seats.items()]
        return entry


class MatchResult(tables.Report):
    """The games of a match and their statistics. `print` it for the table.

    `play_match` builds it, from the `rules`, its `settings`, the games `played` and any `notes`.

    Attributes:
        rules: The game that was played.
        names: The agents in the order given or, in a match of fixed teams, the two teams.
        num_games: How many games were played.
        distinct_games: How many of them differ in their moves.
        openings: How many different openings they began with. Without random moves it is one.
        notes: What a reader should know, such as a switch to fixed starts.
    """

    def __init__(
        self,
        rules: Rules,
        settings: dict[str, Any],
        played: Iterable[Played],
        notes: Sequence[str] = (),
    ) -> None:
        self.rules, self._settings = rules, settings
        self._played = sorted(played, key=lambda game: game.key)
        self._agents = [agent["name"] for agent in settings["agents"]]
        self._teams = [" + ".join(self._agents[e] for e in t) for t in settings.get("teams", ())]
        if len(set(self._teams)) == 1:
            self._teams[1] += " #2"
        self.names = self._teams or self._agents
        self.num_games = len(self._played)
        self.distinct_games = len({tuple(game.actions) for game in self._played})
        self.openings = len({tuple(game.actions[: settings["opening"]]) for game in self._played})
        self.notes = [*notes, *self._caveats()]

    @cached_property
    def standings(self) -> list[Standing]:
        """One for each agent or fixed team, in the order of `names`.

        Each has `name`, `games`, `win_share` and `margin` as (value, low, high), `score`,
        `forfeits`, `seconds_per_move` and `cpu_seconds_per_move`, and all that by seat in `seats`.
        """
        return self._standings("team" if self._teams else "agent", self.names)

    def _standings(self, column: str, names: Sequence[str]) -> list[Standing]:
        by_name, standings = _grouped(self._rows, column), []
        for name in names:
            by_seat = sorted(_grouped(by_name[name], "seat").items())
            seats = {seat: _standing(name, rows, {}) for seat, rows in by_seat}
            standings.append(_standing(name, by_name[name], seats))
        return standings

    @property
    def forfeits(self) -> list[Row]:
        """The game, seat, agent and reason of each forfeit."""
        keys = ("game", "seat", "agent", "reason")
        return [{key: row[key] for key in keys} for row in self._rows if row["forfeit"]]

    def game(self, index: int) -> Game:
        """The game with the number `index`, as it ended."""
        return replay(self.rules, self._played[index])

    def rows(self) -> list[Row]:
        """One for each game and seat. `pandas.DataFrame(result.rows())` is the table."""
        return [dict(row) for row in self._rows]

    def to_dict(self) -> dict[str, Any]:
        """The summary and all that it takes to repeat the match, ready for `json.dumps`."""
        by_agent = self._standings("agent", self._agents) if self._teams else self.standings
        agents = zip(self._settings["agents"], by_agent, strict=True)
        teams = [
            {"members": [self._agents[entrant] for entrant in members], **standing.to_dict()}
            for members, standing in zip(
                self._settings.get("teams", ()), self.standings, strict=False
            )
        ]
        return {
            "format": "blokus-match",
            "version": FORMAT_VERSION,
            **self._settings,
            "agents": [{**about, **standing.to_dict()} for about, standing in agents],
            **({"teams": teams} if teams else {}),
            "games": self.num_games,
            "blocks": self._rows[-1]["block"] + 1,
            "openings": self.openings,
            "distinct_games": self.distinct_games,
            "forfeits": self.forfeits,
            "notes": self.notes,
        }

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `rows` to `path`. Text that a spreadsheet would run gets a leading `'`."""
        save_rows(path, self._rows)

    def save_records(self, folder: str | os.PathLike[str]) -> None:
        """Write every game into `folder` as `game_00000.blksgf` and so on, numbered as in `rows`.

        Where a name is taken by another game, a checksum is added to it.
        """
        for index, played in enumerate(self._played):
            save_game(Path(folder), index, self.rules, self._settings, played)

    @cached_property
    def _rows(self) -> list[Row]:
        blocks: dict[tuple[int, int], int] = {}
        rows, originals = [], _originals(self._settings["agents"])
        for index, game in enumerate(self._played):
            shares, margins = _outcome(self.rules, game)
            lineup = _lineup(self._settings, game)
            digest = _digest([originals[entrant] for entrant in lineup], game)
            for seat, entrant in enumerate(lineup):
                rows.append(
                    {
                        "game": index,
                        "block": blocks.setdefault(game.key[:2], len(blocks)),
                        "seat": seat,
                        "side": self.rules.seating.player_sides[seat],
                        "agent": self._agents[entrant],
                        **self._team_of(game, seat),
                        "score": game.scores[seat],
                        "win_share": shares[seat],
                        "margin": margins[seat],
                        "moves": game.moves[seat],
                        "seconds": game.seconds[seat],
                        "cpu_seconds": game.cpu_seconds[seat],
                        "forfeit": seat == game.offender,
                        "reason": game.forfeit if seat == game.offender else None,
                        "digest": digest,
                    }
                )
        return rows

    def _team_of(self, game: Played, seat: int) -> Row:
        if not self._teams:
            return {}
        swapped = 2 * game.seating >= len(self._settings["lineups"][game.pairing])
        return {"team": self._teams[self.rules.seating.player_sides[seat] ^ swapped]}

    def _caveats(self) -> list[str]:
        caveats = []
        distinct = self.distinct_games
        if self._settings.get("table"):  # each line-up has intervals of its own
            distinct = len({(game.pairing, *game.actions) for game in self._played})
        if distinct <= 0.9 * self.num_games:  # a few repeat by chance, and the heading says so
            blocks = len({game.block for game in self._played})
            cause = (
                "Agents that play alike repeat a game when they swap seats."
                if self._settings["opening"] and self.openings >= blocks
                else "Deterministic agents need random openings: try --opening 4. An agent that "
                "samples repeats itself if its random state is copied to each seat or worker: "
                "have it take the seed in `reset` or `with_seed`."
            )
            caveats.append(
                f"Only {distinct} of the {self.num_games} games differ, and repeats do "
                f"not narrow the intervals. {cause}"
            )
        if idle := sum(not any(g.moves) and g.offender is None for g in self._played):
            caveats.append(f"{idle} games ended within the random opening.")
        return caveats

    def __rich__(self) -> Any:
        return tables.match_report(self.to_dict())


def _standing(name: str, rows: Sequence[Row], seats: dict[int, Standing]) -> Standing:
    blocks = list(_grouped(rows, "block").values())
    courses = {tuple(row["digest"] for row in own) for own in blocks}
    games = len({row["game"] for row in rows})
    shares, margins = (
        [sum(row[key] for row in own) / len(own) for own in blocks]
        for key in ("win_share", "margin")
    )
    return Standing(
        name=name,
        games=games,
        win_share=share_interval(shares, games // len(blocks), len(courses)),
        margin=mean_interval(margins, len(courses)),
        score=float(np.mean([row["score"] for row in rows])),
        forfeits=sum(row["forfeit"] for row in rows),
        seconds_per_move=_per_move(rows, "seconds"),
        cpu_seconds_per_move=_per_move(rows, "cpu_seconds"),
        seats=seats,
    )


def replay(rules: Rules, played: Played) -> Game:
    game = Game(rules)
    for action in played.actions:
        game.play(action)
    return game


def save_game(
    folder: Path, index: int, rules: Rules, settings: dict[str, Any], played: Played
) -> None:
    names = [settings["agents"][entrant]["name"] for entrant in _lineup(settings, played)]
    comment = f"Game {index} of a match with seed {settings['seed']}."
    if settings["opening"]:
        comment += f" The first {settings['opening']} moves are random."
    if played.offender is not None:
        comment += f" Forfeited by {names[played.offender]}: {played.forfeit}"
    game = replay(rules, played)
    record = blokus_env.Record.from_game(game, names, comment, random_moves=settings["opening"])
    expanded(folder).mkdir(parents=True, exist_ok=True)
    content = write_record(record).encode()
    path = expanded(folder) / f"game_{index:05}.blksgf"
    if not _keep(path, content):
        _keep(path.with_stem(f"{path.stem}_{hashlib.sha256(content).hexdigest()[:12]}"), content)


def _keep(path: Path, content: bytes) -> bool:
    """Write a file unless there is one, even one that another process is just writing.

    Returns whether the file now has this content.
    """
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return path.read_bytes() == content
    try:
        write_atomically(path, content)
    except BaseException:
        path.unlink()
        raise
    return True


def save_text(path: str | os.PathLike[str], text: str) -> None:
    expanded(path).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(Path(path), text.encode(errors="backslashreplace"))


def save_rows(path: str | os.PathLike[str], rows: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_inert, row.values()) for row in rows)
    save_text(path, text.getvalue())


def stored_options(rules: Rules) -> dict[str, Any]:
    return {key: list(own) if isinstance(own, tuple) else own for key, own in rules.options.items()}


def as_json(summary: dict[str, Any]) -> str:
    return json.dumps(summary, indent=2, allow_nan=False) + "\n"


def _lineup(settings: dict[str, Any], game: Played) -> tuple[int, ...]:
    return tuple(settings["lineups"][game.pairing][game.seating])


def _originals(agents: Sequence[dict[str, Any]]) -> list[int]:
    """For each agent, the first that is the same one, whatever it is called."""
    marks = [(own["spec"] or own["name"].partition("#")[0], own["weight_hash"]) for own in agents]
    return [marks.index(mark) for mark in marks]


def _digest(lineup: Sequence[int], game: Played) -> str:
    """Equal for two games only if the same agents made the same moves from the same seats."""
    course = json.dumps([lineup, game.actions])
    return "g" + hashlib.sha256(course.encode()).hexdigest()[:15]  # never read as a number


def _outcome(rules: Rules, game: Played) -> tuple[list[float], list[float]]:
    """Win shares and margins by seat. A forfeit counts as it does in the environments."""
    scores = np.array(game.scores)
    if game.offender is not None:
        sides = np.array(rules.seating.player_sides)
        scores = np.where(sides == sides[game.offender], *rules.score_range)
    return win_shares(rules, scores).tolist(), margin(rules, scores).tolist()


def _grouped(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _per_move(rows: Sequence[Row], clock: str) -> float | None:
    timed = [row for row in rows if row[clock] is not None]
    moves = sum(row["moves"] for row in timed)
    return sum(row[clock] for row in timed) / moves if moves else None


def _inert(value: Any) -> Any:
    runs = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if runs else value
