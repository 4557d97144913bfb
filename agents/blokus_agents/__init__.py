"""Sample agents for `blokus_env`: everything that chooses moves, learns or judges."""

from blokus_agents.agent import Agent
from blokus_agents.function import FunctionAgent
from blokus_agents.specs import load

__all__ = ["Agent", "FunctionAgent", "load"]
