"""The settings that decide a network's shape. They are stored with its weights."""

from pydantic import BaseModel, ConfigDict, Field


class NetworkSettings(BaseModel):
    """The arguments of `Network`. A training config has the same keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    network: str = Field(default="light", pattern=r"^(deep|light|dense|plain|py:.+:.+)$")
    """The trunk: deep, light, dense, plain, or py:module:factory."""
    width: int = Field(default=32, ge=1, le=1024)
    """Channels in the trunk."""
    depth: int = Field(default=4, ge=0, le=128)
    """Residual layers in the trunk."""
    hands: bool = True
    """Whether the network sees the pieces in hand."""
    mobility: bool = False
    """Whether it sees how many legal moves each of the mover's pieces has."""
    move_features: int = Field(default=8, ge=1, le=256)
    """How many features a move adds up over its cells."""
    move_layer: bool = True
    """Whether a move's summed features pass through a hidden layer. If not, logits are sums."""
    territory_value: bool = True
    """Whether the value adds up the chance of winning each cell. If not, it is a pooled number."""
