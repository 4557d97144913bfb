import pickle

import pytest
import safetensors.torch
import torch

import blokus_agents
from blokus_agents.network import Network, NetworkSettings, load_network, save_network
from blokus_agents.network.weights import files
from blokus_agents.network.weights.container import pack, unpack
from blokus_agents.upgrade import WEIGHTS
from blokus_env import Game, get_rules


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    save_network(Network(get_rules("classic", observation="rich")), tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


def test_saving_a_loaded_network_gives_the_same_file(path, tmp_path):
    save_network(load_network(path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "options", [{"players": 2, "start": "fixed"}, {"teams": True, "bonus": (0, 0)}, {"players": 3}]
)
def test_weights_fit_every_seating_start_and_bonus(path, options):
    game, agent = Game("classic", **options), blokus_agents.load(path)
    assert agent.supports(game.rules)
    assert agent.act(game) in game.legal_actions()
    assert game.history == []


def test_weights_for_another_game_are_refused(path):
    agent = blokus_agents.load(path)
    assert not agent.supports(get_rules("duo"))
    with pytest.raises(ValueError, match=r"weights for classic .* not for duo"):
        agent.act(Game("duo"))


def test_a_policy_is_deterministic_unless_it_has_a_temperature(path):
    games = [Game("classic")] * 20
    assert len(set(blokus_agents.load(path).act_batch(games))) == 1
    first, second = (blokus_agents.load(path, 3, temperature=1).act_batch(games) for _ in range(2))
    assert first == second
    assert len(set(first)) > 5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: data.replace(b"any", b"ant", 1), "do not match their checksum"),
        (lambda data: b"", "is damaged"),
        (lambda data: (10**8 + 1).to_bytes(8, "little") + data, "100,000,000 bytes at most"),
        (lambda data: safetensors.torch.save({}, {"blokus": "[" * 10**5}), "is damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "do not match their checksum"),
        (
            lambda data: safetensors.torch.save({"a": torch.zeros(1)}),
            "does not hold blokus weights",
        ),
        (lambda data: pack(WEIGHTS, {}, {"format_version": 2}), "format version 2"),
        (lambda data: pack(WEIGHTS, {}, {}), "cannot build the network"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"net.safetensors.*{message}|{message}.*net.safetensors"):
        blokus_agents.load(path)


def test_a_pickle_is_refused_without_being_run(path, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    path.write_bytes(pickle.dumps(Marker()))
    with pytest.raises(ValueError, match="not a safetensors file"):
        blokus_agents.load(path)
    assert not (tmp_path / "unpickled").exists()


def rewritten(path, **changes):
    tensors, header = unpack(path, WEIGHTS)
    header = {k: header[k] for k in ("environment", "game", "observation", "network")} | changes
    path.write_bytes(pack(WEIGHTS, tensors, header))
    return path


def test_weights_for_another_environment_version_are_refused(path):
    with pytest.raises(ValueError, match="environment version 'v1', and this release has 'v0'"):
        load_network(rewritten(path, environment="v1"))


def test_another_programs_weights_are_refused_unread(path, monkeypatch):
    path.write_bytes(safetensors.torch.save({"a": torch.zeros(1)}))
    monkeypatch.setattr(safetensors.torch, "load", None)
    with pytest.raises(ValueError, match="does not hold blokus weights"):
        load_network(path)


def test_a_refusal_does_not_repeat_a_vast_value(path):
    with pytest.raises(ValueError, match=r"variant='xxx.*choose from") as refusal:
        load_network(rewritten(path, game={"variant": "x" * 10**6}))
    assert len(str(refusal.value)) < 1000


def test_a_file_that_claims_a_huge_network_is_refused_before_it_is_built(path, monkeypatch):
    monkeypatch.setattr(files, "build_model", None)
    with pytest.raises(ValueError, match="width 1024 and depth 128 need over"):
        load_network(rewritten(path, network={"network": "dense", "width": 1024, "depth": 128}))


@pytest.mark.parametrize("key", ["network", "model"])
def test_code_in_a_file_runs_only_if_it_is_trusted_or_named(path, tmp_path, monkeypatch, key):
    (tmp_path / f"strange_{key}.py").write_text(
        "import pathlib; pathlib.Path('imported').touch()\n"
        "from blokus_agents.network import Network, NetworkSettings\n"
        "from blokus_env import get_rules\n"
        "def model(rules, settings): return Network(rules)\n"
        "def network(*sizes): return Network(get_rules('classic', observation='rich')).trunk\n"
    )
    monkeypatch.chdir(tmp_path)
    code = f"py:strange_{key}:{key}"
    rewritten(path, network={key: code})

    def assert_refused():
        for opener in (load_network, blokus_agents.load):
            with pytest.raises(ValueError, match=f"would run {code}.*--trust-code"):
                opener(path)

    assert_refused()
    assert not (tmp_path / "imported").exists()
    assert load_network(path, trust_code=True)
    assert blokus_agents.load(path, trust_code=True)
    monkeypatch.setenv("BLOKUS_TRUST_CODE", "1")
    assert load_network(path)
    monkeypatch.setenv("BLOKUS_TRUST_CODE", "0")
    assert_refused()
    NetworkSettings(**{key: code})
    assert load_network(path)


def test_a_file_cannot_call_what_the_running_script_defines(path):
    with pytest.raises(ValueError, match=r"would run py:__main__:os\.system"):
        load_network(rewritten(path, network={"model": "py:__main__:os.system"}))


def test_a_model_of_stable_baselines_is_refused_unread():
    with pytest.raises(ValueError, match=r"would run the pickles.*--trust-code"):
        blokus_agents.load("sb3:model.zip")


def test_outcome_weights_of_the_first_release_are_known_by_their_config(path, tmp_path):
    assert load_network(rewritten(path)).value_kind == "margin"
    (tmp_path / "config.yaml").write_text("epochs: 1\nreward: outcome\n")
    assert load_network(path).value_kind == "outcome"


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not the folder of a run"):
        blokus_agents.load(tmp_path)
