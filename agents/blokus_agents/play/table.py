"""What a page can do to its game. The server has a table for each tab, and a widget has one."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from blokus_agents.play.layout import layout_of
from blokus_agents.play.line import Line
from blokus_agents.play.match import Match
from blokus_agents.play.menu import entries, menu, other_starts
from blokus_agents.play.move_list import move_list
from blokus_agents.play.review import Analysis
from blokus_agents.play.roster import Offer, Roster, Sitter
from blokus_agents.play.shelf import PROPERTY, Shelf
from blokus_agents.play.snapshot import next_color, open_corners, snapshot
from blokus_agents.play.spots import spots
from blokus_agents.play.uploads import read_upload
from blokus_env import Game, Rules
from blokus_env.records import Record, write_record
from blokus_env.rules import checks

Reply = dict[str, Any]
Seats = Sequence[str | None]


class Table:
    """Its methods may be called from any thread, and raise ValueError having changed nothing.

    Every change raises the revision, and is on disk before the page hears of it. A request that
    depends on the position names the revision that it was made for. Agents move only when the
    page asks, and think without the lock.

    Args:
        seats: For each player, the name of an agent in the roster, or None for a person.
        folder: Where games are stored.
    """

    def __init__(
        self, roster: Roster, record: Record, seats: Seats, folder: Path, seed: int | None = None
    ) -> None:
        self._roster, self._first_rules, self._shelf = roster, record.rules, Shelf(folder)
        seed = None if seed is None else checks.integer("seed", seed, 0)
        self._random = np.random.default_rng(seed)
        self._lock = threading.RLock()
        self._revision = self._games = 0
        self._shelf.begin(match := self._match_of(record, seats), stored=False)
        self._begin(match)

    def _match_of(self, record: Record, seats: Seats | None = None) -> Match:
        record.root.properties.pop(PROPERTY, None)  # the copy of a stored game starts afresh
        match = Match(record, self._roster.aliases)
        if seats is not None:
            if len(seats) != len(match.seats):
                raise ValueError(f"this game has {len(match.seats)} seats, not {len(seats)}")
            for name in seats:
                if name is not None:
                    self._roster.find(name, record.rules)
            match.wanted = list(seats)
        return match

    def _begin(self, match: Match) -> None:
        """Only the roster's agents sit down. The seat of any other goes to a person."""
        rules, wanted = match.line.rules, match.wanted
        self._put_aside = False
        if self._games:
            self._let_go()
            self._put_aside = match is not self._match and self._line.played_on
        self._match: Match = match
        match.seats = [self._roster.seated_as(name, rules) for name in wanted]
        self._sitters = [self._sitter(name) for name in match.seats]
        self._chance = Sitter("The neutral colour", Offer("random"), self._seed())
        self._adviser = Sitter("The hint", self._roster.hint(rules), self._seed())
        self._games += 1
        self._changed()

    def _seed(self) -> int:
        return int(self._random.integers(2**31))

    def _sitter(self, name: str | None) -> Sitter | None:
        return None if name is None else Sitter(name, self._roster.offers[name], self._seed())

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
        self._shelf.store()

    def _mover(self, game: Game) -> Sitter | None:
        return self._chance if game.player is None else self._sitters[game.player]

    def _turn(self) -> str | None:
        game = self._line.game
        if game.is_over or not self._live:
            return None
        return "person" if self._mover(game) is None else "agent"

    def _menu(self) -> list[Rules]:
        return menu(self._first_rules, self._line.rules)

    @property
    def _line(self) -> Line:
        return self._match.line

    @property
    def game(self) -> Game:
        with self._lock:
            return self._line.game.copy()

    @property
    def record(self) -> Record:
        with self._lock:
            return self._match.record()[0]

    @property
    def trouble(self) -> str | None:
        """Why some game is not on disk."""
        return self._shelf.trouble

    def copy_to(self, other: "Table") -> None:
        """Give another table this game, to go on with by itself."""
        with self._lock:
            other._shelf.begin(match := self._match.copy(), stored=bool(self._shelf.current))
            other._begin(match)
            other._changed(self._live)

    def news(self, revision: int | None, layout_key: str | None) -> Reply:
        """Whatever a page with this revision and layout lacks."""
        with self._lock:
            if revision == self._revision:
                return {}
            match, line, turn = self._match, self._line, self._turn()
            game, layout = line.game, layout_of(line.rules)
            state = snapshot(game, match.players()) | move_list(line)
            state |= {
                "revision": self._revision,
                "game": self._games,
                "file": self._shelf.current,
                "trouble": self.trouble,
                "absent": match.absent,
                "putAside": self._put_aside,
                "turn": turn,
                "justEnded": self._just_ended,
                "paused": match.paused,
                "nextColor": next_color(game, match.seats) if turn else None,
                "corners": open_corners(game) if turn == "person" else [],
                "canUndo": self._live and match.move_to_undo() is not None,
                "agents": self._roster.names(line.rules, *other_starts(line.rules)),
                "analysts": self._roster.analysts(line.rules),
            }
            news = {"state": state} | self._report()
            return news | ({} if layout["key"] == layout_key else {"layout": layout})

    def _report(self) -> Reply:
        match = self._match
        if match.analysis is None:
            return {}
        report = match.analysis.report(match.line, match.by_person)
        return {"analysis": report | {"revision": self._revision}}

    def menu(self) -> Reply:
        with self._lock:
            games, rules, earlier = self._menu(), self._line.rules, self._shelf.earlier()
        current = games.index(rules)
        return {"games": entries(games, self._roster), "current": current, "earlier": earlier}

    def new(self, game: int | None, seats: Seats) -> None:
        with self._lock:
            games = self._menu()
            rules = games[checks.integer("game", game, 0, len(games) - 1)]
            self._shelf.begin(match := self._match_of(Record.from_game(Game(rules)), seats))
            self._begin(match)

    def load(self, data: str, lenient: bool, name: str) -> Reply:
        """Open a record. The agents on offer that it names sit down again, and wait to be asked.

        One that can be read only in part is refused, with an offer of that, unless `lenient`.
        """
        record, shortfall = read_upload(data, name)
        if shortfall and not lenient:
            return {"error": shortfall, "partial": True}
        match = self._match_of(record)
        match.paused = True
        with self._lock:
            self._shelf.begin(match)
            self._begin(match)
        return {}

    def restore(self, file: str) -> None:
        """Go on with a stored game as it stood."""
        with self._lock:
            self._begin(self._shelf.reopen(file, self._roster.aliases))

    def reopen(self, file: str) -> None:
        """Go back to a stored game. One between agents waits to be resumed."""
        with self._lock:
            self.restore(file)
            self.pause()

    def save(self) -> Reply:
        record = self.record
        name = f"blokus-{record.rules.variant.partition(':')[0]}.blksgf"
        return {"name": name, "text": write_record(record)}

    def seat(self, player: int | None, name: str | None) -> None:
        """An agent that needs another start rule brings it along, if the moves so far allow."""
        with self._lock:
            number = checks.integer("player", player, 0, len(self._sitters) - 1)
            live, rules = self._live, self._line.rules
            if name is not None:
                self._suit(name)
            if old := self._sitters[number]:
                old.leave(self._line.game)
            self._match.wanted[number] = self._match.seats[number] = name
            self._sitters[number] = self._sitter(name)
            if self._line.rules != rules:
                self._begin(self._match)
            self._changed(live)

    def _suit(self, name: str) -> None:
        rules = self._line.rules
        suited = [each for each in other_starts(rules) if name in self._roster.names(each)]
        if name in self._roster.names(rules) or not suited:
            self._roster.find(name, rules)
        elif self._line.change_rules(suited[0]):
            self._match.analyses, self._match.analysis = {}, None
        else:
            raise ValueError(
                f"this game began on start cells that {name} does not play; "
                "pick that agent under New game"
            )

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
        self._match.play(action)
        self._match.paused = False
        self._changed(playing_on=True)
        if self._line.game.is_over:
            self._just_ended = True
            self._dismiss_sitters()

    def advance(self, revision: int | None) -> None:
        """Have the agent to move make its move, unless the game changes in the meantime."""
        with self._lock:
            thinking, game = self._thinking, self._line.game
            sitter, due = self._mover(game), self._turn() == "agent" and not self._match.paused
            if revision != self._revision or not due or not sitter:
                return
        with thinking:  # a second tab, or a reloaded one, waits for the same move
            if revision != self._revision:
                return
            action = sitter.choose(game)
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
            match, rules = self._match, self._line.rules
            if analyst is not None and analyst not in self._roster.analysts(rules):
                raise ValueError(f"agent {analyst[:80]!r} cannot analyse this game")
            if analyst not in match.analyses:
                source = None if analyst is None else self._roster.offers[analyst].analyst
                match.analyses[analyst] = Analysis(rules, analyst, source, **self._roster.settings)
            match.analysis = match.analyses[analyst]
            fleeting = self._turn() == "agent" and not match.paused
            search = match.analysis.next_search(self._line, fleeting)
        if search is not None:
            search()
        with self._lock:
            return self._report()

    def undo(self) -> None:
        with self._lock:
            move = self._match.move_to_undo()
            if move is None or not self._live:
                raise ValueError("there is no move to undo")
            self._line.take_back(move)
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
            self._match.paused = False
            self._changed(playing_on=True)

    def pause(self) -> None:
        """Hold a game between agents. A move that is being thought about is not made."""
        with self._lock:
            self._match.paused |= None not in self._match.seats
            self._changed(self._live)

    def close(self) -> None:
        """Let the agents go, until they are needed again, and store what could not be stored."""
        with self._lock:
            self._let_go()
            self._shelf.store()
        self._roster.rest()

    def _let_go(self) -> None:
        self._dismiss_sitters()
        for match in self._shelf.matches:
            for analysis in match.analyses.values():
                analysis.rest()

    def _dismiss_sitters(self) -> None:
        for sitter in filter(None, [*self._sitters, self._adviser]):
            sitter.leave(self._line.game)
