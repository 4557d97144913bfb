"""The networks that a spec names, and the agent that plays their policy."""

import contextlib
import copy
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_agents.cores import checked_threads
from blokus_agents.lines import Line, checked_moves
from blokus_agents.network import files
from blokus_agents.network.evaluator import Evaluator, find_device, states_of
from blokus_agents.network.model import Model, fits
from blokus_agents.network.positions import sample_moves
from blokus_agents.network.settings import own_code
from blokus_agents.network.storage import stored_tensors
from blokus_agents.network.transfer import carried, obstacle, obstacle_for
from blokus_env import Game, Rules
from blokus_env.agent import require_turn
from blokus_env.rules import checks

PRETRAINED = Path(__file__).parents[1] / "pretrained"
GENERATIONS = {
    "pretrained@1": PRETRAINED,
    "pretrained@2": PRETRAINED / "2",
    "pretrained@3": PRETRAINED / "3",
}
"""A generation replaces some networks and inherits the rest."""
_ROWS = tomllib.loads((PRETRAINED / "generations.toml").read_text("utf-8"))
_PLAIN_SEARCH = "pretrained@1", "pretrained@2"  # a generation's search never changes


class Models:
    """One network, or a collection with one for each of several games.

    Args:
        networks: A game gets the first that fits it.
        name: What errors call them.
        any_board: Whether a game that none fits gets the weights of the nearest, as `init` would.
        threads: As for `Evaluator`.
    """

    _extended_search = False  # whether `TreeSettings.endgame` and `early_stop` are on by default
    search: Mapping[str, Any] = MappingProxyType({})
    """The `TreeSettings` that a shipped generation fixes, by name."""
    _by_sides = False  # shipped networks for two sides and for more may share a board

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

    @property
    def networks(self) -> list[Model]:
        """All of them. Otherwise a shipped network is only read when its game is played."""
        while self._unread:
            self._read(next(iter(self._unread)))
        return self._networks

    @networks.setter
    def networks(self, networks: list[Model]) -> None:
        self._networks, self._unread, self._carried = networks, {}, {}

    def _read(self, path: Path) -> Model:
        network = files.load_network(path).to(self._device)
        self._networks.append(network)
        self._unread.pop(path, None)
        return network

    def _games(self) -> list[Rules]:
        return [*self._unread.values(), *(network.rules for network in self._networks)]

    def _sources(self) -> list[tuple[Model | Path, Rules]]:
        unread = list(self._unread.items())  # first, since another thread may read one meanwhile
        return [*((network, network.rules) for network in self._networks), *unread]

    def supports(self, rules: Rules) -> bool:
        """Whether one of the networks can play by `rules`."""
        if any(fits(own, rules) for own in self._games()):
            return True
        with contextlib.suppress(ValueError):
            return self._any_board and self.network(rules) is not None
        return False

    def network(self, rules: Rules) -> Model:
        """The network for a game with these `rules`."""
        if fitting := [pair for pair in self._sources() if fits(pair[1], rules)]:
            return self._best(fitting, rules)
        if rules not in self._carried:
            if not self._any_board or (source := nearest(self, rules)) is None:
                games = ", ".join(dict.fromkeys(map(_describe, self._games())))
                raise ValueError(
                    f"{self.name} has weights for {games}, not for {_describe(rules)}: "
                    f"{carrying_advice(self, rules)}"
                )
            self._carried[rules] = carried(source, rules)
        return self._carried[rules]

    def _best(self, sources: list[tuple[Model | Path, Rules]], rules: Rules) -> Model:
        def distance(pair: tuple[Model | Path, Rules]) -> tuple[bool, int, bool]:
            own = pair[1]
            sides = (own.seating.num_sides == 2) != (rules.seating.num_sides == 2)
            return own.pieces != rules.pieces, -len(own.pieces), self._by_sides and sides

        found = (min(sources, key=distance) if len(sources) > 1 else sources[0])[0]
        return self._read(found) if isinstance(found, Path) else found

    def evaluator(self, rules: Rules) -> Evaluator:
        """That network, applied to a game with these `rules`."""
        return Evaluator(self.network(rules), rules, threads=self._threads)

    def weight_hash(self, rules: Rules) -> str:
        """The SHA-256 checksum of the tensors that play a game with these `rules`."""
        return files.checksum(stored_tensors(self.network(rules)))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "networks" in saved:  # as version 0.1 pickled it
            saved = vars(Models(**saved))
        vars(self).update({"_any_board": False, "_carried": {}, "_threads": None} | saved)


