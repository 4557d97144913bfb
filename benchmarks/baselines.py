"""Makes the tables and the picture of docs/benchmark.md again, and docs/baselines.json.

    python benchmarks/baselines.py [PART]... [--out runs/baselines]

The parts are the methods (ppo, alphazero, q_learning and sb3), `agents` for the built-in agents'
scores, and `pentobi`, which needs its engine. The default is all of them. Whatever `--out` holds
is not done again, so the command resumes, and parts can run at once or on different days. A
training run that was cut short starts afresh. A part that is not run keeps its published results.

Budgets are processor time on one thread, so a busy machine only makes it take longer.
"""

import contextlib
import json
import re
import runpy
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from unittest import mock

import filelock
import torch
import typer
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, PercentFormatter

from blokus_agents import benchmark, play_match, train
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.arena.tables import interval
from blokus_agents.network.weights.folders import RunFiles
from blokus_agents.ratings.tasks import TASKS, Task
from blokus_env.rules import checks

ROOT = Path(__file__).parents[1]
METHODS = {"ppo": "PPO", "alphazero": "AlphaZero", "q_learning": "Q-learning", "sb3": "SB3"}
CONFIGS = {
    "ppo": "duo_ppo",
    "alphazero": "duo_alphazero",
    "q_learning": str(ROOT / "examples/q_learning.yaml"),
}
AGENTS = {
    "small-v1": ("random", "greedy", "heuristic"),
    "duo-v1": ("random", "greedy", "heuristic", "pretrained@1", "pretrained@1:400"),
    **dict.fromkeys(("classic2-v1", "classic4-v1", "trigon4-v1"), ("pretrained@1",)),
    **dict.fromkeys(
        ("small4-v1", "teams-v1", "boards-v1"), ("random", "greedy", "heuristic", "pretrained@2")
    ),
    **dict.fromkeys(("classic4-v2", "trigon4-v2"), ("pretrained@2",)),
}
LEVELS = {
    "duo-v1": {
        "heuristic": {1: 100, 2: 100},
        "mcts:500": {2: 100, 3: 100},
        "pretrained@1": {5: 100},
        "pretrained@1:32": {6: 40},
        "pretrained@1:400": {6: 40},
    },
    "classic2-v1": {
        "heuristic": {1: 40},
        "mcts:200": {2: 40},
        "pretrained@1": {5: 40},
        "pretrained@1:32": {5: 40},
    },
    "classic4-v1": {
        "heuristic": {1: 40},
        "mcts:50": {1: 40},
        "pretrained@1": {4: 40},
        "pretrained@1:16": {4: 40},
    },
    "trigon4-v1": {
        "heuristic": {1: 40},
        "pretrained@1": {1: 40},
        "pretrained@1:16": {1: 40},
        "mcts:100": {1: 40},
    },
    "classic4-v2": {"pretrained@2:200": {6: 40}},
    "trigon4-v2": {"pretrained@2:100": {4: 40}},
}
"""By task and opponent, the games against each of Pentobi's levels that is near its strength."""
SNAPSHOTS, CURVE_OPPONENT, CURVE_GAMES = 6, "heuristic", 100
COLORS = dict(zip(METHODS, ("#0072b2", "#d55e00", "#009e73", "#cc79a7"), strict=True))
Results = dict[str, list[dict[str, Any]]]


class Snapshot(NamedTuple):
    spec: str
    steps: int
    seconds: float


def train_ours(method: str, task: Task, seed: int, seconds: float, out: Path) -> list[Snapshot]:
    settings: dict[str, Any] = {
        "variant": task.options["variant"],
        "seed": seed,
        "device": "cpu",
        "threads": 1,
        "eval_games": 0,
        "eval_seconds": seconds / SNAPSHOTS,
    }
    with tempfile.TemporaryDirectory() as scratch:  # compiling is not on the budget
        train(CONFIGS[method], scratch, steps=1, quiet=True, **settings)
    start = time.process_time()
    with mock.patch("time.monotonic", time.process_time):  # the trainer's clock
        run = train(CONFIGS[method], out, minutes=seconds / 60, quiet=True, **settings)
    if run.seconds > time.process_time() - start:
        raise RuntimeError("the trainer's clock was not the processor's")
    times = {row["steps"]: row["seconds"] for row in run.metrics}
    files = RunFiles(out).snapshots()
    return [Snapshot(str(files[steps]), steps, times[steps]) for steps in sorted(files) if steps]


