"""The requests that a page can make, and how they are answered."""

import logging
import threading
from concurrent.futures import Future
from typing import Any, Literal

import pydantic

from blokus_agents.play.table import Table

_log = logging.getLogger(__name__)

_FIELDS = {
    "state": (),
    "menu": (),
    "save": (),
    "undo": (),
    "branch": (),
    "pause": (),
    "back": (),
    "hint": ("revision",),
    "advance": ("revision",),
    "analyze": ("analyst",),
    "spots": ("revision", "orientation"),
    "play": ("revision", "action"),
    "go": ("ply",),
    "vary": ("variation",),
    "visit": ("step",),
    "attempt": ("step", "action"),
    "seat": ("player", "seat"),
    "new": ("game", "seats"),
    "load": ("data", "lenient", "name"),
    "reopen": ("file",),
}
"""Each type of request is the method of `Table` with that name, and has these arguments."""


class _Request(pydantic.BaseModel, strict=True, extra="forbid"):
    type: Literal[*_FIELDS]  # type: ignore[valid-type]
    revision: int | None = None
    """Of the state that the page is showing."""
    layout: str | None = None
    """The key of the layout that the page has."""
    orientation: int | None = None
    action: int | None = None
    ply: int | None = None
    variation: int | None = None
    step: int | None = None
    player: int | None = None
    seat: str | None = None
    analyst: str | None = None
    game: int | None = None
    seats: list[str | None] = []
    file: str = ""
    data: str = ""
    lenient: bool = False
    name: str = "this file"


def answer(table: Table, message: object) -> dict[str, Any]:
    """The reply, with the state if the page's is out of date, and `error` if it is a refusal."""
    try:
        return _answer(table, _Request.model_validate(message))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:80] or "the request"
        return {"error": f"bad request: {place}: {fault['msg']}"}
    except Exception as error:  # the page waits for a reply, whatever happens
        _log.exception("a request failed")
        return {"error": f"the request failed: {error!r}"}


def _answer(table: Table, request: _Request) -> dict[str, Any]:
    arguments = [getattr(request, name) for name in _FIELDS[request.type]]
    try:
        reply = {} if request.type == "state" else getattr(table, request.type)(*arguments) or {}
    except ValueError as error:
        reply = {"error": str(error)}
    return reply | table.news(request.revision, request.layout)


def answer_later(table: Table, message: object) -> Future[dict[str, Any]]:
    """Answer on a thread that neither other requests nor the end of the program wait for."""
    future: Future[dict[str, Any]] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=lambda: future.set_result(answer(table, message)), daemon=True).start()
    return future
