"""A player that looks at one move only."""

from blokus_agents.agent import require_turn
from blokus_agents.search.kernels.rating import best_rated
from blokus_agents.search.thumb import scratch_for, thumb_for
from blokus_env import Game
from blokus_env.engine import seed_streams

_NOISE = 0.5  # in the ratings' units, so that games differ but a clearly better move is played


class HeuristicAgent:
    """Plays large pieces that take rivals' corners and open its own; in 3D, that cover rivals."""

    def __init__(self, seed: int | None = None) -> None:
        self._stream = seed_streams(seed, 1)

    def reset(self, player: int, seed: int | None) -> None:
        self._stream = seed_streams(seed, 1)

    def act(self, game: Game) -> int:
        require_turn(game)
        thumb, scratch = thumb_for(game.rules), scratch_for(game.rules)
        return best_rated(game.tables, *thumb, game.state, *scratch, _NOISE, self._stream)