def train_sb3(task: Task, seed: int, seconds: float, out: Path) -> list[Snapshot]:
    """The example as it is, but with its schedule and its end on the processor's clock."""
    import sb3_contrib

    snapshots: list[Snapshot] = []

    class Timed(sb3_contrib.MaskablePPO):
        started: float | None = None

        def _update_current_progress_remaining(self, *_: Any, **__: Any) -> None:
            self.started = self.started or time.process_time()  # the first rollout compiles
            self._current_progress_remaining = 1 - (time.process_time() - self.started) / seconds

        def train(self) -> None:
            super().train()
            spent = time.process_time() - (self.started or 0)
            if spent >= seconds * (len(snapshots) + 1) / SNAPSHOTS:
                self.save(file := out / f"{self.num_timesteps}.zip")
                snapshots.append(Snapshot(f"sb3:{file}", self.num_timesteps, spent))
            if spent >= seconds:
                raise TimeoutError

    with mock.patch.object(sb3_contrib, "MaskablePPO", Timed):
        example = runpy.run_path(str(ROOT / "examples/sb3_ppo.py"))
    out.mkdir(parents=True)
    try:
        example["main"](task.options["variant"], steps=10**12, seed=seed)
    except TimeoutError:
        return snapshots
    raise RuntimeError("the example ended before its time")


def measure_method(method: str, task: Task, seed: int, seconds: float, folder: Path) -> None:
    trained, result = folder / "trained.json", folder / "result.json"
    if result.exists():
        return
    if not trained.exists():
        shutil.rmtree(folder, ignore_errors=True)
        arguments = task, seed, seconds, folder / "run"
        made = train_sb3(*arguments) if method == "sb3" else train_ours(method, *arguments)
        save_text(trained, json.dumps(made))
    snapshots = [Snapshot(*stored) for stored in json.loads(trained.read_bytes())]
    curve = []
    for spec, steps, spent in snapshots:
        agents = [spec, CURVE_OPPONENT]
        match = play_match(
            agents, task.rules, games=CURVE_GAMES, opening=task.opening, trust_code=True
        )
        curve.append({"steps": steps, "seconds": spent, "share": match.standings[0].win_share[0]})
    scored = benchmark(
        snapshots[-1].spec, task.name, out=folder / "benchmark", device="cpu", trust_code=True
    )
    save_text(result, as_json({"curve": curve, **scored.tasks[task.name].to_dict()}))


def publish(method: str, folders: Sequence[Path], task: Task, minutes: float, docs: Path) -> None:
    """Put a method's runs beside the other methods', if those had the same task and budget."""
    file = docs / "baselines.json"
    head = {"format": "blokus-baselines", "version": 1, "task": task.name, "minutes": minutes}
    stored = json.loads(file.read_bytes()) if file.exists() else {}
    known = stored["methods"] if head.items() <= stored.items() else {}
    known[method] = [json.loads((folder / "result.json").read_bytes()) for folder in folders]
    results = {name: known[name] for name in METHODS if name in known}
    save_text(file, json.dumps(head | {"methods": results}) + "\n")
    methods_figure(results, task).savefig(docs / "images/baselines.png", dpi=100)
    rewrite(docs / "benchmark.md", "methods", methods_table(results, task, minutes))


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def methods_table(results: Results, task: Task, minutes: float) -> str:
    rows = []
    for method, runs in results.items():
        ends, endgames = [run["curve"][-1] for run in runs], [run["endgames"] for run in runs]
        scores = [run["score"]["value"] for run in runs]
        rows.append(
            [
                METHODS[method],
                f"{statistics.mean(end['steps'] for end in ends) / 1000:,.0f}k",
                f"{statistics.mean(end['seconds'] for end in ends):.0f}",
                f"{statistics.mean(scores):.1%}",
                "; ".join(interval(run["score"], ".1%") for run in runs),
                f"{statistics.mean(own['best_moves']['value'] for own in endgames):.0%}",
                f"{statistics.mean(own['points_lost']['value'] for own in endgames):.2f}",
            ]
        )
    headings = ["Method", "Steps", "CPU seconds", "Score", "Each seed's score (95%)"]
    table = markdown([*headings, "Best moves", "Points lost"], rows)
    caption = f"`{task.name}` after {minutes:g} CPU-minutes of training, as means over the seeds:"
    return f"{caption}\n\n{table}\n\n![Scores and learning curves](images/baselines.png)"


