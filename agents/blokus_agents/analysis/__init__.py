"""Reviews of games, and the notebooks' figures and tables, which need the `notebook` extra."""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blokus_agents.analysis.positions import (
        plot_mask,
        plot_moves,
        plot_planes,
        plot_policy,
        plot_position,
        plot_territory,
        policy_map,
        sample_game,
        territory_map,
    )
    from blokus_agents.analysis.review import Review, Reviewer, Verdict, review_game
    from blokus_agents.analysis.runs import (
        checkpoints,
        compare_runs,
        load_runs,
        plot_learning_curves,
    )
    from blokus_agents.analysis.seats import play_seats, plot_seats, seat_advantages, seat_changes

__all__ = [
    "Review",
    "Reviewer",
    "Verdict",
    "checkpoints",
    "compare_runs",
    "load_runs",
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
    "review_game",
    "sample_game",
    "seat_advantages",
    "seat_changes",
    "territory_map",
]

_IMPORTED_ON_USE = {
    "review": ("Review", "Reviewer", "Verdict", "review_game"),
    "runs": ("checkpoints", "compare_runs", "load_runs", "plot_learning_curves"),
    "seats": ("play_seats", "plot_seats", "seat_advantages", "seat_changes"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = next((m for m, names in _IMPORTED_ON_USE.items() if name in names), "positions")
    if module != "review" and not (find_spec("matplotlib") and find_spec("pandas")):
        raise ImportError(
            "analysis needs matplotlib and pandas: pip install 'blokus-env[notebook]'"
        )
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
