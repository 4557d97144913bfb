import math

import numpy as np
import pytest
import torch

import blokus_agents
from blokus_agents.network import Network, NetworkSettings, Output, Positions, load_network
from blokus_agents.training import Batch, load_config, train
from blokus_agents.training.batch import from_above
from blokus_agents.training.loop.evaluation import against_greedy
from blokus_env import Game
from blokus_env.envs.rewards import margin


@pytest.fixture
def rollout(learner):
    def play(**settings):
        ppo, round = learner({"games": 3, "width": 16, "depth": 1, **settings})
        played = ppo.play(round, ownership_lambda=ppo.config.ownership_lambda)
        ppo.add_targets(played)
        return round.rules, played

    return play


def test_the_loss_and_its_gradient_are_those_of_the_clipped_objective(learner):
    """Six positions with two moves each. The first move had a probability of a half."""
    ppo, round = learner({"variant": "duo", "clip": 0.2, "entropy": 0.0, "value_weight": 0})
    ratios = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1, 0.9], requires_grad=True)
    advantages = torch.tensor([2.0, -2.0, 3.0, -3.0, 1.0, -1.0])
    positions = Positions(
        None, np.zeros(12), np.arange(0, 13, 2), np.zeros(6, int), np.zeros((6, 2), "f")
    )
    batch = Batch(round.rules, positions, choices=torch.zeros(6, dtype=int), advantages=advantages)
    batch.policy, batch.returns = torch.full((12,), math.log(0.5)), torch.zeros(6, 2)
    log_probs = torch.stack([ratios / 2, 1 - ratios / 2], 1).log().flatten()
    loss, metrics = ppo.loss(batch, Output(log_probs, torch.zeros(6, 2)))
    # A gain is capped at a ratio of 1.2 or 0.8, and a loss never is.
    assert loss.item() == pytest.approx(-(1.2 * 2 - 1.5 * 2 + 0.5 * 3 - 0.8 * 3 + 1.1 - 0.9) / 6)
    assert metrics["clip_share"].item() == pytest.approx(4 / 6)
    loss.backward()
    assert (6 * ratios.grad).tolist() == pytest.approx([0, 2, -3, 0, -1, 1], abs=1e-5)


def test_the_entropy_bonus_and_the_value_losses_have_their_weights(learner, rollout):
    weights = {"entropy": 0.3, "value_weight": 0.02, "ownership_weight": 0.5}
    ppo, _ = learner({"variant": "duo", **weights})
    batch = rollout(variant="duo", games=1)[1].to(ppo.network.device)
    output = ppo.network(batch.positions)
    loss, parts = ppo.loss(batch, output)
    policies = output.log_probs.split(np.diff(batch.positions.offsets).tolist())
    entropy = np.mean(
        [torch.distributions.Categorical(logits=p).entropy().item() for p in policies]
    )
    assert parts["entropy"].item() == pytest.approx(entropy, rel=1e-4)
    rest = 0.02 * parts["value_loss"] + 0.5 * parts["ownership_loss"] + parts["policy_loss"]
    assert loss.item() == pytest.approx(rest.item() - 0.3 * entropy, rel=1e-4)


@pytest.mark.parametrize("center", [False, True])
def test_an_advantage_is_that_of_the_player_who_moved(rollout, center):
    _, played = rollout(variant={"size": 9, "pieces": 4, "colors": 3}, center_advantages=center)
    own = (played.returns - played.values)[np.arange(played.size), played.players]
    own = own - center * own.mean()
    np.testing.assert_allclose(played.advantages, own / own.std(), rtol=1e-2, atol=1e-4)


def three_moves(rules, expected, to_come, final):
    """Three moves of player 0 in two games, with the `expected` scores before each."""
    games = np.array([0, 1, 0])
    positions = Positions(None, np.zeros(3), np.arange(4), np.zeros(3, int), np.zeros((3, 4), "f"))
    batch = Batch(rules, positions, games=games, players=np.zeros(3, int))
    batch.values, batch.final_scores = margin(rules, np.array(expected)), np.array(final)[games]
    batch.to_come = np.array(to_come)[:, None] * np.full(4, 0.25)
    batch.final_rewards = margin(rules, batch.final_scores) * np.array([[0], [1], [1]])
    return batch


