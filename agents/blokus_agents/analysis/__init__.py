"""Figures and tables for research, as the notebooks use them. Needs the `notebook` extra."""

from importlib.util import find_spec

if not (find_spec("matplotlib") and find_spec("pandas")):
    raise ImportError("analysis needs matplotlib and pandas: pip install 'blokus-env[notebook]'")

from blokus_agents.analysis.encoding import plot_mask, plot_planes
from blokus_agents.analysis.games import plot_moves, plot_position, sample_game
from blokus_agents.analysis.maps import plot_policy, plot_territory, policy_map, territory_map
from blokus_agents.analysis.runs import checkpoints, compare_runs, plot_learning_curves
from blokus_agents.analysis.seats import play_seats, plot_seats, seat_advantages, seat_changes

__all__ = [
    "checkpoints",
    "compare_runs",
    "play_seats",
    "plot_learning_curves",
    "plot_mask",
    "plot_moves",
    "plot_planes",
    "plot_policy",
    "plot_position",
    "plot_seats",
    "plot_territory",
    "policy_map",
    "sample_game",
    "seat_advantages",
    "seat_changes",
    "territory_map",
]
