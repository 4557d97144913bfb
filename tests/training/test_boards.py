"""One network on several boards: in `mix`, in `eval_variants` and by `any_board`."""

from collections import UserDict, UserList

import numpy as np
import pytest
import torch
from torch import nn

from blokus_agents import load, play_match, train
from blokus_agents.commands import main
from blokus_agents.network import Model, MoveHead, Network, Output, load_network
from blokus_agents.network.weights import files
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import PPO, load_config
from blokus_env import Game, custom, get_rules

NINE = {"size": 9, "pieces": 4}
MIX = {"mix": [{"variant": NINE}, {"variant": {"size": [4, 6], "pieces": 4}}]}


def weights(run):
    return weight_hash(load_network(run))


@pytest.mark.parametrize("algorithm", ["ppo", "lookahead", "alphazero"])
def test_a_run_takes_turns_on_several_boards_and_resumes(tiny, tmp_path, algorithm):
    tiny |= MIX | {"algorithm": algorithm, "opponents": {"self": 2, "past": 1, "greedy": 1}}
    tiny |= {"symmetry": True, "pool_every": 2, "steps": 350}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    assert load_network(whole).rules.geometry.shape == (7, 7)
    for row, board in zip(whole.metrics, ["7x7", "9x9", "4x6", "7x7"], strict=False):
        own = {name for name in row if name.startswith("entropy/") and np.isfinite(row[name])}
        assert own == {f"entropy/{board}"}
        assert row[f"entropy/{board}"] == row["entropy"]
    assert whole.metrics[-1]["margin/7x7"] == whole.metrics[-1]["margin"]
    train(tiny, tmp_path / "part", quiet=True, callback=lambda row: row["round"] == 2)
    assert weights(train(tmp_path / "part/config.yaml", resume=True, quiet=True)) == weights(whole)


def test_on_another_board_of_the_mix_the_network_is_what_any_board_plays(tiny, tmp_path):
    class Compared(PPO):
        def learn(self, round):
            rollout = self.play(round)
            files.save_network(self.network, tmp_path / "now.safetensors")
            built = load_network(tmp_path / "now.safetensors")
            assert built.rules.geometry == round.rules.geometry
            log_probs = built(rollout.positions).log_probs.detach()
            np.testing.assert_allclose(rollout.policy, log_probs, atol=1e-4)
            return super().learn(round)

    assert len(train(tiny | MIX, tmp_path / "run", quiet=True, algorithm=Compared).metrics) > 2


class Convolutional(Model):
    def __init__(self, rules, settings):
        super().__init__(rules, settings)
        self.body = nn.Conv2d(len(rules.planes.board_names), 8, 3, padding=1)
        self.policy, self.value = MoveHead(rules, 8), nn.Linear(8, rules.num_colors)

    def forward(self, positions):
        features = self.body(self.planes_and_vector(positions)[0]).permute(0, 2, 3, 1)
        log_probs = positions.log_softmax(self.policy(features, positions))
        return Output(log_probs, self.value(features.mean((1, 2))))


class Sized(Network):
    def __init__(self, rules, settings):
        super().__init__(rules, settings)
        self.places = nn.Parameter(torch.zeros(rules.geometry.size))


class Remembering(Network):
    def __init__(self, rules, settings):
        super().__init__(rules, settings)
        self.cells = rules.geometry.size

    def forward(self, positions):
        output = super().forward(positions)
        return output._replace(to_come=output.to_come / self.cells)


