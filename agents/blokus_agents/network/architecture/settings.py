"""The settings that decide a network's shape, and that are stored with its weights."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from blokus_agents import factories, trust

FROM_A_FILE = "from a file"
"""The context in which to validate settings that the user did not choose."""


def code_or(*words: str) -> PlainValidator:
    """For a setting that is one of some words, or the user's class or function, or its name."""

    def check(value: Any) -> str:
        value = factories.name_of(value)
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        if isinstance(value, str) and value.startswith(factories.PREFIX) and value.count(":") == 2:
            return value
        raise ValueError(f"choose from {', '.join([*words, 'py:module:name'])}")

    return PlainValidator(check, json_schema_input_type=str)


class NetworkSettings(BaseModel):
    """A network's shape, which is stored with its weights. A training config has the same keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    network: Annotated[str, code_or("deep", "light", "dense", "plain")] = "deep"
    """The trunk: deep, light, dense, plain, or py:module:factory. Only deep has kernels."""
    width: int = Field(default=32, ge=1, le=1024)
    """Channels in the trunk."""
    depth: int = Field(default=4, ge=0, le=128)
    """Residual layers in the trunk."""
    hands: bool = True
    """Whether the network sees the pieces in hand."""
    mobility: bool = False
    """Whether it sees how many legal moves each of the mover's pieces has."""
    prospects: bool = False
    """Whether it sees where the pieces of every colour may still go. The board must be flat."""
    move_features: int = Field(default=8, ge=1, le=256)
    """How many features a move adds up over its cells."""
    move_layer: bool = True
    """Whether a move's summed features pass through a hidden layer. If not, logits are sums."""
    territory_value: bool = True
    """Whether the value adds up the chance of winning each cell. If not, it is a pooled number."""
    model: Annotated[str, code_or()] | None = None
    """py:module:factory for a whole `Model` of your own, built from `(rules, settings)`."""
    network_args: dict[str, JsonValue] = Field(default={})
    """Further keywords for your model's factory or, without one, for your trunk's."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _code_can_be_found_again(self, info: ValidationInfo) -> Self:
        if info.context != FROM_A_FILE:
            trust.named.update(own_code(self))
        if self.network_args and not own_code(self):
            raise ValueError("network_args needs a model or a network of your own, py:module:name")
        for key, name in ("network", self.network), ("model", self.model):
            if isinstance(name, factories.Named) and not _has_a_name(name.target):
                raise ValueError(
                    f"{key}: weight files store its name, so it must be a class or a def, not "
                    f"{name.target!r}; network_args passes it arguments"
                )
        return self


def _has_a_name(target: Any) -> bool:
    return getattr(target, "__name__", "<lambda>") != "<lambda>"


def own_code(settings: NetworkSettings) -> list[str]:
    """The `py:module:name` of whatever building the network would run."""
    names = settings.network, settings.model or ""
    return [name for name in names if name.startswith(factories.PREFIX)]


def shape_of(settings: NetworkSettings) -> dict[str, Any]:
    """The network's settings among those of a config, as they are."""
    return {name: getattr(settings, name) for name in NetworkSettings.model_fields}
