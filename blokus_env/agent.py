"""What an agent is, and its life cycle: how it is seated, copied, reset, ended and closed."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable
from weakref import WeakValueDictionary

from blokus_env.game import Game
from blokus_env.rules import Rules

__all__ = [
    "Agent",
    "Forfeit",
    "Seat",
    "Supply",
    "act_batch",
    "keeps_state",
    "require_turn",
    "supports",
]


@runtime_checkable
class Agent(Protocol):
    """Any object with `act`, which must leave the game as it found it.

    An agent may also have `act_batch(games)`, `supports(rules)` and `close()`. One that keeps
    state has `reset(player, seed)` or `end(game)`, and then each seat of each game gets its own.
    One that keeps nothing but a random generator has `with_seed(seed)`, which gives a twin.
    """

    def act(self, game: Game) -> int:
        """The action to play in `game`."""


class Forfeit(ValueError):
    """Raised by an agent that gives a game up. The arena records the reason and plays on.

    An agent's `act_batch` returns it in the place of that game's action.
    """


def act_batch(agent: Agent, games: Sequence[Game]) -> list[int]:
    """One action for each of `games`, in one call if `agent` can do that."""
    if not hasattr(agent, "act_batch"):
        return [agent.act(game) for game in games]
    actions = list(agent.act_batch(games))
    for action in actions:
        if isinstance(action, Forfeit):
            raise action
    return actions


def supports(agent: Agent, rules: Rules) -> bool:
    """Whether `agent` can play by `rules`. One that does not say is taken to play anything."""
    return bool(agent.supports(rules)) if hasattr(agent, "supports") else True


def keeps_state(agent: Agent) -> bool:
    """Whether each seat of each game needs an `agent` of its own."""
    return hasattr(agent, "reset") or hasattr(agent, "end")


def require_turn(game: Game) -> None:
    """Raise ValueError if `game` has no move to choose."""
    if game.is_over:
        raise ValueError("the game is over, so there is no move to choose")


class Supply:
    """Where seats get their agents from.

    Args:
        sample: The agent. If it keeps state, each seat gets a copy. Whoever made it closes it.
        name: What errors call it.
        build: Makes a seat's agent from a seed, in place of a copy.
        reuse: Whether an agent goes on to another seat once it has left one. The sample itself
            then plays whenever it is free.
    """

    def __init__(
        self,
        sample: Agent,
        name: str,
        build: Callable[[int], Agent] | None = None,
        *,
        reuse: bool = False,
    ) -> None:
        self.sample, self.name = sample, name
        self._build, self._reuse = build, reuse
        self._spare: list[Agent] = []

    def admit(self, rules: Rules) -> None:
        """Raise ValueError if the agent cannot play by `rules`."""
        if not supports(self.sample, rules):
            raise ValueError(f"{self.name} cannot play a game with {rules}")

    def close(self) -> None:
        """Close the copies that wait for another seat."""
        while self._spare:
            _close(self._spare.pop())

    def _take(self, seed: int) -> Agent:
        if self._reuse and id(self.sample) not in _seated:
            return self.sample
        if self._spare:
            return self._spare.pop()
        if self._build is not None:
            return self._build(seed)
        if not keeps_state(self.sample):
            twin: Callable[[int], Agent] | None = getattr(self.sample, "with_seed", None)
            return self.sample if twin is None else twin(seed)
        try:
            return copy.deepcopy(self.sample)
        except Exception as error:
            raise ValueError(
                f"{self.name} keeps state, so each seat of each game needs its own, but it "
                f"cannot be copied: copy.deepcopy fails with {error}"
            ) from error

    def _give_back(self, agent: Agent) -> None:
        if agent is self.sample:
            return
        if self._reuse:
            self._spare.append(agent)
        else:
            _close(agent)


_seated: "WeakValueDictionary[int, Seat]" = WeakValueDictionary()
"""By the id of its agent, each seat that is taken anywhere in this process."""


class Seat:
    """An agent in a seat: `begin`, any number of `act`, `end`, and in the end `leave`.

    The agent only ever sees copies of a game, so it cannot spoil one.

    Args:
        supply: Where the agent comes from, and goes back to.
        seed: For whatever it does at random.
    """

    def __init__(self, supply: Supply, seed: int) -> None:
        self._supply, self._seed, self._playing = supply, seed, False
        self.agent = supply._take(seed)
        _seated[id(self.agent)] = self

    def begin(self, player: int) -> None:
        """Start a game as `player`."""
        self._playing = True
        if hasattr(self.agent, "reset"):
            self.agent.reset(player, self._seed)

    def act(self, game: Game) -> int:
        """The agent's action in `game`, which is not checked."""
        return self.agent.act(game.copy())

    def end(self, game: Game) -> None:
        """Say that `game`, if it was begun, is finished or abandoned."""
        playing, self._playing = self._playing, False
        if playing and hasattr(self.agent, "end"):
            self.agent.end(game.copy())

    def leave(self, game: Game | None = None) -> None:
        """End `game`, if one is given, and hand the agent back."""
        try:
            if game is not None:
                self.end(game)
        finally:
            _seated.pop(id(self.agent), None)
            self._supply._give_back(self.agent)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        _seated[id(self.agent)] = self


def _close(agent: Agent) -> None:
    if hasattr(agent, "close"):
        agent.close()
