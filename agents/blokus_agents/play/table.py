"""One game with its seats. The server has a table for each tab, and a widget has one."""

import copy
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from blokus_agents.play.layout import colors_of, layout_of, own_colors
from blokus_agents.play.line import Line, Seats
from blokus_agents.play.menu import labels, menu
from blokus_agents.play.review import Analysis
from blokus_agents.play.roster import Offer, Roster, Sitter
from blokus_agents.play.snapshot import next_color, open_corners, snapshot
from blokus_agents.play.spots import spots
from blokus_agents.play.uploads import read_upload
from blokus_env import Game, Rules
from blokus_env.records import Record, write_record
from blokus_env.rules import checks

Reply = dict[str, Any]
MOST_ASIDE = 20


class _Match(NamedTuple):
    """A game and who plays it."""

    line: Line
    seats: Seats
    people: Sequence[str | None]
    """The names that the record has for the players, which hold while people have the seats."""

    @classmethod
    def of(cls, record: Record, seats: Seats) -> Self:
        count = record.rules.num_players
        if len(seats) != count:
            raise ValueError(f"this game has {count} seats, not {len(seats)}")
        people = [None if n == seat else n for n, seat in zip(record.names, seats, strict=True)]
        named = [seat if n == seat else None for n, seat in zip(record.names, seats, strict=True)]
        return cls(Line(record, named), seats, people)

    def players(self, seats: Seats) -> list[dict[str, str | None]]:
        pairs = zip(seats, self.people, strict=True)
        return [{"seat": seat, "name": None if seat else name} for seat, name in pairs]

    @property
    def credited(self) -> list[dict[str, str | None]]:
        """The players whom the result and a saved record name."""
        return self.players(self.line.credited(self.seats))