def test_a_model_of_the_users_own_can_share_boards(tiny, tmp_path):
    run = train(tiny | MIX, tmp_path, quiet=True, model=Convolutional)
    game = Game(custom(11, pieces=4))
    assert load(run, any_board=True).act(game) in game.legal_actions()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (MIX | {"model": Sized}, "'mix'.*Sized cannot be taken to a board of 9x9.*places"),
        (MIX | {"model": Remembering}, "'mix'.*keeps something of the board.*self.rules"),
        ({"eval_variants": [NINE], "model": Sized}, "'eval_variants'.*Sized cannot be taken"),
        ({"eval_variants": ["duo"], "model": Sized}, "'eval_variants'.*pieces must stay"),
        ({"mix": [{"variant": "duo"}]}, "mix: .*the pieces must stay the same"),
        ({"mix": [{"variant": NINE | {"colors": 3}}]}, "mix: .*number of colours must stay 2"),
        ({"eval_variants": ["classic"]}, "'eval_variants'.*number of colours must stay 2"),
        ({"eval_variants": ["3d"]}, "'eval_variants'.*must stay"),
        ({"eval_variants": [{"size": 99}]}, "'eval_variants'.*size"),
        ({"eval_variants": [{"playrs": 2}]}, "'eval_variants'.*playrs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_board_that_the_network_cannot_go_to_is_refused(tiny, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        train(tiny | settings, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_eval_variants_have_their_own_columns_and_teach_nothing(tiny, tmp_path, capsys):
    plain = train(tiny, tmp_path / "plain", quiet=True)
    variants = [NINE, custom(5, pieces=3), "duo", {"variant": NINE, "start": "fixed"}]
    run = train(tiny, tmp_path / "run", eval_variants=variants, eval_opponents=["random"])
    assert weights(run) == weights(plain)
    for label in ("9x9", "5x5", "duo", "9x9:start=fixed"):
        assert 0 <= run.metrics[-1][f"win_rate/{label}"] <= 1
    agents = [run, "random"]
    match = play_match(agents, "duo", games=4, opening=2, seed=len(run.metrics), any_board=True)
    assert run.metrics[-1]["margin/random/duo"] == pytest.approx(match.standings[0].margin.value)
    assert "against random on 9x9, margin" in capsys.readouterr().err


def test_any_board_plays_as_a_run_that_starts_from_the_weights(tiny, tmp_path):
    run = train(tiny, tmp_path / "small", quiet=True)
    still = {"steps": 1, "lr": 1e-30, "muon_lr": 0, "init": run, "variant": "duo"}
    started, game = load(train(tiny | still, tmp_path / "duo", quiet=True)), Game("duo")
    with pytest.raises(ValueError, match="any_board=True, or --any-board"):
        load(run).act(game)
    with pytest.raises(ValueError, match="any_board=True, or --any-board"):
        play_match([run, "random"], "duo")
    agent = load(run, any_board=True)
    assert not agent.supports(get_rules("classic"))
    with pytest.raises(ValueError, match="number of colours must stay 2, and is 4"):
        agent.act(Game("classic"))
    while not game.is_over:
        action = agent.act(game)
        assert action == started.act(game)
        game.play(action)
    assert load(f"{run.folder}:8", any_board=True).act(Game("duo")) in Game("duo").legal_actions()


@pytest.mark.parametrize(
    ("variant", "like"),
    [
        (custom(11), {"variant": "duo"}),
        (custom(16, colors=4), {"variant": "classic", "players": 4}),
        (custom(8, pieces=4), None),
    ],
    ids=["duo's", "classic's", "fewer pieces"],
)
def test_the_shipped_networks_play_custom_games(variant, like):
    agent = load("pretrained", any_board=True)
    if like:
        assert agent.weight_hash(get_rules(variant)) == agent.weight_hash(get_rules(**like))
    match = play_match(["pretrained", "greedy"], variant, games=20, opening=2, any_board=True)
    assert match.standings[0].margin.low > 0


@pytest.mark.parametrize("variant", [custom(9, colors=3), custom(12, pieces=6)])
def test_no_shipped_network_is_taken_to_pieces_that_it_has_not_seen(variant):
    with pytest.raises(ValueError, match="no network has this number of colours"):
        play_match(["pretrained", "random"], variant, any_board=True)


def test_the_key_and_the_flag_take_weights_to_other_boards(tiny, tmp_path, capsys):
    settings = {"init": "pretrained", "opponents": {"pretrained": 1}, "any_board": True}
    del tiny["width"], tiny["depth"]
    assert train(tiny | settings, tmp_path, quiet=True, steps=1).score.margin > 0
    with pytest.raises(SystemExit, match="0"):
        main(["arena", str(tmp_path), "random", "--variant", "duo", "--games", "2", "--any-board"])
    assert "2 games" in capsys.readouterr().out


def test_containers_of_other_libraries_are_read_as_lists_and_mappings():
    mix = UserList([UserDict({"variant": UserDict(size=UserList([5, 6]))})])
    config = load_config({"variant": "duo"}, eval_opponents=UserList(["random", "greedy"]), mix=mix)
    assert config.eval_opponents == ("random", "greedy")
    assert config.all_rules()[1].geometry.shape == (5, 6)
