import sys

import pytest

import blokus_agents
from blokus_agents import load
from blokus_agents.network import Network, NetworkSettings, save_network
from blokus_env import Game, get_rules


def moves(agent):
    game = Game("duo")
    for _ in range(6):
        game.play(agent.act(game))
    return game.history


@pytest.mark.parametrize("spec", ["random", "greedy", "heuristic", "mcts:10"])
def test_a_loaded_agent_works_with_act_alone_and_follows_its_seed(spec):
    assert moves(load(spec, seed=1)) == moves(load(spec, seed=1)) != moves(load(spec, seed=2))


def test_a_factory_in_the_current_folder_gets_the_seed_if_it_takes_one(tmp_path, monkeypatch):
    (tmp_path / "own_policy.py").write_text(
        "class Agent:\n"
        "    def __init__(self, seed=None): self.seed = seed\n"
        "    def act(self, game): return game.legal_actions()[0]\n"
        "def plain(): return Agent('none given')\n"
        "def wrong(): return 5\n"
    )
    monkeypatch.chdir(tmp_path)
    assert load("py:own_policy:Agent", seed=3).seed == 3
    assert load("py:own_policy:plain", seed=3).seed == "none given"
    with pytest.raises(ValueError, match="returned int, which has no method act"):
        load("py:own_policy:wrong")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "unknown agent"),
        ("randon", "choose from random, greedy"),
        ("runs/nowhere:400", "no such file or folder"),
        ("pretrained@99", "choose from 'pretrained@1'"),
        ("mcts", "no budget"),
        ("mcts:0", "positive number"),
        ("pentobi", "level must be from 1 to 9"),
        ("pentobi:10", "level must be from 1 to 9"),
        ("pentobi:3", "pentobi-gtp was not found.*PENTOBI_GTP.*Debian"),
        ("gtp:", "needs a command"),
        ("gtp:no-such-engine --fast", "'no-such-engine' is no executable program"),
        ("gtp:engine 'unclosed", "No closing quotation"),
        ("py:module", "py:module:factory"),
        ("py:no_such_module:make", "cannot import.*current folder.*PYTHONPATH"),
        ("py:./mine:Agent", "'./mine' is not the name of a module.*py:mine:Agent"),
        ("py:.mine:Agent", "is not the name of a module"),
        ("py:bots/mine.py:Agent", "is not the name of a module.*py:bots.mine:Agent"),
        ("py:string.py:Agent", "cannot import 'string.py'.*py:mine:Agent for mine.py"),
    ],
)
def test_a_bad_spec_is_explained(spec, message, monkeypatch, tmp_path):
    monkeypatch.delenv("PENTOBI_GTP", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match=message):
        load(spec)


def test_a_factory_gets_the_text_after_its_name(tmp_path, monkeypatch):
    (tmp_path / "with_text.py").write_text(
        "class Agent:\n"
        "    def __init__(self, text, seed): self.given = text, seed\n"
        "    def act(self, game): return game.legal_actions()[0]\n"
    )
    monkeypatch.chdir(tmp_path)
    assert load("py:with_text:Agent:C:/a b:400", seed=3).given == ("C:/a b:400", 3)
    with pytest.raises(ValueError, match=r"cannot be called with no text \(add one as :TEXT\)"):
        load("py:with_text:Agent")


def test_a_module_that_lacks_another_is_not_said_to_be_missing(tmp_path, monkeypatch):
    (tmp_path / "needy.py").write_text("import no_such_library")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="cannot import 'needy': No module named 'no_such_lib"):
        load("py:needy:Agent")


@pytest.mark.filterwarnings("ignore:.*only from people you trust")
def test_weights_say_where_their_module_was_looked_for(tmp_path, monkeypatch):
    run = tmp_path / "downloaded"
    run.mkdir()
    (run / "sent_along.py").write_text("from blokus_agents.network import Network as Own")
    network = Network(get_rules("custom:size=5:pieces=3"), NetworkSettings(width=8, depth=1))
    network.settings = network.settings.model_copy(update={"model": "py:sent_along:Own"})
    with monkeypatch.context() as sender:
        sender.syspath_prepend(run)
        save_network(network, run / "weights.safetensors")
    del sys.modules["sent_along"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(ValueError, match="PYTHONPATH adds other folders") as caught:
        load("downloaded", trust_code=True)
    assert f"folder, {tmp_path}, nor on Python's path" in str(caught.value)
    assert "sent_along" not in sys.modules
    monkeypatch.chdir(run)
    assert load(".", trust_code=True).supports(network.rules)


def test_every_exported_name_is_a_function_or_a_class():
    assert all(callable(getattr(blokus_agents, name)) for name in blokus_agents.__all__)
