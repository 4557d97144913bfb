"""The networks that a spec names, and which of them plays a game."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blokus_agents.cores import checked_threads
from blokus_agents.network.architecture.model import Model
from blokus_agents.network.architecture.scores import fits
from blokus_agents.network.architecture.settings import own_code
from blokus_agents.network.devices import find_device
from blokus_agents.network.evaluator import Evaluator
from blokus_agents.network.weights import files
from blokus_agents.network.weights.generations import Generation, generation_named
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.network.weights.transfer import carried, obstacle, obstacle_for
from blokus_env import Rules

_Source = tuple[Model | Path, Rules]
"""A network, or a shipped file that has not been read yet, and its game."""


class Models:
    """One network, or a collection with one for each of several games.

    Args:
        networks: A game gets the first that fits it.
        name: What errors call them.
        any_board: Whether a game that none fits gets the weights of the nearest, as `init` would.
        threads: As for `Evaluator`.
    """

    def __init__(
        self,
        networks: list[Model],
        name: str = "this network",
        *,
        any_board: bool = False,
        threads: int | None = None,
    ) -> None:
        self._networks, self.name, self._any_board = networks, name, any_board
        self._unread: dict[Path, Rules] = {}
        self._carried: dict[Rules, Model] = {}
        self._threads = checked_threads(threads)
        self._device = "cpu"
        self._generation: Generation | None = None

    @property
    def search(self) -> Mapping[str, Any]:
        """The fields of `TreeSettings` that a shipped generation fixes."""
        return self._generation.search if self._generation else {}

    @property
    def networks(self) -> list[Model]:
        """All of them. Otherwise a shipped network is only read when its game is played."""
        while self._unread:
            self._read(next(iter(self._unread)))
        return self._networks

    def _read(self, path: Path) -> Model:
        network = files.load_network(path).to(self._device)
        self._networks.append(network)
        self._unread.pop(path, None)
        return network

    def _sources(self) -> list[_Source]:
        unread = list(self._unread.items())  # first, since another thread may read one meanwhile
        return [*((network, network.rules) for network in self._networks), *unread]

    def supports(self, rules: Rules) -> bool:
        """Whether one of the networks can play by `rules`."""
        if any(fits(own, rules) for _, own in self._sources()):
            return True
        with contextlib.suppress(ValueError):
            return self._any_board and self.network(rules) is not None
        return False

    def network(self, rules: Rules) -> Model:
        """The network for a game with these `rules`."""
        if fitting := [pair for pair in self._sources() if fits(pair[1], rules)]:
            return self._best(fitting, rules)
        if rules not in self._carried:
            if not self._any_board or (source := self.nearest(rules)) is None:
                games = ", ".join(dict.fromkeys(_describe(own) for _, own in self._sources()))
                raise ValueError(
                    f"{self.name} has weights for {games}, not for {_describe(rules)}: "
                    f"{self.carrying_advice(rules)}"
                )
            self._carried[rules] = carried(source, rules)
        return self._carried[rules]

    def _best(self, sources: list[_Source], rules: Rules) -> Model:
        def distance(pair: _Source) -> tuple[int, ...]:
            own = pair[1]
            pieces = own.pieces != rules.pieces, -len(own.pieces)
            if not self._generation:
                return pieces
            # Shipped networks that share a board differ in their sides, or else in their starts.
            sides = (own.seating.num_sides == 2) != (rules.seating.num_sides == 2)
            return *pieces, sides, own.options.get("start") != rules.options.get("start")

        found = min(sources, key=distance)[0]
        return self._read(found) if isinstance(found, Path) else found

    def evaluator(self, rules: Rules) -> Evaluator:
        """That network, applied to a game with these `rules`."""
        return Evaluator(self.network(rules), rules, threads=self._threads)

    def weight_hash(self, rules: Rules) -> str:
        """The SHA-256 checksum of the tensors that play a game with these `rules`."""
        return weight_hash(self.network(rules))

    def nearest(self, rules: Rules) -> Model | None:
        """The network to take to the game of `rules`. A shipped one must know all of its pieces."""

        def suits(source: Model | Path, own: Rules) -> bool:
            if isinstance(source, Model) and not self._generation:
                return obstacle_for(source, rules) is None
            alike = own.geometry.lattice == rules.geometry.lattice
            known = alike and set(rules.piece_names) <= set(own.piece_names)
            return obstacle(own, rules, other_pieces=known) is None

        suitable = [pair for pair in self._sources() if suits(*pair)]
        return self._best(suitable, rules) if suitable else None

    def carrying_advice(self, rules: Rules) -> str:
        """How the networks could play the game of `rules`, which none fits, or why they cannot."""
        if (source := self.nearest(rules)) is not None:
            try:
                carried(source, rules)
            except ValueError as error:
                return str(error)
            return "any_board=True, or --any-board, takes the weights to this game without training"
        if len(self._sources()) == 1:
            return f"weights can go to another board, but {obstacle_for(self.networks[0], rules)}"
        return "no network has this number of colours, this kind of board and all of these pieces"


def _describe(rules: Rules) -> str:
    board = f" {rules.options['board']}" if "board" in rules.options else ""
    return f"{rules.variant}{board} ({rules.num_colors} colours)"


def open_models(
    source: str | os.PathLike[str],
    device: str = "auto",
    *,
    any_board: bool = False,
    threads: int | None = None,
) -> Models:
    """The networks that a trained policy's spec names.

    Args:
        source: "pretrained", a generation such as "pretrained@1", a weight file or a run's folder.
        device: Where they run. With "auto" our own networks stay on the CPU, which is quicker for
            the small batches of play, and a model or trunk of your own goes to any GPU.
        any_board: As for `Models`.
        threads: As for `Evaluator`.
    """
    name, where = os.fspath(source), find_device("cpu" if device == "auto" else device)
    if (generation := generation_named(name)) is None:
        network = files.load_network(name)
        where = find_device(device) if own_code(network.settings) else where
        return Models([network.to(where)], name, any_board=any_board, threads=threads)
    models = Models([], name, any_board=any_board, threads=threads)
    models._generation, models._device = generation, str(where)
    models._unread = {path: files.stored_game(path) for path in generation.files}
    return models
