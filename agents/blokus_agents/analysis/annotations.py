"""A review's marks in a record: writing them, and telling them from a person's to erase them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from blokus_agents.analysis.verdicts import LEAST_LOSS, WORST, Verdict, to_first_side, worst_moves
from blokus_agents.gtp.dialect import color_ids
from blokus_agents.lines import Line
from blokus_env import Game, Record
from blokus_env.records import Node

_OURS = "BLOKUSREVIEW"
"""What a review added to a node: `by=AGENT`, and any of `V=...`, `BM=1` and `line=MOVES`."""
_VARIATION_LENGTH = 6  # further on, a line rests on a visit or two
_JUDGEMENTS = ("BM", "DO", "IT", "TE")  # SGF allows a move only one
SET_UP = ("AB", "AW", "A1", "A2", "A3", "A4", "AE", "PL")
_MOVES = frozenset("BW1234")
_UNITS = {
    "margin": "Margins are the mover's, in points.",
    "outcome": "Outcomes are the mover's, and a sure win is +10.",
}
_ANY_UNIT = "|".join(map(re.escape, _UNITS.values()))
_HEADING = re.compile(rf"Reviewed by (?P<agent>.+)\. (?:{_ANY_UNIT})")
_REMARK = re.compile(
    r"(?P<agent>.+): Expected (?:margin|outcome) [-+](?P<value>\d+\.\d)\."
    r"(?: Loses (?P<loss>\d+\.\d): (?P<better>\S+) gives [-+]\d+\.\d\.)?"
)


class Move(NamedTuple):
    parent: Node | None
    node: Node
    before: Game
    action: int


def main_line(record: Record) -> Iterator[Move]:
    """A node may set up a position and then move, so each move is undone."""
    parent = None
    for node, game in record.positions():
        if node.has_move:
            action = game.history[-1]
            game.undo()
            yield Move(parent, node, game, action)
        parent = node


def annotate(record: Record, agent: str, verdicts: Sequence[Verdict], values: str) -> None:
    """Write verdicts into a record, in place of any earlier review's."""
    moves, rules, worst = list(main_line(record)), record.rules, worst_moves(verdicts)
    _erase(record, moves)
    agent = " ".join(agent.splitlines())

    def judge(node: Node, player: int, line: Line, more: str = "") -> None:
        _remark(node, agent, f"{agent}: Expected {values} {line.margin:+.1f}.{more}")
        if values == "margin" and "V" not in node.properties:  # SGF's V is in points
            _claim(node, "V", f"{to_first_side(rules, player) * line.margin:z.1f}")

    _remark(record.root, agent, f"Reviewed by {agent}. {_UNITS[values]}")
    for verdict in verdicts:
        move, choice, more = moves[verdict.number - 1], verdict.choice, ""
        if verdict.loss >= LEAST_LOSS:
            better = rules.actions.notation(choice.action)
            more = f" Loses {verdict.loss:.1f}: {better} gives {choice.margin:+.1f}."
            if variation := _branch(move, choice.variation[:_VARIATION_LENGTH]):
                judge(variation, verdict.player, choice)
                variation.properties[_OURS].append(f"line={' '.join(_bare_line(variation))}")
        judge(move.node, verdict.player, verdict.played, more)
        if verdict in worst and move.node.properties.keys().isdisjoint(_JUDGEMENTS):
            _claim(move.node, "BM", "1")


def _remark(node: Node, agent: str, words: str) -> None:
    node.comment = "\n\n".join(filter(None, [node.comment, words]))
    node.properties.setdefault(_OURS, [f"by={agent}"])


def _claim(node: Node, name: str, value: str) -> None:
    node.properties[name] = [value]
    node.properties[_OURS].append(f"{name}={value}")


def _branch(move: Move, actions: Iterable[int]) -> Node | None:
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
    first |= {name: list(values) for name, values in move.node.properties.items() if name in SET_UP}
    for above, node in zip([move.parent, *nodes], nodes, strict=False):
        above.children.append(node)
    return nodes[0]


def _bare_line(first: Node) -> list[str]:
    """The moves from a node on, if they neither branch nor, after the first, carry anything."""
    moves: list[str] = []
    for node in first.walk():
        plain = node.has_move and (node is first or node.properties.keys() <= _MOVES)
        if not plain or len(node.children) > 1 or len(moves) == _VARIATION_LENGTH:
            return []
        moves += [node.properties[name][0] for name in _MOVES.intersection(node.properties)]
    return moves


def _erase(record: Record, moves: Sequence[Move]) -> None:
    """Take out what reviews wrote. Whatever a person has changed since then is the person's."""
    nodes = list(record.root.walk())
    claims = {
        id(node): dict(claim.partition("=")[::2] for claim in node.properties.pop(_OURS))
        for node in nodes
        if _OURS in node.properties
    }
    agents = {match["agent"] for match in map(_HEADING.fullmatch, _lines(record.root)) if match}
    if not claims:
        claims = _unstated_claims(record, moves, agents)
    agents |= {own["by"] for own in claims.values() if "by" in own}
    for node in nodes:
        _erase_remarks(node, agents)
        for name in ("V", "BM"):
            if node.properties.get(name) == [claims.get(id(node), {}).get(name)]:
                del node.properties[name]
    for node in nodes:
        node.children[1:] = [
            child
            for child in node.children[1:]
            if not (line := claims.get(id(child), {}).get("line"))
            or not child.properties.keys() <= {*_MOVES, *SET_UP}
            or _bare_line(child) != line.split()
        ]


def _lines(node: Node) -> list[str]:
    return (node.comment or "").split("\n")


def _erase_remarks(node: Node, agents: set[str]) -> None:
    """Each goes with the empty line that parts it from the rest."""
    lines, kept = _lines(node), list[str]()
    follows_first = False
    for line in lines:
        match = _REMARK.fullmatch(line) or _HEADING.fullmatch(line)
        if match and match["agent"] in agents:
            follows_first = not kept
            del kept[len(kept) - (kept[-1:] == [""]) :]
        elif line or not follows_first:
            kept.append(line)
            follows_first = False
    if len(kept) < len(lines):
        node.comment = "\n".join(kept) or None


def _unstated_claims(
    record: Record, moves: Sequence[Move], agents: set[str]
) -> dict[int, dict[str, str]]:
    """Version 0.2 did not say what it added, but that follows from the figures in its comments."""

    def remarks(node: Node) -> list[re.Match[str]]:
        return [m for m in map(_REMARK.match, _lines(node)) if m and m["agent"] in agents]

    claims: dict[int, dict[str, str]] = defaultdict(dict)
    for node in record.root.walk():
        value = node.properties.get("V", [""])[0]
        if any(remark["value"] == value.removeprefix("-") for remark in remarks(node)):
            claims[id(node)]["V"] = value
    losses = defaultdict(list)
    for move, random in zip(moves, record.drawn_at_random, strict=True):
        for remark in (remark for remark in remarks(move.node) if remark["loss"]):
            if not random:
                losses[remark["agent"], move.before.player].append((float(remark["loss"]), move))
            for other in move.parent.children[1:] if move.parent else ():
                if remarks(other) and (line := _bare_line(other))[:1] == [remark["better"]]:
                    claims[id(other)]["line"] = " ".join(line)
    for own in losses.values():
        least = sorted(loss for loss, _ in own)[-WORST:][0]
        for move in (move for loss, move in own if loss >= least):
            claims[id(move.node)]["BM"] = "1"
    return claims