@pytest.mark.parametrize("kept", [0, 0.6])
@pytest.mark.parametrize("teams", [False, True])
def test_a_win_bonus_pays_for_the_chance_of_winning_and_leaves_the_values_margins(
    learner, teams, kept
):
    """The first game's lead is the same in both rows, but less is to come in the later one."""
    lead, even = ([52.0, 50, 52, 50] if teams else [52.0, 50, 50, 50]), [50.0] * 4
    lost, batches = [50.0, 51, 50, 51], []
    for bonus in 0, 10:
        settings = {"variant": "classic", "teams": teams, "gae_lambda": kept, "win_bonus": bonus}
        ppo, round = learner(settings)
        batches.append(three_moves(round.rules, [lead, even, lead], [100, 9, -5], [lead, lost]))
        ppo.add_targets(batches[-1])
    plain, batch = batches
    np.testing.assert_array_equal(batch.returns, plain.returns)
    rivals = 1 if teams else 3
    early, late = (1 / (1 + rivals * math.exp(-2 / spread)) for spread in (4, 0.4))
    gains = np.array([late - early + kept * (1 - late), -1 / (1 + rivals), 1 - late])
    own = (batch.returns - batch.values)[:, 0] + 10 * gains
    np.testing.assert_allclose(batch.advantages, own / own.std(), rtol=1e-3)


@pytest.mark.parametrize("wrong", [{"win_bonus": -1}, {"win_bonus": 5, "reward": "outcome"}])
def test_a_win_bonus_that_cannot_be_paid_is_refused(wrong):
    with pytest.raises(ValueError, match="win_bonus"):
        load_config(wrong)


@pytest.mark.parametrize(("colors", "network"), [(2, "light"), (3, "light"), (2, "deep")])
def test_self_play_learns_to_beat_greedy(tiny, tmp_path, colors, network):
    variant, chance = {"size": 9, "pieces": 5, "colors": colors}, 1 / colors
    tiny["network"] = network
    run = train(
        tiny, tmp_path, quiet=True, variant=variant, steps=4000 * colors, games=16, eval_games=200
    )
    rules = load_network(run).rules
    torch.manual_seed(0)
    assert against_greedy(Network(rules), rules, 200, seed=0).win_rate < chance + 0.1
    assert run.score.win_rate > chance + 0.3


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "classic", "teams": True},
        {"variant": "classic", "players": 2},
        {"variant": "classic", "players": 3, "fourth_color": "shared"},
        {"variant": "classic", "players": 3, "fourth_color": "neutral"},
        {"variant": "trigon", "players": 2},
        {"variant": "3d", "players": 3, "board": "pyramid"},
    ],
    ids=str,
)
def test_every_kind_of_game_trains(tiny, tmp_path, options):
    settings = {**options, "games": 2, "steps": 1, "symmetry": True, "eval_games": 1}
    run = train(tiny, tmp_path, quiet=True, **settings)
    assert np.isfinite(list(run.metrics[-1].values())).all()
    assert blokus_agents.load(run).act(Game(**options)) in Game(**options).legal_actions()


def test_with_lambda_one_returns_are_the_final_margins_of_each_player(rollout):
    _, played = rollout(variant={"size": 9, "pieces": 4, "colors": 3}, gae_lambda=1)
    cells, first = played.ownership.sum((1, 2)), played.positions.colors
    scores = np.array([np.roll(row, color) for row, color in zip(cells, first, strict=True)])
    np.testing.assert_allclose(played.returns, (3 * scores - scores.sum(1)[:, None]) / 2)


