"""What an agent is, and how to call the methods that are optional."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from blokus_env import Game, Rules


@runtime_checkable
class Agent(Protocol):
    """Any object with `act`, which must leave the game as it found it.

    An agent may also have `act_batch(games)`, `supports(rules)` and, if it keeps state,
    `reset(player, seed)` and `end(game)`. Then each seat of each game gets its own.
    """

    def act(self, game: Game) -> int: ...


class Forfeit(ValueError):
    """Raised by an agent that gives a game up. The arena records the reason and plays on."""


def act_batch(agent: Agent, games: Sequence[Game]) -> list[int]:
    """One action for each game, in one call if the agent can do that."""
    if hasattr(agent, "act_batch"):
        return list(agent.act_batch(games))
    return [agent.act(game) for game in games]


def supports(agent: Agent, rules: Rules) -> bool:
    return bool(agent.supports(rules)) if hasattr(agent, "supports") else True


def require_turn(game: Game) -> None:
    if game.is_over:
        raise ValueError("the game is over, so there is no move to choose")


def weight_hash(agent: Agent, rules: Rules) -> str | None:
    return str(agent.weight_hash(rules)) if hasattr(agent, "weight_hash") else None


def keeps_state(agent: Agent) -> bool:
    return hasattr(agent, "reset") or hasattr(agent, "end")


def close(agent: Agent) -> None:
    """Let an agent release what it holds, such as an engine's process."""
    if hasattr(agent, "close"):
        agent.close()
