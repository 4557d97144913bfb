"""Processor seconds from starting Python, with an empty cache and then with a full one.

    python benchmarks/startup.py [--baseline COMMIT] [--avx2]

The rows share one cache, so each finds the kernels of those above it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import baseline

FIRST = {
    "AEC step": "e = b.env(); e.reset(); e.step(e.last()[0]['action_mask'].argmax())",
    "Move of pretrained": "import blokus_agents as a; a.load('pretrained').act(b.Game())",
    "Search": "import blokus_agents as a; a.load('pretrained:50').act(b.Game())",
    "Training": "import blokus_agents as a; a.train('duo_quick', steps=100, eval_games=2)",
}


def seconds(code: str, root: Path, cache: Path) -> float:
    paths = os.pathsep.join([str(root), str(root / "agents")])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": paths}
    script = f"import time, blokus_env as b; {code}; print(time.process_time())"
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(
            [sys.executable, "-c", script], env=environment, cwd=folder
        )
    return float(output.split()[-1])


def main() -> None:
    arguments = baseline.parse(argparse.ArgumentParser(description=__doc__), rounds=1, seconds=0)
    for commit in filter(None, [str(baseline.ROOT), arguments.baseline]):
        with baseline.exported(commit) as root, tempfile.TemporaryDirectory() as cache:
            for name, code in FIRST.items():
                cold, warm = (seconds(code, root, Path(cache)) for _ in range(2))
                print(f"{commit}, {name}: {cold:.1f} s the first time, and then {warm:.2f} s")


if __name__ == "__main__":
    main()
