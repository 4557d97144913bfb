"""`blokus export`"""

from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    spec: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's folder, a weight file or pretrained.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="What to write.")],
    game: flags.GameFlags,
    any_board: flags.AnyBoard = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a trained policy as an ONNX file: (observation, mask) to (logits, values)."""
    from blokus_agents.arena import tables
    from blokus_agents.arena.entrants import choose_rules, enter
    from blokus_agents.network import open_models

    [entrant] = enter([spec])
    if not (entrant.parsed and entrant.parsed.is_trained) or entrant.parsed.budget:
        raise ValueError(f"only a trained policy without search can be exported, not {spec!r}")
    if file.suffix.lower() != ".onnx":
        raise ValueError(f"the file must end in .onnx, and {file} does not")
    if file.exists() and not force:
        raise ValueError(f"{file} exists; choose another name, or replace it with --force")
    from blokus_agents.network.weights.export import export_onnx

    options = game.given()
    rules = choose_rules([entrant], options.pop("variant", None), options)
    network = open_models(entrant.parsed.source, "cpu", any_board=any_board).network(rules)
    export_onnx(network, rules, file)
    title = tables.game_title(rules.options)
    print(f"Wrote {file}, for {title} with the {network.rules.observation} observation")
