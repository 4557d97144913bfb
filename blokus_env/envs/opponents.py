"""The opponents of a single learner: which there are, and how to ask those that are agents."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from blokus_env.agent import Agent, Seat, Supply, act_batch, keeps_state
from blokus_env.envs.kernels.matches import GREEDY, RANDOM
from blokus_env.game import Game, IllegalMoveError
from blokus_env.rules import Rules

Opponent: TypeAlias = str | Agent | Sequence[str | Agent]
_COMPILED = {"random": RANDOM, "greedy": GREEDY}
_ALLOWED = "choose 'random', 'greedy', an object with act(game), or a list of those"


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
        self._supplies: list[Supply] = []
        for entry in entries:
            if isinstance(entry, str) and entry in _COMPILED:
                self.movers.append(_COMPILED[entry])
                continue
            if not any(entry is supply.sample for supply in self._supplies):
                self._supplies.append(_supply_of(entry))
                self._supplies[-1].admit(rules)
            self.movers.append([supply.sample is entry for supply in self._supplies].index(True))
        self._seated: dict[int, dict[int, Seat]] = {}

    @property
    def any_seated(self) -> bool:
        return bool(self._seated)

    def seat(self, index: int, player: int, number: int, seed: int) -> None:
        """Begin a game. A stateful agent that already has a seat somewhere is copied."""
        if keeps_state(self._supplies[number].sample):
            seat = self._seated.setdefault(index, {})[player] = Seat(self._supplies[number], seed)
            seat.begin(player)

    def dismiss(self, index: int, game: Game) -> None:
        """Tell the stateful agents of a game that it is finished or abandoned."""
        for seat in self._seated.pop(index, {}).values():
            seat.leave(game)

    def close(self) -> None:
        """Let the copies release what they hold. The agents that were given are their owner's."""
        for supply in self._supplies:
            supply.close()

    def ask(self, number: int, indices: list[int], games: list[Game]) -> list[int]:
        """A legal action for each game, in one call if the agent can do that."""
        agent = self._supplies[number].sample
        if keeps_state(agent):
            actions = [
                self._seated[index][game.player or 0].act(game)
                for index, game in zip(indices, games, strict=True)
            ]
        else:
            actions = act_batch(agent, [game.copy() for game in games])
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


def _supply_of(entry: Any) -> Supply:
    if isinstance(entry, type) or not callable(getattr(entry, "act", None)):
        hint = ""
        if isinstance(entry, str):
            hint = ". blokus_agents.load(spec) turns a spec into an agent"
        elif isinstance(entry, type):
            hint = ". This is a class, not an instance of one"
        elif callable(entry):
            hint = ". blokus_agents.FunctionAgent turns a function into an agent"
        raise ValueError(f"opponent={entry!r} is not allowed; {_ALLOWED}{hint}")
    return Supply(entry, f"the opponent {_name(entry)}", reuse=True)


def _name(agent: Any) -> str:
    kind, text = type(agent).__name__, repr(agent)
    own_words = text.startswith(f"{kind}(") and "\n" not in text and len(text) <= 100
    return text if own_words else kind
