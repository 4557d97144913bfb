"""What each move of a game cost, by an agent's analysis: as a table, JSON, a record or a plot."""

import contextlib
import copy
import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, SupportsIndex

from rich.console import Console, Group
from rich.progress import track

from blokus_agents import factories, specs
from blokus_agents.analysis.annotations import annotate, main_line
from blokus_agents.analysis.verdicts import LEAST_LOSS, WORST, Verdict, to_first_side, worst_moves
from blokus_agents.arena.entrants import AgentLike
from blokus_agents.arena.tables import Report, game_title, table, text
from blokus_agents.lines import Line
from blokus_env import Game, Record, Rules, load_record
from blokus_env.agent import Agent, Seat, Supply, supports
from blokus_env.records import read_record, write_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["LEAST_LOSS", "WORST", "Review", "Reviewer", "Verdict", "review_game", "worst_moves"]

FORMAT, VERSION = "blokus-review", 1
DEFAULT_AGENT, AGENT_WITHOUT_WEIGHTS = "pretrained:200", "mcts:2000"

_ANALYSTS = (
    "pretrained, a run's folder or a .safetensors file (with :400 to search, or without), "
    "mcts:2000, or an agent of your own with that method"
)
_MARGINS = "The margin is the mover's expected final margin after the move, in points."
_OUTCOMES = (
    "The agent values wins, not points: figures are the mover's expected outcome, and a sure win "
    "is +10."
)


class Reviewer:
    """Judges one move at a time. It keeps nothing between moves, so they may come in any order.

    An agent that it builds is `reset` for the mover before each move, and closed by `close`. An
    object that it is given is used as it is.

    Args:
        rules: The game.
        agent: A spec, a factory or an object with `analyze`. The default is `DEFAULT_AGENT`, or
            `AGENT_WITHOUT_WEIGHTS` for a game that no shipped network plays.
        device: Where a network runs.
        any_board: As for `load`.
        threads: As for `load`.

    Attributes:
        name: The agent's spec, or else its class.
        values: What the margins of its lines are: "margin", in points, or "outcome", with a win
            worth ten, from a network that was trained with `reward: outcome`.
    """

    def __init__(
        self,
        rules: Rules,
        agent: AgentLike | None = None,
        *,
        device: str = "auto",
        any_board: bool = False,
        threads: int | None = None,
    ) -> None:
        settings: dict[str, Any] = {"device": device, "any_board": any_board, "threads": threads}
        if agent is None:
            shipped = supports(specs.load(DEFAULT_AGENT, **settings), rules)
            agent = DEFAULT_AGENT if shipped else AGENT_WITHOUT_WEIGHTS
        self.agent: Any
        self._seat: tuple[Seat, Game] | None = None
        if isinstance(agent, Agent) and not isinstance(agent, type):
            self.agent, self.name = agent, type(agent).__name__
        else:
            self.agent = specs.load(agent, 0, **settings)
            self.name = str(factories.name_of(agent))
        self._built = self.agent is not agent
        try:
            self._admit(rules)
            self.values = _values(self.agent, rules)
        except BaseException:
            self.close()
            raise

    def _admit(self, rules: Rules) -> None:
        if not hasattr(self.agent, "analyze"):
            raise ValueError(f"{self.name} has no method analyze(game); review with {_ANALYSTS}")
        if not supports(self.agent, rules):
            raise ValueError(
                f"{self.name} cannot analyse a game with {rules}; "
                f"{AGENT_WITHOUT_WEIGHTS} and the default agent can"
                + (
                    "; any_board=True, or --any-board, may help"
                    if hasattr(self.agent, "models")
                    else ""
                )
            )

    def close(self) -> None:
        """End and close the agent, if it was built from a spec or a factory."""
        built, self._built = self._built, False
        try:
            self._leave()
        finally:
            if built and hasattr(self.agent, "close"):
                self.agent.close()

    def _leave(self) -> None:
        taken, self._seat = self._seat, None
        if taken:
            taken[0].leave(taken[1])

    def analyze(self, game: Game, **keywords: Any) -> list[Line]:
        """The agent's lines in `game`, where a player is to move, with its `**keywords`."""
        if self._built:
            self._leave()
            self._seat = Seat(Supply(self.agent, self.name, reuse=True), 0), game.copy()
            self._seat[0].begin(game.player or 0)
        return list(self.agent.analyze(game.copy(), **keywords))

    def judge(self, game: Game, action: SupportsIndex) -> Verdict | None:
        """The verdict on a move, or None if it is a neutral colour's.

        Args:
            game: The position before the move. It is left as it is.
            action: The move, which must be legal.
        """
        game.copy().play(action)
        if game.color is None or game.player is None:
            return None
        lines = self.analyze(game, top=1, include=[int(action)])
        played = next((line for line in lines if line.action == int(action)), None)
        if played is None:
            raise ValueError(f"{self.name}'s analyze left out the move that `include` asked for")
        return Verdict(len(game.history) + 1, game.color, game.player, played, lines[0])


