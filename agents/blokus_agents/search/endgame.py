"""The second half of a game on a flat board, where playouts know more than a network's values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_agents.budget import BudgetClock, is_settled
from blokus_agents.lines import Line, fair_visits, ranked
from blokus_agents.search.heuristic import features_for
from blokus_agents.search.kernels import endgame, placements
from blokus_env import Game

_MAX_EDGES = 2_000_000  # 72 MB, of which a short search touches little
_MAX_PLAYOUTS = 2**31 - 1  # what a visit count holds
# How many pieces ahead a placement may lie. These boards are crowded by the time that playouts
# begin. Elsewhere a chain of small pieces may go a long way, so every placement counts.
_REACH = dict.fromkeys(("classic", "duo", "junior", "trigon"), 4)
_CHUNK = 8  # simulations, between which Ctrl-C gets through
_WORK, _FIXED_WORK = 130_000, 350  # in placements: a simulation's, and a playout's besides its own
_ROOT_SOFTENING = 1.7
_PER_LOGIT, _PER_CELL = 0.4, 0.4  # what the policy and a piece's size add to a playout's logit
_LOGITS = -14, 1  # from the likeliest legal move's
_OPEN = 1500  # with fewer placements, a network's values add next to nothing to the playouts'
_PER_POINT = 0.5  # what a point in the network's search adds to a move's result
_DOUBT, _DOUBTED = 2, -3  # for so many visits there, a move is taken to be so many points behind
_UNTRIED, _LEADS = -3.5, (-6, 1)  # in points, from the most visited move


def placements_left(game: Game) -> NDArray[np.void] | None:
    """A PLACEMENTS record, if the game has come far enough for one."""
    colors, state = game.rules.num_colors, game.state[0]
    begun = (state["placed"] | state["out"])[:colors].all()  # a first piece has rules of its own
    if game.rules.geometry.stacked or not begun:
        return None
    record = np.zeros(1, placements.PLACEMENTS)
    reach = _REACH.get(game.rules.variant, int(placements.MAX_PIECES))
    footprints = features_for(game.rules).footprints
    return (
        record if placements.collect(game.tables, footprints, game.state, reach, record) else None
    )


class Endgame:
    """One search. A simulation is a fixed amount of work, like an evaluation of a small network.

    Args:
        left: The game's `placements_left`.
        evaluator: A `network.Evaluator`, whose policy alone is used.

    Attributes:
        policy: The network's probability for each legal move.
        is_open: Whether so much is still to play that the network's search is worth heeding.
    """

    def __init__(
        self, game: Game, left: NDArray[np.void], evaluator: Any, win_bonus: float, seed: int
    ) -> None:
        self._actions, self._players = left["action"][0], game.rules.num_players
        count = int(left["count"].sum())
        self._playouts, self.is_open = _WORK // (_FIXED_WORK + count), count > _OPEN
        self._search = search = np.zeros(1, endgame.SEARCH)
        search["win_bonus"], search["stream"] = win_bonus, seed
        search["logit"] = _first_logits(game, left[0], evaluator)
        search["weight"] = np.exp(search["logit"])
        self._edges = np.empty(_MAX_EDGES, endgame.EDGE)
        self.policy = np.exp(evaluator.evaluate(game.state).log_probs)
        priors = self.policy ** np.float32(1 / _ROOT_SOFTENING)
        tree = left, game.state, search, self._edges
        endgame.set_root(game.tables, *tree, priors / priors.sum())
        self._arguments = game.tables, features_for(game.rules).footprints, *tree

    @property
    def moves(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The legal actions, their playouts, and their mean results."""
        edges = self._children(0)
        return self._actions[edges["placement"]], edges["visits"], edges["mean"]

    @property
    def results(self) -> NDArray[np.float32]:
        """Each player's mean result in the latest playouts."""
        return np.array(self._search["usual"][0, : self._players])

    def heed(self, actions: NDArray[Any], visits: NDArray[Any], means: NDArray[Any]) -> None:
        """Lean towards the moves that did well in the network's own search of this position.

        The two searches err in different ways, so together they choose better than either.
        """
        leads = (visits * (means - means[visits.argmax()]) + _DOUBT * _DOUBTED) / (visits + _DOUBT)
        hints = np.full(len(self.policy), _UNTRIED)
        hints[np.searchsorted(self.moves[0], actions)] = np.clip(leads, *_LEADS)
        self._children(0)["hint"] = _PER_POINT * hints

    def play_out(self, playouts: int) -> None:
        """Add so many playouts, however long they take."""
        for done in range(0, playouts, chunk := _CHUNK * self._playouts):
            endgame.simulate(*self._arguments, min(playouts - done, chunk))

    def grow(self, clock: BudgetClock, early_stop: bool = False) -> int:
        """Spend a budget, or with `early_stop` what it takes. Returns the simulations."""
        done, visits = 0, self._children(0)["visits"]  # a view, which the kernel keeps current
        while left := min(clock.simulations_left(done), self._simulations_that_fit()):
            if early_stop and done > _CHUNK and is_settled(visits.tolist(), left * self._playouts):
                break
            endgame.simulate(*self._arguments, min(left, _CHUNK) * self._playouts)
            done += min(left, _CHUNK)
        return done

    def lines(self, clock: BudgetClock, wanted: list[int]) -> list[Line]:
        """Spend a budget, and give the moves that were tried. Their visits count playouts."""
        fair = fair_visits(self.grow(clock)) * self._playouts
        actions, visits, means = self.moves
        order = ranked(visits, means)
        for slot in np.flatnonzero(np.isin(actions, wanted)):
            self._search["forced"] = 1 + slot
            while visits[slot] < fair and self._simulations_that_fit():
                endgame.simulate(*self._arguments, self._playouts)
        self._search["forced"] = 0
        return [self._line(slot) for slot in order if visits[slot]]

    def _line(self, slot: int) -> Line:
        edges, path = self._edges, [1 + slot]
        while (visits := self._children(path[-1])["visits"]).any():
            path.append(int(edges["first"][path[-1]] + visits.argmax()))
        variation = tuple(self._actions[edges["placement"][path]].tolist())
        edge, prior = edges[1 + slot], float(self.policy[slot])
        return Line(variation[0], prior, int(edge["visits"]), float(edge["margin"]), variation)

    def _children(self, edge: int) -> NDArray[np.void]:
        first, count = self._edges["first"][edge], self._edges["children"][edge]
        return self._edges[first : first + count] if count else self._edges[:0]

    def _simulations_that_fit(self) -> int:
        return (_MAX_PLAYOUTS - int(self._edges["visits"][0])) // self._playouts


