"""The sample network, what a model of your own needs, weight files, and the agent that plays."""

from blokus_agents.network.agent import PolicyAgent
from blokus_agents.network.architecture.heads import MoveHead
from blokus_agents.network.architecture.model import Model, Output
from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.scores import margins
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.evaluator import Evaluation, Evaluator
from blokus_agents.network.models import Models, open_models
from blokus_agents.network.weights.files import load_network, save_network

__all__ = [
    "Evaluation",
    "Evaluator",
    "Model",
    "Models",
    "MoveHead",
    "Network",
    "NetworkSettings",
    "Output",
    "PolicyAgent",
    "Positions",
    "load_network",
    "margins",
    "open_models",
    "save_network",
]