def _values(agent: Any, rules: Rules) -> str:
    """An evaluator says so by `win_points`, and an agent without one may do the same."""
    source = getattr(agent, "models", agent)
    if hasattr(agent, "models") and hasattr(source, "evaluator"):
        source = source.evaluator(rules)
    return "outcome" if getattr(source, "win_points", None) else "margin"


def review_game(
    game: Game | Record | str | os.PathLike[str],
    agent: AgentLike | None = None,
    *,
    device: str = "auto",
    progress: bool = False,
    any_board: bool = False,
    threads: int | None = None,
) -> "Review":
    """Judge every move that a player made in a game.

    Args:
        game: A game, or a record or its file, whose main line is judged.
        agent: As for `Reviewer`.
        device: Where a network runs.
        progress: Show a bar on standard error, if that is a terminal.
        any_board: As for `load`.
        threads: As for `load`.
    """
    is_path = isinstance(game, str | os.PathLike)
    record = load_record(game) if is_path else read_record(write_record(game))  # type: ignore[arg-type]
    moves = list(zip(main_line(record), record.drawn_at_random, strict=True))
    if not moves:
        raise ValueError(f"{game if is_path else 'this game'} has no moves to review")
    verdicts, hidden = [], not (progress and sys.stderr.isatty())
    shown = track(moves, "Reviewing", console=Console(stderr=True), transient=True, disable=hidden)
    reviewer = Reviewer(record.rules, agent, device=device, any_board=any_board, threads=threads)
    with contextlib.closing(reviewer):
        for number, (move, random) in enumerate(shown, 1):
            if verdict := reviewer.judge(move.before, move.action):
                verdicts.append(verdict._replace(number=number, random=random))
    return Review(record, reviewer.name, verdicts, reviewer.values)


