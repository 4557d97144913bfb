"""A run's networks, algorithm and clock, and one round of moving them on."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import nn

from blokus_agents.network import Model
from blokus_agents.network.architecture.scores import fits
from blokus_agents.network.backends.choice import reason_for_torch
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_agents.network.weights.storage import copy_of, require_loadable, stored_tensors
from blokus_agents.network.weights.transfer import carried, obstacle_for, require_board, set_board
from blokus_agents.stopwatch import Stopwatch
from blokus_agents.training.loop.config import Config, blaming
from blokus_agents.training.loop.evaluation import for_game, game_labels
from blokus_agents.training.loop.first_network import gives_finite_output
from blokus_agents.training.loop.machine import seeded_turn, uses_bfloat16
from blokus_agents.training.loop.metrics import COUNTERS, EVALUATION, Row
from blokus_agents.training.loop.ranks import Ranks, TrainingError
from blokus_agents.training.loop.rounds import Clock, LearnerClass, Round
from blokus_env.rules import checks


def _require_games(network: Model, config: Config) -> None:
    with blaming("mix"):
        for rules in config.all_rules()[1:]:
            require_board(network, rules)
    with blaming("eval_variants"):
        for rules in (own for own in config.eval_rules() if not fits(network.rules, own)):
            if reason := obstacle_for(network, rules):
                raise ValueError(f"a network of your own cannot be taken to {rules}: {reason}")
            carried(network, rules)


class Trainer:
    def __init__(self, kind: LearnerClass, config: Config, ranks: Ranks, network: Model) -> None:
        self.config, self.ranks = config, ranks
        self.network = network.to(ranks.device)
        self.network.autocast = uses_bfloat16(config, ranks.device)
        self.games, self.labels = config.all_rules(), game_labels(config)
        _require_games(self.network, config)
        self.learner = kind(config, self.network, ranks)
        if not hasattr(self.learner, "modules"):
            raise ValueError(f"algorithm {config.algorithm}: __init__ must call super().__init__")
        self.require_saveable()
        self.optimizer = self.learner.optimizer
        self.result = copy_of(self.network) if config.average_rounds > 1 else self.network
        """What is evaluated, and what the weight files hold."""
        self.clock = Clock(None, None)
        self.clock.set_limits(config)

    def require_saveable(self) -> None:
        trained = set(self.learner.network.parameters())
        if not trained >= set(self.network.parameters()):
            raise ValueError(
                f"algorithm {self.config.algorithm} has replaced self.network, and the run saves "
                "the one that it was given; use load_state_dict on that, or set `model` or `init`"
            )
        require_loadable(self.network)

    def cores(self, threads: int) -> AbstractContextManager[None]:
        """The threads go to whichever runs the trunk just now."""
        return using_threads(threads, compiled=reason_for_torch(self.network) is None)

    def advance(self, stopwatch: Stopwatch) -> Row:
        """Play and learn for one round. All ranks end it with the same clock."""
        clock, ranks = self.clock, self.ranks
        generator = np.random.default_rng([self.config.seed, ranks.rank, clock.round])
        seed = int(generator.integers(1 << 62))
        rules = self.games[clock.round % len(self.games)]
        try:
            with seeded_turn(ranks.device, seed):
                result = self._learn(Round(clock.round, clock.progress, rules, generator))
                if not gives_finite_output(self.network):  # the last update may have done it
                    raise FloatingPointError("the network's output is no longer finite")
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"{ranks.device} is out of memory; lower games or minibatch"
            ) from error
        except FloatingPointError as error:
            raise TrainingError(f"{error}; try a lower lr and muon_lr, or soap_lr") from error
        for module in (self.network, self.learner.modules):
            stored = module.state_dict().keys()
            for name, buffer in module.named_buffers():  # such as a user's batch norm statistics
                if name in stored and buffer.is_floating_point():
                    ranks.average(buffer)
        if self.result is not self.network:
            self._add_to_average(1 / min(clock.round + 1, self.config.average_rounds))

        done, own = self._checked(result)
        own |= {name: value for name, value in self.optimizer.metrics().items() if name not in own}
        steps, metrics, laps = zip(*ranks.gather((done, own, stopwatch.lap())), strict=True)
        clock.round += 1
        clock.steps += sum(steps)
        clock.seconds += max(laps[0][0] - max(compiling for _, compiling in laps), 1e-6)
        names = dict.fromkeys(name for each in metrics for name in each)
        means = {name: float(np.mean([m[name] for m in metrics if name in m])) for name in names}
        counters = {"round": clock.round, "steps": clock.steps, "seconds": round(clock.seconds, 3)}
        several = len(set(self.games)) > 1
        return counters | means | (for_game(means, self.labels[rules]) if several else {})

    @torch.no_grad()
    def _add_to_average(self, share: float) -> None:
        latest = stored_tensors(self.network)
        for name, mean in stored_tensors(self.result).items():
            new = latest[name]
            mean.copy_(mean.lerp(new, share) if mean.is_floating_point() else new)

    def _learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Between rounds the network is on the main board, for which its weights are saved."""
        if fits(self.games[0], round.rules):
            return self.learner.learn(round)
        modules = nn.ModuleList([self.network, self.learner.modules])
        set_board(modules, round.rules)
        try:
            return self.learner.learn(round)
        finally:
            set_board(modules, self.games[0])

    def _checked(self, result: Any) -> tuple[int, Row]:
        fault = f"algorithm {self.config.algorithm}:"
        pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        if not pair or not checks.is_integer(result[0]) or result[0] < 1:
            raise ValueError(
                f"{fault} learn must return (steps, {{name: metric}}), with at least one step, "
                f"not {result!r:.80}"
            )
        for name, value in result[1].items():
            # A spreadsheet would run a heading that starts with a sign as a formula.
            word = isinstance(name, str) and name.isprintable() and name[:1].isidentifier()
            if not word or name in (*COUNTERS, *EVALUATION):
                raise ValueError(
                    f"{fault} a metric cannot be called {name!r}; start with a letter, and avoid "
                    f"{', '.join((*COUNTERS, *EVALUATION))}"
                )
            if not hasattr(value, "__float__") or math.prod(getattr(value, "shape", ())) != 1:
                raise ValueError(
                    f"{fault} the metric {name!r} must be one number, not {value!r:.80}"
                )
        numbers = {k: v.item() if hasattr(v, "item") else v for k, v in result[1].items()}
        return int(result[0]), {name: float(number) for name, number in numbers.items()}