class Table:
    """Its methods may be called from any thread, and raise ValueError having changed nothing.

    Every change raises the revision. A request that depends on the position names the revision
    that it was made for. Agents move only when the page asks, and think without the lock.

    Args:
        seats: For each player, the name of an agent in the roster, or None for a person.
    """

    _line: Line

    def __init__(
        self, roster: Roster, record: Record, seats: Seats, seed: int | None = None
    ) -> None:
        self._roster, self._first_rules = roster, record.rules
        seed = None if seed is None else checks.integer("seed", seed, 0)
        self._random = np.random.default_rng(seed)
        self._lock = threading.RLock()
        self._revision = self._games = 0
        self._seats: list[Sitter | None] = []
        self._aside: dict[int, _Match] = {}
        self._begin(_Match.of(record, seats))

    def _begin(self, match: _Match, paused: bool = False) -> None:
        """A game that was played on here is put aside, for `reopen`."""
        rules = match.line.rules
        seats = [self._seat_for(name, rules) for name in match.seats]
        if self._seats:
            self.close()
            if self._line.played_on:
                self._aside[self._games] = self._match
        self._line, self._seats, self._people = match.line, seats, match.people
        self._paused = paused and None not in seats
        self._chance = Sitter("The neutral colour", Offer("random"), self._seed())
        self._adviser = Sitter("The hint", self._roster.hint(rules), self._seed())
        self._analyses: dict[str | None, Analysis] = {}
        self._analysis: Analysis | None = None
        self._games += 1
        self._aside = {
            number: each for number, each in self._aside.items() if each.line is not self._line
        }
        if len(self._aside) > MOST_ASIDE:
            del self._aside[min(self._aside)]
        self._changed()

    def _seed(self) -> int:
        return int(self._random.integers(2**31))

    def _seat_for(self, name: str | None, rules: Rules) -> Sitter | None:
        return None if name is None else Sitter(name, self._roster.find(name, rules), self._seed())

    def _changed(self, playing_on: bool = False) -> None:
        """Looking at a position starts no agent, unless it is where play had got to.

        A person can play at the end of any line, and elsewhere after asking to play on.
        """
        line = self._line
        if playing_on:
            line.front = line.step
        harmless = line.game.is_over or self._mover(line.game) is None
        self._live = playing_on or (
            line.ply == line.plies and (harmless or line.step == line.front)
        )
        self._just_ended = False
        self._revision += 1
        self._thinking = threading.Lock()

    @property
    def _names(self) -> list[str | None]:
        return [None if seat is None else seat.name for seat in self._seats]

    @property
    def _match(self) -> _Match:
        return _Match(self._line, self._names, self._people)

    def _mover(self, game: Game) -> Sitter | None:
        return self._chance if game.player is None else self._seats[game.player]

    def _turn(self) -> str | None:
        game = self._line.game
        if game.is_over or not self._live:
            return None
        return "person" if self._mover(game) is None else "agent"

    def _undo_ply(self) -> int | None:
        """Just before the latest move that a person made."""
        line = self._line
        own = [m.ply for m in line.moves if m.ply <= line.ply and self._mover(m.before) is None]
        return own[-1] - 1 if own and self._live else None

    def _menu(self) -> list[Rules]:
        return menu(self._first_rules, self._line.rules)

    @property
    def game(self) -> Game:
        with self._lock:
            return self._line.game.copy()

    @property
    def record(self) -> Record:
        with self._lock:
            return self._line.record([who["seat"] or who["name"] for who in self._match.credited])

    def copy_to(self, other: "Table") -> None:
        """Give another table this game and those put aside, to go on with by itself."""
        with self._lock:
            other._aside, other._games = copy.deepcopy(self._aside), self._games
            other._begin(copy.deepcopy(self._match), self._paused)
            other._analyses, other._analysis = dict(self._analyses), self._analysis
            other._changed(self._live)

    def news(self, revision: int | None, layout_key: str | None) -> Reply:
        """Whatever a page with this revision and layout lacks."""
        with self._lock:
            if revision == self._revision:
                return {}
            line, seats, turn = self._line, self._names, self._turn()
            game, layout = line.game, layout_of(line.rules)
            state = snapshot(game, self._match.players(seats)) | line.remarks()
            state |= {
                "revision": self._revision,
                "game": self._games,
                "turn": turn,
                "justEnded": self._just_ended,
                "credited": self._match.credited,
                "paused": self._paused,
                "nextColor": next_color(game, seats) if turn else None,
                "corners": open_corners(game) if turn == "person" else [],
                "canUndo": self._undo_ply() is not None,
                "agents": self._roster.names(line.rules),
                "analysts": self._roster.analysts(line.rules),
                "aside": [
                    {"game": number, "title": layout_of(each.line.rules)["title"]}
                    | {"plies": each.line.plies, "seats": each.line.credited(each.seats)}
                    for number, each in reversed(self._aside.items())
                ],
            }
            news = {"state": state} | self._report()
            return news | ({} if layout["key"] == layout_key else {"layout": layout})

    def _report(self) -> Reply:
        if self._analysis is None:
            return {}
        return {"analysis": self._analysis.report(self._line) | {"revision": self._revision}}

    def menu(self) -> Reply:
        with self._lock:
            games, rules = self._menu(), self._line.rules
        return {
            "games": [
                labels(game)
                | {"colors": colors_of(game), "players": own_colors(game)}
                | {"agents": self._roster.names(game), "opponent": self._roster.opponent(game)}
                for game in games
            ],
            "current": games.index(rules),
        }

    def new(self, game: int | None, seats: list[str | None]) -> None:
        with self._lock:
            games = self._menu()
            rules = games[checks.integer("game", game, 0, len(games) - 1)]
            self._begin(_Match.of(Record.from_game(Game(rules)), seats))

    def load(self, data: str, lenient: bool, name: str) -> Reply:
        """Open a record. The agents on offer that it names sit down again, and wait to be asked.

        One that can be read only in part is refused, with an offer of that, unless `lenient`.
        """
        record, shortfall = read_upload(data, name)
        if shortfall and not lenient:
            return {"error": shortfall, "partial": True}
        offered = self._roster.names(record.rules)
        match = _Match.of(record, [each if each in offered else None for each in record.names])
        if None in match.seats:  # or else the pause holds them
            match.line.front = None
        with self._lock:
            self._begin(match, paused=True)
        return {}

    def reopen(self, game: int | None) -> None:
        with self._lock:
            if game is None or game not in self._aside:
                raise ValueError("no such game has been put aside")
            self._begin(self._aside[game], paused=True)

    def save(self) -> Reply:
        record = self.record
        name = f"blokus-{record.rules.variant.partition(':')[0]}.blksgf"
        return {"name": name, "text": write_record(record)}

    def seat(self, player: int | None, name: str | None) -> None:
        with self._lock:
            number = checks.integer("player", player, 0, len(self._seats) - 1)
            old = self._seats[number]
            self._seats[number] = self._seat_for(name, self._line.rules)
            if old is not None:
                old.leave(self._line.game)
            self._paused &= name is not None
            self._changed(self._live)

    def spots(self, revision: int | None, orientation: int | None) -> Reply:
        with self._lock:
            game = self._line.game
            if revision != self._revision or game.is_over:
                return {}
        last = game.rules.action_shape[0] - 1
        return {"spots": spots(game, checks.integer("orientation", orientation, 0, last))}

    def _require_person(self, revision: int | None) -> None:
        if revision != self._revision:
            raise ValueError("the game has moved on since; please look again")
        if self._turn() != "person":
            over = self._line.game.is_over
            raise ValueError("the game is over" if over else "it is not a person's turn")

    def play(self, revision: int | None, action: int | None) -> None:
        with self._lock:
            self._require_person(revision)
            self._move(self._line.rules.actions.checked(action))

    def _move(self, action: int) -> None:
        self._line.play(action, self._names)
        self._changed(playing_on=True)
        if self._line.game.is_over:
            self._just_ended = True
            self.close()

    def advance(self, revision: int | None) -> None:
        """Have the agent to move make its move, unless the game changes in the meantime."""
        with self._lock:
            thinking, game = self._thinking, self._line.game
            seat = self._mover(game)
            if revision != self._revision or self._turn() != "agent" or self._paused or not seat:
                return
        with thinking:  # a second tab, or a reloaded one, waits for the same move
            if revision != self._revision:
                return
            action = seat.choose(game)
            with self._lock:
                if revision == self._revision:
                    self._move(action)

    def hint(self, revision: int | None) -> Reply:
        with self._lock:
            self._require_person(revision)
            game, adviser = self._line.game, self._adviser
        action = adviser.choose(game)
        return {"hint": {"action": action, "orientation": action // game.rules.geometry.size}}

    def analyze(self, analyst: str | None) -> Reply:
        """Run one search of an agent's review. It takes no part in play, and raises no revision."""
        with self._lock:
            rules = self._line.rules
            if analyst is not None and analyst not in self._roster.analysts(rules):
                raise ValueError(f"agent {analyst[:80]!r} cannot analyse this game")
            if analyst not in self._analyses:
                source = None if analyst is None else self._roster.offers[analyst].analyst
                self._analyses[analyst] = Analysis(rules, analyst, source, **self._roster.settings)
            self._analysis = self._analyses[analyst]
            fleeting = self._turn() == "agent" and not self._paused
            search = self._analysis.next_search(self._line, fleeting)
        if search is not None:
            search()
        with self._lock:
            return self._report()

    def undo(self) -> None:
        with self._lock:
            ply = self._undo_ply()
            if ply is None:
                raise ValueError("there is no move to undo")
            self._line.take_back(ply)
            self._changed(playing_on=True)

    def go(self, ply: int | None) -> None:
        with self._lock:
            self._line.ply = checks.integer("ply", ply, 0, self._line.plies)
            self._changed()

    def vary(self, variation: int | None) -> None:
        with self._lock:
            siblings = self._line.siblings()
            if variation is None or not 0 <= variation < len(siblings):
                raise ValueError("this move has no such variation")
            self.visit(siblings[variation])

    def visit(self, step: int | None) -> None:
        with self._lock:
            self._line.visit(step)
            self._changed()

    def attempt(self, step: int | None, action: int | None) -> None:
        """Try a move in the place of a step's, whoever has the seat. No agent replies to it."""
        with self._lock:
            self._line.attempt(step, self._line.rules.actions.checked(action))
            self._changed()

    def back(self) -> None:
        with self._lock:
            self._line.come_back()
            self._changed()

    def branch(self) -> None:
        """Play on from the position on view, after a pause too."""
        with self._lock:
            self._paused = False
            self._changed(playing_on=True)

    def pause(self) -> None:
        """Hold a game between agents. A move that is being thought about is not made."""
        with self._lock:
            self._paused = None not in self._seats
            self._changed(self._live)

    def close(self) -> None:
        """Let the agents go. They come back if they have to move again."""
        with self._lock:
            for seat in filter(None, [*self._seats, self._adviser]):
                seat.leave(self._line.game)
