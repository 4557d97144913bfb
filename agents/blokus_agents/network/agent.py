"""The networks that a spec names, and the agent that plays their policy."""

import copy
import os
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from blokus_agents.lines import Line, checked_moves
from blokus_agents.network import files
from blokus_agents.network.evaluator import Evaluator, find_device, states_of
from blokus_agents.network.model import Model, fits
from blokus_agents.network.positions import sample_moves
from blokus_env import Game, Rules
from blokus_env.agent import require_turn
from blokus_env.rules import checks

PRETRAINED = Path(__file__).parents[1] / "pretrained"
GENERATIONS = {"pretrained@1": PRETRAINED, "pretrained@2": PRETRAINED / "2"}
"""Each holds the networks that it improves on, and has the others from the one before."""


class Models:
    """One network, or a collection with one for each of several games.

    Args:
        networks: A game gets the first that fits it.
        name: What errors call them.
    """

    _by_sides = False  # shipped networks for two sides and for more may share a board

    def __init__(self, networks: list[Model], name: str = "this network") -> None:
        self._networks, self.name = networks, name
        self._unread: dict[Path, Rules] = {}
        self._device = "cpu"

    @property
    def networks(self) -> list[Model]:
        """All of them. Otherwise a shipped network is only read when its game is played."""
        while self._unread:
            self._read(next(iter(self._unread)))
        return self._networks

    @networks.setter
    def networks(self, networks: list[Model]) -> None:
        self._networks, self._unread = networks, {}

    def _read(self, path: Path) -> Model:
        network = files.load_network(path).to(self._device)
        self._networks.append(network)
        self._unread.pop(path, None)
        return network

    def _games(self) -> list[Rules]:
        return [*self._unread.values(), *(network.rules for network in self._networks)]

    def supports(self, rules: Rules) -> bool:
        """Whether one of the networks can play by `rules`."""
        return any(fits(own, rules) for own in self._games())

    def network(self, rules: Rules) -> Model:
        """The network for a game with these `rules`."""
        unread = list(self._unread.items())  # first, since another thread may read one meanwhile
        read = ((network, network.rules) for network in self._networks)
        sources: Iterable[tuple[Model | Path, Rules]] = chain(read, unread)
        found, two = None, rules.seating.num_sides == 2
        for source, own in sources:
            if not fits(own, rules):
                continue
            if not self._by_sides or (own.seating.num_sides == 2) == two:
                found = source
                break
            if found is None:
                found = source
        if found is not None:
            return self._read(found) if isinstance(found, Path) else found
        games = ", ".join(dict.fromkeys(map(_describe, self._games())))
        raise ValueError(
            f"{self.name} has weights for {games}, not for {_describe(rules)}: "
            "the board, the pieces and the number of colours must be the same"
        )

    def evaluator(self, rules: Rules) -> Evaluator:
        """That network, applied to a game with these `rules`."""
        return Evaluator(self.network(rules), rules)

    def weight_hash(self, rules: Rules) -> str:
        """The SHA-256 checksum of the tensors that play a game with these `rules`."""
        return files.checksum(self.network(rules).state_dict())

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "networks" in saved:  # as version 0.1 pickled it
            saved = vars(Models(**saved))
        vars(self).update(saved)


def _describe(rules: Rules) -> str:
    board = f" {rules.options['board']}" if "board" in rules.options else ""
    return f"{rules.variant}{board} ({rules.num_colors} colours)"


def open_models(source: str | os.PathLike[str], device: str = "auto") -> Models:
    """The networks that a trained policy's spec names.

    Args:
        source: "pretrained", a generation such as "pretrained@1", a weight file or a run's folder.
        device: Where they run.
    """
    name, where = os.fspath(source), find_device(device)
    word, at, number = name.partition("@")
    if word != "pretrained" or (at and not number.isdecimal()):
        return Models([files.load_network(name).to(where)], name)
    generation = checks.one_of("generation", name, GENERATIONS) if at else list(GENERATIONS)[-1]
    models = Models([], name)
    models._unread, models._device = dict(_shipped(generation)), str(where)
    models._by_sides = True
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
            chosen = sample_moves(
                seen.log_probs, seen.legal_offsets, self._generator, self.temperature
            )
            actions[rows] = seen.legal_actions[chosen]
        return [int(action) for action in actions]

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
