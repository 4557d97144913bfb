import re
from pathlib import Path

import pytest

import blokus_agents
from blokus_agents.network.models import PRETRAINED
from blokus_env import get_rules

GAMES = [
    *({"variant": name} for name in ("duo", "junior")),
    *({"variant": v, "players": n} for v in ("classic", "trigon") for n in (2, 3, 4)),
    {"variant": "classic", "teams": True},
    {"variant": "classic", "players": 3, "fourth_color": "neutral"},
    {"variant": "classic", "players": 3, "fourth_color": "owned"},
    {"variant": "trigon", "teams": True},
    *(
        {"variant": "3d", "board": board, "players": players}
        for board in ("tower", "corner", "steps", "pyramid")
        for players in (2, 3, 4)
    ),
]


@pytest.fixture(scope="module")
def pretrained():
    return blokus_agents.load("pretrained")


@pytest.mark.parametrize("options", GAMES, ids=str)
def test_the_shipped_weights_outscore_greedy_in_every_game(pretrained, options):
    result = blokus_agents.play_match({"ours": pretrained, "greedy": "greedy"}, games=12, **options)
    assert result.standings[0].margin.low > 0


def test_a_game_without_shipped_weights_is_refused(pretrained):
    assert not pretrained.supports(get_rules("custom:size=7"))


def test_the_weights_are_small_and_the_model_card_describes_exactly_them(pretrained):
    files = list(PRETRAINED.glob("*.safetensors"))
    assert sum(path.stat().st_size for path in files) < 10_000_000
    card = (Path(__file__).parents[2] / "docs/pretrained.md").read_text("utf-8")
    hashes = {pretrained.weight_hash(get_rules(**options))[:8] for options in GAMES}
    assert len(hashes) == len(files)
    assert set(re.findall(r"`([0-9a-f]{8})`", card)) == hashes
