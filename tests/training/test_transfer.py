import numpy as np
import pytest
import torch

from blokus_agents import play_match, train
from blokus_agents.network import Evaluator, Network, NetworkSettings, load_network
from blokus_agents.network.architecture.inputs import input_names
from blokus_agents.network.weights import growth
from blokus_agents.network.weights.container import checksum
from blokus_agents.network.weights.generations import PRETRAINED
from blokus_agents.network.weights.transfer import carried
from blokus_env import Game, custom, get_rules

STILL = {"steps": 1, "lr": 1e-12, "muon_lr": 0}


def opinion(network):
    game = Game(network.rules)
    for _ in range(2):
        game.play(game.legal_actions()[0])  # the single square
    seen = Evaluator(network, game.rules).evaluate(game.state)
    return dict(
        zip(map(game.notation, seen.legal_actions), seen.log_probs, strict=True)
    ), seen.values


def test_a_run_can_start_from_weights_for_another_size_of_board(tiny, tmp_path):
    small = train(tiny, tmp_path / "small", quiet=True)
    variant = {"size": 9, "pieces": 4}
    large = load_network(train(tiny | STILL, tmp_path / "large", init=small, variant=variant))
    assert large.rules.geometry.rows == 9
    torch.testing.assert_close(large.state_dict(), load_network(small).state_dict())


@pytest.mark.parametrize(
    "shape",
    [{"network": "deep", "mobility": True}, {"network": "light"}, {"network": "dense"}],
    ids=str,
)
def test_more_pieces_leave_the_opinion_of_the_old_ones_as_it_was(tiny, tmp_path, shape):
    tiny |= {"observation": "default"}  # coverage would count the new pieces' moves
    fewer = {"size": 7, "pieces": ["1", "V3", "T4", "O"]}
    first = train(tiny | shape, tmp_path / "first", variant=fewer)
    more = train(tiny | shape | STILL, tmp_path / "more", init=first)
    (old, old_values), (new, new_values) = (opinion(load_network(run)) for run in (first, more))
    assert old.keys() < new.keys()
    assert np.ptp([new[move] - old[move] for move in old]) < 1e-4 < np.ptp(list(old.values()))
    np.testing.assert_allclose(new_values, old_values, atol=1e-4)

    back = train(tiny | shape | STILL, tmp_path / "back", init=more, variant=fewer)
    torch.testing.assert_close(load_network(back).state_dict(), load_network(first).state_dict())


@pytest.mark.parametrize("variant", [{"size": 7, "pieces": 4, "colors": 4}, "3d"], ids=str)
def test_other_colours_or_another_kind_of_board_are_refused(tiny, tmp_path, variant):
    first = train(tiny | STILL, tmp_path / "first")
    with pytest.raises(ValueError, match=r"'init'.* has weights for"):
        train(tiny, tmp_path / "second", init=first, variant=variant)


def test_classics_weights_know_something_of_trigon(tmp_path):
    classic = PRETRAINED / "classic.safetensors"
    config = {"variant": "trigon", "games": 1, "eval_games": 0, "init": classic}
    run = train(config | STILL, tmp_path, quiet=True)
    old, new = load_network(classic), load_network(run)
    names = [network.rules.planes.board_names for network in (old, new)]
    for name, weights in zip(names[1], new.trunk.stem.weight.T, strict=True):
        kept = 0 * weights if name == "points_up" else old.trunk.stem.weight.T[names[0].index(name)]
        torch.testing.assert_close(weights, kept)
    assert play_match([run, "random"], "trigon", games=4).standings[0].margin.value > 15


def test_with_init_game_each_colour_takes_the_weights_of_its_peer(tmp_path):
    config = {"variant": "trigon", "players": 3, "games": 1, "eval_games": 0}
    source = {"init": "pretrained@2", "init_game": {"variant": "trigon", "players": 4}}
    run = train(config | source | STILL, tmp_path, quiet=True)
    old, new = load_network(PRETRAINED / "2/trigon.safetensors"), load_network(run)
    torch.testing.assert_close(new.value_maps.weight, old.value_maps.weight[[0, 1, 3]])
    last = [n.rules.planes.board_names.index(f"corner_{k}") for n, k in ((old, 3), (new, 2))]
    torch.testing.assert_close(new.trunk.stem.weight[:, last[1]], old.trunk.stem.weight[:, last[0]])
    assert play_match([run, "greedy"], "trigon", players=3, games=12).standings[0].margin.low > 0


def test_with_init_game_colours_and_levels_that_share_a_peer_share_its_weight(tmp_path):
    config = {"variant": "3d", "board": "tower", "players": 4, "games": 1, "eval_games": 0}
    source = {"init": "pretrained@2", "init_game": {"variant": "3d", "players": 2}}
    new = load_network(train(config | source | STILL, tmp_path, quiet=True))
    old = load_network(PRETRAINED / "2/3d_tower_2.safetensors")
    torch.testing.assert_close(new.trunk.stem.weight.sum(1), old.trunk.stem.weight.sum(1))
    by_level = old.move_maps.weight.unflatten(0, (4, -1))
    torch.testing.assert_close(
        new.move_maps.weight, by_level[[0, 0, 1, 1, 2, 2, 3, 3]].flatten(0, 1)
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"init": None}, "init_game needs init"),
        ({"init_game": {"size": 9}}, "option in init_game 'size'"),
        ({"init_game": {"variant": "custom:size=7"}}, "'init_game': pretrained@2 has weights for"),
    ],
)
def test_a_wrong_init_game_is_refused(tiny, tmp_path, settings, cause):
    config = tiny | {"init": "pretrained@2", "init_game": {"variant": "duo"}}
    with pytest.raises(ValueError, match=cause):
        train(config | settings, tmp_path / "run")


