"""The games that properties are checked on, and a way to run fresh interpreters."""

import os
import subprocess
import sys
import textwrap
from functools import cache

import numpy as np
import pytest

from blokus_env import Game, custom, get_rules
from blokus_env.engine import progress

if not os.environ.get("BLOKUS_TEST_GPU"):  # `make test-gpu` sets it
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # seeded results are those of a CPU

SEATINGS = {
    "classic": {"variant": "classic"},
    "classic-fixed": {"variant": "classic", "start": "fixed", "bonus": (20, 15)},
    "classic-teams": {"variant": "classic", "teams": True},
    "classic-2": {"variant": "classic", "players": 2},
    **{
        f"classic-3-{fourth}": {"variant": "classic", "players": 3, "fourth_color": fourth}
        for fourth in ("shared", "neutral", "owned")
    },
    "duo": {"variant": "duo"},
    "duo-fixed": {"variant": "duo", "start": "fixed"},
    "junior": {"variant": "junior"},
    "trigon-teams": {"variant": "trigon", "teams": True},
    **{f"trigon-{players}": {"variant": "trigon", "players": players} for players in (2, 3, 4)},
    **{
        f"3d-{board}-{players}": {"variant": "3d", "board": board, "players": players}
        for board in ("tower", "corner", "steps", "pyramid")
        for players in (2, 3, 4)
    },
}
OCTOMINOES = ["########", "#####/#..../#..../#....", "###/#.#/###", "######../.....##."]
CUSTOM_GAMES = {
    # Most pieces are too large for this board, and the hands need several planes.
    "tiny": {"variant": custom(3, colors=4)},
    "bonus": {"variant": custom(7, pieces=2), "bonus": (15, 20)},
    "oblong": {"variant": custom((5, 9), pieces=4, colors=3), "start": "fixed"},
    "ribbon": {"variant": custom((32, 3), pieces=4, starts="a1,c32,b16")},
    "largest": {"variant": custom((24, 32), colors=4), "players": 2},
    # 256 and 512 cells fill the engine's two narrower vectors to the last bit.
    "big-pieces": {"variant": custom(16, pieces=["1", "L4", *OCTOMINOES * 2])},
    "many-copies": {
        "variant": custom((16, 32), pieces=["1"] * 60 + ["2"] * 4, colors=4),
        "players": 3,
        "fourth_color": "neutral",
    },
}
GAMES = SEATINGS | CUSTOM_GAMES


@pytest.fixture(autouse=True)
def _no_news_of_compiling(monkeypatch):
    """Which test finds a kernel missing depends on the cache, so its standard error would too."""
    monkeypatch.setattr(progress._Progress, "_note", lambda *_: None)


@pytest.fixture(params=SEATINGS)
def seated_rules(request):
    """Every published variant, board and seating."""
    return get_rules(**SEATINGS[request.param])


@pytest.fixture(params=GAMES)
def any_rules(request):
    """The same, and custom games at the limits."""
    return get_rules(**GAMES[request.param])


@pytest.fixture(scope="session")
def named_rules():
    return lambda name: get_rules(**GAMES[name])


@pytest.fixture(scope="session")
def random_positions():
    """Every position of a seeded random game, from the opening to the end."""

    @cache
    def played(rules, seed):
        rng, games = np.random.default_rng(seed), [Game(rules)]
        while not games[-1].is_over:
            games.append(games[-1].copy())
            games[-1].play(rng.choice(games[-1].legal_actions()))
        return games

    return lambda rules, seed=0: [game.copy() for game in played(rules, seed)]


@pytest.fixture
def ship_generation(tmp_path, monkeypatch):
    """A function that ships a newer generation, with this network or other weights for Junior."""
    from blokus_agents.network import load_network, save_network
    from blokus_agents.network.weights.generations import GENERATIONS, PRETRAINED

    def ship(network=None):
        if network is None:
            network = load_network(PRETRAINED / "junior.safetensors")
            for tensor in network.parameters():
                tensor.data.neg_()
        save_network(network, path := tmp_path / f"{network.rules.variant}.safetensors")
        *_, newest = GENERATIONS.values()
        files = [path if file.name == path.name else file for file in newest.files]
        name = f"pretrained@{len(GENERATIONS) + 1}"
        monkeypatch.setitem(GENERATIONS, name, newest._replace(files=files))

    return ship


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a fresh interpreter, and fails the test if the script does."""

    def run(source, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        result = subprocess.run(
            [sys.executable, script],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result

    return run
