"""The inputs that show where each colour's pieces may still go."""

import numpy as np
import pytest
import torch

from blokus_agents.network import Network, NetworkSettings, Positions
from blokus_agents.network.architecture import prospects
from blokus_agents.network.architecture.inputs import input_names
from blokus_agents.network.evaluator import states_of
from blokus_env import Game, custom, get_rules

SETTINGS = NetworkSettings(prospects=True)


def computed(rules, observations):
    """By the CPU's kernel for an array, and by torch for a tensor."""
    return prospects.compute(rules, Positions(observations, None, None, None, None))


def by_name(game):
    """The prospects in a game, which end the names of the inputs."""
    planes, vector = computed(game.rules, game.observe()[None])
    plane_names, vector_names = input_names(game.rules, SETTINGS)
    maps = zip(plane_names[-planes.shape[3] :], planes[0].transpose(2, 0, 1), strict=True)
    return dict(maps) | dict(zip(vector_names[-vector.shape[1] :], vector[0], strict=True))


def test_on_a_board_small_enough_to_count_by_hand():
    rules = get_rules(custom((3, 8), pieces=["1", "2"], starts="a1,h3"), start="fixed")
    found = by_name(Game(rules))
    # From the corner, the single cell has one place and the domino has two.
    need_now = (2 * found["need_now_0"]) ** 2
    assert sorted(need_now[need_now > 0].round(5)) == [1, 1, 1 + 2]
    # Those give three more corners. There the single cell has 3 places, and the domino has 9.
    assert found["scarcity_1_0"] == pytest.approx(16 / (16 + 4))
    assert found["scarcity_2_0"] == pytest.approx(16 / (16 + 11))
    assert ((2 * found["reach_0"]) ** 4).sum() == pytest.approx(4 * 1 + 11 * 2)
    assert ((2 * found["need_0"]) ** 2).sum() == pytest.approx(1 * 1 + 2 * 2)
    assert found["vital_0"].max() == pytest.approx(2 * 4 / 11)
    assert found["at_risk0_0"] == pytest.approx((1 * 2 / 3 + 2 * 2 / 4) / 20)
    assert found["all_safe0_0"] == pytest.approx(1 / 3 * 2 / 4)
    np.testing.assert_allclose(found["need_1"], found["need_0"][::-1, ::-1])


def test_at_the_end_every_piece_is_at_risk_and_a_bonus_is_no_longer_to_come(random_positions):
    rules = get_rules(custom(5, pieces=3))
    ends = [random_positions(rules, seed)[-1] for seed in range(12)]
    left = [9 - (game.board == 0).sum() for game in ends]
    assert min(left) == 0 < max(left)
    for game, points in zip(ends, left, strict=True):
        planes, vector = computed(rules, game.observe(0)[None])
        assert not planes.any()
        np.testing.assert_allclose(vector[0, :10], [points / 20, 0] * 5)


def test_the_kernel_gives_what_torch_does(any_rules, random_positions, monkeypatch):
    monkeypatch.setattr(prospects, "_COLORS_AT_ONCE", 7)
    if any_rules.geometry.stacked:
        with pytest.raises(ValueError, match="prospects needs a flat board"):
            Network(any_rules, SETTINGS)
        return
    games = random_positions(any_rules)
    observations = Positions.from_states(any_rules, states_of(games[:: len(games) // 4 + 1]))[0]
    wanted = computed(any_rules, torch.from_numpy(observations))
    for found, own in zip(computed(any_rules, observations), wanted, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-4)


def test_they_turn_with_the_board(random_positions):
    rules = get_rules("classic")
    positions = Positions.from_states(rules, random_positions(rules)[30].state)
    planes, vector = computed(rules, positions.observations)
    for symmetry in rules.symmetries:
        turned, same = computed(rules, positions.turned(symmetry).observations)
        np.testing.assert_allclose(
            turned.reshape(400, -1)[symmetry.cell_map], planes.reshape(400, -1)
        )
        np.testing.assert_allclose(same, vector)


def test_a_gradient_for_the_observation_stays_finite():
    game = Game("junior")
    observation = torch.from_numpy(game.observe()[None]).float().requires_grad_()
    mask = torch.from_numpy(game.action_mask()[None])
    Network(game.rules, SETTINGS).dense()(observation, mask)[1][0, 0].backward()
    assert 0 < observation.grad.abs().sum() < np.inf