DEEP = {"network": "deep", "mobility": True}


@pytest.mark.parametrize(
    ("start", "sizes"),
    [
        ({"depth": 4}, {"depth": 8, "move_features": 16}),
        ({"depth": 3}, {"depth": 6}),
        ({"depth": 3}, {"width": 32, "depth": 4}),
        ({"depth": 1, "mobility": False}, {"move_features": 9}),
        ({"depth": 2}, {"width": 32, "prospects": True}),
        ({"depth": 2, "prospects": True}, {"move_features": 12}),
        ({"variant": "3d", "players": 2}, {"depth": 5, "move_features": 12}),
    ],
    ids=str,
)
def test_a_grown_network_starts_with_the_old_ones_opinion(tiny, tmp_path, start, sizes):
    tiny |= DEEP | start
    first = train(tiny, tmp_path / "first", steps=1000)
    larger = load_network(
        train(tiny | sizes | STILL, tmp_path / "larger", init=first, grow_init=sizes)
    )
    assert larger.settings == load_network(first).settings.model_copy(update=sizes)
    (old, old_values), (new, new_values) = opinion(load_network(first)), opinion(larger)
    assert np.std([new[move] - old[move] for move in old]) < 0.1 * np.std(list(old.values()))
    np.testing.assert_allclose(new_values, old_values, atol=0.1)


def test_prospects_follow_their_pieces_and_colours_to_another_game():
    few, more = (get_rules(custom(7, pieces=names)) for names in (["2", "O"], ["1", "2", "O"]))
    old = Network(few, NetworkSettings(network="deep", mobility=True, prospects=True))
    names = [input_names(rules, old.settings)[1] for rules in (few, more)]
    had = dict(zip(names[0], old.trunk.biases.weight.T, strict=True))
    assert {"scarcity_O_0", "mobility_2_0", "at_risk4_1"} < had.keys()
    for name, weights in zip(names[1], carried(old, more).trunk.biases.weight.T, strict=True):
        torch.testing.assert_close(weights, had.get(name, 0 * weights))


def test_between_lattices_the_largest_pieces_inputs_go_to_its_peer():
    settings = NetworkSettings(network="deep", mobility=True, prospects=True)
    old = Network(get_rules("classic"), settings)

    def weights(network, kind):
        name = f"{kind}_{network.rules.piece_names[-1]}_0"
        return network.trunk.biases.weight[:, input_names(network.rules, settings)[1].index(name)]

    new = carried(old, get_rules("trigon"))
    for kind in ("hand", "scarcity", "mobility"):
        torch.testing.assert_close(weights(new, kind), weights(old, kind))


def test_new_channels_are_alive_and_get_read(tiny, tmp_path):
    first = train(tiny | DEEP, tmp_path / "first")
    wider = load_network(
        train(tiny | {"width": 32}, tmp_path / "wider", init=first, grow_init={"width": 32})
    )
    assert wider.trunk.mix[:, 16:, :16].abs().amax((1, 2)).min() > 1e-3


def test_growing_wakes_the_units_that_had_fallen_silent():
    old = load_network(PRETRAINED / "duo.safetensors")
    new, positions = growth.grown(old, 0, {"move_features": 32}), growth._own_play(old, 1)

    def silent(network):
        seen = growth._Activity(network, positions)
        shares = seen.chances @ (seen.moves > 0).float(), (seen.hidden > 0).float().mean(0)
        return [float((share < 0.002).float().mean()) for share in shares]

    assert min(silent(old)) > 0.5
    assert max(silent(new)) < 0.05
    before, after = (network(positions).log_probs.detach() for network in (old, new))
    assert before.exp() @ (before - after) / positions.size < 0.01


def test_a_grown_run_resumes_to_the_same_weights(tiny, tmp_path):
    tiny |= DEEP
    tiny |= {"init": train(tiny, tmp_path / "first"), "grow_init": {"depth": 4}, "depth": 4}
    whole = train(tiny, tmp_path / "whole")
    train(tiny, tmp_path / "part", callback=lambda row: True)
    resumed = train(tmp_path / "part/config.yaml", resume=True)
    assert checksum(load_network(resumed).state_dict()) == checksum(
        load_network(whole).state_dict()
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"init": None}, "grow_init needs init"),
        ({"grow_init": {"depth": 2}}, "'grow_init': depth is 12 already"),
        ({"grow_init": {"depth": 500}}, r"(?s)'grow_init'.*depth.*128"),
        ({"grow_init": {"width": True}}, "'grow_init': width: input should be a valid integer"),
        ({"grow_init": {"prospects": 1}}, "'grow_init': prospects: input should be a valid bool"),
        ({"grow_init": {"hands": 64}}, r"grow_init.*'move_features' or 'prospects'"),
        ({"variant": "junior"}, "'grow_init': only our own `deep` network"),
    ],
)
def test_what_cannot_grow_is_refused(tmp_path, settings, cause):
    config = {"variant": "duo", "init": "pretrained@1", "grow_init": {"depth": 20}, "steps": 1}
    with pytest.raises(ValueError, match=cause):
        train(config | settings, tmp_path / "run")
    assert not (tmp_path / "run").exists()
