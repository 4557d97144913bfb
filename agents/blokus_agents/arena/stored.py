"""Makes agents what they were when a stored match began, whichever release began it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from blokus_agents.arena.entrants import Entrant
from blokus_agents.arena.journal import stored_header

# These releases stored neither an agent's generation nor its search.
_GENERATIONS = {
    "0.1.0": "pretrained@1",
    "0.2.0": "pretrained@2",
    "0.3.0": "pretrained@2",
    "0.4.0": "pretrained@3",
}
_PLAIN_SEARCH = {"endgame": False, "early_stop": False}


def as_stored(entrant: Entrant, folders: Iterable[Path]) -> Entrant:
    """An entrant with the generation of `pretrained`, and the search, that any `folders` hold."""
    for folder in folders:
        try:
            header = stored_header(folder)
            release, agents = header["versions"]["blokus_env"], list(map(dict, header["agents"]))
        except (LookupError, TypeError, ValueError):  # the journal reports what is wrong
            continue
        for agent in agents:
            if str(agent.get("spec")).partition(":")[0].lower() == "pretrained":
                entrant = replace(
                    entrant, generation=agent.get("generation", _GENERATIONS.get(release))
                )
            if agent.get("name") == entrant.name:
                entrant = replace(entrant, search=_search(entrant, agent, release))
    return entrant


def _search(entrant: Entrant, agent: dict[str, Any], release: str) -> dict[str, Any] | None:
    if "search" in agent:
        return agent["search"] if isinstance(agent["search"], dict) else None
    if release == "0.4.0" and agent.get("weight_hash"):  # its shipped networks kept their own
        models = getattr(entrant.build(0), "models", None)
        if getattr(models, "search", None):
            return None
    return _PLAIN_SEARCH
