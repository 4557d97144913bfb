"""Search trees for many games at once, whose leaves a network evaluates in one batch."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from blokus_agents.search.kernels import tree
from blokus_env import Rules
from blokus_env.engine import STATE, tables_for
from blokus_env.rules import checks

_MOST_LEAVES = 4096
SWITCHES = "endgame", "early_stop"


class Evaluation(Protocol):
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


class Evaluator(Protocol):
    """What a search needs of a network. `network.Evaluator` is one.

    If its values are outcomes and not margins, it also has `win_points`, the value of a win.
    """

    def evaluate(self, states: NDArray[np.void], /) -> Evaluation: ...


@dataclass(frozen=True)
class TreeSettings:
    """How a search with a network explores.

    Where `endgame` or `early_stop` is None, the game decides: it is on for more than two sides on a
    flat board. The first two generations of shipped networks have both off.
    """

    exploration: float = 10.0
    """c_puct, in points."""
    softening: float = 2.0
    """The prior temperature."""
    caution: float = 2.0
    """First-play urgency: the most points by which an untried move counts below its node."""
    pending_loss: float = 2.0
    """Virtual loss: the points that a walk is taken to lose while its leaf is evaluated."""
    leaves: int = 32
    """The most leaves that the network gets at once."""
    win_bonus: float = 0.0
    """What winning is worth on top of the margin, in points."""
    win_spread: float = 4.0
    """The expected lead over a rival, in points, that makes winning e times as likely."""
    endgame: bool | None = None
    """Whether playouts take over in the second half of a game on a flat board."""
    early_stop: bool | None = None
    """Whether a search for a move ends once its choice is settled."""
    endgame_bonus: float = 24.0
    """What winning is worth in the endgame's playouts, on top of the margin and `win_bonus`."""

    def __post_init__(self) -> None:
        checks.integer("leaves", self.leaves, 1, _MOST_LEAVES)
        for name in "win_bonus", "endgame_bonus":
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be a finite number from 0 up, not {value!r}")
        for name in SWITCHES:
            if (value := getattr(self, name)) not in (None, False, True):
                raise ValueError(f"{name} must be True, False or None, not {value!r}")
        if not self.win_spread > 0:
            raise ValueError(f"win_spread must be above 0, not {self.win_spread!r}")


class Forest:
    """One tree for each of some games. Node i is the root of game i."""

    def __init__(
        self, rules: Rules, evaluator: Evaluator, settings: TreeSettings, seed: int = 0
    ) -> None:
        self._tables = tables_for(rules)
        self.evaluator, self.settings = evaluator, settings
        self._pool = np.zeros(1, tree.POOL)
        win_points = getattr(evaluator, "win_points", None) or 0
        game = {"win_points": win_points, "sides": rules.seating.num_sides, "stream": seed}
        for name, value in (asdict(settings) | game).items():
            if name in (tree.POOL.names or ()):  # whoever calls `grow` sees to the others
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

    @property
    def moves(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The actions at a lone tree's root, their visits, and their mean utilities."""
        root = self._nodes[0]
        width = root["width"]
        return root["action"][:width], root["tried"][:width], root["mean"][:width]

    def set_roots(
        self, states: NDArray[np.void], evaluation: Evaluation, ranks: NDArray[Any] | None = None
    ) -> None:
        """Start afresh from positions in which a player is to move.

        Args:
            evaluation: The network's view of them.
            ranks: One for each legal move. Roots list their moves from the highest rank down.
                The default is the policy.
        """
        self.states = states.copy()
        self._pool["used"] = 0
        self._reserve(len(states))
        tree.set_roots(self._pool, self._nodes, self.states)
        self._back_up(np.arange(len(states), dtype=np.int32), evaluation, ranks)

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
        if found == tree.NONE:
            raise ValueError(f"the evaluator gave action {ended} where it is not legal")
        if found:
            self._back_up(leaves[:found], self.evaluator.evaluate(states[:found]), None)
        return found + ended

    def move_values(self, moves: int) -> NDArray[np.float64]:
        """(games, moves, players): the mean values of each root's first moves, 0 if untried."""
        children = self.roots["child"][:, :moves, None]
        totals = self._nodes["totals"][children, np.arange(len(self._margins))]
        visits = np.maximum(self._nodes["visits"][children], 1)
        return np.asarray(np.where(children == tree.NONE, 0, totals) / visits)

    def variation(self, slot: int) -> tuple[int, ...]:
        """The most visited line of a lone tree, from one of its root's moves to a neutral one."""
        node, actions = self._nodes[0], []
        while node["kind"] == tree.CHOICE and node["tried"][slot]:
            actions.append(int(node["action"][slot]))
            node = self._nodes[node["child"][slot]]
            slot = int(node["tried"].argmax())
        return tuple(actions)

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
        self._pool["used"] = tree.copy_subtree(self._nodes, at, kept)
        self._nodes, self.states = kept, state.copy()
        return True

    def _back_up(
        self, leaves: NDArray[np.int32], evaluation: Evaluation, ranks: NDArray[Any] | None
    ) -> None:
        log_probs, values = (
            _as(evaluation.log_probs, np.float32),
            _as(evaluation.values, np.float32),
        )
        legal = _as(evaluation.legal_actions, np.int32), _as(evaluation.legal_offsets, np.int64)
        _check(*legal, log_probs, values, (len(leaves), len(self._margins)))
        ranks = log_probs if ranks is None else _as(ranks, np.float32)
        tree.back_up(self._pool, self._nodes, leaves, *legal, log_probs, ranks, values)

    def _reserve(self, more: int) -> None:
        used = self.size
        if used + more > len(self._nodes):
            nodes = np.empty(2 * (used + more), tree.NODE)
            nodes[:used].view(np.uint8)[:] = self._nodes[:used].view(np.uint8)  # not field by field
            self._nodes = nodes


def _check(
    actions: NDArray[Any],
    offsets: NDArray[Any],
    log_probs: NDArray[Any],
    values: NDArray[Any],
    shape: tuple[int, int],
) -> None:
    """The kernels would trust a user's evaluator with their memory."""
    if values.shape != shape:
        raise ValueError(
            f"the evaluator's values must have shape (games, players) = {shape}, not {values.shape}"
        )
    if actions.ndim != 1 or log_probs.shape != actions.shape:
        raise ValueError(
            "the evaluator's legal_actions and log_probs must be flat and equally long, not of "
            f"shapes {actions.shape} and {log_probs.shape}"
        )
    whole = offsets.shape == (shape[0] + 1,) and offsets[0] == 0 and offsets[-1] == len(actions)
    if not whole or (offsets[1:] <= offsets[:-1]).any():
        raise ValueError(
            f"the evaluator's legal_offsets must be {shape[0] + 1} rising numbers from 0 to "
            f"{len(actions)}, one more than the games, not {offsets}"
        )
    if not np.isfinite(values).all() or np.isnan(log_probs).any():
        raise FloatingPointError("the network's output is no longer finite")


def _as(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Kernels are compiled once for each type and layout, so give them only one."""
    return np.ascontiguousarray(array, dtype)
