"""What people do to a model in a training loop of their own works in ours, or is refused."""

import copy

import pytest
import torch
from torch import nn

from blokus_agents import load, train
from blokus_agents.network import Network, load_network, save_network
from blokus_agents.network.architecture.positions import trial_positions
from blokus_agents.network.weights.container import pack, unpack
from blokus_agents.training import PPO
from blokus_agents.upgrade import WEIGHTS
from blokus_env import Game, get_rules

OPTIMIZERS = pytest.mark.parametrize("rates", [{}, {"soap_lr": 0.03}], ids=["muon", "soap"])


def flat(module):
    return torch.cat([p.detach().flatten() for p in module.parameters()])


def doing(at_start=None, **by_round):
    """PPO, which calls `at_start` and `in_N` with itself, and logs how far its trunk moves."""

    class Habit(PPO):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            (at_start or id)(self)

        def learn(self, round):
            by_round.get(f"in_{round.number}", id)(self)
            before, (steps, metrics) = flat(self.network.trunk), super().learn(round)
            return steps, metrics | {"moved": (flat(self.network.trunk) - before).norm()}

    return Habit


def moved(run):
    return [row["moved"] > 0 for row in run.metrics[:4]]


def freeze(algorithm):
    algorithm.network.trunk.requires_grad_(False)


def thaw(algorithm):
    algorithm.network.trunk.requires_grad_(True)


def detach(algorithm):
    algorithm.network.trunk.register_forward_hook(lambda _, __, features: features.detach())


def replace(algorithm):
    algorithm.network.trunk = Network(algorithm.network.rules, algorithm.network.settings).trunk


@OPTIMIZERS
@pytest.mark.parametrize(
    ("algorithm", "wanted"),
    [
        (doing(freeze, in_2=thaw), [False, False, True, True]),
        (doing(in_2=freeze), [True, True, False, False]),
        (doing(in_2=detach), [True, True, False, False]),
        (doing(in_2=replace), [True] * 4),
    ],
    ids=["thawed", "frozen", "detached", "replaced"],
)
def test_a_trunk_learns_exactly_when_it_has_a_gradient(tiny, tmp_path, rates, algorithm, wanted):
    settings = tiny | rates | {"weight_decay": 0.01, "steps": 450}
    assert moved(train(settings, tmp_path, quiet=True, algorithm=algorithm)) == wanted


@OPTIMIZERS
@pytest.mark.parametrize("algorithm", [doing(freeze, in_1=thaw), doing(in_1=freeze)])
def test_what_is_frozen_or_thawed_stays_so_after_a_resume(tiny, tmp_path, rates, algorithm):
    tiny |= rates | {"algorithm": algorithm, "steps": 450}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    train(tiny, tmp_path / "part", quiet=True, callback=lambda row: row["round"] == 2)
    resumed = train(tiny, tmp_path / "part", quiet=True, resume=True)
    assert torch.equal(flat(load_network(resumed)), flat(load_network(whole)))


def compile_trunk(algorithm):
    algorithm.network.trunk = torch.compile(algorithm.network.trunk, backend="eager")


@pytest.mark.parametrize("when", ["at_start", "in_1"])
def test_a_run_with_a_compiled_trunk_loads_and_resumes(tiny, tmp_path, when):
    tiny |= {"algorithm": doing(**{when: compile_trunk}), "pool_share": 0.5, "pool_every": 1}
    part = train(tiny, tmp_path, quiet=True, callback=lambda row: row["round"] == 2)
    game = Game(tiny["variant"])
    assert load(part).act(game) in game.legal_actions()
    assert train(tiny, tmp_path, quiet=True, resume=True).steps >= 300


def test_weights_that_were_stored_under_compiled_names_load(tmp_path):
    network = Network(get_rules("junior"))
    save_network(network, path := tmp_path / "weights.safetensors")
    tensors, header = unpack(path, WEIGHTS)
    renamed = {name.replace("trunk.", "trunk._orig_mod."): own for name, own in tensors.items()}
    del header["checksum"]
    path.write_bytes(pack(WEIGHTS, renamed, header))
    assert torch.equal(flat(load_network(path)), flat(network))


def wrap(algorithm):
    algorithm.network.value_maps = nn.Sequential(algorithm.network.value_maps)


def add_head(algorithm):
    algorithm.network.head = nn.Linear(2, 2)


