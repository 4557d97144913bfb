"""The agents on offer, and one of them in a seat. A request can only ever name one of these."""

import contextlib
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from blokus_agents.gtp import GtpAgent
from blokus_agents.specs import load, parse
from blokus_env import Game, Rules
from blokus_env.agent import Agent, Seat, Supply, supports

_log = logging.getLogger(__name__)

LEVELS: Mapping[str, tuple[str, ...]] = {
    "Beginner": ("greedy",),
    "Easy": ("heuristic",),
    "Medium": ("mcts:0.05s",),
    "Hard": ("mcts:1s",),
    "Network": ("pretrained:1s", "mcts:2s"),
}
"""Each level is the first of its specs that can play the game. The last can play any."""
DEFAULT_LEVEL = "Easy"
DEFAULT_HINT = "mcts:0.3s"
PERSON = "person"

_FOLDERS = re.compile(r"""[^\s:="']*[/\\]""")


def short_names(specs: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """By spec, a name with no more of its path than tells it from the others."""
    forms = {spec: _forms(spec) for spec in specs}
    names, reserved = {}, [*taken, *LEVELS]
    for spec, own in forms.items():
        used = {*reserved}.union(*(forms[other] for other in forms if other != spec))
        free = (form for form in own if form not in used and form.lower() != PERSON)
        names[spec] = next(free, spec)
    return names


def _forms(spec: str) -> list[str]:
    """Shortest first."""
    if spec in LEVELS:
        return []
    parsed = parse(spec)
    if parsed.path is None and parsed.kind != "sb3":
        return [_FOLDERS.sub("", spec), spec]
    parts = Path(os.path.abspath(parsed.source)).parts  # noqa: PTH100 (a link keeps its name)
    budget = f":{parsed.argument}" if parsed.argument else ""
    return [Path(*parts[-count:]).as_posix() + budget for count in range(1, len(parts))]


class Offer:
    """A level, a spec or an agent, from which each seat of each game gets its agent.

    `settings` are keywords of `load`. A level takes the shipped networks to any game that they fit.
    """

    def __init__(self, source: str | Agent, **settings: Any) -> None:
        if not isinstance(source, str | Agent) or isinstance(source, type):
            raise ValueError(f"{source!r} is neither a spec nor an agent with a method act(game)")
        self._source = source
        is_level = isinstance(source, str) and source in LEVELS
        settings |= {"any_board": True} if is_level else {}
        self._load: Callable[..., Agent] = lambda *given: load(*given, **settings)
        self._sample: Agent | None = None
        if not isinstance(source, str):
            self._sample = source
        elif source not in LEVELS:
            self._sample = self._load(source)  # a bad spec fails now, and not in mid-game
        self._asking = threading.Lock()
        self._verdicts: dict[Rules, bool] = {}

    @property
    def analyst(self) -> str | Agent | None:
        """The spec or agent, if it is the user's own and can analyse."""
        return self._source if hasattr(self._sample, "analyze") else None

    def plays(self, rules: Rules) -> bool:
        with self._asking:
            if self._sample is not None and rules not in self._verdicts:
                self._verdicts[rules] = True
                # An agent that is too broken to answer reports its fault when it has to move.
                with contextlib.suppress(Exception):
                    self._verdicts[rules] = supports(self._sample, rules)
            return self._verdicts.get(rules, True)

    def rest(self) -> None:
        """End the engine that was started only to say which games it plays. It can start again."""
        if isinstance(self._sample, GtpAgent) and isinstance(self._source, str):
            with self._asking:
                self._sample.close()

    def supply(self, rules: Rules) -> Supply:
        """Seats think in threads of their own, so a spec's agent is built anew for each."""
        source = self._source
        if not isinstance(source, str):
            return Supply(source, type(source).__name__)
        if self._sample is not None:
            return Supply(self._sample, source, partial(self._load, source))
        samples = ((self._load(spec), spec) for spec in LEVELS[source])
        sample, spec = next(pair for pair in samples if supports(pair[0], rules))
        return Supply(sample, spec, partial(self._load, spec))


class Roster:
    """The user's own agents by name, then the levels, and the agent that gives hints.

    Attributes:
        settings: Keywords of `load`, for every spec.
        aliases: The agent that each name in a record stands for. The arena names one by its spec.
    """

    def __init__(
        self, own: Mapping[str, str | Agent], hint: str | Agent = DEFAULT_HINT, **settings: Any
    ) -> None:
        self.settings = settings
        for name in own:
            if name.lower() == PERSON or name in LEVELS:
                raise ValueError(f"the name {name!r} is taken; give the agent another")
        sources = {**own, **{level: level for level in LEVELS}}
        self.offers = {name: Offer(source, **settings) for name, source in sources.items()}
        self._hint = Offer(hint, **settings)
        self.aliases = {spec: name for name, spec in own.items() if isinstance(spec, str)}
        self.aliases |= {name: name for name in sources}

    def names(self, *games: Rules) -> list[str]:
        """Those that can play any of some games."""
        return [name for name, each in self.offers.items() if any(map(each.plays, games))]

    def seated_as(self, wanted: str | None, rules: Rules) -> str | None:
        """The agent that a record names, if it is on offer for the game."""
        name = self.aliases.get(wanted) if wanted else None
        return name if name in self.names(rules) else None

    def opponent(self, rules: Rules) -> str:
        """The first of the user's own agents that can play a game, or else a gentle level."""
        first = self.names(rules)[0]
        return DEFAULT_LEVEL if first in LEVELS else first

    def find(self, name: str, rules: Rules) -> Offer:
        names = self.names(rules)
        if name not in names:
            fault = "cannot play this game" if name in self.offers else "is not on offer"
            raise ValueError(f"agent {name[:80]!r} {fault}; choose from {', '.join(names)}")
        return self.offers[name]

    def analysts(self, rules: Rules) -> list[str]:
        """Those that can review a game."""
        return [name for name in self.names(rules) if self.offers[name].analyst is not None]

    def rest(self) -> None:
        for offer in [*self.offers.values(), self._hint]:
            offer.rest()

    def hint(self, rules: Rules) -> Offer:
        return self._hint if self._hint.plays(rules) else Offer(DEFAULT_HINT)


class AgentError(ValueError):
    """An agent raised an error or chose an illegal move."""


class Sitter:
    """An agent at a table: built when it first has to move, and kept in step with the game."""

    def __init__(self, name: str, offer: Offer, seed: int) -> None:
        self.name = name
        self._offer, self._seed = offer, seed
        self._busy = threading.Lock()
        self._seat: Seat | None = None
        self._expected: tuple[int | None, Game] | None = None
        """The agent's player, and the game after its latest move."""

    def choose(self, game: Game) -> int:
        """A legal action."""
        with self._busy:
            try:
                after = game.copy()
                after.play(self._ready(game).act(game))
            except (Exception, SystemExit) as error:
                _log.warning("%s failed", self.name, exc_info=True)
                self._dismiss(game)
                cause = str(error)[:300] or type(error).__name__
                raise AgentError(f"{self.name} failed: {cause}") from error
            self._expected = game.player, after
            return after.history[-1]

    def _ready(self, game: Game) -> Seat:
        """After an undo, an agent that keeps state is told that a new game has begun."""
        if self._seat is None:
            self._seat = Seat(self._offer.supply(game.rules), self._seed)
        if self._expected is not None:
            player, earlier = self._expected
            moves = earlier.setup + earlier.moves
            if player == game.player and (game.setup + game.moves)[: len(moves)] == moves:
                return self._seat
            self._end(earlier)
        self._seat.begin(game.player or 0)
        self._expected = game.player, game
        return self._seat

    def leave(self, game: Game) -> None:
        """Tell the agent that its game has ended, without waiting for it to stop thinking."""

        def when_free() -> None:
            with self._busy:
                self._dismiss(game)

        # A widget is closed as the interpreter shuts down, when starting a thread would hang.
        if not sys.is_finalizing():
            threading.Thread(target=when_free, daemon=True).start()

    def _dismiss(self, game: Game) -> None:
        self._end(game)
        seat, self._seat = self._seat, None
        if seat is not None:
            with contextlib.suppress(Exception):
                seat.leave()

    def _end(self, game: Game) -> None:
        self._expected = None
        try:
            if self._seat is not None:
                self._seat.end(game)
        except Exception:
            _log.warning("%s failed at the end of its game", self.name, exc_info=True)
