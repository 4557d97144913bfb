"""What each move of a game cost, by an agent's analysis: as a table, JSON, a record or a plot."""

import copy
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from rich.console import Console, Group
from rich.progress import track

from blokus_agents import factories, specs
from blokus_agents.arena.entrants import AgentLike
from blokus_agents.arena.tables import Report, game_title, table, text
from blokus_agents.gtp.dialect import color_ids
from blokus_agents.lines import Line
from blokus_env import Game, Record, Rules, load_record
from blokus_env.agent import Agent, supports
from blokus_env.records import Node, read_record, write_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "blokus-review", 1
DEFAULT_AGENT, AGENT_WITHOUT_WEIGHTS = "pretrained:200", "mcts:2000"
WORST = 3
"""How many of each player's moves are marked, at the most."""
LEAST_LOSS = 0.5
"""In points. A move that loses less is not marked, and gets no variation."""

_ANALYSTS = (
    "pretrained, a run's folder or a .safetensors file (with :400 to search, or without), "
    "mcts:2000, or an agent of your own with that method"
)
_VARIATION_LENGTH = 6  # further on, a line rests on a visit or two
_JUDGEMENTS = ("BM", "DO", "IT", "TE")  # SGF allows a move only one
_SET_UP = ("AB", "AW", "A1", "A2", "A3", "A4", "AE", "PL")


class Verdict(NamedTuple):
    """An agent's view of a move that was played. Margins are the mover's, in points."""

    number: int
    """The move's place in the game, from 1."""
    color: int
    """The colour that moved."""
    player: int
    """The player who chose the move."""
    played: Line
    """The agent's line for the move."""
    choice: Line
    """What the agent would have played, which may be the same."""
    random: bool = False
    """Whether the record says that chance made the move. It is then never marked."""

    @property
    def loss(self) -> float:
        """The points by which the agent's choice is better, or zero."""
        return max(self.choice.margin - self.played.margin, 0.0)


class Reviewer:
    """Judges one move at a time. It keeps nothing between moves, so they may come in any order.

    Args:
        rules: The game.
        agent: A spec, a factory or an object with `analyze`. The default is `DEFAULT_AGENT`, or
            `AGENT_WITHOUT_WEIGHTS` for a game that no shipped network plays.
        device: Where a network runs.

    Attributes:
        name: The agent's spec, or else its class.
    """

    def __init__(
        self, rules: Rules, agent: AgentLike | None = None, *, device: str = "auto"
    ) -> None:
        if agent is None:
            shipped = supports(specs.load(DEFAULT_AGENT, device=device), rules)
            agent = DEFAULT_AGENT if shipped else AGENT_WITHOUT_WEIGHTS
        self.agent: Any
        if isinstance(agent, Agent) and not isinstance(agent, type):
            self.agent, self.name = agent, type(agent).__name__
        else:
            self.agent = specs.load(agent, 0, device=device)
            self.name = str(factories.name_of(agent))
        if not hasattr(self.agent, "analyze"):
            if self.agent is not agent and hasattr(self.agent, "close"):
                self.agent.close()
            raise ValueError(f"{self.name} has no method analyze(game); review with {_ANALYSTS}")
        if not supports(self.agent, rules):
            raise ValueError(
                f"{self.name} cannot analyse a game with {rules}; "
                f"{AGENT_WITHOUT_WEIGHTS} and the default agent can"
            )

    def judge(self, game: Game, action: SupportsIndex) -> Verdict | None:
        """The verdict on a move, or None if it is a neutral colour's.

        Args:
            game: The position before the move. It is left as it is.
            action: The move, which must be legal.
        """
        game.copy().play(action)
        if game.color is None or game.player is None:
            return None
        lines = self.agent.analyze(game.copy(), top=1, include=[int(action)])
        played = next((line for line in lines if line.action == int(action)), None)
        if played is None:
            raise ValueError(f"{self.name}'s analyze left out the move that `include` asked for")
        return Verdict(len(game.history) + 1, game.color, game.player, played, lines[0])