def nearest(models: Models, rules: Rules) -> Model | None:
    """The network to take to another game. A shipped one must know all of the game's pieces."""

    def suits(source: Model | Path, own: Rules) -> bool:
        if isinstance(source, Model) and not models._by_sides:
            return obstacle_for(source, rules) is None
        alike = own.geometry.lattice == rules.geometry.lattice
        known = alike and set(rules.piece_names) <= set(own.piece_names)
        return obstacle(own, rules, other_pieces=known) is None

    suitable = [pair for pair in models._sources() if suits(*pair)]
    return models._best(suitable, rules) if suitable else None


def carrying_advice(models: Models, rules: Rules) -> str:
    """How the networks could play a game that none of them fits, or why they cannot."""
    if (source := nearest(models, rules)) is not None:
        try:
            carried(source, rules)
        except ValueError as error:
            return str(error)
        return "any_board=True, or --any-board, takes the weights to this game without training"
    if len(models._games()) == 1:
        return f"weights can go to another board, but {obstacle_for(models.networks[0], rules)}"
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
    word, at, number = name.partition("@")
    if word != "pretrained" or (at and not number.isdecimal()):
        network = files.load_network(name)
        where = find_device(device) if own_code(network.settings) else where
        return Models([network.to(where)], name, any_board=any_board, threads=threads)
    generation = checks.one_of("generation", name, GENERATIONS) if at else list(GENERATIONS)[-1]
    models = Models([], name, any_board=any_board, threads=threads)
    models._unread, models._device = dict(_shipped(generation)), str(where)
    models._by_sides, models._extended_search = True, generation not in _PLAIN_SEARCH
    models.search = _ROWS.get(generation, {}).get("search", {})
    return models


@cache
def _shipped(generation: str) -> dict[Path, Rules]:
    folders = list(GENERATIONS.values())[: list(GENERATIONS).index(generation) + 1]
    newest = {path.name: path for folder in folders for path in folder.glob("*.safetensors")}
    return {path: files.stored_game(path) for _, path in sorted(newest.items())}


class PolicyAgent:
    """Plays the network's likeliest move or, given a temperature, samples one.

    Args:
        models: Gives the network for a game.
        seed: For sampling.
        temperature: Above zero, moves are sampled by their probability to the power 1 / this.
    """

    def __init__(self, models: Models, seed: int | None = None, temperature: float = 0.0) -> None:
        if not 0 <= temperature < np.inf:
            raise ValueError(f"temperature must be zero or more, not {temperature!r}")
        self.models, self.temperature = models, temperature
        self._generator = np.random.default_rng(seed)

    def act(self, game: Game) -> int:
        """The action to play in `game`."""
        return self.act_batch([game])[0]

    def act_batch(self, games: Sequence[Game]) -> list[int]:
        """An action for each of `games`, from one call of the network."""
        actions = np.empty(len(games), np.int64)
        for game in games:
            require_turn(game)
        for rules in dict.fromkeys(game.rules for game in games):
            rows = [row for row, game in enumerate(games) if game.rules is rules]
            seen = self.models.evaluator(rules).evaluate(states_of([games[row] for row in rows]))
            actions[rows] = seen.legal_actions[self._choose(seen.log_probs, seen.legal_offsets)]
        return [int(action) for action in actions]

    def _choose(
        self, log_probs: NDArray[np.float32], offsets: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        return sample_moves(log_probs, offsets, self._generator, self.temperature)

    def analyze(
        self, game: Game, *, top: int | None = None, include: Iterable[SupportsIndex] = ()
    ) -> list[Line]:
        """The legal moves, likeliest first, each with the network's value of where it leads.

        Args:
            game: A player must be to move.
            top: Keep only so many, which is quicker.
            include: Actions to keep in any case.
        """
        wanted, evaluator = checked_moves(game, include), self.models.evaluator(game.rules)
        seen = evaluator.evaluate(game.state)
        order = np.argsort(-seen.log_probs, kind="stable")
        if top is not None:
            likely = np.arange(len(order)) < checks.integer("top", top, 1)
            order = order[likely | np.isin(seen.legal_actions[order], wanted)]
        actions, children = seen.legal_actions[order].tolist(), [game.copy() for _ in order]
        for child, action in zip(children, actions, strict=True):
            child.play(action)
        margins = evaluator.evaluate(states_of(children)).values[:, game.player].tolist()
        moves = zip(actions, np.exp(seen.log_probs[order]).tolist(), margins, strict=True)
        return [Line(action, prior, 0, margin, (action,)) for action, prior, margin in moves]

    def with_seed(self, seed: int) -> "PolicyAgent":
        """The same agent, sampling from another `seed`."""
        twin = copy.copy(self)
        twin._generator = np.random.default_rng(seed)
        return twin if self.temperature else self

    def supports(self, rules: Rules) -> bool:
        """Whether it has a network for these `rules`."""
        return self.models.supports(rules)

    def weight_hash(self, rules: Rules) -> str:
        """The checksum of its network for these `rules`."""
        return self.models.weight_hash(rules)