@dataclass(repr=False)
class Review(Report):
    """The verdicts on a record's main line. It prints as a table.

    Args:
        record: As it was reviewed.
        agent: The name of the agent that judged.
        verdicts: In the order of play, numbered along the main line.
        values: What their margins and losses are, as for `Reviewer`.
    """

    record: Record
    agent: str
    verdicts: list[Verdict]
    values: str = "margin"

    @property
    def worst(self) -> list[Verdict]:
        """The marked moves, worst first: up to three for each player."""
        return worst_moves(self.verdicts)

    def to_dict(self) -> dict[str, Any]:
        """What `blokus review --json` prints."""
        rules, worst = self.record.rules, self.worst
        notation = rules.actions.notation

        def described(line: Line) -> dict[str, Any]:
            variation = [notation(action) for action in line.variation]
            return {"move": notation(line.action), **line._asdict(), "variation": variation}

        players = []
        for player, name in enumerate(self.record.names):
            losses = [v.loss for v in self.verdicts if v.player == player and not v.random]
            own = [verdict.number for verdict in worst if verdict.player == player]
            players.append({"name": name, "moves": len(losses), "loss": sum(losses), "worst": own})
        moves = [
            verdict._asdict()
            | {"played": described(verdict.played), "choice": described(verdict.choice)}
            | {"loss": verdict.loss, "marked": verdict in worst}
            for verdict in self.verdicts
        ]
        head = {"format": FORMAT, "version": VERSION, "agent": self.agent, "values": self.values}
        return head | {"options": dict(rules.options), "players": players, "moves": moves}

    def annotated(self) -> Record:
        """A copy of the record with comments, values, bad-move marks and better variations.

        They replace an earlier review's. Whatever a person wrote is kept, and comments are added
        after the record's own.
        """
        record = copy.deepcopy(self.record)
        annotate(record, self.agent, self.verdicts, self.values)
        return record

    def plot(self) -> "Figure":
        """The expected margin after each move, with a drop to each marked one. Needs matplotlib.

        With two sides there is one curve, the first side's. Otherwise each side has its own.
        """
        if not find_spec("matplotlib"):
            raise ImportError("plots need matplotlib: pip install 'blokus-env[plots]'")
        from matplotlib.ticker import MaxNLocator

        from blokus_agents.analysis.figures import FAINT_INK, INK, mix
        from blokus_agents.figure import new_figure
        from blokus_env.render import PALETTE

        rules, worst = self.record.rules, self.worst
        sides, two_sided = rules.seating.player_sides, rules.seating.num_sides == 2
        figure = new_figure(9, 3.8)
        axes, handles = figure.subplots(), []
        axes.axhline(0, color=FAINT_INK, lw=1)
        numbers = [verdict.number for verdict in self.verdicts]
        margins = [to_first_side(rules, v.player) * v.played.margin for v in self.verdicts]
        if two_sided:
            axes.plot(numbers, margins, color=FAINT_INK, lw=1)
        for player in range(rules.num_players):
            fill = PALETTE[rules.color_names[player]].fill
            edge, sign = mix(fill, INK, 0.35), to_first_side(rules, player)
            own = [verdict for verdict in self.verdicts if verdict.player == player]
            points = [v.number for v in own], [sign * v.played.margin for v in own]
            style = "o" if two_sided else "o-"
            handles += axes.plot(*points, style, color=edge, mfc=fill, ms=5, lw=1)
            for verdict in (verdict for verdict in own if verdict in worst):
                x, y = verdict.number, sign * verdict.played.margin
                axes.plot([x, x], [sign * verdict.choice.margin, y], ":", color=edge, lw=1.5)
                axes.plot(x, y, "X", color=fill, mec=INK, mew=0.7, ms=9)
                place: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8}
                axes.annotate(str(x), (x, y), (0, -11 * sign), textcoords="offset points", **place)
        first = " and ".join(rules.color_names[p] for p, side in enumerate(sides) if side == 0)
        unit = "in points" if self.values == "margin" else "with a win as 10"
        axes.set(
            xlabel="Move", ylabel=f"Expected {self.values}{f' of {first}' * two_sided}, {unit}"
        )
        title = f"Reviewed by {self.agent}. Crosses mark each player's worst moves"
        axes.set_title(title, fontsize=10, parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.margins(y=0.1)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        labels = [text(name).plain for name in self._player_names()]
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
        for label in legend.get_texts():
            label.set_parse_math(False)
        return figure

    def _player_names(self) -> list[str]:
        """A player goes by the first colour that it moves."""
        named = zip(self.record.rules.color_names, self.record.names, strict=False)
        return [f"{color} ({name})" if name else color for color, name in named]

    def __rich__(self) -> Group:
        rules, summary, worst = self.record.rules, self.to_dict(), self.worst
        notation, in_points = rules.actions.notation, self.values == "margin"
        moves = table(
            ["Move", "Played", "Agent's choice", "Lost", self.values.title(), ""],
            (
                [
                    f"{v.number}. {rules.color_names[v.color]}",
                    notation(v.played.action),
                    "the same" if v.choice.action == v.played.action else notation(v.choice.action),
                    f"{v.loss:.1f}",
                    f"{v.played.margin:+.1f}",
                    "random" if v.random else "?" * (v in worst),
                ]
                for v in self.verdicts
            ),
        )
        players = table(
            ["Player", "Moves", "Points lost" if in_points else "Lost", "Worst moves (?)"],
            (
                [name, str(p["moves"]), f"{p['loss']:.1f}", ", ".join(map(str, p["worst"]))]
                for name, p in zip(self._player_names(), summary["players"], strict=True)
            ),
        )
        title = text(f"{game_title(summary['options'])}, reviewed by {self.agent}")
        return Group(title, moves, players, text(_MARGINS if in_points else _OUTCOMES))
