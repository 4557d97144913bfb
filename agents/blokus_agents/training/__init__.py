"""Training: the algorithms, the pieces for writing your own, and the loop that runs any of them."""

from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.algorithms.alphazero import AlphaZero
from blokus_agents.training.algorithms.imitation import Imitation
from blokus_agents.training.algorithms.lookahead import Lookahead
from blokus_agents.training.algorithms.ppo import PPO
from blokus_agents.training.batch import Batch, compute_gae, value_losses
from blokus_agents.training.launch import load_config, train
from blokus_agents.training.loop.ranks import TrainingError
from blokus_agents.training.loop.rounds import Round
from blokus_agents.training.loop.run import Run

__all__ = [
    "PPO",
    "Algorithm",
    "AlphaZero",
    "Batch",
    "Imitation",
    "Lookahead",
    "Round",
    "Run",
    "TrainingError",
    "compute_gae",
    "load_config",
    "train",
    "value_losses",
]
