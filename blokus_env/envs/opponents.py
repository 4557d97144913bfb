"""The opponents of a single learner: which there are, and how to ask those that are agents."""

import copy
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias
from weakref import WeakValueDictionary

from blokus_env.envs.kernels.matches import GREEDY, RANDOM
from blokus_env.game import Game, IllegalMoveError
from blokus_env.rules import Rules


class Agent(Protocol):
    def act(self, game: Game) -> int: ...


Opponent: TypeAlias = str | Agent | Sequence[str | Agent]
_COMPILED = {"random": RANDOM, "greedy": GREEDY}
_ALLOWED = "choose 'random', 'greedy', an object with act(game), or a list of those"

_at_play: "WeakValueDictionary[int, _Seated]" = WeakValueDictionary()
"""The stateful agents that are in a game of any environment, by id."""


class _Seated:
    """A stateful agent for as long as it has a seat: opponent `number`, or a copy of it."""

    def __init__(self, agent: Any, number: int) -> None:
        self.agent, self.number = agent, number
        _at_play[id(agent)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Seated, (self.agent, self.number)


class Opponents:
    """What the `opponent` option stands for.

    Attributes:
        movers: For each entry, RANDOM, GREEDY or the number by which to `ask` it.
    """

    def __init__(self, opponent: Opponent, rules: Rules) -> None:
        entries = list(opponent) if isinstance(opponent, list | tuple) else [opponent]
        if not entries:
            raise ValueError(f"opponent={opponent!r} is not allowed; {_ALLOWED}")
        self.given = opponent
        self.movers: list[int] = []
        self._agents: list[Any] = []
        for entry in entries:
            if isinstance(entry, str) and entry in _COMPILED:
                self.movers.append(_COMPILED[entry])
                continue
            _check_agent(entry, rules)
            if not any(entry is agent for agent in self._agents):
                self._agents.append(entry)
            self.movers.append([agent is entry for agent in self._agents].index(True))
        self._seated: dict[int, dict[int, _Seated]] = {}
        self._spare_copies: list[list[Any]] = [[] for _ in self._agents]

    @property
    def any_seated(self) -> bool:
        return bool(self._seated)

    def seat(self, index: int, player: int, number: int, seed: int) -> None:
        """Begin a game. A stateful agent that already has a seat somewhere is copied."""
        agent = self._agents[number]
        if not _keeps_state(agent):
            return
        if id(agent) in _at_play:
            spare = self._spare_copies[number]
            agent = spare.pop() if spare else _copy_of(agent)
        self._seated.setdefault(index, {})[player] = _Seated(agent, number)
        if hasattr(agent, "reset"):
            agent.reset(player, seed)

    def dismiss(self, index: int, game: Game) -> None:
        """Tell the stateful agents of a game that it is finished or abandoned."""
        for seated in self._seated.pop(index, {}).values():
            _at_play.pop(id(seated.agent), None)
            if seated.agent is not self._agents[seated.number]:
                self._spare_copies[seated.number].append(seated.agent)
            if hasattr(seated.agent, "end"):
                seated.agent.end(game.copy())

    def close(self) -> None:
        """Let the copies release what they hold. The agents that were given are their owner's."""
        for spare in self._spare_copies:
            while spare:
                if hasattr(agent := spare.pop(), "close"):
                    agent.close()

    def ask(self, number: int, indices: list[int], games: list[Game]) -> list[int]:
        """A legal action for each game, in one call if the agent can do that."""
        agent, copies = self._agents[number], [game.copy() for game in games]
        if _keeps_state(agent):
            actions = [
                self._seated[index][game.player or 0].agent.act(game)
                for index, game in zip(indices, copies, strict=True)
            ]
        elif hasattr(agent, "act_batch"):
            actions = list(agent.act_batch(copies))
        else:
            actions = [agent.act(game) for game in copies]
        if len(actions) != len(games):
            raise ValueError(
                f"the opponent {_name(agent)} returned {len(actions)} actions "
                f"for {len(games)} games"
            )
        for game, action in zip(games, actions, strict=True):
            try:
                game.play(action)
            except IllegalMoveError as error:
                raise IllegalMoveError(
                    f"the opponent {_name(agent)}, as player {game.player}, "
                    f"returned an illegal action: {error}"
                ) from None
        return [int(action) for action in actions]


def _keeps_state(agent: Any) -> bool:
    return hasattr(agent, "reset") or hasattr(agent, "end")


def _check_agent(entry: Any, rules: Rules) -> None:
    if isinstance(entry, type) or not callable(getattr(entry, "act", None)):
        hint = ""
        if isinstance(entry, str):
            hint = ". blokus_agents.load(spec) turns a spec into an agent"
        elif isinstance(entry, type):
            hint = ". This is a class, not an instance of one"
        elif callable(entry):
            hint = ". blokus_agents.FunctionAgent turns a function into an agent"
        raise ValueError(f"opponent={entry!r} is not allowed; {_ALLOWED}{hint}")
    if hasattr(entry, "supports") and not entry.supports(rules):
        raise ValueError(f"the opponent {_name(entry)} cannot play a game with {rules}")


def _copy_of(agent: Any) -> Any:
    try:
        return copy.deepcopy(agent)
    except Exception as error:
        raise ValueError(
            f"the opponent {_name(agent)} keeps state, so each seat of each game needs its own, "
            f"but copy.deepcopy fails on it: {error}"
        ) from error


def _name(agent: Any) -> str:
    kind, text = type(agent).__name__, repr(agent)
    own_words = text.startswith(f"{kind}(") and "\n" not in text and len(text) <= 100
    return text if own_words else kind
