"""What a user asked for: a config, and which of its settings are the user's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blokus_agents import upgrade
from blokus_agents.training.loop.config import LIMITS, Config


class Request(NamedTuple):
    """Settings of ours, as in a shipped config, give way. The user's take effect or are refused."""

    config: Config
    given: frozenset[str]
    """The keys that the user wrote or set, which a resumed run must agree with."""
    insisted: frozenset[str]
    """Those of them that somebody chose. A run's config.yaml also lists the defaults."""
    written_limits: list[Any]
    """`minutes` and `steps` before the overrides, to tell on resuming whether they were edited."""
    asks_limits: bool
    """Whether the overrides have a limit."""
    name: str
    """For a folder under runs/."""
    file: Path | None

    def refuse(self, unused: dict[str, str]) -> None:
        """ValueError if the user has turned on one of these settings, which could do nothing."""
        chosen = (key for key in unused if key in self.insisted and getattr(self.config, key))
        if refused := [f"{key} {unused[key]}" for key in chosen]:
            raise ValueError(f"a setting would have no effect: {'; '.join(refused)}")

    def without_unused(self, config: Config, device_type: str) -> Config:
        """The config of a new run, with defaults for the settings that could have no effect."""
        self.refuse(unused := config.unused(device_type))
        return config.model_copy(update={key: default_of(type(config), key) for key in unused})


def default_of(kind: type[Config], key: str) -> Any:
    return kind.model_fields[key].get_default(call_default_factory=True)


def overridden(written: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """In today's form. Overriding `minutes` or `steps` replaces both limits."""
    settings = upgrade.config(written).settings
    if asks_limits(overrides):
        settings |= dict.fromkeys(LIMITS)
    return upgrade.config(settings | dict(overrides)).settings


def asks_limits(overrides: Mapping[str, Any]) -> bool:
    return any(overrides.get(limit) is not None for limit in LIMITS)


def chosen_keys(written: dict[str, Any], config: Config) -> set[str]:
    """Of the settings that a user wrote, those that somebody chose."""
    keys = written.keys() - upgrade.config(written).unchecked
    if not Config.model_fields.keys() <= written.keys():
        return keys
    return {key for key in keys if getattr(config, key) != default_of(type(config), key)}
