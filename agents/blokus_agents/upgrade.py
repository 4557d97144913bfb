"""Brings stored configs, weights and checkpoints of any version to today's form, as they are read.

No other code of the network or the trainer knows about versions. To change a format, raise its
number in `VERSIONS`, add its step here, and keep a file of the old form in tests/data/formats.
"""

import json
import reprlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

WEIGHTS, CHECKPOINT, CONFIG = "blokus weights", "a blokus checkpoint", "a config"
VERSIONS = {WEIGHTS: 1, CHECKPOINT: 4, CONFIG: 2}
Tensors = dict[str, Tensor]
Settings = dict[str, Any]
_ONLY_IN_A_RECORD = {"fourth_color", "max_gradient_norm", "territory_value", "checkpoint_seconds"}
"""A file with all of these keys is a run's own config.yaml."""
_RETIRED = dict.fromkeys(["classic_endgame", "classic_lookahead"], "lookahead") | dict.fromkeys(
    ["3d_tune", "classic_long", "classic_polish", "classic_tune", "classic_win", "duo_long"], "ppo"
)


def require_readable(origin: str, kind: str, version: Any) -> None:
    if str(version) not in map(str, range(1, VERSIONS[kind] + 1)):
        raise ValueError(
            f"{origin} has format version {reprlib.repr(version)}, and this release reads up to "
            f"version {VERSIONS[kind]}; upgrade blokus-env"
        )


class Upgraded(NamedTuple):
    settings: Settings
    unchecked: set[str]
    """The keys that an earlier release may have stored although they had no effect."""


def config(settings: Settings) -> Upgraded:
    """Settings without a `version` are today's. That of a file which states none is None."""
    version = settings.get("version", VERSIONS[CONFIG])
    today = settings | {"version": VERSIONS[CONFIG]}
    if version is None:  # it may be older than `decay_at`
        return Upgraded(_own_decay(settings) | today, set())
    require_readable("the config", CONFIG, version)
    if int(version) == VERSIONS[CONFIG]:
        return Upgraded(today, set())
    unchecked = set(settings) if _ONLY_IN_A_RECORD.issubset(settings) else set()
    return Upgraded({"network": "light"} | _own_decay(settings) | today, unchecked)


def _own_decay(settings: Settings) -> Settings:
    """In version 1, `weight_decay` was the same share at any rates."""
    rates: Settings = {"lr": 0.005, "muon_lr": 0.03, "soap_lr": 0}
    if settings.get("algorithm") == "alphazero" and settings.get("init"):
        rates |= {"lr": 3e-4, "muon_lr": 2e-3}
    own = {name: settings.get(name, usual) for name, usual in rates.items()}
    decay_at = {name: rate for name, rate in own.items() if rate}
    return {"decay_at": decay_at} if settings.get("weight_decay") else {}


def retired_config(path: Path) -> Settings | None:
    """For a config that is no longer shipped, as much as it takes to resume one of its runs."""
    if path.is_file() or path.stem not in _RETIRED:
        return None
    return {"algorithm": _RETIRED[path.stem], "variant": path.stem.partition("_")[0]}


def tensor_file(path: Path, tensors: Tensors, header: Settings) -> tuple[Tensors, Settings]:
    """A weight file or a checkpoint."""
    tensors = {name.replace("_orig_mod.", ""): tensor for name, tensor in tensors.items()}
    if header["format"] == WEIGHTS:
        return tensors, header if "values" in header else header | {"values": _values(path)}
    steps = _actions_for_logs, _seats_and_league, _what_was_given
    for step in steps[int(header["format_version"]) - 1 :]:
        step(tensors, header)
    return tensors, header


def _values(path: Path) -> str:
    """The first weight files do not say what their values are, but their run's config does."""
    configs = [folder / "config.yaml" for folder in path.absolute().parents[:2]]
    lines = next((file.read_bytes().splitlines() for file in configs if file.is_file()), [])
    return "outcome" if b"reward: outcome" in lines else "margin"


def _actions_for_logs(tensors: Tensors, header: Settings) -> None:
    """To version 2 of the checkpoint. AlphaZero's buffer had 4 * action + colour."""
    for name in [name for name in tensors if ".replay." in name and name.endswith(".logs")]:
        tensors[name.removesuffix("logs") + "actions"] = tensors.pop(name) // 4
    for rank in range(header["ranks"]):
        tensors.setdefault(f"learner.{rank}.pool_size", torch.tensor(0))
    header["generation"] = "pretrained@1"


def _seats_and_league(tensors: Tensors, header: Settings) -> None:
    """To version 3. The league was always the config's, and no seat or freezing was recorded."""
    for name in [name for name in tensors if ".replay." in name and name.endswith(".actions")]:
        buffer = name.removesuffix("actions")
        shape = len(tensors[name]), tensors[f"{buffer}returns"].shape[1]
        tensors[f"{buffer}seats"] = torch.full(shape, -1)
    share = header["config"].get("pool_share", 0)
    usual = {name: weight for name, weight in (("past", share), ("self", 1 - share)) if weight}
    league = {"weights": header["config"].get("opponents") or usual, "partners": {}, "agents": {}}
    for rank in range(header["ranks"]):
        text = bytearray(json.dumps(league).encode())
        tensors[f"learner.{rank}.league"] = torch.frombuffer(text, dtype=torch.uint8)
    tensors["optimizer.trained"] = torch.zeros(0, dtype=torch.bool)
    header.setdefault("generation", "pretrained@2")


def _what_was_given(tensors: Tensors, header: Settings) -> None:
    """To version 4, which says what the user gave, and which weights the opponents had."""
    stored = header["config"]
    # Of the two releases that wrote version 3, only the later has this key.
    header.setdefault("generation", "pretrained@3" if "init_game" in stored else "pretrained@2")
    header["config"] = config(stored).settings
    header["given"], header["eval_opponents"] = [], {}
    # Beside `init`, the user's shape was dropped, and the stored one is that of the weights.
    shape = "network width depth hands mobility prospects move_features move_layer territory_value"
    header["unchecked"] = shape.split() if stored["init"] else []