def methods_figure(results: Results, task: Task) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    scores, by_time, by_steps = figure.subplots(1, 3)
    for place, (method, runs) in enumerate(results.items()):
        color = COLORS[method]
        for seed, run in enumerate(runs):
            value, low, high = (run["score"][key] for key in ("value", "low", "high"))
            across = place + 0.18 * (seed - (len(runs) - 1) / 2)
            scores.errorbar(across, value, [[value - low], [high - value]], fmt="o", color=color)
            steps, seconds, shares = (
                [point[key] for point in run["curve"]] for key in ("steps", "seconds", "share")
            )
            label = None if seed else METHODS[method]
            by_time.plot([s / 60 for s in seconds], shares, ".-", color=color, label=label)
            by_steps.plot(steps, shares, ".-", color=color)
    scores.set_xticks(range(len(results)), [METHODS[method] for method in results], size=8)
    scores.set(xlim=(-0.6, len(results) - 0.4), ylabel=f"Score on {task.name} (95%)")
    scores.set_xlabel("One point for each seed")
    by_time.set(xlabel="CPU-minutes", ylabel=f"Win share against {CURVE_OPPONENT}", xlim=0)
    by_steps.set(xlabel="Steps", xscale="log", ylabel=f"Win share against {CURVE_OPPONENT}")
    by_steps.margins(x=0.1)
    by_steps.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    by_steps.xaxis.set_major_formatter(EngFormatter(sep=""))
    by_steps.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(loc="outside upper center", ncols=len(results), frameon=False)
    for axes in figure.axes:
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def agents_table(out: Path) -> str:
    rows = []
    for name, specs in AGENTS.items():
        for spec in specs:
            folder = out / spec.replace(":", "_")
            result = benchmark(spec, name, out=folder, device="cpu", any_board=True).tasks[name]
            row = [f"`{name}`", f"`{spec}`", interval(result.score.to_dict(), ".1%")]
            for key, style in (("best_moves", ".0%"), ("points_lost", ".2f")):
                row.append(interval(result.endgames[key], style) if result.endgames else "")
            rows.append(row)
    return markdown(["Task", "Agent", "Score (95%)", "Best moves", "Points lost"], rows)


def pentobi_table(out: Path) -> str:
    rows = []
    for name, opponents in LEVELS.items():
        task = TASKS[name]
        for opponent, levels in opponents.items():
            for level, games in levels.items():
                match = play_match(
                    {opponent: task.opponent(opponent), "pentobi": f"pentobi:{level}"},
                    task.rules,
                    games=games,
                    seed=task.match_seed(opponent),
                    opening=task.opening,
                    out=out / name / f"{opponent.replace(':', '_')}_{level}",
                )
                own = match.standings[0]
                share, margin = interval(own.win_share.to_dict(), ".0%"), f"{own.margin[0]:+.1f}"
                rows.append([f"`{name}`", f"`{opponent}`", str(level), str(games), share, margin])
    return markdown(["Task", "Opponent", "Level", "Games", "Win share (95%)", "Margin"], rows)


def rewrite(page: Path, section: str, text: str) -> None:
    """Replace what stands between `<!-- section -->` and `<!-- end -->`."""
    between = re.compile(rf"(?<=<!-- {section} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    written, found = between.subn(lambda _: f"\n{text}\n\n", page.read_text("utf-8"), count=1)
    if not found:
        raise ValueError(f"{page} has no place for the table: <!-- {section} --> is missing")
    save_text(page, written)


def main(
    parts: Annotated[list[str] | None, typer.Argument(metavar="[PART]...")] = None,
    task: Annotated[str, typer.Option(help="For the methods.")] = "duo-v1",
    minutes: float = 5.0,
    seeds: int = 3,
    out: Path = Path("runs/baselines"),
    docs: Path = ROOT / "docs",
) -> None:
    """Train the baselines and measure them, and rewrite their part of the manual."""
    known = [*METHODS, "agents", "pentobi"]
    parts = [checks.one_of("part", part, known) for part in parts or known]
    chosen = TASKS[checks.one_of("task", task, ["duo-v1", "small-v1"])]
    seeds, out = checks.integer("seeds", seeds, 1), out.expanduser().resolve()
    runs = out / f"{chosen.name}_{minutes:g}_minutes"
    runs.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for part in parts:
        if part in METHODS:
            folders = [runs / f"{part}_{seed}" for seed in range(seeds)]
            for seed, folder in enumerate(folders):
                print(f"{part}, seed {seed}", flush=True)
                # The example's config names its code as seen from the checkout.
                with filelock.FileLock(f"{folder}.lock"), contextlib.chdir(ROOT):
                    measure_method(part, chosen, seed, 60 * minutes, folder)
            with filelock.FileLock(out / "page.lock"):
                publish(part, folders, chosen, minutes, docs)
        else:
            table = (agents_table if part == "agents" else pentobi_table)(out / part)
            with filelock.FileLock(out / "page.lock"):
                rewrite(docs / "benchmark.md", part, table)


if __name__ == "__main__":
    typer.run(main)
