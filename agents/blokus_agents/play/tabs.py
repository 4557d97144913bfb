"""The tables that a server holds in memory, one for each tab. Their games are on disk."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from blokus_agents.play.table import Table

CLOSED_SECONDS = 20
"""How long a closed tab's agents stay, which is long enough for a reload."""
SILENT_SECONDS = 600
"""The same for a tab that asks nothing, since one that crashes says no goodbye."""


@dataclass
class _Tab:
    table: Table
    shown: bool = True
    timer: asyncio.TimerHandle | None = None


class Tabs:
    """It belongs to the server's event loop.

    Args:
        most: Beyond so many tables, the one that has been idle longest is dropped.
    """

    def __init__(self, new_table: Callable[[], Table], most: int) -> None:
        self._new_table, self._most = new_table, most
        self._tabs: dict[str, _Tab] = {}  # in the order of their latest use

    async def open(self, wanted: str, file: str) -> dict[str, str]:
        """The table that a tab had, or a copy if another tab shows that, or else its stored game.

        The reply has the table's `id`, and a `problem` if the table has a new game instead.
        """
        known = self._tabs.get(wanted)
        if known and not known.shown:
            known.shown = True
            self.use(wanted)
            return {"id": wanted}
        table, reply = self._new_table(), {"id": secrets.token_urlsafe(12)}
        try:
            if known:
                await asyncio.to_thread(known.table.copy_to, table)
            elif file:
                await asyncio.to_thread(table.restore, file)
        except ValueError as error:
            reply["problem"] = str(error)
        self._make_room()
        self._tabs[reply["id"]] = _Tab(table)
        return reply

    def _make_room(self) -> None:
        """A table whose games could not be stored holds their only copies, so it stays."""
        spare = [name for name, tab in self._tabs.items() if not tab.table.trouble]
        for name in spare[: max(len(self._tabs) + 1 - self._most, 0)]:
            _close_after(0, self._tabs.pop(name))

    def use(self, name: str) -> Table | None:
        tab = self._tabs.pop(name, None)
        if tab is None:
            return None
        self._tabs[name] = tab
        _close_after(SILENT_SECONDS if tab.shown else CLOSED_SECONDS, tab)
        return tab.table

    def leave(self, name: str) -> None:
        if tab := self._tabs.get(name):
            tab.shown = False
            _close_after(CLOSED_SECONDS, tab)

    def close(self) -> None:
        """Once the loop has ended, try again to store whatever could not be."""
        for tab in self._tabs.values():
            if tab.table.trouble:
                tab.table.close()


def _close_after(seconds: float, tab: _Tab) -> None:
    if tab.timer:
        tab.timer.cancel()
    loop = asyncio.get_running_loop()
    tab.timer = loop.call_later(seconds, loop.run_in_executor, None, tab.table.close)
