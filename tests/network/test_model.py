from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from blokus_agents.network import Evaluator, MoveHead, Network, NetworkSettings, Positions
from blokus_agents.network.architecture import heads
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.trunks import DeepTrunk
from blokus_agents.network.devices import find_device
from blokus_agents.network.move_lists import sample_moves
from blokus_env import Game, get_rules
from blokus_env.envs.rewards import margin

GAMES = [
    {"variant": "duo"},
    {"variant": "classic", "players": 3, "fourth_color": "owned"},
    {"variant": "trigon", "players": 3},
    {"variant": "3d", "board": "corner", "players": 3},
    {"variant": "custom:size=5x7:pieces=3"},
]


def gradients(result, inputs):
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(0))
    return result, *torch.autograd.grad(result, inputs, weights)


@pytest.mark.parametrize("options", GAMES, ids=str)
def test_the_policy_is_a_distribution_over_exactly_the_legal_moves(options, states):
    rules = get_rules(**options, observation="rich")
    games = states(rules)
    seen = Evaluator(Network(rules), rules).evaluate(games)
    for state, start, stop in zip(games, seen.legal_offsets, seen.legal_offsets[1:], strict=False):
        legal = Game.from_state(rules, state).legal_actions()
        assert np.array_equal(seen.legal_actions[start:stop], legal)
        assert np.exp(seen.log_probs[start:stop]).sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(seen.values[:, : rules.seating.num_sides].sum(1), 0, atol=1e-3)


@pytest.mark.parametrize("options", GAMES, ids=str)
def test_a_move_sums_the_cells_it_covers_borders_and_touches_and_its_piece(options, states):
    rules = get_rules(**options)
    geometry, action = rules.geometry, Game.from_state(rules, states(rules)[3]).legal_actions()[-1]
    maps = torch.randn(3, *geometry.on_board.reshape(geometry.levels, -1).shape, 8)
    pieces = torch.randn(len(rules.pieces), 8)
    rows = torch.cat([maps.permute(2, 1, 0, 3).reshape(-1, 8), pieces])[None]
    expected = pieces[rules.decode(action).piece].clone()
    for role, table in zip(maps, (rules.covers, rules.borders, rules.touches), strict=True):
        expected += role.reshape(-1, 8)[[int(cell) for cell in table[action] if cell >= 0]].sum(0)
    one_move = Positions(None, np.array([action], np.int32), np.array([0, 1]), [0], None)
    torch.testing.assert_close(heads.sum_taps(rows, rules, one_move)[0], expected)


@pytest.mark.parametrize(("width", "features"), [(5, 3), (16, 8), (16, 16), (32, 40)])
def test_the_compiled_head_and_the_one_for_other_devices_agree(states, width, features):
    rules = get_rules("duo")
    positions, head = Positions.from_states(rules, states(rules)), MoveHead(rules, width, features)
    inputs = [torch.randn(positions.size, 14, 14, width, requires_grad=True), *head.parameters()]
    compiled = positions.log_softmax(30 * head(inputs[0], positions))
    with using_kernels(False):
        plain = positions.log_softmax(30 * head(inputs[0], positions))
    assert not torch.equal(compiled, plain)
    torch.testing.assert_close(
        gradients(compiled, inputs), gradients(plain, inputs), atol=1e-2, rtol=1e-3
    )


