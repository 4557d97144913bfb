"""Every command and common call, on a small and a large input, in one table.

    python benchmarks/interfaces.py [PATTERN] [--baseline COMMIT]

The games are random and new in every run. A command's time includes starting Python.
"""

import argparse
import itertools
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import baseline
import gymnasium

import blokus_agents as agents
import blokus_env
from blokus_agents import analysis
from blokus_env import records, render

SIZES = {"Duo, 10": ("duo", 10), "Classic, 100": ("classic", 100), "Trigon, 300": ("trigon", 300)}
WEAK = ["greedy", "random"]


class Input:
    """A variant, a number of games, and a folder with their records and a short run."""

    def __init__(self, root: str, variant: str, games: int) -> None:
        self.variant, self.games, self.folder = variant, games, Path(root, variant)
        self.match = agents.play_match(WEAK, variant, games=games, seed=os.getpid())
        self.numbers = itertools.cycle(range(games))
        self.game, self.middle = self.match.game(0), self.match.game(0)
        for _ in range(len(self.game.history) // 2):
            self.middle.undo()
        self.file = self.folder / "games" / "0.blksgf"
        if not self.folder.exists():
            self.file.parent.mkdir(parents=True)
            for number in range(games):
                blokus_env.save_record(self.match.game(number), self.file.with_stem(str(number)))

    @cached_property
    def run(self) -> str:
        settings: dict[str, Any] = {"steps": 10 * self.games, "eval_games": 4, "quiet": True}
        folder = tempfile.mkdtemp(dir=self.folder)
        return str(agents.train("duo_quick", folder, variant=self.variant, **settings).folder)

    @cached_property
    def policy(self) -> Any:
        return agents.load("pretrained@2", threads=1)

    def command(self, line: str, fails: bool = False) -> None:
        words = line.format(game=f"--variant {self.variant}", n=self.games, x=self).split()
        code = f"import sys; sys.path[:] = {sys.path}; import blokus_agents.commands as c; c.main()"
        run = partial(subprocess.run, input=b"genmove b\n", capture_output=True, cwd=self.folder)
        run([sys.executable, "-c", code, *words], check=not fails)

    def frames(self) -> None:
        env = blokus_env.env(self.variant, render_mode="rgb_array")
        env.reset()
        for action in self.match.game(next(self.numbers)).history:
            env.step(action)
            env.render()

    def episode(self) -> None:
        env = gymnasium.make("Blokus-v0", variant=self.variant, opponent="greedy")
        info, over = env.reset()[1], False
        while not over:
            _, _, over, _, info = env.step(env.action_space.sample(info["action_mask"]))


CALLS: dict[str, Callable[[Input], object]] = {
    "Game: describe": lambda x: x.middle.describe("all"),
    "Game: pickle": lambda x: pickle.loads(pickle.dumps(x.game)),
    "Game: parse a game": lambda x: [x.game.parse(move) for _, move in x.game.moves],
    "Gymnasium: make, and a game": Input.episode,
    "rgb_array: a game": Input.frames,
    "load_record": lambda x: blokus_env.load_record(x.file).game(),
    "write_record": lambda x: records.write_record(x.game),
    "load_examples": lambda x: records.load_examples(x.file.parent),
    "load_examples, as a frame": lambda x: records.load_examples(x.file.parent).to_frame(),
    "to_text": lambda x: render.to_text(x.game),
    "save_picture, SVG": lambda x: render.save_picture(x.game, x.folder / "game.svg"),
    "save_picture, PNG": lambda x: render.save_picture(x.game, x.folder / "game.png"),
    "save_gif": lambda x: render.save_gif(x.game, x.folder / "game.gif"),
    "load, and a move": lambda x: agents.load(x.run, threads=1).act(x.middle),
    "pretrained: analyze": lambda x: x.policy.analyze(x.middle, top=5),
    "mcts:1000, a move": lambda x: agents.load("mcts:1000").act(x.middle),
    "play_match, greedy": lambda x: agents.play_match(WEAK, x.variant, games=x.games),
    "play_match, a run": lambda x: agents.play_match([x.run, "greedy"], x.variant, games=x.games),
    "save_csv": lambda x: x.match.save_csv(x.folder / "games.csv"),
    "fit_ratings": lambda x: agents.fit_ratings(x.match),
    "round_robin": lambda x: agents.round_robin([*WEAK, "heuristic"], x.variant, games=x.games),
    "cross_play": lambda x: agents.cross_play(WEAK, x.variant, games=x.games),
    "play_seats": lambda x: analysis.play_seats("greedy", {"": x.variant}, games=x.games),
    "review_game": lambda x: analysis.review_game(x.game, "pretrained@2", threads=1),
    "load_runs": lambda x: analysis.load_runs(x.run),
    "plot_moves": lambda x: analysis.plot_moves(x.game).savefig(x.folder / "plot.png"),
    "plot_planes": lambda x: analysis.plot_planes(x.middle).savefig(x.folder / "plot.png"),
    "plot_policy": lambda x: analysis.plot_policy(x.middle, x.policy).savefig(x.folder / "p.png"),
    "blokus train missing.yaml": lambda x: x.command("train missing.yaml", fails=True),
} | {
    f"blokus {line}": partial(Input.command, line=line)
    for line in (
        "--help",
        "train {game} --minutes 1 --dry-run",
        "train {game} --steps {n}0 --threads 1",
        "arena greedy random {game} --games {n}",
        "arena {x.run} greedy {game} --games {n}",
        "ladder greedy --rung random --rung heuristic {game} --games {n}",
        "rate greedy random {game} --games {n}",
        "crossplay greedy random {game} --games {n}",
        "benchmark greedy --task small-v1",
        "review games/0.blksgf --agent {x.run} --threads 1",
        "solve --variant custom:size=5 --start fixed",
        "puzzles fit {game} --count {n}",
        "show games/0.blksgf",
        "gtp greedy",
    )
}


def workload(name: str, root: str, size: str) -> baseline.Work:
    given = Input(root, *SIZES[size])
    return lambda: len([CALLS[name](given)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="only the paths that match this")
    arguments = baseline.parse(parser, rounds=1, seconds=0.2)
    with tempfile.TemporaryDirectory() as root:
        paths = {
            title: partial(workload, name, root, size)
            for name, size in itertools.product(CALLS, SIZES)
            if re.search(arguments.pattern, title := f"{name} ({size})")
        }
        baseline.compare(paths, arguments, milliseconds=True)


if __name__ == "__main__":
    main()
