import itertools
import tomllib

import pytest

import blokus_agents
from blokus_agents.network.weights import files
from blokus_agents.network.weights.generations import GENERATIONS, PRETRAINED
from blokus_env import Game, get_rules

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
    agents = {"ours": pretrained, "greedy": "greedy"}
    games = 48 if options["variant"] == "3d" else 12  # few points are at stake there
    result = blokus_agents.play_match(agents, games=games, **options)
    assert result.standings[0].margin.low > 0


def test_only_the_network_that_plays_is_read(monkeypatch):
    read, load = [], files.load_network
    monkeypatch.setattr(files, "load_network", lambda path: read.append(path.stem) or load(path))
    agent = blokus_agents.load("pretrained")
    assert agent.supports(get_rules("trigon"))
    for _ in range(2):
        agent.act(Game("duo"))
    assert read == ["duo"]
    assert len(agent.models.networks) == len(set(read)) == 19


def test_classic_gets_the_network_for_its_number_of_sides():
    games = [{"players": 4}, {"players": 2}, {"players": 3}, {"teams": True}]
    rules = [get_rules("classic", **options) for options in games]
    models = blokus_agents.load("pretrained@2").models
    assert [models.network(own).rules.num_players for own in rules] == [4, 2, 4, 2]


@pytest.mark.parametrize("seating", [{"players": 2}, {"teams": True}], ids=str)
def test_classic_for_two_sides_gets_the_network_for_its_starts(seating):
    models = blokus_agents.load("pretrained@4").models
    starts = ["fixed", "any", "fixed"]
    networks = [models.network(get_rules("classic", start=start, **seating)) for start in starts]
    assert [network.rules.options["start"] for network in networks] == starts
    assert {network.rules.num_players for network in networks} == {2}


def test_a_game_without_shipped_weights_is_refused(pretrained):
    assert not pretrained.supports(get_rules("custom:size=7"))


def test_the_weights_are_small_and_the_provenance_describes_exactly_them():
    paths = list(PRETRAINED.rglob("*.safetensors"))
    assert sum(path.stat().st_size for path in paths) < 20_000_000
    provenance = tomllib.loads((PRETRAINED / "provenance.toml").read_text("utf-8"))
    hashes = {
        path.relative_to(PRETRAINED).as_posix(): blokus_agents.load(path).weight_hash(
            files.stored_game(path)
        )[:8]
        for path in paths
    }
    assert {name: made["hash"] for name, made in provenance.items()} == hashes
    agents = [blokus_agents.load(generation) for generation in GENERATIONS]
    played = {agent.weight_hash(get_rules(**options))[:8] for agent in agents for options in GAMES}
    assert sorted(played) == sorted(hashes.values())


@pytest.mark.parametrize(
    ("older", "newer", "path"),
    [
        pytest.param(older, newer, path, id=f"{newer}-{path.stem}")
        for older, newer in itertools.pairwise(GENERATIONS)
        for path in sorted({*GENERATIONS[newer].files} - {*GENERATIONS[older].files})
    ],
)
def test_each_network_outscores_the_one_that_it_replaces(older, newer, path):
    rules = files.stored_game(path)
    smallest_leads = {
        "2/duo": 400,
        "2/classic": 200,
        "3/classic_4": 800,
        "4/classic_any": 200,
        "4/junior": 200,
        "4/trigon": 400,
    }
    games = smallest_leads.get(f"{path.parent.name}/{path.stem}", 60)
    result = blokus_agents.play_match([newer, older], rules, games=games, opening=rules.num_colors)
    assert result.standings[0].margin.low > 0
