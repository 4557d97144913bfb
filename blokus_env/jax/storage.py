"""Teaches `jax.export` and Flax to store a `State`, whose rules are no array."""

import dataclasses
import json
from importlib.util import find_spec
from typing import Any

from jax import export

from blokus_env.jax.board import Position
from blokus_env.jax.env import State
from blokus_env.rules import Rules, get_rules

VERSION = 1
_ARRAYS = [field.name for field in dataclasses.fields(State) if field.name != "_rules"]


def register() -> None:
    export.register_namedtuple_serialization(Position, serialized_name="blokus_env.jax.Position")
    export.register_pytree_node_serialization(
        State,
        serialized_name="blokus_env.jax.State",
        serialize_auxdata=lambda static: _written(*static).encode(),
        deserialize_auxdata=lambda text: (_read(text),),
    )
    if find_spec("flax"):
        from flax import serialization  # type: ignore[import-not-found, unused-ignore]

        serialization.register_serialization_state(State, _to_dict, _from_dict)


def _written(rules: Rules) -> str:
    if not isinstance(rules.options["variant"], str):
        raise ValueError(
            f"a stored state has its variant's name, and {rules.variant!r} does not lead to this "
            "one; add the variant to blokus_env.rules.VARIANTS under a name of its own"
        )
    return json.dumps({"version": VERSION, "observation": rules.observation, **rules.options})


def _read(text: str | bytes) -> Rules:
    options = json.loads(text)
    if options.pop("version") > VERSION:
        raise ValueError("this state was stored by a newer blokus-env; upgrade to load it")
    return get_rules(**options)


def _to_dict(state: State) -> dict[str, Any]:
    from flax import serialization

    arrays = {name: serialization.to_state_dict(getattr(state, name)) for name in _ARRAYS}
    return arrays | {"_rules": _written(state._rules)}


def _from_dict(target: State, stored: dict[str, Any]) -> State:
    from flax import serialization

    if (rules := _read(stored["_rules"])) is not target._rules:
        raise ValueError(
            f"the stored state is from {rules} with the {rules.observation} observation, and the "
            f"target from {target._rules} with the {target._rules.observation} one"
        )
    arrays = {
        name: serialization.from_state_dict(getattr(target, name), stored[name], name)
        for name in _ARRAYS
    }
    return target.replace(**arrays)
