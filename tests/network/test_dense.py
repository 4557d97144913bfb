import numpy as np
import pytest
import torch

from blokus_agents.network import Evaluator, Network, NetworkSettings, open_models
from blokus_agents.network.evaluator import states_of
from blokus_env import get_rules


def inputs(games):
    arrays = [game.observe() for game in games], [game.action_mask() for game in games]
    return [torch.from_numpy(np.stack(array)) for array in arrays]


def test_it_gives_the_networks_policy_and_margins_from_the_mover_on(any_rules, random_positions):
    torch.manual_seed(0)
    network = Network(any_rules, NetworkSettings(network="deep", width=16, depth=1, mobility=True))
    games = [game for game in random_positions(any_rules) if game.player is not None]
    games = [*games[:-6:7], *games[-6:]]
    seen = Evaluator(network, any_rules).evaluate(states_of(games))
    observations, masks = inputs(games)
    logits, values = (output.detach() for output in network.dense()(observations, masks))
    np.testing.assert_allclose(logits[masks == 1], seen.log_probs, atol=1e-4)
    assert (logits[masks == 0] == torch.finfo(torch.float32).min).all()
    for game, found, wanted in zip(games, values, seen.values, strict=True):
        wanted = np.roll(wanted, -game.player)
        if any_rules.options.get("fourth_color") == "owned":
            wanted[1:] = wanted[1:].mean()  # an observation does not say which of them is next
        np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_torch_exports_it_for_any_batch_size(random_positions):
    rules = get_rules("classic", players=2, observation="rich")
    dense = open_models("pretrained@1").network(rules).dense(rules)
    games, batch = random_positions(rules), {0: torch.export.Dim("batch")}
    example = tuple(inputs(games[:3]))
    program = torch.export.export(dense, example, dynamic_shapes=(batch, batch), strict=False)
    for some in (games[5:6], games[10:50:8]):
        torch.testing.assert_close(program.module()(*inputs(some)), dense(*inputs(some)))


def test_other_shapes_and_games_are_refused():
    network = Network(get_rules("duo"))
    with pytest.raises(ValueError, match=r"masks \(n, 17836\), not"):
        network.dense()(torch.zeros(2, 14, 14, 8), torch.zeros(2, 5))
    with pytest.raises(ValueError, match="any_board=True"):
        network.dense(get_rules("junior"))
