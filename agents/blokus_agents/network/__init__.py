"""The sample network, what a model of your own needs, weight files, and the agent that plays."""

import sys

from blokus_agents.network import agent as _agent
from blokus_agents.network.agent import Models, PolicyAgent, open_models
from blokus_agents.network.cpu import autograd as _autograd
from blokus_agents.network.evaluator import Evaluation, Evaluator
from blokus_agents.network.files import load_network, save_network
from blokus_agents.network.heads import MoveHead
from blokus_agents.network.model import Model, Network, Output, margins
from blokus_agents.network.positions import Positions
from blokus_agents.network.settings import NetworkSettings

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

# Where pickles of version 0.1 look for `Models` and `Form`.
sys.modules[f"{__name__}.models"], sys.modules[f"{__name__}.stack"] = _agent, _autograd
