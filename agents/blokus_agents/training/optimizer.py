"""One gradient step: averaged over the ranks, clipped, and applied by Muon and Adam or by SOAP."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from blokus_agents.network.architecture.trunks import DeepTrunk
from blokus_agents.training.loop.checkpoints import prefixed, section
from blokus_agents.training.loop.config import USUAL_RATES, Config
from blokus_agents.training.loop.ranks import Ranks, TrainingError

_MOMENTUM = 0.9
_ADAM: dict[str, Any] = {"beta1": _MOMENTUM, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}
_ADAM_STATE = "exp_avg", "exp_avg_sq", "step"
_SOAP_MEMORY, _SOAP_WARM_UP = 0.99, 30
_SOAP_FIRST_STEPS = 10  # each of which renews the basis
_LONGEST_SIDE = 200  # of a matrix, beyond which its eigenvectors cost more than they bring
_SMALLEST_SIZE = 0.03  # so that a tensor of zeros moves too


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of (n, rows, columns) towards one, by Muon's Newton-Schulz steps."""
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


def _matrices(network: nn.Module, parameter: Tensor) -> tuple[int, int, int] | None:
    """The shape of a parameter as a stack of matrices, if it mixes channels."""
    if any(isinstance(m, DeepTrunk) and parameter is m.mix for m in network.modules()):
        return len(parameter), parameter.shape[1], parameter.shape[2]
    if parameter.ndim == 4 and parameter.shape[1] > 1:
        return 1, len(parameter), parameter[0].numel()
    return None


def _adam_state(parameter: Tensor) -> dict[str, Tensor]:
    """The fused step needs its moments laid out in memory as the parameter is."""
    steps = parameter.new_zeros((), dtype=torch.float32)
    moments = torch.zeros_like(parameter), torch.zeros_like(parameter)
    return dict(zip(_ADAM_STATE, (*moments, steps), strict=True))


