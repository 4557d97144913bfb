"""Builds an agent from a spec, the short text by which every command names one.

Each kind of agent is imported only when it is asked for, so that `random` does not load torch.
"""

import inspect
import os
from pathlib import Path

from blokus_agents import factories
from blokus_agents.agent import Agent
from blokus_agents.baselines import GreedyAgent, RandomAgent
from blokus_agents.budget import Budget

SPECS = (
    "random, greedy, heuristic, mcts:2000, mcts:0.1s, pretrained, a run's folder or a "
    ".safetensors file (these three with :400 or :1s to search), pentobi:LEVEL, gtp:COMMAND, "
    "sb3:MODEL.zip, py:module:factory"
)


def load(
    spec: str | os.PathLike[str],
    seed: int | None = None,
    *,
    temperature: float = 0.0,
    device: str = "auto",
    timeout: float | None = None,
) -> Agent:
    """The agent that a spec names.

    Args:
        spec: See SPECS.
        seed: For whatever the agent does at random.
        temperature: Above zero, a trained policy samples instead of playing its likeliest move.
        device: Where a trained policy's network runs.
        timeout: The seconds after which a silent GTP engine counts as hung.
    """
    text = os.fspath(spec)
    if isinstance(spec, str) and spec.startswith("sb3:"):
        from blokus_env.adapters.sb3 import SavedModelAgent

        return SavedModelAgent(spec.removeprefix("sb3:"), seed, temperature, device)
    agent = _untrained(text, seed, timeout) if isinstance(spec, str) else None
    if agent is None:
        return _trained(text, seed, temperature, device)
    if temperature:
        raise ValueError(f"only a trained policy takes a temperature, and {text!r} is none")
    return agent


def _untrained(spec: str, seed: int | None, timeout: float | None) -> Agent | None:
    kind, _, argument = spec.partition(":")
    if spec in ("random", "greedy"):
        return RandomAgent(seed) if spec == "random" else GreedyAgent(seed)
    if spec == "heuristic":
        from blokus_agents.search import HeuristicAgent

        return HeuristicAgent(seed)
    if kind == "mcts":
        from blokus_agents.search import MctsAgent

        return MctsAgent(Budget.parse(argument), seed)
    if kind == "pentobi":
        from blokus_agents.gtp import pentobi_agent

        return pentobi_agent(argument, seed, timeout)
    if kind == "gtp":
        from blokus_agents.gtp import gtp_agent

        return gtp_agent(argument, seed, timeout)
    return _own(spec, seed) if spec.startswith(factories.PREFIX) else None


def _own(spec: str, seed: int | None) -> Agent:
    factory = factories.find_factory(spec)
    agent = factory(seed=seed) if takes_seed(spec) else factory()
    if not isinstance(agent, Agent):
        raise ValueError(f"{spec} returned {type(agent).__name__}, which has no method act(game)")
    return agent


def takes_seed(spec: str) -> bool:
    """Whether a seed reaches the agent. A user's factory gets one if it has that parameter."""
    if not spec.startswith(factories.PREFIX):
        return True
    return "seed" in inspect.signature(factories.find_factory(spec)).parameters


def is_trained(spec: str) -> bool:
    """Whether a spec can only be that of a trained policy."""
    kinds = ("mcts", "pentobi", "gtp")
    named = spec in ("random", "greedy", "heuristic") or spec.partition(":")[0] in kinds
    return not (named or spec.startswith(factories.PREFIX))


def split_budget(spec: str) -> tuple[str, Budget | None]:
    """A trained policy's spec as the source of its weights and its search budget, if any."""
    source, _, suffix = spec.rpartition(":")
    if source and Budget.is_one(suffix) and not Path(spec).exists():
        return source, Budget.parse(suffix)
    return spec, None


def _trained(spec: str, seed: int | None, temperature: float, device: str) -> Agent:
    source, budget = split_budget(spec)
    if source != "pretrained" and not (source and Path(source).expanduser().exists()):
        raise ValueError(f"unknown agent {spec!r}, and no such file or folder; choose from {SPECS}")
    from blokus_agents.network import PolicyAgent, open_models

    models = open_models(source, device)
    if budget is None:
        return PolicyAgent(models, seed, temperature)
    from blokus_agents.search.guided import SearchAgent

    return SearchAgent(models, budget, seed, temperature)
