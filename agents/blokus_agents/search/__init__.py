"""Agents that need no training. `search.guided` has the search that a network guides."""

from blokus_agents.search.heuristic import HeuristicAgent
from blokus_agents.search.mcts import MctsAgent

__all__ = ["HeuristicAgent", "MctsAgent"]
