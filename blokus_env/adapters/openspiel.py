"""OpenSpiel: importing this module registers the game `python_blokus`.

Its parameters are the game options and `observation`, and its actions are ours. A neutral colour's
turn is a chance node. The returns are the "outcome" reward, which sums to zero.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from blokus_env.adapters.extras import needs_extra
from blokus_env.envs.rewards import outcome
from blokus_env.game import Game, as_rules
from blokus_env.rules import Rules, VariantLike, get_rules

with needs_extra("openspiel"):
    import pyspiel
    from open_spiel.python.observation import IIGObserverForPublicInfoGame

__all__ = ["as_state", "load_game"]

_NAME = "python_blokus"
# OpenSpiel has no None, so 0 and "" stand for the variant's default.
_DEFAULTS = {
    "variant": "classic",
    "players": 0,
    "teams": False,
    "fourth_color": "",
    "start": "",
    "board": "",
    "bonus": "",
    "observation": "default",
}


def load_game(variant: VariantLike | Rules = "classic", **options: Any) -> Any:
    """The `pyspiel.Game` for options as our environments take them. It has their `rules`.

    Args:
        variant: As for `Game`.
        **options: The game options and `observation`.
    """
    return pyspiel.load_game(_NAME, _parameters(as_rules(variant, **options)))


def as_state(game: Game) -> Any:
    """The `pyspiel.State` with the position and history of `game`.

    The other way, any state of `python_blokus` has its `Game` as `state.position`.
    """
    rules, state = game.rules, load_game(game.rules).new_initial_state()
    options = {**rules.options, "observation": rules.observation}
    state.position = Game.from_setup(game.setup, game.first_color, **options)
    for action in game.history:
        state.apply_action(action)
    return state


def _parameters(rules: Rules) -> dict[str, Any]:
    """Values without "," or "=", since a game is serialised as `name(key=value,...)`."""
    parameters = {**rules.options, "observation": rules.observation}
    if not isinstance(parameters["variant"], str):
        raise ValueError(
            f"OpenSpiel finds a game by its name, so add {rules.variant!r} to "
            "blokus_env.rules.VARIANTS under a name of its own"
        )
    parameters["variant"] = quote(parameters["variant"], safe=":")
    if "bonus" in parameters:
        parameters["bonus"] = "/".join(map(str, rules.bonus))
    return parameters


def _rules(parameters: Mapping[str, Any]) -> Rules:
    options = {name: value for name, value in parameters.items() if value}
    if figures := re.fullmatch(r"(\d+) *[/,] *(\d+)", options.get("bonus", "")):
        options["bonus"] = tuple(map(int, figures.groups()))
    elif "bonus" in options:
        raise ValueError(
            f"bonus={options['bonus']!r} is not allowed; give two integers, as in 15/20"
        )
    return get_rules(unquote(options.pop("variant", "classic")), **options)


def _game_type(chance: bool) -> Any:
    kinds = pyspiel.GameType
    return kinds(
        short_name=_NAME,
        long_name="Blokus",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC
        if chance
        else kinds.ChanceMode.DETERMINISTIC,
        information=kinds.Information.PERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=4,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_DEFAULTS,
    )


class BlokusGame(pyspiel.Game):  # type: ignore[misc]
    """What `pyspiel.load_game("python_blokus", parameters)` gives."""

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        rules = _rules(parameters or {})
        chance = not all(rules.seating.movers)
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.num_actions,
            max_chance_outcomes=rules.num_actions if chance else 0,
            num_players=rules.num_players,
            min_utility=-1 / (rules.seating.num_sides - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=rules.num_colors * rules.hand_size,
        )
        super().__init__(_game_type(chance), info, _parameters(rules))
        self.rules = rules

    def new_initial_state(self) -> "BlokusState":
        return BlokusState(self)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Any:
        if iig_obs_type is None or iig_obs_type.public_info:
            recall = iig_obs_type is not None and iig_obs_type.perfect_recall
            return _Observer(self.rules, params, recall)
        return IIGObserverForPublicInfoGame(iig_obs_type, params)

    def observation_tensor_layout(self) -> Any:
        return pyspiel.TensorLayout.HWC

    information_state_tensor_layout = observation_tensor_layout

    def __reduce__(self) -> tuple[Any, ...]:
        return load_game, (self.rules,)


class BlokusState(pyspiel.State):  # type: ignore[misc]
    """A `Game`, as `position`. OpenSpiel clones and serialises a state by copying that."""

    def __init__(self, game: BlokusGame) -> None:
        super().__init__(game)
        self.position = Game(game.rules)

    def current_player(self) -> Any:
        if (player := self.position.player) is not None:
            return player
        return pyspiel.PlayerId.TERMINAL if self.position.is_over else pyspiel.PlayerId.CHANCE

    def _legal_actions(self, player: int) -> list[int]:
        actions: list[int] = self.position.legal_actions().tolist()
        return actions

    def chance_outcomes(self) -> list[tuple[int, float]]:
        actions = self.position.legal_actions().tolist()
        return [(action, 1 / len(actions)) for action in actions]

    def _apply_action(self, action: int) -> None:
        self.position.play(action)

    def _action_to_string(self, player: int, action: int) -> str:
        actions = self.position.rules.actions
        fits = actions.fits[actions.checked(action)]
        return actions.notation(action) if fits else f"off_board_{action}"

    def is_terminal(self) -> bool:
        return self.position.is_over

    def returns(self) -> list[float]:
        game = self.position
        if not game.is_over:
            return [0.0] * game.rules.num_players
        returns: list[float] = outcome(game.rules, game.scores).tolist()
        return returns

    def __str__(self) -> str:
        return str(self.position)


class _Observer:
    """The observations of our environments, channels last, in float32.

    Nothing is hidden, and the future depends on the position alone. So an information state has
    the same tensor, and only its string recalls the way there.
    """

    def __init__(self, rules: Rules, params: Any, recall: bool) -> None:
        if params:
            raise ValueError(f"{_NAME} has no observation parameters, but got {params}")
        self._recall = recall
        self.dict = {"observation": np.zeros(rules.observation_shape, np.float32)}
        self.tensor = self.dict["observation"].reshape(-1)

    def set_from(self, state: BlokusState, player: int) -> None:
        self.dict["observation"][...] = state.position.observe(player)

    def string_from(self, state: BlokusState, player: int) -> str:
        if not self._recall:
            return str(state)
        game, history = state.position, str(state.history_str())
        if not game.setup and not game.first_color:
            return history
        pieces = " ".join(f"{color}={move}" for color, move in sorted(game.setup))
        return f"set-up [{pieces}], colour {game.first_color} first: {history}"


pyspiel.register_game(_game_type(chance=False), BlokusGame)
