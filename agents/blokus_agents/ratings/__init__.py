"""Many agents on one scale: round robins, fitted ratings, and the ladder of Pentobi's levels."""

from blokus_agents.ratings.elo import Ratings, fit_ratings
from blokus_agents.ratings.ladder import Ladder, climb_ladder
from blokus_agents.ratings.tournament import round_robin

__all__ = ["Ladder", "Ratings", "climb_ladder", "fit_ratings", "round_robin"]
