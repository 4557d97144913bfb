"""A trained policy as an agent."""

from collections.abc import Sequence

import numpy as np

from blokus_agents.agent import require_turn
from blokus_agents.network.evaluator import states_of
from blokus_agents.network.models import Models
from blokus_agents.network.positions import sample_moves
from blokus_env import Game, Rules


class PolicyAgent:
    """Plays the network's likeliest move or, given a temperature, samples one."""

    def __init__(self, models: Models, seed: int | None = None, temperature: float = 0.0) -> None:
        if not 0 <= temperature < np.inf:
            raise ValueError(f"temperature must be zero or more, not {temperature!r}")
        self.models, self.temperature = models, temperature
        self._generator = np.random.default_rng(seed)

    def act(self, game: Game) -> int:
        return self.act_batch([game])[0]

    def act_batch(self, games: Sequence[Game]) -> list[int]:
        actions = np.empty(len(games), np.int64)
        for game in games:
            require_turn(game)
        for rules in dict.fromkeys(game.rules for game in games):
            rows = [row for row, game in enumerate(games) if game.rules is rules]
            seen = self.models.evaluator(rules).evaluate(states_of([games[row] for row in rows]))
            chosen = sample_moves(
                seen.log_probs, seen.legal_offsets, self._generator, self.temperature
            )
            actions[rows] = seen.legal_actions[chosen]
        return [int(action) for action in actions]

    def supports(self, rules: Rules) -> bool:
        return self.models.supports(rules)

    def weight_hash(self, rules: Rules) -> str:
        return self.models.weight_hash(rules)
