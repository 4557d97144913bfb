"""Steps a second of training on a GPU, beside all of the same machine's cores.

    python benchmarks/gpu.py [--device cuda]

Each row is some rounds of a shipped config, after one that is not timed.
"""

import argparse
import tempfile
from typing import Any

from blokus_agents import train

ON_CPU = {"device": "cpu", "bfloat16": False}
PATHS: list[tuple[str, str, int, dict[str, Any]]] = [
    ("classic_gpu", "The CPU's kernels", 1, ON_CPU | {"games": 16, "minibatch": 128}),
    ("classic_gpu", "`bfloat16: false`", 1, {"bfloat16": False, "games": 256}),
    ("classic_gpu", "`kernels: false`", 1, {"kernels": False, "games": 256}),
    ("classic_gpu", "As it is", 1, {}),
    ("duo_quick", "The CPU's kernels", 12, ON_CPU),
    ("duo_quick", "As it is", 12, {}),
]


def steps_a_second(config: str, rounds: int, settings: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        settings |= {"quiet": True, "eval_games": 0, "callback": lambda row: row["round"] > rounds}
        first, *_, last = train(config, folder, **settings).metrics
    return float((last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    device, peers = parser.parse_args().device, dict[str, float]()
    print("| Config | Path | Steps a second | Ratio |\n|---|---|---|---|")
    for config, path, rounds, settings in PATHS:
        rate = steps_a_second(config, rounds, {"device": device} | settings)
        ratio = rate / peers.setdefault(config, rate)
        print(f"| `{config}` | {path} | {rate:,.0f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
