"""Which settings a resumed run goes on with, and which changes to them are refused."""

from typing import Any

from blokus_agents.network.architecture.settings import FROM_A_FILE
from blokus_agents.network.weights.generations import GENERATIONS
from blokus_agents.training.loop.config import LIMITS, Config
from blokus_agents.training.loop.request import Request, default_of

MACHINE = "device", "threads", "kernels", "bfloat16"
_REPORTING = "eval_games", "eval_seconds", "eval_steps", "eval_opponents", "eval_variants"
_FREE = {"version", "checkpoint_seconds", *LIMITS, *MACHINE, *_REPORTING}
_ALWAYS_COMPARED = {"algorithm", "variant", "reward", "opponents", "partners"}
"""They say which run is meant, or name code, which is never taken from a checkpoint."""


def differences(request: Request, header: dict[str, Any]) -> dict[str, str]:
    """By key, where the request's config is not the checkpoint's, and may not simply replace it."""
    config, stored = request.config, header["config"]
    defaults = {key: default_of(type(config), key) for key in dict(config).keys() - stored.keys()}
    old = config.model_copy(update=defaults).model_dump(mode="json", warnings=False) | stored
    return {
        key: f"{key} was {old[key]!r} and is now {value!r}"
        for key, value in config.model_dump(mode="json").items()
        if key not in _FREE and old[key] != value
    }


def has_new_limits(request: Request, header: dict[str, Any]) -> bool:
    """The limits stay as they were, unless new ones are asked for or edited into the config."""
    differ = any(header["config"][limit] != getattr(request.config, limit) for limit in LIMITS)
    is_users = not request.given.isdisjoint(LIMITS)
    edited = is_users and request.written_limits != header["written_limits"]
    return request.asks_limits or (edited and differ)


def resumed_config(request: Request, header: dict[str, Any]) -> Config:
    """The run's own settings, even if ours have changed since. The user's must not have."""
    changes, stored = differences(request, header), header["config"]
    compared = {*request.given, *header["given"], *_ALWAYS_COMPARED} - set(header["unchecked"])
    if refused := [change for key, change in changes.items() if key in compared]:
        raise ValueError(f"cannot resume with a changed config: {'; '.join(refused)}")
    kind, kept = type(request.config), list(changes)
    kept += [] if has_new_limits(request, header) else LIMITS
    ours_chose = set(stored.get("eval_opponents", ())) <= {"heuristic", *GENERATIONS}
    if ours_chose and {*request.given, *header["given"]}.isdisjoint(_REPORTING):
        kept += _REPORTING
    own = {key: stored[key] if key in stored else default_of(kind, key) for key in kept}
    config = kind.model_validate(dict(request.config) | own, context=FROM_A_FILE)
    config._generation = header["generation"]
    return config
