"""GAE and the optimiser, against values that are worked out in another way."""

import numpy as np
import pytest
import torch
from torch import nn

from blokus_agents.training import compute_gae, load_config
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.optimizer import Optimizer


def test_gae_for_two_players_worked_by_hand():
    values, rewards = [[1, -1], [3, -3], [2, 0]], [[0, 0], [1, 0], [6, -6]]
    advantages, returns = compute_gae(rewards, values, gae_lambda=0.5)
    # The first player's TD errors are 2, 0 and 4, and the second's -2, 3 and -6.
    assert advantages.tolist() == [[3, -2], [2, 0], [4, -6]]
    assert returns.tolist() == [[4, -3], [5, -3], [6, -6]]


@pytest.mark.parametrize(("gae_lambda", "gamma"), [(0, 1), (0.7, 1), (0.85, 0.9), (1, 1)])
@pytest.mark.parametrize("shape", [(), (3,), (4,)], ids=str)
def test_gae_is_the_discounted_sum_of_td_errors_within_each_game(gae_lambda, gamma, shape):
    random = np.random.default_rng(0)
    games = random.choice([2, 5, 11, 40], 60)
    rewards, values = random.normal(size=(2, 60, *shape))
    advantages, returns = compute_gae(rewards, values, games, gae_lambda=gae_lambda, gamma=gamma)
    for row, game in enumerate(games):
        later = [k for k in range(row, 60) if games[k] == game]
        following = [*(values[k] for k in later[1:]), 0]
        errors = [rewards[k] + gamma * v - values[k] for k, v in zip(later, following, strict=True)]
        wanted = sum((gamma * gae_lambda) ** n * error for n, error in enumerate(errors))
        np.testing.assert_allclose(advantages[row], wanted, atol=1e-9)
    np.testing.assert_allclose(returns, advantages + values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1, 2]}, "one shape"),
        ({"games": [0]}, "an entry"),
        ({"gae_lambda": 2}, "0 to 1"),
    ],
)
def test_gae_refuses_what_does_not_fit(change, message):
    arguments = {"rewards": [0, 0, 1], "values": [1, 2, 3], "gae_lambda": 0.5} | change
    with pytest.raises(ValueError, match=message):
        compute_gae(**arguments)


def optimizer_for(module, **settings):
    config = load_config({"max_gradient_norm": 1e9, "final_lr_share": 0.1} | settings)
    return Optimizer(module, config, Ranks(torch.device("cpu")))


def test_muon_is_nesterov_momentum_with_its_singular_values_pushed_towards_one():
    random = np.random.default_rng(0)
    layer = nn.Conv2d(3, 4, 2, bias=False)
    optimizer = optimizer_for(layer, muon_lr=0.2)
    weights, momentum = layer.weight.detach().numpy().reshape(4, 12).astype(float), 0
    for progress, rate in ((0, 0.2), (0.5, 0.11), (1, 0.02)):
        gradient = random.normal(size=(4, 12))
        optimizer.step((layer.weight.reshape(4, 12) * torch.from_numpy(gradient)).sum(), progress)
        momentum = 0.9 * momentum + gradient
        left, singular, right = np.linalg.svd(gradient + 0.9 * momentum, full_matrices=False)
        singular /= np.linalg.norm(singular)
        for _ in range(5):
            singular = 3.4445 * singular - 4.775 * singular**3 + 2.0315 * singular**5
        assert (abs(singular - 1) < 0.35).all()
        weights = weights - rate * (left * singular) @ right
        np.testing.assert_allclose(layer.weight.detach().reshape(4, 12), weights, atol=1e-5)


def test_the_rest_is_adam_with_clipping_and_decay():
    torch.manual_seed(0)
    ours, theirs = nn.Linear(5, 3), nn.Linear(5, 3)
    theirs.load_state_dict(ours.state_dict())
    optimizer = optimizer_for(ours, lr=0.01, max_gradient_norm=2.0, weight_decay=0.025)
    groups = [{"params": [theirs.weight], "weight_decay": 5}, {"params": [theirs.bias]}]
    adam = torch.optim.AdamW(groups, lr=0.01, weight_decay=0)
    for scale in (10, 0.01, 3):  # only the second is too small to be clipped
        inputs = torch.randn(8, 5)
        optimizer.step(scale * ours(inputs).square().sum(), 0)
        adam.zero_grad()
        (scale * theirs(inputs).square().sum()).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 2.0)
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
