"""A policy that plays through text, as a language model would.

It is shown `game.describe()`, answers in notation, and is told why a move was illegal. To try a
real model, pass `TextPolicy` a function that sends it the messages and returns its reply. A model
tends to copy a move that it is shown, so measure one with `moves="all"` or `moves="none"`.

    python examples/text_policy.py
    blokus arena py:examples.text_policy:make greedy --variant duo
"""

import random
import re
from collections.abc import Callable

import blokus_agents
from blokus_env import Game

Messages = list[dict[str, str]]
"""A conversation, as chat interfaces take it: each message has a "role" and a "content"."""

INSTRUCTIONS = "Choose a move. End your reply with a line such as\nMove: a1,b1"
CELL = r"[a-z]{1,2}[0-9]+(?::[0-9]+)?"
ANSWER = re.compile(rf"move\W*({CELL}(?:[, ]+{CELL})*)", re.IGNORECASE)


class TextPolicy:
    """An agent for any function from a conversation to the next reply."""

    def __init__(
        self, model: Callable[[Messages], str], attempts: int = 5, moves: str = "some"
    ) -> None:
        self.model = model
        self.attempts = attempts
        self.moves = moves

    def act(self, game: Game) -> int:
        messages = [{"role": "user", "content": f"{game.describe(self.moves)}\n\n{INSTRUCTIONS}"}]
        for _ in range(self.attempts):
            reply = self.model(messages)
            try:
                return legal_action(game, reply)
            except ValueError as error:
                complaint = f"That will not do: {error}. {INSTRUCTIONS}"
                messages = [
                    *messages,
                    {"role": "assistant", "content": reply},
                    {"role": "user", "content": complaint},
                ]
        # Playing a legal move in its place would flatter the model. The arena counts forfeits.
        raise blokus_agents.Forfeit(f"no legal move in {self.attempts} attempts")


def legal_action(game: Game, reply: str) -> int:
    """The last move that a reply names. ValueError says what is wrong with it."""
    answers = ANSWER.findall(reply)
    if not answers:
        raise ValueError("the reply names no move")
    action = game.parse(answers[-1])
    game.copy().play(action)  # its error names the broken rule
    return action


class CarelessReader:
    """Stands in for a model: it picks a long move from the text, and at first may miscopy it."""

    def __init__(self, seed: int | None = None, slips: float = 0.3) -> None:
        self._random = random.Random(seed)
        self._slips = slips

    def __call__(self, messages: Messages) -> str:
        listed = re.findall(r"^  \S+ \([0-9]+\): (.*)", messages[0]["content"], re.MULTILINE)
        move = self._random.choice(listed[0].split())
        if len(messages) == 1 and self._random.random() < self._slips:
            move = re.sub(r"(?<=[a-z])[0-9]+", lambda row: str(int(row[0]) + 5), move)
        return f"Large pieces are best played early.\nMove: {move}"


def make(seed: int | None = None) -> TextPolicy:
    """The factory for the spec `py:examples.text_policy:make`."""
    return TextPolicy(CarelessReader(seed))


def main() -> None:
    reader = CarelessReader(seed=1, slips=1.0)

    def overheard(messages: Messages) -> str:
        reply = reader(messages)
        print(f"{messages[-1]['content']}\n\n>>> {reply}\n")
        return reply

    TextPolicy(overheard).act(Game("duo"))
    print(blokus_agents.play_match({"text": make(0), "random": "random"}, "duo", games=20))


if __name__ == "__main__":
    main()
