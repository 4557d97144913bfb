"""The board as a notebook widget."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blokus_agents.play.messages import answer, answer_later
from blokus_agents.play.roster import (
    DEFAULT_HINT,
    DEFAULT_LEVEL,
    LEVELS,
    PERSON,
    Roster,
    short_names,
)
from blokus_agents.play.shelf import games_folder
from blokus_agents.play.table import Table
from blokus_env import Game, Rules
from blokus_env.agent import Agent
from blokus_env.records import Record, load_record, read_record, write_record
from blokus_env.rules import VariantLike

try:
    import anywidget
except ImportError as error:
    raise ImportError(
        f"BoardWidget needs the 'notebook' extra ({error}); "
        'in the project\'s folder, run: pip install ".[notebook]"'
    ) from error

_STATIC = Path(__file__).with_name("static")
_STYLES = ("theme.css", "layout.css", "panels.css", "review.css", "board.css")
_SUFFIXES = (".blksgf", ".sgf", ".txt", ".log")
"""Text that ends in one of these is a file's name, and any other a variant's."""

Source = VariantLike | Rules | Game | Record | os.PathLike[str]
Seated = str | os.PathLike[str] | Agent | None


def _module() -> str:
    """The page's own modules and styles, as the one module that a widget can have."""
    sources = {path.name: path.read_text("utf-8") for path in sorted(_STATIC.glob("*.js"))}
    styles = "".join((_STATIC / name).read_text("utf-8") for name in _STYLES)
    linker = sources.pop("linker.js")
    return f"{linker}\nexport default widgetFrom({json.dumps(sources)}, {json.dumps(styles)});\n"


class BoardWidget(anywidget.AnyWidget):
    """A board to play on, or to step through a game with.

    Args:
        game: A variant, a `Game`, a `Record` or the path of a record. It is not changed.
        seats: For each player "person", a level such as "Hard", a spec or an agent. By default
            you play first against "Easy", or, in a game that has begun, people have every seat.
        hint: The agent that gives hints.
        seed: For the agents.
        folder: Where games are stored as they are played. The default is that of `blokus play`.
        **options: The game options that go with a variant.
    """

    _esm = _module()

    def __init__(
        self,
        game: Source = "classic",
        seats: Sequence[Seated] | None = None,
        *,
        hint: str | Agent = DEFAULT_HINT,
        seed: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        record = _record(game, options)
        if seats is None:
            begun = record.root.children or record.game().setup
            seats = [None, *[None if begun else DEFAULT_LEVEL] * (record.rules.num_players - 1)]
        names, own = _named(seats)
        table = Table(Roster(own, hint), record, names, games_folder(folder), seed)
        table.news(None, None)  # compiles the engine, if need be, while the cell shows as busy
        super().__init__()
        self._table = table
        self.on_msg(self._answer)

    @property
    def game(self) -> Game:
        """A copy of the position on show."""
        return self._table.game

    @property
    def record(self) -> Record:
        """A copy of the whole record, for `save_record`."""
        return self._table.record

    def _answer(self, _: object, message: dict[str, Any], buffers: object) -> None:
        def reply(content: dict[str, Any]) -> None:
            self.send({"id": message.get("id"), "reply": content})

        request = message.get("request")
        if isinstance(request, dict) and request.get("type") in ("advance", "hint", "analyze"):
            # The kernel runs cells, and answers the board, while an agent thinks.
            answer_later(self._table, request).add_done_callback(lambda done: reply(done.result()))
        else:
            reply(answer(self._table, request))

    def close(self) -> None:
        """Close the widget and its agents."""
        if hasattr(self, "_table"):
            self._table.close()
        super().close()

    def __repr__(self) -> str:
        return f"<BoardWidget of {self.game!r}>"


def _record(source: Source, options: dict[str, Any]) -> Record:
    is_file = isinstance(source, os.PathLike) or (
        isinstance(source, str) and source.lower().endswith(_SUFFIXES)
    )
    if options and (is_file or isinstance(source, Game | Record)):
        raise ValueError(f"a game or a record has its own options, so leave out {list(options)}")
    if isinstance(source, Record):
        return read_record(write_record(source))
    if isinstance(source, Game):
        return Record.from_game(source)
    if isinstance(source, os.PathLike) or (is_file and isinstance(source, str)):
        return load_record(source)
    return Record.from_game(Game(source, **options))


def _named(seats: Sequence[Seated]) -> tuple[list[str | None], dict[str, str | Agent]]:
    """Each seat's name, and the agents that go by those names."""
    if isinstance(seats, str) or not isinstance(seats, Sequence):
        raise ValueError(f"seats is a list such as ['person', 'greedy'], not {seats!r}")
    names: list[str | None] = []
    own: dict[str, str | Agent] = {}
    sources = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in seats]
    short = short_names(source for source in sources if isinstance(source, str))
    for source in sources:
        if source is None or (isinstance(source, str) and source.lower() == PERSON):
            names.append(None)
            continue
        name = short[source] if isinstance(source, str) else type(source).__name__
        if not isinstance(source, str) and own.get(name, source) is not source:
            name = f"{name} {len(names) + 1}"
        names.append(name)
        if not (isinstance(source, str) and source in LEVELS):
            own[name] = source
    return names, own