def worst_moves(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The moves to mark, worst first: up to `WORST` for each player."""
    marked: list[Verdict] = []
    for verdict in sorted(verdicts, key=lambda verdict: -verdict.loss):
        room = sum(other.player == verdict.player for other in marked) < WORST
        if room and verdict.loss >= LEAST_LOSS and not verdict.random:
            marked.append(verdict)
    return marked


def review_game(
    game: Game | Record | str | os.PathLike[str],
    agent: AgentLike | None = None,
    *,
    device: str = "auto",
    progress: bool = False,
) -> "Review":
    """Judge every move that a player made in a game.

    Args:
        game: A game, or a record or its file, whose main line is judged.
        agent: As for `Reviewer`.
        device: Where a network runs.
        progress: Show a bar on standard error, if that is a terminal.
    """
    is_path = isinstance(game, str | os.PathLike)
    record = load_record(game) if is_path else read_record(write_record(game))  # type: ignore[arg-type]
    moves = list(zip(_moves(record), record.drawn_at_random, strict=True))
    if not moves:
        raise ValueError(f"{game if is_path else 'this game'} has no moves to review")
    reviewer, verdicts = Reviewer(record.rules, agent, device=device), []
    hidden = not (progress and sys.stderr.isatty())
    shown = track(moves, "Reviewing", console=Console(stderr=True), transient=True, disable=hidden)
    for number, (move, random) in enumerate(shown, 1):
        if verdict := reviewer.judge(move.before, move.action):
            verdicts.append(verdict._replace(number=number, random=random))
    return Review(record, reviewer.name, verdicts)


@dataclass(repr=False)
class Review(Report):
    """The verdicts on a record's main line. It prints as a table.

    Args:
        record: As it was reviewed.
        agent: The name of the agent that judged.
        verdicts: In the order of play, numbered along the main line.
    """

    record: Record
    agent: str
    verdicts: list[Verdict]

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
        head = {"format": FORMAT, "version": VERSION, "agent": self.agent}
        return head | {"options": dict(rules.options), "players": players, "moves": moves}

    def annotated(self) -> Record:
        """A copy of the record with comments, values, bad-move marks and better variations.

        Whatever it has already is kept, and comments are added after its own.
        """
        record, worst = copy.deepcopy(self.record), self.worst
        moves, rules = list(_moves(record)), record.rules
        _remark(record.root, f"Reviewed by {self.agent}. Margins are the mover's, in points.")
        for verdict in self.verdicts:
            move, choice = moves[verdict.number - 1], verdict.choice
            words = f"Expected margin {verdict.played.margin:+.1f}."
            if verdict.loss >= LEAST_LOSS:
                better = rules.actions.notation(choice.action)
                words += f" Loses {verdict.loss:.1f}: {better} gives {choice.margin:+.1f}."
                if variation := _branch(move, choice.variation[:_VARIATION_LENGTH]):
                    variation.properties["V"] = [_value(rules, verdict.player, choice)]
                    _remark(variation, f"{self.agent}: Expected margin {choice.margin:+.1f}.")
            _remark(move.node, f"{self.agent}: {words}")
            move.node.properties.setdefault("V", [_value(rules, verdict.player, verdict.played)])
            if verdict in worst and move.node.properties.keys().isdisjoint(_JUDGEMENTS):
                move.node.properties["BM"] = ["1"]
        return record

    def plot(self) -> "Figure":
        """The expected margin after each move, with a drop to each marked one. Needs matplotlib.

        With two sides there is one curve, the first side's. Otherwise each side has its own.
        """
        if not find_spec("matplotlib"):
            raise ImportError("plots need matplotlib: pip install 'blokus-env[plots]'")
        from matplotlib.ticker import MaxNLocator

        from blokus_agents.analysis.figures import FAINT_INK, INK, mix, new_figure
        from blokus_env.render import PALETTE

        rules, worst = self.record.rules, self.worst
        sides, two_sided = rules.seating.player_sides, rules.seating.num_sides == 2
        figure = new_figure(9, 3.8)
        axes, handles = figure.subplots(), []
        axes.axhline(0, color=FAINT_INK, lw=1)
        numbers = [verdict.number for verdict in self.verdicts]
        margins = [_sign(rules, v.player) * v.played.margin for v in self.verdicts]
        if two_sided:
            axes.plot(numbers, margins, color=FAINT_INK, lw=1)
        for player in range(rules.num_players):
            fill = PALETTE[rules.color_names[player]].fill
            edge, sign = mix(fill, INK, 0.35), _sign(rules, player)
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
        axes.set(xlabel="Move", ylabel=f"Expected margin{f' of {first}' * two_sided}, in points")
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
        notation = rules.actions.notation
        moves = table(
            ["Move", "Played", "Agent's choice", "Lost", "Margin", ""],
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
            ["Player", "Moves", "Points lost", "Worst moves (?)"],
            (
                [name, str(p["moves"]), f"{p['loss']:.1f}", ", ".join(map(str, p["worst"]))]
                for name, p in zip(self._player_names(), summary["players"], strict=True)
            ),
        )
        title = text(f"{game_title(summary['options'])}, reviewed by {self.agent}")
        note = text("The margin is the mover's expected final margin after the move, in points.")
        return Group(title, moves, players, note)


class _Move(NamedTuple):
    parent: Node | None
    node: Node
    before: Game
    action: int


def _moves(record: Record) -> Iterator[_Move]:
    """Along the main line. A node may set up a position and then move, so each move is undone."""
    parent = None
    for node, game in record.positions():
        if node.has_move:
            action = game.history[-1]
            game.undo()
            yield _Move(parent, node, game, action)
        parent = node


def _branch(move: _Move, actions: Iterable[int]) -> Node | None:
    """Add a variation beside a move, unless the root holds the move or the record has that line."""
    game = move.before.copy()
    names, nodes = color_ids(game.rules).upper(), []
    for action in actions:
        nodes.append(Node({names[game.color or 0]: [game.notation(action)]}))
        game.play(action)
    first = nodes[0].properties
    if move.parent is None or any(
        first.items() <= n.properties.items() for n in move.parent.children
    ):
        return None
    first |= {
        name: list(values) for name, values in move.node.properties.items() if name in _SET_UP
    }
    for above, node in zip([move.parent, *nodes], nodes, strict=False):
        above.children.append(node)
    return nodes[0]


def _remark(node: Node, words: str) -> None:
    if words not in (node.comment or ""):
        node.comment = "\n\n".join(filter(None, [node.comment, words]))


def _sign(rules: Rules, player: int) -> int:
    """What turns a player's margin into the first side's, where there are only two."""
    return -1 if rules.seating.num_sides == 2 and rules.seating.player_sides[player] else 1


def _value(rules: Rules, player: int, line: Line) -> str:
    """SGF's V is positive when the first player leads. With more sides, we give the mover's."""
    return f"{_sign(rules, player) * line.margin:z.1f}"