def swap_network(algorithm):
    algorithm.network = copy.deepcopy(algorithm.network)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (wrap, "could not be loaded again.*value_maps.0.weight.*`model`"),
        (add_head, "could not be loaded again|parameters were added"),
        (swap_network, "has replaced self.network"),
        (lambda a: a.network.pooled.__setitem__(1, nn.Tanh()), "would play otherwise"),
        (lambda a: a.network.trunk.register_forward_hook(lambda *x: x[2] / 2), "would play other"),
    ],
)
@pytest.mark.parametrize("when", ["at_start", "in_1"])
def test_what_could_not_be_loaded_is_never_saved(tiny, tmp_path, change, message, when):
    with pytest.raises(ValueError, match=message):
        train(tiny, tmp_path / "run", quiet=True, algorithm=doing(**{when: change}))
    if when == "at_start":
        assert not (tmp_path / "run").exists()
    else:
        assert load_network(tmp_path / "run")
        assert train(tiny, tmp_path / "run", quiet=True, algorithm=doing(), resume=True).steps


class Compiled(nn.Module):
    def __init__(self, planes, vector, width):
        super().__init__()
        self.board = nn.LazyConv2d(width, 3, padding=1)
        self.run = torch.compile(self.layers, backend="eager")

    def layers(self, planes):
        return self.board(planes).relu()

    def forward(self, planes, vector):
        return self.run(planes)


def test_copies_of_a_lazy_trunk_with_a_compiled_method_run_their_own_weights(tiny, learner):
    ppo, round = learner(tiny | {"network": Compiled, "opponents": {"past": 1}})
    [past], positions = ppo.league.pasts(round), trial_positions(round.rules)
    before = past(positions).to_come
    torch.testing.assert_close(before, ppo.network(positions).to_come)
    ppo.network.trunk.board.weight.detach().neg_()
    torch.testing.assert_close(past(positions).to_come, before)


class WithLayer(nn.Module):
    def __init__(self, planes, vector, width, layer):
        super().__init__()
        layers = {
            "dropout": nn.Dropout(0.1),
            "batch": nn.BatchNorm2d(width),
            "group": nn.GroupNorm(2, width),
        }
        self.layers = nn.Sequential(nn.Conv2d(planes, width, 3, padding=1), layers[layer])

    def forward(self, planes, vector):
        return self.layers(planes)


@pytest.mark.parametrize("layer", ["dropout", "batch", "group"])
def test_the_ratio_measures_only_how_far_the_weights_have_moved(tiny, tmp_path, layer):
    tiny |= {"network": WithLayer, "network_args": {"layer": layer}, "epochs": 2, "clip": 0.01}
    del tiny["depth"]
    still = train(tiny, tmp_path / "still", quiet=True, lr=1e-9, muon_lr=0)
    assert {row["clip_share"] for row in still.metrics} == {0}
    assert train(tiny, tmp_path / "moving", quiet=True).metrics[0]["clip_share"] > 0.1


def test_a_run_logs_its_rate_its_gradients_norm_and_the_explained_variance(tiny, tmp_path):
    seen = []

    class Noting(PPO):
        def loss(self, batch, output):
            loss, metrics = super().loss(batch, output)
            slopes = torch.autograd.grad(loss, list(self.network.parameters()), retain_graph=True)
            unexplained = metrics["value_loss"] / batch.returns.var(correction=0)
            norm = torch.cat([slope.flatten() for slope in slopes]).norm()
            seen.append([norm.item(), 1 - unexplained.item()])
            return loss, metrics

    first, second, *_ = train(tiny, tmp_path, quiet=True, algorithm=Noting, minibatch=999).metrics
    assert [first["gradient_norm"], first["explained_variance"]] == pytest.approx(seen[0], abs=1e-3)
    rates = [0.005, 0.005 * (1 - 0.97 * first["steps"] / 300)]
    assert [first["learning_rate"], second["learning_rate"]] == pytest.approx(rates, rel=1e-4)


def test_a_resume_clears_away_what_a_kill_left(tiny, tmp_path):
    train(tiny, tmp_path, quiet=True, steps=1)
    names = "config.yaml", "metrics.csv", "checkpoints/step_1.safetensors", "weights.safetensors"
    for path in (tmp_path / name for name in names):
        path.with_name(f".{path.name}.0123456789ab.tmp").touch()
    (tmp_path / ".notes.tmp").touch()
    train(tiny, tmp_path, quiet=True, steps=1, resume=True)
    assert [path.name for path in tmp_path.rglob("*.tmp")] == [".notes.tmp"]
