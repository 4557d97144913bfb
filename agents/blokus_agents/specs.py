"""Specs, the short texts that name agents: `parse` reads one, and `load` builds its agent.

Each kind of agent is imported only when it is asked for, so that `random` does not load torch.
"""

import inspect
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blokus_agents import factories, trust
from blokus_agents.budget import Budget
from blokus_agents.cores import checked_threads
from blokus_agents.search.baselines import GreedyAgent, RandomAgent
from blokus_env.agent import Agent
from blokus_env.atomic import expanded

SPECS = (
    "random, greedy, heuristic, mcts:2000, mcts:0.1s, pretrained, pretrained@1, a run's folder or "
    "a .safetensors file (these four with :400 or :1s to search), pentobi:LEVEL, gtp:COMMAND, "
    "chat:MODEL, sb3:MODEL.zip, py:module:factory, py:module:factory:TEXT"
)
_PLAIN = ("random", "greedy", "heuristic")
_PREFIXED = ("mcts", "pentobi", "gtp", "chat", "sb3", "py")
_SHIPPED = re.compile(r"pretrained(@[0-9]+)?")


@dataclass(frozen=True)
class Spec:
    """A spec, taken apart."""

    kind: str
    """One of the words that a spec starts with, or else "trained"."""
    source: str = ""
    """The weights, the engine's level or command, the chat model, or `py:module:name`."""
    budget: Budget | None = None
    argument: str | None = None
    """The text for a factory, or a trained policy's budget as it was written."""

    @property
    def is_trained(self) -> bool:
        return self.kind == "trained"

    @property
    def has_weights(self) -> bool:
        """Whether it is a policy in a file, of ours or of another library."""
        return self.kind in ("trained", "sb3")

    @property
    def path(self) -> Path | None:
        """The weight file or the run's folder, unless the weights are shipped ones."""
        own = self.is_trained and not _SHIPPED.fullmatch(self.source)
        return expanded(self.source) if own else None

    @property
    def takes_seed(self) -> bool:
        """Whether a seed reaches the agent. A user's factory gets one if it has that parameter."""
        return self.kind != "py" or "seed" in _parameters(factories.find(self.source))


def parse(spec: str | os.PathLike[str]) -> Spec:
    """A path object always names weights, whatever it is called."""
    if isinstance(spec, factories.Named):
        return Spec("py", spec)
    text = _with_plain_word(spec) if isinstance(spec, str) else os.fspath(spec)
    kind, colon, rest = text.partition(":")
    if isinstance(spec, str) and text in _PLAIN:
        return Spec(text)
    if isinstance(spec, str) and kind in _PREFIXED and (colon or kind not in ("chat", "py", "sb3")):
        if kind == "py":
            parts = text.split(":", 3)
            return Spec(kind, ":".join(parts[:3]), argument=parts[3] if parts[3:] else None)
        return Spec(kind, budget=Budget.parse(rest)) if kind == "mcts" else Spec(kind, rest)
    source, _, suffix = text.rpartition(":")
    if source and Budget.is_one(suffix) and not _exists(text):
        return Spec("trained", source, Budget.parse(suffix), suffix)
    return Spec("trained", text)


def _with_plain_word(text: str) -> str:
    """A spec's word may have any letter case, but a folder called `Greedy` stays a folder."""
    word = re.split("[:@]", text)[0]
    known = word.lower() in (*_PLAIN, *_PREFIXED, "pretrained")
    if known and not _exists(text) and not _exists(text.rpartition(":")[0] or text):
        return word.lower() + text.removeprefix(word)
    return text


def _exists(text: str) -> bool:
    return os.path.exists(expanded(text))  # noqa: PTH110 (pathlib raises for a very long name)


def load(
    spec: str | os.PathLike[str] | Callable[..., Agent],
    seed: int | None = None,
    *,
    temperature: float = 0.0,
    device: str = "auto",
    timeout: float | None = None,
    any_board: bool = False,
    threads: int | None = None,
    trust_code: bool = False,
) -> Agent:
    """The agent that a spec names.

    Args:
        spec: Such as "greedy", "mcts:2000", "pretrained:0.5s" or a run's folder. A class or
            function stands for `py:module:factory`.
        seed: For whatever the agent does at random.
        temperature: Above zero, a trained policy samples instead of playing its likeliest move.
        device: Where a trained policy's network runs. With "auto", ours stay on the CPU.
        timeout: The seconds after which a silent GTP engine counts as hung, or a request to a
            chat model is tried again.
        any_board: Let a trained policy play any game that `init` could take its weights to, such
            as another size of board, with no training.
        threads: How many cores a trained policy's network uses, as in its search. By default a
            compiled network has one. Other agents ignore it.
        trust_code: Let the file run code: the `py:` module that its weights name, or the pickles
            within an `sb3:` model.
    """
    named, threads = factories.name_of(spec), checked_threads(threads)
    parsed, text = parse(named), os.fspath(named)
    if parsed.is_trained:
        if not parsed.source or (parsed.path and not _exists(parsed.source)):
            raise ValueError(
                f"unknown agent {text!r}, and no such file or folder; choose from {SPECS}"
            )
        with trust.trusting(trust_code):
            return _trained(
                parsed, seed, temperature, device=device, any_board=any_board, threads=threads
            )
    if parsed.kind == "sb3":
        with trust.trusting(trust_code):
            trust.require_trust(parsed.source, "the pickles within a Stable-Baselines3 model")
        from blokus_env.adapters.sb3 import SavedModelAgent

        return SavedModelAgent(parsed.source, seed, temperature, device)
    if temperature:
        raise ValueError(f"only a trained policy takes a temperature, and {text!r} is none")
    match parsed.kind:
        case "random":
            return RandomAgent(seed)
        case "greedy":
            return GreedyAgent(seed)
        case "heuristic" | "mcts":
            from blokus_agents.search import HeuristicAgent, MctsAgent

            return HeuristicAgent(seed) if parsed.budget is None else MctsAgent(parsed.budget, seed)
        case "pentobi" | "gtp":
            from blokus_agents.gtp import gtp_agent, pentobi_agent

            start = gtp_agent if parsed.kind == "gtp" else pentobi_agent
            return start(parsed.source, seed, timeout)
        case "chat":
            from blokus_agents.chat import from_spec

            return from_spec(parsed.source, seed, timeout)
    return _own(parsed, seed)


def _trained(spec: Spec, seed: int | None, temperature: float, **settings: Any) -> Agent:
    from blokus_agents.network import PolicyAgent, open_models

    models = open_models(spec.source, **settings)
    if spec.budget is None:
        return PolicyAgent(models, seed, temperature)
    from blokus_agents.search.guided import SearchAgent

    return SearchAgent(models, spec.budget, seed, temperature)


def _own(spec: Spec, seed: int | None) -> Agent:
    factory = factories.find(spec.source)
    texts = [] if spec.argument is None else [spec.argument]
    keywords = {"seed": seed} if spec.takes_seed else {}
    try:
        inspect.signature(factory).bind(*texts, **keywords)
    except TypeError as error:
        given = f"the text {spec.argument!r}" if texts else "no text (add one as :TEXT)"
        raise ValueError(f"{spec.source} cannot be called with {given}: {error}") from None
    agent = factory(*texts, **keywords)
    if not isinstance(agent, Agent):
        raise ValueError(
            f"{spec.source} returned {type(agent).__name__}, which has no method act(game)"
        )
    return agent


def _parameters(factory: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(factory).parameters)
