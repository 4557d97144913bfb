import numpy as np
import pytest
import torch

from blokus_agents.network import load_network
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import AlphaZero, load_config, train
from blokus_agents.training.algorithms.alphazero import Replay, policy_divergence
from blokus_env import Game
from blokus_env.envs.rewards import margin

TINY = {
    "algorithm": "alphazero",
    "variant": {"size": 6, "pieces": 4},
    "width": 8,
    "depth": 1,
    "games": 8,
    "simulations": 6,
    "candidates": 4,
    "minibatch": 32,
    "replay_size": 150,
    "symmetry": True,
    "eval_games": 0,
    "threads": 1,
    "device": "cpu",
    "bfloat16": False,
    "steps": 300,
}


def digest(run):
    return weight_hash(load_network(run))


@pytest.fixture
def played(learner):
    def play(seed=0, **settings):
        alphazero, round = learner(TINY | settings, seed)
        return round.rules, *alphazero._search_games(round)

    return play


def test_it_learns_to_beat_greedy(tmp_path):
    settings = TINY | {"width": 16, "games": 32, "replay_size": 2000, "eval_games": 200}
    before = train(settings, tmp_path / "before", quiet=True, steps=1, lr=1e-9, muon_lr=0)
    after = train(settings, tmp_path / "after", quiet=True, steps=5000)
    assert after.score.win_rate > 0.7
    assert after.score.margin > before.score.margin + 2


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    settings = TINY | {"checkpoint_seconds": 0, "mix": [{"start": "fixed"}], "steps": 500}
    whole, learn = train(settings, tmp_path / "whole", quiet=True), AlphaZero.learn

    def crash(self, round):
        if round.number == 4:
            raise MemoryError
        return learn(self, round)

    with monkeypatch.context() as patch:
        patch.setattr(AlphaZero, "learn", crash)
        with pytest.raises(MemoryError):
            train(settings, tmp_path / "cut", quiet=True)
    assert digest(train(settings, tmp_path / "cut", quiet=True, resume=True)) == digest(whole)
    assert digest(train(settings, tmp_path / "other", quiet=True, seed=1)) != digest(whole)


def test_it_starts_gently_from_a_ppo_run(tmp_path):
    shared = {name: TINY[name] for name in ("variant", "eval_games", "threads", "device")}
    ppo = train(
        shared | {"width": TINY["width"], "depth": TINY["depth"], "steps": 1},
        tmp_path / "ppo",
        quiet=True,
    )
    tuned = train(TINY, tmp_path / "tuned", quiet=True, init=str(ppo.folder), steps=1)
    old, new = (load_network(run).state_dict() for run in (ppo, tuned))
    assert 0 < max((new[name] - old[name]).abs().max() for name in old) < 0.01
    assert load_config(TINY, init="pretrained").lr < load_config(TINY).lr / 5
    assert load_config(TINY, init="pretrained", lr=0.1).lr == 0.1


@pytest.mark.parametrize(
    "game",
    [
        {"opening_moves": 3},
        {
            "variant": {"size": 8, "pieces": 3, "colors": 4},
            "players": 3,
            "fourth_color": "neutral",
        },
        {"variant": "3d", "players": 3, "games": 2},
    ],
)
def test_the_buffer_gives_back_the_positions_that_were_played(played, game):
    rules, games, targets = played(return_lambda=1, **game)
    replay = Replay(rules, 10_000)
    replay.add(*played(1, return_lambda=1, **game)[1:])
    start = len(replay)
    replay.add(games, targets)
    examples = replay.take(np.arange(start, len(replay)))
    for row, (number, plies) in enumerate(zip(targets.games, targets.plies, strict=True)):
        replayed = Game(rules)
        for ply, entry in enumerate(games.actions[number]):
            if ply == plies:
                assert np.array_equal(examples.positions.observations[row], replayed.observe())
                assert targets.places[row].max() < len(replayed.legal_actions())
            if not replayed.is_over:
                replayed.play(entry)
        assert examples.returns[row] == pytest.approx(margin(rules, replayed.scores[None])[0])
        if not rules.geometry.stacked:
            mover = examples.positions.colors[row]
            assert np.array_equal(examples.ownership[row, ..., 0], replayed.board == mover)


@pytest.mark.parametrize("capacity", [1, 100])
def test_the_buffer_keeps_the_latest_whole_games(played, capacity):
    rules, games, targets = played()
    replay, longest = Replay(rules, capacity), np.bincount(targets.games).max()
    for _ in range(4):
        replay.add(games, targets)
    assert capacity - longest < len(replay) <= max(capacity, longest)
    examples = replay.take(np.arange(len(replay)))
    kept = replay.state()
    assert kept["plies"][kept["games"] == 0].min() == 0
    assert np.array_equal(examples.returns[-1], targets.returns[-1])
    mover = examples.positions.colors[-1]
    assert np.array_equal(examples.ownership[-1, ..., 0], games.owners[-1] == mover)


def test_the_policy_loss_treats_unsearched_moves_as_one():
    places, policy = torch.tensor([[2, 0], [0, -1]]), torch.tensor([[0.5, 0.25], [1, 0]])
    targets = np.array([0, 4, 5]), places, policy

    def loss(*probabilities):
        return float(policy_divergence(torch.tensor([*probabilities, 1]).log(), *targets))

    assert loss(0.25, 0.05, 0.5, 0.2) == pytest.approx(0, abs=1e-6)
    assert loss(0.25, 0.25, 0.25, 0.25) == pytest.approx(0.25 * np.log(2) / 2, abs=1e-6)


@pytest.mark.parametrize(("name", "players"), [("duo_alphazero", 2), ("classic_alphazero", 2)])
def test_the_shipped_configs_load(name, players):
    config = load_config(name)
    assert (config.algorithm, config.all_rules()[0].num_players) == ("alphazero", players)
    with pytest.raises(ValueError, match="simulations must be at least candidates"):
        load_config(name, simulations=config.candidates - 1)