def compile_endgame(game: Game) -> None:
    """Compile or load the kernels now, before any clock is running."""
    left, search = np.zeros(1, placements.PLACEMENTS), np.zeros(1, endgame.SEARCH)
    footprints, edges = features_for(game.rules).footprints, np.zeros(1, endgame.EDGE)
    endgame.set_root(game.tables, left, game.state, search, edges, np.zeros(0, np.float32))
    endgame.simulate(game.tables, footprints, left, game.state, search, edges, 0)
    placements.collect(game.tables, footprints, game.state, 0, left)


def _first_logits(game: Game, left: np.void, evaluator: Any) -> NDArray[np.float32]:
    """The policy's view of each colour's placements, as if they were legal and it were to move.

    A network with `mobility` counts them all as legal moves, so its view is only near its policy.
    """
    from blokus_agents.network import Positions  # a search needs no torch
    from blokus_agents.network.move_lists import offsets_of

    movers, state = game.rules.seating.movers, game.state[0]
    colors = [color for color, own in enumerate(movers) if own and left["count"][color]]
    places = [64 * int(left["first_word"][c]) + np.arange(left["count"][c]) for c in colors]
    states = np.repeat(game.state, len(colors))
    states["color"] = colors
    states["player"] = [movers[c][state["placed"][c] % len(movers[c])] for c in colors]
    seen = Positions.from_states(evaluator.rules, states)
    offsets = offsets_of(left["count"][colors])
    hoped = seen._replace(legal=left["action"][np.concatenate(places)], offsets=offsets)
    sizes = np.array([piece.size for piece in game.rules.pieces])
    legal = np.unpackbits(left["reached"].view(np.uint8), bitorder="little").view(bool)
    logits = np.zeros(placements.ROOM, np.float32)
    for own, policy in zip(
        places, np.split(evaluator.predict(hoped)[0], offsets[1:-1]), strict=True
    ):
        logits[own] = _PER_LOGIT * np.clip(policy - policy[legal[own]].max(), *_LOGITS)
        logits[own] += _PER_CELL * sizes[left["piece"][own]]
    return logits
