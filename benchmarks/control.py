"""Lookahead beside its control: PPO with the same first weights, growth, optimiser and time.

    python benchmarks/control.py [--seeds N] [--minutes M] [--out DIR]

It is `ingredients.py`'s board and scoring, in processor time. Each seed first trains `duo_quick`,
which is the base. Both algorithms go on from there for as long again, each at two rates.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

from ingredients import VARIANT, compare

from blokus_agents import train

RATES = 0.01, 0.025
GOING_ON = {"grow_init": {"depth": 10, "move_features": 32}, "weight_decay": 0, "games": 32}
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "base": ("duo_quick", {}),
    **{f"ppo_{rate}": ("duo_quick", GOING_ON | {"soap_lr": rate}) for rate in RATES},
    **{f"lookahead_{rate}": ("duo_lookahead", GOING_ON | {"soap_lr": rate}) for rate in RATES},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=0.75)
    parser.add_argument("--out", type=Path, default=Path("runs/control"))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "soap_lr=")  # it is meant to replace the config's rates

    def trained(name: str, seed: int) -> Path:
        config, own = METHODS[name]
        settings: dict[str, Any] = {"variant": VARIANT, "seed": seed, "minutes": arguments.minutes}
        settings |= own | {"device": "cpu", "threads": 1, "eval_games": 0, "quiet": True}
        settings |= {"init": trained("base", seed)} if own else {}
        if not (folder := Path(arguments.out) / f"{name}_{seed}").exists():
            with mock.patch("time.monotonic", time.process_time):  # the trainer's clock
                train(config, folder, **settings)
        return folder

    compare(METHODS, trained, arguments.seeds)


if __name__ == "__main__":
    main()