class _Soap:
    """SOAP for one tensor: Adam along the eigenvectors of its gradient's rows and columns.

    A step is relative to the tensor's size, so that one rate suits them all. The libraries' SOAP
    would take a trunk's stack of matrices for one tensor with three sides.
    """

    def __init__(self, parameter: Tensor, mixes: bool) -> None:
        self._parameter, shape = parameter, parameter.shape
        if parameter.ndim != 3:
            rows = len(parameter) if parameter.ndim > 1 else 1
            shape = torch.Size((1, rows, parameter.numel() // rows))
        self._sides = [k for k in (0, 1) if mixes and shape[1 + k] <= _LONGEST_SIDE]
        self.state = {name: parameter.new_zeros(shape) for name in ("mean", "square")}
        self.state["steps"] = torch.tensor(0)
        for side in self._sides:
            identity = torch.diag_embed(parameter.new_ones(shape[0], shape[1 + side]))
            self.state |= {f"gram{side}": 0 * identity, f"basis{side}": identity}

    @torch.no_grad()
    def step(self, rate: float, every: int) -> None:
        parameter, state, steps = self._parameter, self.state, int(self.state["steps"].add_(1))
        assert parameter.grad is not None
        gradient = parameter.grad.reshape(state["mean"].shape)
        for side in self._sides:
            gram = gradient.mT @ gradient if side else gradient @ gradient.mT
            state[f"gram{side}"].lerp_(gram, 1 - _SOAP_MEMORY)
            if steps <= _SOAP_FIRST_STEPS or steps % every == 0:
                self._renew_basis(side)
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].lerp_(self._rotated(gradient).square(), 1 - _SOAP_MEMORY)
        mean = self._rotated(state["mean"]) / (1 - _MOMENTUM**steps)
        spread = (state["square"] / (1 - _SOAP_MEMORY**steps)).sqrt() + 1e-8
        direction = self._rotated(mean / spread, back=True).reshape(parameter.shape)
        size = parameter.square().mean().sqrt().clamp(min=_SMALLEST_SIZE)
        parameter.sub_(direction * size, alpha=rate * min(1, steps / _SOAP_WARM_UP))

    def _renew_basis(self, side: int) -> None:
        gram, old, square = (self.state[name] for name in (f"gram{side}", f"basis{side}", "square"))
        new = torch.linalg.eigh(gram.cpu().double().nan_to_num(0, 0, 0))[1].to(old)
        overlap = (new.mT @ old).square()
        square.copy_(square @ overlap.mT if side else overlap @ square)
        old.copy_(new)

    def _rotated(self, x: Tensor, back: bool = False) -> Tensor:
        for side in self._sides:
            basis = self.state[f"basis{side}"].mT if back else self.state[f"basis{side}"]
            x = x @ basis if side else basis.mT @ x
        return x


def _mixes(network: nn.Module, parameter: Tensor) -> bool:
    filters = (m.filters for m in network.modules() if isinstance(m, DeepTrunk))
    return parameter.ndim > 1 and not any(parameter is own for own in filters)


class Optimizer:
    """Muon trains the weights that mix channels and Adam the rest or, by `soap_lr`, SOAP all.

    As with torch's own, a parameter without a gradient stays as it is, so parts may be frozen and
    thawed at any time. torch's Muon takes only matrices, and works in bfloat16, which most CPUs
    emulate.
    """

    def __init__(self, network: nn.Module, config: Config, ranks: Ranks) -> None:
        self._network, self._config, self._ranks = network, config, ranks
        self._all = list(network.parameters())
        # Checkpoints number the states in this order, and may have none for the frozen ones.
        ordered = sorted(self._all, key=lambda p: not p.requires_grad)
        soaped, others = (ordered, []) if config.soap_lr else ([], ordered)
        self._soap = {p: _Soap(p, _mixes(network, p)) for p in soaped if p.numel()}
        shapes = {p: _matrices(network, p) if config.muon_lr else None for p in others}
        self._muon = {p: (torch.zeros_like(p), shape) for p, shape in shapes.items() if shape}
        self._adam = {p: _adam_state(p) for p, shape in shapes.items() if not shape}
        self._norms: list[Tensor] = []
        self._rate = 0.0

    def unused(self) -> dict[str, str]:
        """By key, why a setting could have no effect on these modules."""
        has_matrices = any(_matrices(self._network, p) for p in self._all)
        return {} if has_matrices else {"muon_lr": "is for convolutions, and the network has none"}

    def step(self, loss: Tensor, progress: float) -> None:
        """Descend a loss, at the rates for a run that is this far (0 to 1) along."""
        config = self._config
        self._follow_replacements()
        for parameter in self._all:
            parameter.grad = None
        loss.backward()
        self._average_and_clip([p for p in self._all if p.requires_grad])
        moving = [p for p in self._all if p.grad is not None]

        share = 1 + (config.final_lr_share - 1) * progress
        self._rate = (config.soap_lr or config.lr) * share
        with torch.no_grad():
            if config.weight_decay:
                self._decay([p for p in moving if p.ndim > 1], share)
            self._adam_step([p for p in moving if p in self._adam], config.lr * share)
            for parameter in moving:
                if parameter in self._muon:
                    self._muon_step(parameter, config.muon_lr * share)
                elif parameter in self._soap:
                    self._soap[parameter].step(config.soap_lr * share, config.soap_every)

    def _decay(self, weights: list[nn.Parameter], share: float) -> None:
        """Each weight shrinks in proportion to the rate at which it learns."""
        config, full_rates = self._config, USUAL_RATES | self._config.decay_at
        for weight in weights:
            key = "soap_lr" if config.soap_lr else "muon_lr" if weight in self._muon else "lr"
            rate = share * getattr(config, key)
            weight.mul_(max(1 - config.weight_decay * rate / full_rates[key], 0))

    def _average_and_clip(self, parameters: list[nn.Parameter]) -> None:
        """One flat tensor is one message between ranks, and it gives every gradient one layout."""
        used = [p.grad is not None for p in parameters]
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        parts += [parts[0].new_tensor(used)] if self._ranks.count > 1 else []
        flat, sizes = (
            torch.cat([part.reshape(-1) for part in parts]),
            [p.numel() for p in parameters],
        )
        self._ranks.average(flat)
        flat, shares = flat.tensor_split([sum(sizes)])
        if len(shares) and not all(used):  # another rank may have used it
            used = (shares > 0).tolist()
        norm, most = torch.linalg.vector_norm(flat), self._config.max_gradient_norm
        if norm.is_cpu and not norm.isfinite():
            raise TrainingError(
                "the loss is no longer finite; try a lower lr and muon_lr, or soap_lr"
            )
        self._norms.append(norm)
        # A GPU is not waited for. There `0 * norm` spoils every weight, which ends the round.
        flat *= most / (norm.clamp(min=most) + 0 * norm)
        for p, part, is_used in zip(parameters, flat.split(sizes), used, strict=True):
            p.grad = torch.empty_like(p).copy_(part.view(p.shape)) if is_used else None

    def _adam_step(self, parameters: list[Any], rate: float) -> None:
        """By torch's function. Its class imports torch's compiler, which takes over a second."""
        states, gradients = [self._adam[p] for p in parameters], [p.grad for p in parameters]
        means, squares, steps = ([state[name] for state in states] for name in _ADAM_STATE)
        adam(parameters, gradients, means, squares, [], steps, lr=rate, **_ADAM)

    def _muon_step(self, parameter: nn.Parameter, rate: float) -> None:
        assert parameter.grad is not None
        momentum, shape = self._muon[parameter]
        momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
        direction = orthogonalize(parameter.grad.lerp(momentum, _MOMENTUM).reshape(shape))
        parameter.sub_(direction.reshape(parameter.shape), alpha=rate)

    def _follow_replacements(self) -> None:
        """A layer that has taken the place of one like it is trained from a fresh state."""
        now = list(self._network.parameters())
        if [p.shape for p in now] != [p.shape for p in self._all]:
            raise ValueError(
                "parameters were added, removed or resized after the run began, and a checkpoint "
                "could not hold that; build every layer in __init__, and freeze what is to wait"
            )
        if heirs := {old: new for old, new in zip(self._all, now, strict=True) if old is not new}:
            self._all = now
            self._adam = {heirs.get(p, p): own for p, own in self._adam.items()}
            self._muon = {heirs.get(p, p): own for p, own in self._muon.items()}
            self._soap = {heirs.get(p, p): own for p, own in self._soap.items()}
            for new in heirs.values():
                if new in self._adam:
                    self._adam[new] = _adam_state(new)
                elif new in self._muon:
                    self._muon[new] = torch.zeros_like(new), self._muon[new][1]
                elif new in self._soap:
                    self._soap[new] = _Soap(new, _mixes(self._network, new))

    def metrics(self) -> dict[str, float]:
        """The last rate, and the mean norm before clipping, of the steps since the last call."""
        norms, self._norms = self._norms, []
        if not norms:
            return {}
        return {"learning_rate": self._rate, "gradient_norm": float(torch.stack(norms).mean())}

    def state(self) -> dict[str, Tensor]:
        self._follow_replacements()
        tensors = {"trained": torch.tensor([p.requires_grad for p in self._all])}
        for k, (momentum, _) in enumerate(self._muon.values()):
            tensors[f"muon.{k}"] = momentum
        for k, moments in enumerate(self._adam.values()):
            tensors |= prefixed(f"adam.{k}", moments)
        for k, soap in enumerate(self._soap.values()):
            tensors |= prefixed(f"soap.{k}", soap.state)
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        for parameter, trained in zip(self._all, tensors["trained"], strict=False):
            parameter.requires_grad_(bool(trained))
        for k, (momentum, _) in enumerate(self._muon.values()):
            momentum.copy_(tensors.get(f"muon.{k}", momentum))
        for k, soap in enumerate(self._soap.values()):
            for name, saved in section(tensors, f"soap.{k}").items():
                soap.state[name].copy_(saved)
        for k, moments in enumerate(self._adam.values()):
            for name, saved in section(tensors, f"adam.{k}").items():
                moments[name].copy_(saved)
