"""The sample network, its weight files, and the agent that plays its policy."""

from blokus_agents.network.agent import PolicyAgent
from blokus_agents.network.evaluator import Evaluation, Evaluator
from blokus_agents.network.model import Network
from blokus_agents.network.models import Models, open_models
from blokus_agents.network.settings import NetworkSettings
from blokus_agents.network.weights import load_network, save_network

__all__ = [
    "Evaluation",
    "Evaluator",
    "Models",
    "Network",
    "NetworkSettings",
    "PolicyAgent",
    "load_network",
    "open_models",
    "save_network",
]