def test_moves_of_a_past_copy_are_not_learned_from(rollout):
    _, played = rollout(variant="duo", games=1, pool_share=1)
    assert len(set(played.positions.colors)) == 1


def ownership_of_move(rules, examples, row, choice):
    """The mover's ownership target, on each cell of a move."""
    positions, own = examples.positions, examples.ownership[row, ..., 0].ravel()
    covered = rules.covers[positions.legal[positions.offsets[row] + choice]]
    return own[covered[covered >= 0] % own.size]


@pytest.mark.parametrize("variant", ["duo", "3d"])
def test_a_turned_example_still_ends_with_its_pieces_and_its_move_in_place(rollout, variant):
    rules, played = rollout(variant=variant, games=1)
    for symmetry in rules.symmetries:
        turned, last = played.turned(symmetry), len(played.choices) - 1
        assert (ownership_of_move(rules, turned, last, played.choices[last]) == 1).all()


@pytest.mark.parametrize("variant", ["duo", "classic", "trigon"])
def test_the_cells_of_a_move_are_the_movers_under_any_symmetry_and_lambda(rollout, variant):
    rules, played = rollout(variant=variant, symmetry=True, ownership_lambda=0.3)
    for row, choice in enumerate(played.choices):
        assert (ownership_of_move(rules, played, row, choice) == 1).all()


def test_the_update_starts_from_the_policy_that_played_even_with_symmetry(tiny, tmp_path):
    run = train(tiny, tmp_path, quiet=True, symmetry=True, minibatch=10_000)
    assert max(row["approx_kl"] for row in run.metrics) < 1e-6


def test_with_lambda_zero_the_ownership_target_is_the_next_prediction(rollout):
    rules, played = rollout(variant="duo", games=1, ownership_lambda=0)
    torch.manual_seed(0)
    network = Network(rules, NetworkSettings(width=16, depth=1))
    with torch.no_grad():
        following = network(played.positions.take(np.array([5])))
    still_open = following.open_cells[0].flip(2).numpy() > 0  # the other colour is to move
    predicted = following.ownership[0].sigmoid().flip(2).numpy()
    target = played.ownership[4]
    np.testing.assert_allclose(target[still_open], predicted[still_open], atol=1e-5)
    assert set(target[~still_open]) == {0, 1}


def test_a_stack_shows_its_top_cube():
    boards = np.array([[[[0, 1, -1, -2]], [[1, -1, -1, -2]]]], np.int8)
    assert from_above(boards).tolist() == [[[1, 1, -1, -2]]]


def test_the_entropy_weight_moves_towards_its_target(tiny, tmp_path):
    high, low = (
        train(tiny, tmp_path / str(target), quiet=True, entropy_target=target).metrics[-1]
        for target in (6.0, 0.1)
    )
    assert low["entropy_weight"] < load_config(tiny).entropy < high["entropy_weight"]


def test_a_deep_trunk_without_layers_is_refused(tiny, tmp_path):
    with pytest.raises(ValueError, match="deep needs a depth of at least 1"):
        train(tiny, tmp_path, network="deep", depth=0)


def test_a_config_can_name_the_users_own_network(tiny, tmp_path, monkeypatch):
    (tmp_path / "my_trunk.py").write_text(
        "from torch import nn\n"
        "class Mine(nn.Conv2d):\n"
        "    def __init__(self, planes, vector, width):\n"
        "        super().__init__(planes, width, 5, padding=2)\n"
        "    def forward(self, planes, vector):\n"
        "        return super().forward(planes).relu()\n"
        "def narrow(planes, vector, width):\n"
        "    return Mine(planes, vector, 1)\n"
    )
    monkeypatch.chdir(tmp_path)
    del tiny["depth"]
    run = train(tiny, quiet=True, network="py:my_trunk:Mine")
    assert type(load_network(run).trunk).__name__ == "Mine"
    with pytest.raises(ValueError, match=r"a trunk must return \(n, width, rows, columns\)"):
        train(tiny, quiet=True, network="py:my_trunk:narrow")
