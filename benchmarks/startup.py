"""Seconds from starting Python to the first step, with an empty cache and with a full one.

python benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

FIRST_STEPS = {
    "AEC": "e = b.env(); e.reset(); e.step(e.last()[0]['action_mask'].argmax())",
    "BatchEnv": "e = b.BatchEnv(64); e.reset(); e.step(e.sample())",
}


def seconds(code: str, cache: str) -> float:
    command = [sys.executable, "-c", f"import blokus_env as b; {code}"]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def main() -> None:
    for name, code in FIRST_STEPS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold = seconds(code, cache)
            warm = statistics.median(seconds(code, cache) for _ in range(5))
        print(f"{name}: {cold:.1f} s the first time, and then {warm:.2f} s")


if __name__ == "__main__":
    main()
