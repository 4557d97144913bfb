"""What the benchmark's tasks fix: the game, the openings, the opponents and the solved endgames.

People cite these, so a released task never changes: add one with the next number. The opponents
are held to recorded games by `tests/ratings/test_tasks.py`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from blokus_agents import specs
from blokus_agents.arena import schedule
from blokus_agents.search.forest import TreeSettings
from blokus_env import Game, Rules, get_rules
from blokus_env.agent import Agent

ENDGAMES = Path(__file__).with_name("endgames")
ENDGAMES_FORMAT = {"format": "blokus-endgames", "version": 1}
_TREE_V1 = {
    "exploration": 10.0,
    "softening": 2.0,
    "caution": 2.0,
    "pending_loss": 2.0,
    "leaves": 32,
    "win_bonus": 0.0,
    "win_spread": 4.0,
}
# These settings are newer than those tasks.
_UNLESS_NAMED: dict[str, Any] = {"endgame": False, "early_stop": False, "endgame_bonus": 0.0}
_SEEDS_APART = 1000  # more than all the tasks have opponents


class Endgame(NamedTuple):
    """A position, and by legal action the mover's final margin if both then play perfectly."""

    game: Game
    margins: dict[int, float]


class Table(NamedTuple):
    """Whom the agent under test meets in one of a task's matches."""

    rules: Rules
    others: Sequence[str]
    """Their specs. In `lineups` they count from 1, and the agent is 0."""
    lineups: schedule.Pairing


@dataclass(frozen=True)
class Task:
    """One task of the benchmark.

    Attributes:
        name: With its version, such as "duo-v1".
        options: The game, as keyword arguments for `Game`. Starts are fixed, as GTP needs.
        games: By opponent or table, weakest first, how many games are played there.
        opening: How many random moves start each game.
        first_seed: That of the match against the first opponent. The others count on from it.
        tree: The `TreeSettings` of an opponent that searches with a network.
    """

    name: str
    options: Mapping[str, Any]
    games: Mapping[str, int]
    opening: int
    first_seed: int
    tree: Mapping[str, Any]

    @property
    def rules(self) -> Rules:
        """The task's game."""
        return get_rules(**self.options)

    def table(self, name: str) -> Table:
        """The match that a `name` among `games` stands for: the agent faces copies of that spec."""
        return Table(self.rules, [name], schedule.lineups(self.rules, (0, 1)))

    @property
    def opponents(self) -> list[str]:
        """The specs of all who play, each once."""
        return list(dict.fromkeys(s for name in self.games for s in self.table(name).others))

    def match_seed(self, opponent: str | None, seed: int = 0) -> int:
        """The arena's seed against `opponent`, or None for a best response, at a benchmark `seed`.

        No two opponents share their openings, so the results against them are independent.
        """
        return _SEEDS_APART * seed + self.first_seed + [*self.games, None].index(opponent)

    def opponent(self, name: str) -> str | Agent:
        """The opponent of this `name`, for `play_match`.

        A network comes as an object, out of reach of new defaults and of the temperature and
        the device that the agent under test is given.
        """
        spec = specs.parse(name)
        if not spec.is_trained:
            return name
        from blokus_agents.network import PolicyAgent, open_models
        from blokus_agents.search.guided import SearchAgent

        models = open_models(spec.source, "cpu")
        if spec.budget is None:
            return PolicyAgent(models, 0)
        settings = TreeSettings(**{**_UNLESS_NAMED, **self.tree})
        return SearchAgent(models, spec.budget, 0, settings=settings)

    def endgames(self) -> list[Endgame]:
        """The solved positions. Only a task of one game with two players has any."""
        if self.rules.num_players != 2 or isinstance(self, BoardsTask):
            return []
        _, *lines = (ENDGAMES / f"{self.name}.jsonl").read_text("utf-8").splitlines()
        endgames = []
        for stored in map(json.loads, lines):
            game = Game(self.rules)
            for action in stored["actions"]:
                game.play(action)
            legal = sorted(game.legal_actions().tolist())
            endgames.append(Endgame(game, dict(zip(legal, stored["margins"], strict=True))))
        return endgames


class MixedTask(Task):
    """A table "a, b, c" has those opponents after the agent, in turn order."""

    def table(self, name: str) -> Table:
        """The match that a `name` among `games` stands for. The seats rotate."""
        return _rotating(self.rules, name.split(", ")) if ", " in name else super().table(name)


class PartnerTask(Task):
    """At a table "with a against b", the agent's team-mate is a, and b has the other two seats."""

    def table(self, name: str) -> Table:
        """The match that a `name` among `games` stands for. The seats rotate."""
        partner, _, opponent = name.removeprefix("with ").partition(" against ")
        return _rotating(self.rules, [opponent or partner, partner, opponent or partner])


@dataclass(frozen=True)
class BoardsTask(Task):
    """A table "a on 9x9" is a match on a board that is not among those to train on.

    Attributes:
        mix: The boards to train on beside that of `options`, as a config takes them.
    """

    mix: Sequence[Mapping[str, Any]]

    def table(self, name: str) -> Table:
        """The match that a `name` among `games` stands for."""
        opponent, _, size = name.partition(" on ")
        rules = get_rules(
            **{**self.options, **({"variant": f"custom:size={size}"} if size else {})}
        )
        return Table(rules, [opponent], schedule.lineups(rules, (0, 1)))


