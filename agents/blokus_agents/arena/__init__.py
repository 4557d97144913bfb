"""Matches between any agents, on paired seeds, with honest error bars."""

from blokus_agents.arena.match import play_match
from blokus_agents.arena.options import MatchOptions
from blokus_agents.arena.results import MatchResult

__all__ = ["MatchOptions", "MatchResult", "play_match"]