@pytest.mark.parametrize("board", [(14, 14), (4, 5), (3, 3), (5, 15)], ids=str)
@pytest.mark.parametrize("to_the_planes", [False, True])
@pytest.mark.parametrize("threads", [1, 16])
def test_a_compiled_trunk_gives_torchs_values_and_gradients(
    board, to_the_planes, threads, monkeypatch
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    trunk, planes, vector = DeepTrunk(11, 5, 48, 3), torch.randn(3, 11, *board), torch.randn(3, 5)
    inputs = [vector.requires_grad_(), *trunk.parameters()]
    inputs += [planes.requires_grad_()] if to_the_planes else []
    compiled = trunk(planes, vector)
    with using_kernels(False):
        plain = trunk(planes, vector)
    assert "Stack" in str(compiled.grad_fn.next_functions)
    assert "Stack" not in str(plain.grad_fn.next_functions)
    torch.testing.assert_close(
        gradients(compiled, inputs), gradients(plain, inputs), atol=2e-4, rtol=1e-4
    )


@pytest.mark.parametrize("options", GAMES, ids=str)
def test_mobility_counts_the_legal_moves_of_each_piece(options, states):
    rules = get_rules(**options)
    games = states(rules)
    counts = Positions.from_states(rules, games).moves_by_piece(rules)
    for state, counted in zip(games, counts, strict=True):
        pieces = [rules.decode(a).piece for a in Game.from_state(rules, state).legal_actions()]
        assert np.array_equal(counted, np.bincount(pieces, minlength=len(rules.pieces)))


@pytest.mark.parametrize("settings", [{"network": "light"}, {"mobility": True}], ids=str)
def test_nothing_in_the_network_is_tied_to_the_cpu(states, settings):
    rules = get_rules("duo", observation="rich")
    network = Network(rules, NetworkSettings(**settings)).to("meta")
    positions = Positions.from_states(rules, states(rules))
    output = network(positions)
    assert {tensor.device.type for tensor in output[:5]} == {"meta"}
    assert output.log_probs.shape == positions.legal.shape


@pytest.mark.parametrize("trunk", ["dense", "light", "deep"])
def test_bfloat16_gives_nearly_the_same_policy(states, trunk):
    rules = get_rules("custom:size=7:pieces=4")
    network = Network(rules, NetworkSettings(network=trunk))
    positions = Positions.from_states(rules, states(rules, longest=4))
    exact = network(positions).log_probs
    network.autocast = True
    torch.testing.assert_close(network(positions).log_probs, exact, atol=0.05, rtol=0)


def test_in_bfloat16_threads_share_no_copy_of_the_weights():
    """Lookahead's groups each have a stream of the GPU, which does not wait for the others."""
    rules = get_rules("duo")
    network = Network(rules, NetworkSettings(network="deep")).eval()
    positions, network.autocast = Positions.from_states(rules, Game(rules).state), True
    features = []

    def meanwhile(*_):
        hook.remove()
        network.trunk.biases.weight.detach().zero_()
        with ThreadPoolExecutor(1) as pool:
            features.append(pool.submit(network, positions).result().features)

    hook = network.trunk.register_forward_hook(meanwhile)
    network(positions)
    torch.testing.assert_close(features[0], network(positions).features)


@pytest.mark.parametrize("options", GAMES, ids=str)
def test_the_value_of_a_finished_game_is_its_margin(options):
    game = Game(**options)
    while not game.is_over:
        game.play(game.legal_actions()[-1])
    seen = Evaluator(Network(game.rules), game.rules).evaluate(game.state)
    assert len(seen.legal_actions) == 0
    np.testing.assert_allclose(seen.values[0], margin(game.rules, game.scores), atol=1e-4)


def test_territory_is_given_in_the_games_own_order_of_colours():
    game = Game("duo")
    game.play(game.parse("e10"))
    territory = Evaluator(Network(game.rules), game.rules).territory(game)
    beside_purple = territory[:, 4, 5]
    assert beside_purple[0] == 0 < beside_purple[1]


def test_moves_are_sampled_in_proportion_to_the_policy():
    policy = np.array([0.7, 0.2, 0.1], np.float32)
    offsets = np.arange(0, 30_001, 3)
    chosen = sample_moves(np.tile(np.log(policy), 10_000), offsets, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(chosen - offsets[:-1]) / 10_000, policy, atol=0.015)


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_an_unusable_device_is_named(name):
    with pytest.raises(ValueError, match=f"device '{name}' cannot be used"):
        find_device(name)


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert find_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="device 'cuda' cannot be used"):
        find_device("cuda")
