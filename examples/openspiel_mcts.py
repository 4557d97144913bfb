"""OpenSpiel's MCTS bot plays one of our agents in the arena.

pip install ".[openspiel]"
python examples/openspiel_mcts.py --opponent greedy
"""

from blokus_env.adapters.openspiel import as_state

# isort: split
import numpy as np
import typer
from open_spiel.python.algorithms import mcts

from blokus_agents import play_match
from blokus_env import Game


class OpenSpielMcts:
    """The bot as an agent. Having `reset`, it gets a copy and a seed for each seat of each game."""

    def __init__(self, simulations: int) -> None:
        self.simulations = simulations

    def reset(self, player: int, seed: int) -> None:
        self.random = np.random.RandomState(seed % 2**32)

    def act(self, game: Game) -> int:
        state = as_state(game)
        evaluator = mcts.RandomRolloutEvaluator(random_state=self.random)
        bot = mcts.MCTSBot(
            state.get_game(), 1.0, self.simulations, evaluator, random_state=self.random
        )
        return int(bot.step(state))


def main(
    variant: str = "custom:size=9",
    opponent: str = "greedy",
    simulations: int = 400,
    games: int = 40,
    seed: int = 0,
) -> None:
    """Play some games against the agent that a spec names."""
    print(play_match([OpenSpielMcts(simulations), opponent], variant, games=games, seed=seed))


if __name__ == "__main__":
    typer.run(main)
