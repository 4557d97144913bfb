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


def soap_after(gradients, **settings):
    """The state after a step for each gradient, and the one before the last step."""
    module = torch.nn.Linear(2, 2, bias=False)
    optimizer = optimizer_for(module, soap_lr=0.01, max_gradient_norm=1e9, **settings)
    for gradient in gradients:
        before = {name: tensor.clone() for name, tensor in optimizer.state().items()}
        optimizer.step((module.weight * gradient).sum(), 0)
    return optimizer.state(), before


ALONG_AXES, DIAGONAL = torch.tensor([[1.0, 0], [0, 0]]), torch.ones(2, 2)


def test_soaps_basis_keeps_following_the_gradients():
    state, _ = soap_after([ALONG_AXES] * 10 + [100 * DIAGONAL] * 10)
    for side in (0, 1):
        leading = state[f"soap.0.basis{side}"][0, :, -1].abs()
        torch.testing.assert_close(leading, torch.full((2,), 0.5**0.5), atol=1e-3, rtol=0)


def test_soap_every_is_how_long_the_basis_stands():
    for steps, stands in ((20, True), (25, False)):
        state, _ = soap_after([ALONG_AXES] * 10 + [DIAGONAL] * (steps - 10), soap_every=25)
        assert (state["soap.0.basis0"].abs().max() == 1) == stands


def test_soaps_second_moment_moves_with_its_basis():
    state, before = soap_after([ALONG_AXES] * 19 + [100 * DIAGONAL])
    # The old moment was all in one entry, and each side of the basis has turned by 45 degrees.
    carried = 0.99 * before["soap.0.square"].sum().item() / 4
    assert state["soap.0.square"].flatten()[:3].tolist() == pytest.approx([carried] * 3, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0.1, 0.1]),
        ({"lr": 1e-7}, [0.1, 0]),
        ({"muon_lr": 0.015}, [0.05, 0.1]),
        ({"muon_lr": 0, "lr": 0.001}, [0.02, 0.02]),
        ({"soap_lr": 0.002}, [0.02, 0.02]),
        ({"lr": 0.001, "decay_at": {"lr": 0.001}}, [0.1, 0.1]),
        ({"version": 1, "lr": 1e-4, "muon_lr": 0.3}, [0.1, 0.1]),
        ({"version": 1, "soap_lr": 0.002}, [0.1, 0.1]),
    ],
    ids=str,
)
def test_each_weight_decays_in_proportion_to_its_own_rate(settings, shares):
    """Muon trains the first tensor, and Adam the second."""
    weights = torch.nn.ParameterList([torch.ones(2, 2, 1, 1), torch.ones(2, 2)])
    optimizer_for(weights, weight_decay=0.1, **settings).step(0 * sum(w.sum() for w in weights), 0)
    assert [1 - w.mean().item() for w in weights] == pytest.approx(shares, abs=1e-5)
