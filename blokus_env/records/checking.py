"""Checking every variation of a tree, and mending one that breaks the rules."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from blokus_env.game import Game, as_rules
from blokus_env.records import header
from blokus_env.records.errors import Fault, RecordError
from blokus_env.records.node import Node, Properties
from blokus_env.records.replay import Replay
from blokus_env.rules import Rules

MAX_REPAIRS = 1000


def standardize(root: Node) -> Game:
    """Check every variation, and then put the tree into the form that Pentobi writes.

    Returns:
        The game at the end of the main line.
    """
    failures: list[tuple[int, Fault]] = []
    for rules in _readings(root):
        replay, nodes, game = Replay(rules), [], None
        try:
            for node, line in replay.walk(root, variations=True):
                nodes.append(node)
                if game is None and not node.children:
                    game = line.game
            break
        except Fault as fault:
            failures.append((len(nodes), fault))
    else:
        raise max(failures, key=lambda failure: failure[0])[1]  # of the reading that got furthest
    for node in nodes if replay.is_untidy else ():
        node.properties = replay.standard(node.properties)
    own = ("GM", "CA", header.PRIVATE)
    rest = {name: values for name, values in root.properties.items() if name not in own}
    root.properties = header.write_header(rules) | rest
    assert game is not None
    return game


def _readings(root: Node) -> Iterator[Rules]:
    """Pentobi assumes fixed starts, yet it opens a game from the table that began elsewhere."""
    rules = header.read_header(root)
    yield rules
    if header.leaves_start_open(root):
        yield as_rules(rules, start="any")


class Repair(NamedTuple):
    """What to do about one bad node."""

    fault: Fault
    parent: Node
    properties: Properties | None
    """The node's new ones, or None to leave it out with all below it."""

    @property
    def outcome(self) -> str:
        if self.properties is not None:
            return "it is read as a set-up, so the moves before it are left out of the history"
        below = sum(1 for _ in self.fault.node.walk()) - 1
        return "it is left out" + (f", with the {below} node(s) after it" if below else "")


def find_repairs(root: Node) -> list[Repair]:
    """The fewest that make a tree sound, in the order of the file. The tree is not changed."""
    plans = (itertools.islice(_repairs(root, rules), MAX_REPAIRS + 1) for rules in _readings(root))
    fewest = min(map(list, plans), key=len)
    if len(fewest) > MAX_REPAIRS:
        raise RecordError(f"the record has more than {MAX_REPAIRS:,} faults, which is the limit")
    return fewest


def _repairs(root: Node, rules: Rules) -> Iterator[Repair]:
    replay = Replay(rules)
    waiting = [(root, root, replay.start)]
    while waiting:
        parent, node, line = waiting.pop()
        try:
            line = replay.after(line, node)
        except Fault as fault:
            forced = replay.force(line, node)
            if forced is None and node is root:
                raise
            yield Repair(fault, parent, None if forced is None else forced[0])
            if forced is None:
                continue
            line = forced[1]
        waiting += [(node, child, line) for child in node.children[::-1]]


def mend(repairs: list[Repair]) -> None:
    lost = {id(repair.fault.node) for repair in repairs if repair.properties is None}
    for fault, _, properties in repairs:
        if properties is not None:
            fault.node.properties = properties
    for parent in {id(repair.parent): repair.parent for repair in repairs}.values():
        kept = [child for child in parent.children if id(child) not in lost]
        if kept and kept[0] is not parent.children[0]:
            kept.insert(0, Node())  # or a side variation would pass for what was played
        parent.children = kept
