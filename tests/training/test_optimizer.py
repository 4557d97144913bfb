import pytest
import torch

from blokus_agents.training import load_config
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.optimizer import Optimizer


def optimizer_for(module, **settings):
    return Optimizer(module, load_config(settings), Ranks(torch.device("cpu")))


def test_soap_solves_a_fit_whose_inputs_are_nearly_alike_far_sooner_than_adam():
    def error_after(**settings):
        torch.manual_seed(0)
        mixing = torch.logspace(0, -2, 16)[:, None] * torch.linalg.qr(torch.randn(16, 16))[0]
        teacher, pupil = (torch.nn.Linear(16, 8, bias=False) for _ in range(2))
        optimizer = optimizer_for(pupil, muon_lr=0, **settings)
        for step in range(300):
            inputs = torch.randn(64, 16) @ mixing
            optimizer.step((pupil(inputs) - teacher(inputs).detach()).square().mean(), step / 300)
        return (pupil.weight - teacher.weight).detach().norm()

    assert 3 * error_after(soap_lr=0.1) < min(error_after(lr=lr) for lr in (0.003, 0.015, 0.1))


@pytest.mark.parametrize("shape", [(), (5,), (3, 300), (2, 4, 4), (4, 3, 3, 3)], ids=str)
def test_a_step_of_soap_is_in_proportion_to_the_tensor(shape):
    def moved(scale):
        torch.manual_seed(0)
        start, slope = scale * (1 + torch.rand(shape)), torch.randn(shape)
        module = torch.nn.ParameterList([start.clone(), torch.zeros(0)])
        optimizer_for(module, soap_lr=0.3).step((module[0] * slope).sum(), 0)
        step = module[0].detach() - start
        assert (step * slope).sum() < 0
        return step

    torch.testing.assert_close(moved(10), 10 * moved(1), atol=1e-5, rtol=1e-2)
