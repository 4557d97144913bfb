"""The agent that plays a network's policy."""

import copy
from collections.abc import Iterable, Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_agents.lines import Line, checked_moves, distinct, listed
from blokus_agents.network.evaluator import states_of
from blokus_agents.network.models import Models
from blokus_agents.network.move_lists import sample_moves
from blokus_env import Game, Rules
from blokus_env.agent import require_turn
from blokus_env.rules import checks


class PolicyAgent:
    """Plays the network's likeliest move or, given a temperature, samples one.

    Args:
        models: Gives the network for a game.
        seed: For sampling.
        temperature: Above zero, moves are sampled by their probability to the power 1 / this.
    """

    def __init__(self, models: Models, seed: int | None = None, temperature: float = 0.0) -> None:
        if not 0 <= temperature < np.inf:
            raise ValueError(f"temperature must be zero or more, not {temperature!r}")
        self.models, self.temperature = models, temperature
        self._generator = np.random.default_rng(seed)

    def act(self, game: Game) -> int:
        """The action to play in `game`."""
        return self.act_batch([game])[0]

    def act_batch(self, games: Sequence[Game]) -> list[int]:
        """An action for each of `games`, from one call of the network."""
        actions = np.empty(len(games), np.int64)
        for game in games:
            require_turn(game)
        for rules in dict.fromkeys(game.rules for game in games):
            rows = [row for row, game in enumerate(games) if game.rules is rules]
            seen = self.models.evaluator(rules).evaluate(states_of([games[row] for row in rows]))
            actions[rows] = seen.legal_actions[self._choose(seen.log_probs, seen.legal_offsets)]
        return [int(action) for action in actions]

    def _choose(
        self, log_probs: NDArray[np.float32], offsets: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        return sample_moves(log_probs, offsets, self._generator, self.temperature)

    def analyze(
        self, game: Game, *, top: int | None = None, include: Iterable[SupportsIndex] = ()
    ) -> list[Line]:
        """The legal moves, likeliest first, each with the network's value of where it leads.

        Moves that are the same by symmetry are listed once.

        Args:
            game: A player must be to move.
            top: Keep only so many, which is quicker.
            include: Actions to keep in any case.
        """
        wanted, evaluator = checked_moves(game, include), self.models.evaluator(game.rules)
        seen = evaluator.evaluate(game.state)
        order = np.argsort(-seen.log_probs, kind="stable")
        best = distinct(game, seen.legal_actions[order].tolist())
        most = len(best) if top is None else checks.integer("top", top, 1)
        order = order[np.isin(seen.legal_actions[order], [*best[:most], *wanted])]
        actions, children = seen.legal_actions[order].tolist(), [game.copy() for _ in order]
        for child, action in zip(children, actions, strict=True):
            child.play(action)
        margins = evaluator.evaluate(states_of(children)).values[:, game.player].tolist()
        moves = zip(actions, np.exp(seen.log_probs[order]).tolist(), margins, strict=True)
        lines = [Line(action, prior, 0, margin, (action,)) for action, prior, margin in moves]
        return listed(game, lines, top, wanted)

    def with_seed(self, seed: int) -> "PolicyAgent":
        """The same agent, sampling from another `seed`."""
        twin = copy.copy(self)
        twin._generator = np.random.default_rng(seed)
        return twin if self.temperature else self

    def supports(self, rules: Rules) -> bool:
        """Whether it has a network for these `rules`."""
        return self.models.supports(rules)

    def weight_hash(self, rules: Rules) -> str:
        """The checksum of its network for these `rules`."""
        return self.models.weight_hash(rules)
