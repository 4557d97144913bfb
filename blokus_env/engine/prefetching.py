"""Asks for a batch's memory some games before it is needed. None of this changes a result.

From a few thousand games on, a batch no longer fits in the processor's cache.
"""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.coverage import first_row
from blokus_env.engine.intrinsics.memory import LINE, prefetch_entry, prefetcher
from blokus_env.engine.layout import STATE, WORDS, Array, Record
from blokus_env.rules.limits import MAX_PIECES

LIST_AHEAD = 1024
"""Entries of the legal list, which is a few games' worth."""
_CHECKS_AHEAD = 8

# A state but for its log, in parts: asked for all at once, its lines would queue up.
_OFFSETS = {name: field[1] for name, field in (STATE.fields or {}).items()}
first_third = prefetcher(0, _OFFSETS["usable"])
second_third = prefetcher(_OFFSETS["usable"], _OFFSETS["contact"])
last_third = prefetcher(_OFFSETS["contact"], _OFFSETS["log"])
_header = prefetcher(0, 1)


@inner
def for_checks(tables: Record, games: Array, actions: Array, index: int) -> None:
    """What `is_legal` will read. A header comes first, since it says whose sets are needed."""
    _header(games[min(index + 2 * _CHECKS_AHEAD, len(games) - 1)])
    soon = min(index + _CHECKS_AHEAD, len(games) - 1)
    state, word = games[soon], np.uint32(actions[soon]) % np.uint32(tables.cells) >> 6
    prefetch_entry(state.hand, state.color * MAX_PIECES)
    prefetch_entry(state.usable, state.color * WORDS + word)
    prefetch_entry(state.contact, state.color * WORDS + word)
    prefetch_entry(state.support, word)


@inner
def for_writing(games: Array, reports: Array, index: int) -> None:
    """A store that misses the cache holds up all that follow it."""
    prefetch_entry(games[index].log, games[index].plies)
    prefetch_entry(reports, index + 2)


@inner
def memo(tables: Record, memo: Record) -> None:
    """The part of a `coverage.MEMO` that this board uses."""
    prefetch_entry(memo.placed, 0)
    span(memo.levels, 0, first_row(tables.colors, tables.words - 1) * memo.levels.shape[1])


@inner
def span(array: Array, start: int, count: int) -> None:
    for index in range(start, start + count, LINE // array.itemsize):
        prefetch_entry(array, index)
