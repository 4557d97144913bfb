"""Search trees for many games at once, whose leaves a network judges in one batch."""

from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from blokus_agents.search.kernels import tree
from blokus_env import Rules
from blokus_env.engine import STATE, tables_for


class Judgement(Protocol):
    """Game i's moves are `legal_actions[legal_offsets[i]:legal_offsets[i + 1]]`."""

    @property
    def legal_actions(self) -> NDArray[Any]: ...
    @property
    def legal_offsets(self) -> NDArray[Any]: ...
    @property
    def log_probs(self) -> NDArray[Any]: ...
    @property
    def values(self) -> NDArray[Any]:
        """(games, players): the expected final margins, in points."""


class Judge(Protocol):
    """What a search needs of a network. `network.Evaluator` is one."""

    def evaluate(self, states: NDArray[np.void], /) -> Judgement: ...


@dataclass(frozen=True)
class TreeSettings:
    exploration: float = 10.0
    """PUCT's constant, in points."""
    softening: float = 2.0
    """The temperature at which the policy serves as the prior."""
    caution: float = 2.0
    """The most points by which an untried move is taken to be worse than its node."""
    pending_loss: float = 2.0
    """The points that a walk is taken to lose while its leaf waits for the network."""


class Forest:
    """One tree for each of some games. Node i is the root of game i."""

    def __init__(self, rules: Rules, judge: Judge, settings: TreeSettings, seed: int = 0) -> None:
        self._tables = tables_for(rules)
        self.judge = judge
        self._pool = np.zeros(1, tree.POOL)
        for name, value in {**asdict(settings), "stream": seed}.items():
            self._pool[name] = value
        self._margins = np.empty(rules.num_players, np.float32)
        self._nodes = np.empty(0, tree.NODE)
        self.states = np.empty(0, STATE)
        """The positions at the roots."""

    @property
    def size(self) -> int:
        """The number of nodes."""
        return int(self._pool["used"][0])

    @property
    def roots(self) -> NDArray[np.void]:
        """NODE records. The view is good until the forest next changes."""
        return self._nodes[: len(self.states)]

    def plant(
        self, states: NDArray[np.void], judged: Judgement, ranks: NDArray[Any] | None = None
    ) -> None:
        """Start afresh from positions in which a player is to move.

        Args:
            judged: The network's view of them.
            ranks: One for each legal move. Roots list their moves from the highest rank down.
                The default is the policy.
        """
        self.states = states.copy()
        self._pool["used"] = 0
        self._reserve(len(states))
        tree.plant(self._pool, self._nodes, self.states)
        self._absorb(np.arange(len(states), dtype=np.int32), judged, ranks)

    def grow(self, roots: NDArray[Any], slots: NDArray[Any] | None = None) -> int:
        """Run a simulation from each of `roots`, starting with the move in `slots` if given.

        Returns how many were completed: two that reach the same new leaf count as one.
        """
        walks = len(roots)
        self._reserve(2 * walks)
        slots = np.full(walks, tree.NONE) if slots is None else slots
        starts = self.states, _as(roots, np.int32), _as(slots, np.int32)
        leaves, states = np.empty(walks, np.int32), np.empty(walks, STATE)
        found, ended = tree.gather(
            self._tables, self._pool, self._nodes, *starts, leaves, states, self._margins
        )
        if found:
            self._absorb(leaves[:found], self.judge.evaluate(states[:found]), None)
        return found + ended

    def move_values(self, moves: int) -> NDArray[np.float64]:
        """(games, moves, players): the mean values of each root's first moves, 0 if untried."""
        children = self.roots["child"][:, :moves, None]
        totals = self._nodes["totals"][children, np.arange(len(self._margins))]
        visits = np.maximum(self._nodes["visits"][children], 1)
        return np.asarray(np.where(children == tree.NONE, 0, totals) / visits)

    def follow(self, actions: list[int], state: NDArray[np.void]) -> bool:
        """Cut a lone tree down to where some actions lead, which is `state`, if it goes so far."""
        at = 0
        for action in actions:
            node = self._nodes[at]
            slots = np.flatnonzero(node["action"][: node["width"]] == action)
            if node["kind"] != tree.CHOICE or not len(slots):
                return False
            at = int(node["child"][slots[0]])
            if at == tree.NONE:
                return False
        if self._nodes[at]["kind"] != tree.CHOICE:
            return False
        kept = np.empty(self.size, tree.NODE)
        self._pool["used"] = tree.transplant(self._nodes, at, kept)
        self._nodes, self.states = kept, state.copy()
        return True

    def _absorb(
        self, leaves: NDArray[np.int32], judged: Judgement, ranks: NDArray[Any] | None
    ) -> None:
        log_probs, values = _as(judged.log_probs, np.float32), _as(judged.values, np.float32)
        if not np.isfinite(values).all() or np.isnan(log_probs).any():
            raise FloatingPointError("the network's output is no longer finite")
        legal = _as(judged.legal_actions, np.int32), _as(judged.legal_offsets, np.int64)
        ranks = log_probs if ranks is None else _as(ranks, np.float32)
        tree.absorb(self._pool, self._nodes, leaves, *legal, log_probs, ranks, values)

    def _reserve(self, more: int) -> None:
        used = self.size
        if used + more > len(self._nodes):
            nodes = np.empty(2 * (used + more), tree.NODE)
            nodes[:used].view(np.uint8)[:] = self._nodes[:used].view(np.uint8)  # not field by field
            self._nodes = nodes


def _as(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Kernels are compiled once for each type and layout, so give them only one."""
    return np.ascontiguousarray(array, dtype)
