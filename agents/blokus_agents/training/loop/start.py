"""Begins a run or resumes one: its ranks, its folder and its trainer."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from blokus_agents.network import Model, NetworkSettings
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.settings import FROM_A_FILE, shape_of
from blokus_agents.network.backends.choice import describe_path
from blokus_agents.network.devices import find_device
from blokus_agents.network.weights.files import restore
from blokus_agents.training.loop import machine, resuming
from blokus_agents.training.loop.checkpoints import Checkpoint, load_into, section
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.evaluation import Evaluations
from blokus_agents.training.loop.first_network import first_network, read_init
from blokus_agents.training.loop.folder import RunFolder, default_folder
from blokus_agents.training.loop.metrics import Terminal
from blokus_agents.training.loop.ranks import Ranks, join_ranks
from blokus_agents.training.loop.request import Request
from blokus_agents.training.loop.rounds import LearnerClass
from blokus_agents.training.loop.run import Callback, Loop, Run
from blokus_agents.training.loop.trainer import Trainer

_Prepared = tuple[Trainer, Evaluations | None, dict[str, Any]]
"""With the notes for its checkpoints."""


def start(
    algorithm: LearnerClass,
    request: Request,
    out: Path | None,
    resume: bool,
    quiet: bool,
    callback: Callback | None,
) -> Run:
    """See `train`."""
    config = request.config
    with ExitStack() as stack:
        ranks = stack.enter_context(join_ranks(machine.device_name(config)))
        threads = config.threads or machine.default_threads()
        stack.enter_context(machine.torch_settings(threads, ranks.device, not config.bfloat16))
        stack.enter_context(using_kernels(config.kernels))
        request = _with_leaders_choices(request, ranks)
        setup = _Setup(algorithm, request, ranks, stack)
        terminal = Terminal(quiet or not ranks.leads)

        path = out or _folder_for(request, resume)
        path, exists = ranks.gather((path, path.exists()))[0]
        # Whatever can be wrong with the config shows before a folder is made.
        prepared = None if resume and exists else setup.new()
        folder = RunFolder(path)
        checkpoint = ranks.from_leader(lambda: setup.claim(folder, resume))
        if checkpoint:
            trainer, evaluations, notes = setup.resumed(checkpoint, folder.checkpoint)
            terminal.say(f"Resuming on {ranks.device} in {path}")
            terminal.say(
                "The run keeps the settings that it began with, as its config.yaml has them"
            )
        else:
            if resume:
                terminal.say(f"{path} has no checkpoint, so this is a new run")
            trainer, evaluations, notes = prepared or setup.new()
            terminal.say(f"Training on {ranks.device} in {path}")
        with machine.seeded_turn(ranks.device, config.seed):
            terminal.say(f"The network runs {describe_path(trainer.network)}, with {threads=}")
        if trainer.clock.progress == 1:
            terminal.say("The run has finished; --minutes or --steps extends it")
        return Loop(trainer, evaluations, folder, notes, callback).run(terminal, threads)


def new_config(request: Request) -> Config:
    """The one that a new run would have."""
    return _beginning(request, Ranks(find_device(machine.device_name(request.config))))[0]


def _beginning(request: Request, ranks: Ranks) -> tuple[Config, Model]:
    config = request.config
    if config.minutes is None and config.steps is None:
        raise ValueError("the run has no end: set minutes or steps")
    with machine.seeded_turn(ranks.device, config.seed):
        weights = ranks.from_leader(lambda: read_init(config, request.insisted))
        network = first_network(config, weights)
    config = config.model_copy(update=shape_of(network.settings))
    return request.without_unused(config, ranks.device.type), network


def _with_leaders_choices(request: Request, ranks: Ranks) -> Request:
    """The recipe chooses by the machine, and the ranks' machines may differ."""
    chosen = request.config.model_fields_set - request.given - {"algorithm", *resuming.MACHINE}
    leaders = ranks.gather({key: getattr(request.config, key) for key in chosen})[0]
    return request._replace(config=request.config.model_copy(update=leaders))


def _folder_for(request: Request, resume: bool) -> Path:
    if resume and request.file and RunFolder(request.file.parent).checkpoint.exists():
        return request.file.parent
    return default_folder(request.name, resume)


class _Setup:
    """Makes a request's trainer. The `stack` releases whatever that holds."""

    def __init__(
        self, algorithm: LearnerClass, request: Request, ranks: Ranks, stack: ExitStack
    ) -> None:
        self.algorithm, self.request, self.ranks, self.stack = algorithm, request, ranks, stack

    def claim(self, folder: RunFolder, resume: bool) -> Checkpoint | None:
        self.stack.enter_context(folder.claimed(resume))
        checkpoint = folder.read_checkpoint() if resume else None
        # A run that failed at once may start again with a mended config.
        differs = checkpoint and resuming.differences(self.request, checkpoint.header)
        return None if differs and folder.never_began() else checkpoint

    def new(self) -> _Prepared:
        request = self.request
        config, network = _beginning(request, self.ranks)
        notes = {"given": sorted(request.insisted), "unchecked": []}
        prepared = self._prepared(
            config, network, notes | {"written_limits": request.written_limits}
        )
        request.refuse(prepared[0].optimizer.unused() if config.muon_lr else {})
        return prepared

    def resumed(self, checkpoint: Checkpoint, path: Path) -> _Prepared:
        request, (tensors, header) = self.request, checkpoint
        config = resuming.resumed_config(request, header)
        settings = NetworkSettings.model_validate(header["network"], context=FROM_A_FILE)
        notes = {key: header[key] for key in ("given", "unchecked", "written_limits")}
        renewed = resuming.has_new_limits(request, header)
        if renewed and not request.asks_limits:
            notes["written_limits"] = request.written_limits
        with machine.seeded_turn(self.ranks.device, config.seed):
            network = restore(path, config.all_rules()[0], settings, section(tensors, "network"))
            trainer, evaluations, notes = self._prepared(config, network, notes)
            load_into(trainer, checkpoint)
        if evaluations:
            evaluations.require_weights(header["eval_opponents"])
        if renewed:
            trainer.clock.set_limits(config)
        return trainer, evaluations, notes

    def _prepared(self, config: Config, network: Model, notes: dict[str, Any]) -> _Prepared:
        with machine.seeded_turn(self.ranks.device, config.seed):  # ranks' modules start alike
            trainer = Trainer(self.algorithm, config, self.ranks, network)
            self.stack.callback(trainer.learner.close)
            evaluations = Evaluations(config) if self.ranks.leads else None
        return trainer, evaluations, notes | {"eval_opponents": evaluations and evaluations.hashes}
