"""The game in which to judge agents when none is named."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blokus_agents import specs
from blokus_agents.arena.entrants import Entrant
from blokus_env import Rules
from blokus_env.game import as_rules
from blokus_env.rules import VariantLike


def choose_rules(
    entrants: Sequence[Entrant], variant: VariantLike | Rules | None, options: dict[str, Any]
) -> Rules:
    """Without a variant, that of the first weight file; without options, its options too."""
    if variant is not None:
        return as_rules(variant, **options)
    for entrant in entrants:
        if entrant.spec and entrant.is_trained:
            source, _ = specs.split_budget(entrant.spec)
            if source != "pretrained" and Path(source).expanduser().exists():
                from blokus_agents.network import load_network

                home = load_network(source).rules
                return as_rules(home.variant, **options) if options else as_rules(**home.options)
    return as_rules("classic", **options)
