import socket

import numpy as np
import pytest
import torch

from blokus_env import BatchEnv, Game
from blokus_env.adapters.network import ILLEGAL, BoardNetwork


@pytest.mark.parametrize("name", ["duo", "trigon-3", "3d-steps-3", "oblong"])
def test_a_logit_sums_the_maps_over_the_moves_cells(name, named_rules, random_positions, scrambled):
    rules = named_rules(name).with_observation("rich")
    network, games = scrambled(BoardNetwork(rules, 4, 1)), random_positions(rules)[2:4]
    outputs = []
    for head in (network.maps, network.pieces):
        head.register_forward_hook(lambda _, __, output: outputs.append(output.detach().numpy()))
    masks = np.stack([game.action_mask() for game in games])
    logits = network(np.stack([game.observe() for game in games]), masks)[0].detach().numpy()
    assert np.array_equal(logits > ILLEGAL, masks)
    maps, pieces = outputs[0][1].reshape(3, -1), outputs[1][1]
    for action in games[1].legal_actions()[::9]:
        cells = (table[action] for table in (rules.covers, rules.borders, rules.touches))
        total = sum(own[at[at >= 0]].sum() for own, at in zip(maps, cells, strict=True))
        expected = total + pieces[rules.decode(action).piece]
        assert logits[1, action] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("leading", [(), (2,), (2, 3)])
def test_any_leading_axes_work(small, leading):
    game = Game(small)
    inputs = [np.tile(a, leading + (1,) * a.ndim) for a in (game.observe(), game.action_mask())]
    logits, values = (network := BoardNetwork(small))(*inputs)
    assert logits.shape == inputs[1].shape
    assert values.shape == (*leading, 1)
    assert torch.equal(network.value(inputs[0]), values)


@pytest.mark.parametrize("sharpness", [0, 1, 30])
def test_the_masked_softmax_passes_torchs_simplex_check(scrambled, sharpness):
    batch, network = BatchEnv(4, "classic", seed=0), scrambled(BoardNetwork("classic", 4, 1))
    network.maps.weight.data *= sharpness
    step = batch.reset()
    for _ in range(12):
        mask = torch.from_numpy(step.action_mask())
        policy = torch.distributions.Categorical(logits=network(step.observation, mask)[0])
        assert torch.distributions.constraints.simplex.check(policy.probs.double()).all()
        assert not policy.probs[mask == 0].any()
        step = batch.step(policy.sample().numpy())


def test_a_finished_games_empty_mask_leaves_the_gradients_finite(small):
    game, network = Game(small), BoardNetwork(small)
    masks = np.stack([game.action_mask(), 0 * game.action_mask()])
    logits, values = network(np.stack([game.observe()] * 2), masks)
    (torch.distributions.Categorical(logits=logits).entropy() + values[:, 0]).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_inputs_of_another_game_are_refused(small):
    game = Game(small)
    with pytest.raises(ValueError, match="expected observations of shape"):
        BoardNetwork(small)(game.with_observation("rich").observe(), game.action_mask())
    with pytest.raises(ValueError, match="expected 1 mask"):
        BoardNetwork(small)(game.observe(), game.action_mask()[1:])


@pytest.mark.slow
def test_two_ranks_train_one_network_under_distributed_data_parallel(run_python, small):
    loopback = socket.if_indextoname(1)
    script = f"""
        from pathlib import Path

        import torch
        import torch.distributed as dist

        from blokus_env import Game
        from blokus_env.adapters.network import BoardNetwork

        def train(rank):
            store = Path("store").resolve().as_uri()
            dist.init_process_group("gloo", store, rank=rank, world_size=2)
            torch.manual_seed(rank)
            model = torch.nn.parallel.DistributedDataParallel(BoardNetwork({small!r}, 4, 1))
            optimizer, game = torch.optim.SGD(model.parameters(), 0.1), Game({small!r})
            for _ in range(2):
                logits, value = model(game.observe(), game.action_mask())
                game.play(action := game.legal_actions()[-rank])
                optimizer.zero_grad()
                (value.square().sum() - logits.log_softmax(0)[action]).backward()
                optimizer.step()
            torch.save(model.module.state_dict(), f"{{rank}}.pt")
            dist.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(train, nprocs=2)
            first, second = torch.load("0.pt"), torch.load("1.pt")
            assert first["maps.weight"].any()
            assert all(map(torch.equal, first.values(), second.values()))
    """
    run_python(script, GLOO_SOCKET_IFNAME=loopback)