class ChatTask(Task):
    """Short enough to pay a language model for: at most 768 moves in games, and 100 endgames."""

    def endgames(self) -> list[Endgame]:
        """The first of those in `small-v1`."""
        return TASKS["small-v1"].endgames()[:100]


def _rotating(rules: Rules, seated: Sequence[str]) -> Table:
    others = list(dict.fromkeys(seated))
    return Table(rules, others, schedule.rotations((0, *(1 + others.index(s) for s in seated))))


def _untrained(games: int) -> dict[str, int]:
    return dict.fromkeys(("random", "greedy", "heuristic"), games)


TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Task(
            "small-v1",
            {"variant": "custom:size=8:pieces=4", "start": "fixed"},
            _untrained(100) | {"mcts:100": 100, "mcts:1000": 100, "mcts:10000": 100},
            opening=2,
            first_seed=100,
            tree=_TREE_V1,
        ),
        Task(
            "duo-v1",
            {"variant": "duo", "start": "fixed"},
            _untrained(100)
            | {"mcts:500": 60, "pretrained@1": 100, "pretrained@1:32": 48, "pretrained@1:400": 24},
            opening=2,
            first_seed=110,
            tree=_TREE_V1,
        ),
        Task(
            "classic2-v1",
            {"variant": "classic", "players": 2, "start": "fixed"},
            _untrained(64) | {"mcts:200": 48, "pretrained@1": 64, "pretrained@1:32": 32},
            opening=4,
            first_seed=120,
            tree=_TREE_V1,
        ),
        Task(
            "classic4-v1",
            {"variant": "classic", "players": 4, "start": "fixed"},
            _untrained(96) | {"mcts:50": 64, "pretrained@1": 96, "pretrained@1:16": 32},
            opening=4,
            first_seed=130,
            tree=_TREE_V1,
        ),
        Task(
            "trigon4-v1",
            {"variant": "trigon", "players": 4, "start": "fixed"},
            _untrained(96) | {"pretrained@1": 96, "pretrained@1:16": 32, "mcts:100": 48},
            opening=4,
            first_seed=140,
            tree=_TREE_V1,
        ),
        MixedTask(
            "small4-v1",
            {"variant": "custom:size=9:pieces=4:colors=4", "start": "fixed"},
            {
                "random, greedy, random": 240,
                "greedy, random, heuristic": 240,
                "heuristic, greedy, greedy": 240,
                "greedy, heuristic, mcts:100": 240,
                "mcts:100, heuristic, mcts:1000": 160,
                "mcts:1000, mcts:5000, mcts:1000": 120,
            },
            opening=4,
            first_seed=150,
            tree=_TREE_V1,
        ),
        PartnerTask(
            "teams-v1",
            {"variant": "classic", "teams": True, "start": "fixed"},
            {
                "with random against random": 120,
                "with greedy against greedy": 120,
                "with heuristic against greedy": 120,
                "with greedy against heuristic": 120,
                "with heuristic against heuristic": 120,
                "with pretrained@1 against heuristic": 120,
                "with mcts:50 against pretrained@1": 80,
                "with pretrained@1 against pretrained@2": 80,
                "with pretrained@2 against pretrained@2:16": 40,
            },
            opening=4,
            first_seed=160,
            tree=_TREE_V1,
        ),
        BoardsTask(
            "boards-v1",
            {"variant": "custom:size=10:pieces=5", "start": "fixed"},
            {
                f"{opponent} on {size}": games
                for opponent, games in (("greedy", 80), ("heuristic", 80), ("mcts:1000", 32))
                for size in ("7x7", "11x11", "6x16", "15x15")
            },
            opening=2,
            first_seed=170,
            tree=_TREE_V1,
            mix=[{"variant": f"custom:size={size}:pieces=5"} for size in ("8x8", "12x12", "8x13")],
        ),
        MixedTask(
            "classic4-v2",
            {"variant": "classic", "players": 4, "start": "fixed"},
            {
                "heuristic, pretrained@2, mcts:50": 96,
                "pretrained@1, pretrained@2, pretrained@1": 96,
                "pretrained@2": 96,
                "pretrained@1:16, pretrained@2, pretrained@2:16": 64,
                "pretrained@2:16": 48,
                "pretrained@2:200, pretrained@1:16, pretrained@2:200": 24,
                "pretrained@2:200": 24,
            },
            opening=4,
            first_seed=190,
            tree=_TREE_V1,
        ),
        MixedTask(
            "trigon4-v2",
            {"variant": "trigon", "players": 4, "start": "fixed"},
            {
                "heuristic, pretrained@2, pretrained@1": 96,
                "pretrained@2": 96,
                "pretrained@1:16, pretrained@2, pretrained@2:16": 48,
                "pretrained@2:16": 48,
                "pretrained@2:100, pretrained@2, pretrained@2:100": 24,
                "pretrained@2:100": 24,
            },
            opening=4,
            first_seed=200,
            tree=_TREE_V1,
        ),
        ChatTask(
            "chat-v1",
            {"variant": "custom:size=8:pieces=4", "start": "fixed"},
            _untrained(32),
            opening=2,
            first_seed=210,
            tree=_TREE_V1,
        ),
    )
}
"""The benchmark's tasks by name."""
