import numpy as np
import pytest
import torch

from blokus_agents import play_match, train
from blokus_agents.network import Evaluator, load_network
from blokus_agents.network.agent import PRETRAINED
from blokus_env import Game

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
    more = train(tiny | STILL, tmp_path / "more", init=first)
    (old, old_values), (new, new_values) = (opinion(load_network(run)) for run in (first, more))
    assert old.keys() < new.keys()
    assert np.ptp([new[move] - old[move] for move in old]) < 1e-4 < np.ptp(list(old.values()))
    np.testing.assert_allclose(new_values, old_values, atol=1e-4)

    back = train(tiny | STILL, tmp_path / "back", init=more, variant=fewer)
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
