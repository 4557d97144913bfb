"""Training by self-play: the algorithms, and the loop that runs, logs and resumes them."""

from blokus_agents.training.config_files import load_config
from blokus_agents.training.ranks import TrainingError
from blokus_agents.training.run import Run, train

__all__ = ["Run", "TrainingError", "load_config", "train"]
