"""Agents on one scale: round robins, ratings, cross-play, Pentobi's ladder and the benchmark."""

from blokus_agents.ratings.benchmarking import benchmark
from blokus_agents.ratings.crossplay import CrossPlay, cross_play
from blokus_agents.ratings.elo import Ratings, fit_ratings
from blokus_agents.ratings.ladder import Ladder, climb_ladder
from blokus_agents.ratings.scores import Benchmark
from blokus_agents.ratings.tasks import TASKS
from blokus_agents.ratings.tournament import round_robin

__all__ = [
    "TASKS",
    "Benchmark",
    "CrossPlay",
    "Ladder",
    "Ratings",
    "benchmark",
    "climb_ladder",
    "cross_play",
    "fit_ratings",
    "round_robin",
]
