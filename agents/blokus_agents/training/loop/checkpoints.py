"""What a checkpoint holds of a trainer, and putting that back."""

import dataclasses
from typing import Any, NamedTuple

from torch import Tensor

from blokus_agents.network.weights.container import checksum
from blokus_agents.network.weights.files import stored_settings
from blokus_agents.network.weights.storage import load_tensors, stored_tensors
from blokus_agents.training.loop.ranks import TrainingError
from blokus_agents.training.loop.rounds import Clock
from blokus_agents.training.loop.trainer import Trainer


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    header: dict[str, Any]


def checkpoint_of(trainer: Trainer) -> Checkpoint:
    """Every rank must call this."""
    trainer.require_saveable()
    own = trainer.learner.state()
    if wrong := [name for name, value in own.items() if not isinstance(value, Tensor)]:
        raise ValueError(
            f"algorithm {trainer.config.algorithm}: state must return tensors, and {wrong[0]!r} "
            f"is {type(own[wrong[0]]).__name__}"
        )
    tensors = prefixed("network", stored_tensors(trainer.network))
    tensors |= prefixed("modules", stored_tensors(trainer.learner.modules))
    if trainer.result is not trainer.network:
        tensors |= prefixed("average", stored_tensors(trainer.result))
    own = {name: tensor.detach().cpu() for name, tensor in own.items()}
    states = trainer.ranks.gather((checksum(tensors), own))
    if len({digest for digest, _ in states}) > 1:
        raise TrainingError("the ranks' weights have drifted apart")
    tensors |= prefixed("optimizer", trainer.optimizer.state())
    for rank, (_, state) in enumerate(states):
        tensors |= prefixed(f"learner.{rank}", state)
    header = {
        "config": trainer.config.model_dump(mode="json"),
        "generation": trainer.config._generation,
        "network": stored_settings(trainer.network),
        "clock": dataclasses.asdict(trainer.clock),
        "ranks": trainer.ranks.count,
        "device": str(trainer.ranks.device),
    }
    return Checkpoint(tensors, header)


def load_into(trainer: Trainer, checkpoint: Checkpoint) -> None:
    """All but the network, with which the trainer was made."""
    tensors, header = checkpoint
    try:
        load_tensors(trainer.learner.modules, section(tensors, "modules"))
    except RuntimeError as error:
        raise ValueError(f"cannot resume, since the algorithm's modules differ: {error}") from None
    if trainer.result is not trainer.network:
        load_tensors(trainer.result, section(tensors, "average"))
    trainer.optimizer.load_state(section(tensors, "optimizer"))
    trainer.learner.load_state(section(tensors, f"learner.{trainer.ranks.rank % header['ranks']}"))
    trainer.clock = Clock(**header["clock"])


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors that `prefixed` put under a name."""
    start = f"{prefix}."
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
