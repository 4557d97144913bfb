"""Finds the network for a game among those that a spec names."""

from pathlib import Path

from blokus_agents.network import storage
from blokus_agents.network.devices import find_device
from blokus_agents.network.evaluator import Evaluator
from blokus_agents.network.model import Network, fits
from blokus_agents.network.weights import load_network
from blokus_env import Rules

PRETRAINED = Path(__file__).parents[1] / "pretrained"


class Models:
    """One network, or a collection with one for each of several games."""

    def __init__(self, networks: list[Network], name: str = "this network") -> None:
        self.networks, self.name = networks, name

    def supports(self, rules: Rules) -> bool:
        return any(fits(network.rules, rules) for network in self.networks)

    def network(self, rules: Rules) -> Network:
        for network in self.networks:
            if fits(network.rules, rules):
                return network
        games = ", ".join(dict.fromkeys(_describe(network.rules) for network in self.networks))
        raise ValueError(
            f"{self.name} has weights for {games}, not for {_describe(rules)}: "
            "the board, the pieces and the number of colours must be the same"
        )

    def evaluator(self, rules: Rules) -> Evaluator:
        return Evaluator(self.network(rules), rules)

    def weight_hash(self, rules: Rules) -> str:
        """The SHA-256 checksum of the tensors that play this game."""
        return storage.checksum(self.network(rules).state_dict())


def _describe(rules: Rules) -> str:
    board = f" {rules.options['board']}" if "board" in rules.options else ""
    return f"{rules.variant}{board} ({rules.num_colors} colours)"


def open_models(source: str, device: str = "auto") -> Models:
    """The networks of "pretrained", of a weight file or of a run's folder."""
    paths = sorted(PRETRAINED.glob("*.safetensors")) if source == "pretrained" else [Path(source)]
    where = find_device(device)
    return Models([load_network(path).to(where) for path in paths], source)
