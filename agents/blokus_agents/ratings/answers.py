"""Asks an agent about a task's endgames, and keeps its answers so that none is asked twice."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from blokus_agents.arena.entrants import EntrantSupply
from blokus_agents.arena.referee import Contestant, play_answer
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.ratings.scores import Answer
from blokus_agents.ratings.tasks import Endgame
from blokus_env.agent import Forfeit

_FORMAT = {"format": "blokus-endgame-answers", "version": 1}
_BATCH = 32


def answer_endgames(
    supply: EntrantSupply, endgames: Sequence[Endgame], folder: Path | None, agent: dict[str, Any]
) -> list[Answer]:
    """The agent's answers. A `folder` keeps them, for as long as `agent` describes it."""
    if folder is None:
        return list(_ask(supply, endgames, 0))
    path = folder / "endgames.json"
    answers = _stored(path, endgames, agent)

    def save() -> None:
        save_text(path, as_json({**_FORMAT, "agent": agent, "answers": answers}))

    try:
        for answer in _ask(supply, endgames, len(answers)):
            answers.append(answer)
            if len(answers) % _BATCH == 0:
                save()
    finally:
        save()
    return answers


def _stored(path: Path, endgames: Sequence[Endgame], agent: dict[str, Any]) -> list[Answer]:
    if not path.exists():
        return []
    try:
        found = json.loads(path.read_bytes())
        answers: list[Answer] = list(found["answers"])
        pairs = zip(answers, endgames[: len(answers)], strict=True)
        legal = all(isinstance(answer, str) or answer in own.margins for answer, own in pairs)
        if legal and _FORMAT.items() <= found.items():
            return answers if found["agent"] == agent else []
    except (ValueError, LookupError, TypeError):
        pass
    raise ValueError(
        f"{path} is damaged, or is from a later release; delete it to have the endgames asked again"
    )


def _ask(supply: EntrantSupply, endgames: Sequence[Endgame], start: int) -> Iterator[Answer]:
    """As in the arena, each game has a seat, or else the batch has one."""
    together = supply.takes_batches
    while start < len(endgames):
        games = [own.game.copy() for own in endgames[start : start + (_BATCH if together else 1)]]
        seat = Contestant(supply, start)
        try:
            seat.begin(games[0].player or 0)
            answers = seat.answer_all(games) if together else [seat.answer(games[0])]
        except Forfeit as error:
            answers = [error]
        finally:
            seat.leave(games[0])
        together &= seat.together
        start += len(games)
        for game, answer in zip(games, answers, strict=True):
            yield play_answer(game, answer) or game.history[-1]
