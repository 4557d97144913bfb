"""`blokus train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options
from blokus_agents.shipped import config_file, shipped_configs


def command(
    config: Annotated[
        str | None,
        typer.Argument(
            help=f"A YAML file, or a shipped config: {', '.join(shipped_configs())}. "
            "[default: the recipe chooses every setting from the game and the budget]"
        ),
    ] = None,
    *,
    game: options.GameFlags,
    minutes: Annotated[
        float | None, typer.Option(help="Stop after this long. With --resume, from now.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Stop after this many steps in all.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. The default is a new one under runs/.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the config's seed.")] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replaces any setting; may be repeated."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on from the folder's checkpoint.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the config that a new run would use, and stop.")
    ] = False,
    threads: options.AllThreads = None,
) -> None:
    """Train an agent: by self-play, against other agents or from records."""
    if config is not None and not resume:
        config_file(config)  # a missing file is reported before torch is imported
    from blokus_agents.network.weights.folders import RunFiles
    from blokus_agents.training import TrainingError, launch
    from blokus_agents.training.loop.config_files import (
        config_text,
        parse_assignments,
        read_settings,
    )
    from blokus_agents.training.loop.metrics import results_in
    from blokus_env.render import to_text

    flags = {"minutes": minutes, "steps": steps, "seed": seed, "threads": threads}
    overrides = parse_assignments(assignments or []) | game.given()
    overrides |= {name: value for name, value in flags.items() if value is not None}
    if dry_run:
        print(config_text(launch.dry_run(config, overrides)), end="")
        return
    if reserved := overrides.keys() & {"config", "out", "resume", "quiet", "callback"}:
        raise ValueError(f"unknown config key {min(reserved)!r}")
    try:
        run = launch.train(config, out, resume=resume, **overrides)
    except TrainingError as error:
        print(f"error: {error}. The last good checkpoint is kept.", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt as interrupt:
        print(f"{str(interrupt) or 'stopped'}; --resume carries on", file=sys.stderr)
        raise typer.Exit(130) from None
    if run.score is not None:
        score = run.score
        print(f"One game against greedy, with the agent as {score.example.rules.color_names[0]}:")
        print(to_text(score.example, color=sys.stdout.isatty()))
        print(
            f"Trained for {run.steps:,} steps in {run.seconds:.0f} s. Weights are in {run.folder}"
        )
        seats = ", ".join(f"{rate:.1%}" for rate in score.by_seat)
        print(
            f"Win rate against greedy: {score.win_rate:.1%} of {score.games} games "
            f"(by seat {seats}), mean margin {score.margin:+.1f}"
        )
        opponents = read_settings(RunFiles(run).config)["eval_opponents"]
        for opponent, _, win_rate, margin in results_in(run.metrics[-1]):
            if opponent in opponents:  # the other columns are by game
                print(f"Win rate against {opponent}: {win_rate:.1%}, mean margin {margin:+.1f}")
