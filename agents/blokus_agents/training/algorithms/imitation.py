"""Imitation: the network learns the moves and the results of recorded games."""

import os
from typing import Any

import numpy as np
import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor

from blokus_agents.network import Model, Output, Positions
from blokus_agents.network.move_lists import best_moves
from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.batch import Batch, from_above, owned
from blokus_agents.training.loop import config as loop_config
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.rounds import Round
from blokus_env import Rules
from blokus_env.envs.rewards import margin
from blokus_env.records import Examples, find_records, load_examples
from blokus_env.rules import GAME_OPTIONS

_MOST_HELD_OUT = 1024  # moves that each round measures, which gives the accuracy to 1.5 points


class Imitation(Algorithm):
    """Each round learns from a sample of the recorded moves, and measures on held-out games.

    `config`, `network` and `ranks` are as for `Algorithm`.
    """

    class Config(loop_config.Config):  # type: ignore[assignment, unused-ignore]
        """Without a `variant`, the game is that of the first record that is learned from."""

        records: str | tuple[str, ...]
        """A folder of records, a file, or a list of either."""
        held_out: float = Field(0.1, ge=0, lt=1)
        """The share of the games that are not learned from."""
        round_size: int = Field(4096, ge=1)
        """Moves in each round, on each rank."""

        @field_validator("records", mode="before")
        @classmethod
        def _as_text(cls, given: Any) -> Any:
            return _paths(given) if not isinstance(given, str | os.PathLike) else os.fspath(given)

        @model_validator(mode="before")
        @classmethod
        def _game_of_the_records(cls, settings: Any) -> Any:
            if "variant" in settings or not settings.get("records"):
                return settings
            settings = settings | {"records": cls._as_text(settings["records"])}
            with loop_config.blaming("records"):
                stored = _choosing(_first_game(_paths(settings["records"])))
            given = any(settings.get(option) is not None for option in GAME_OPTIONS)
            return ({"variant": stored["variant"]} if given else stored) | settings

    config: Config

    def __init__(self, config: Config, network: Model, ranks: Ranks) -> None:
        super().__init__(config, network, ranks)
        self._examples: dict[Rules, tuple[Examples, Examples]] = {}
        for rules in config.all_rules():
            with loop_config.blaming("records"):
                options = {**_choosing(rules), "observation": rules.observation}
                examples = load_examples(config.records, **options)
                if not len(examples):
                    raise ValueError("no move in them was chosen by a player")
            with loop_config.blaming("held_out"):
                parts = examples.split(config.held_out, config.seed) if config.held_out else None
            learned, held_out = parts or (examples, examples[:0])
            self._examples[rules] = learned, held_out.shuffled(config.seed)[:_MOST_HELD_OUT]

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Learn from `round_size` moves, drawn for this `round`."""
        examples, held_out = self._examples[round.rules]
        drawn = round.generator.permutation(len(examples))[: self.config.round_size]
        parts = (examples[drawn[rows]] for rows in self.shuffled(round, len(drawn)))
        batches = (self._augmented(round, _as_batch(round.rules, part)) for part in parts)
        metrics = self.update(round, batches)
        return len(drawn), metrics | self._measure(round.rules, held_out)

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """The cross-entropy of the moves played, and the value losses, as scalars.

        Args:
            batch: A minibatch with `played`, `players`, `returns` and `ownership`, as tensors.
            output: The network's, for `batch.positions`.
        """
        policy_loss = -output.log_probs[batch.played].mean()
        return self._whole_loss(batch, output, policy_loss)

    @torch.inference_mode()
    def _measure(self, rules: Rules, examples: Examples) -> dict[str, float]:
        hits, losses, size = [], [], self.config.minibatch
        for start in range(0, len(examples), size):
            batch = _as_batch(rules, examples[start : start + size])
            log_probs = self.network.eval()(batch.positions).log_probs.cpu().numpy()
            hits.append(best_moves(log_probs, batch.positions.offsets) == batch.played)
            losses.append(-log_probs[batch.played])
        measured = {"held_out_accuracy": hits, "held_out_loss": losses}
        return {
            name: float(np.concatenate(parts).mean()) for name, parts in measured.items() if parts
        }


def _paths(records: Any) -> tuple[str, ...]:
    try:
        return (records,) if isinstance(records, str) else tuple(map(os.fspath, records))
    except TypeError:
        raise ValueError("records must be a path, or a list of paths") from None


def _first_game(records: tuple[str, ...]) -> Rules:
    """That of the first finished game. In a folder, `.blksgf` files come before contest logs."""
    for source in records:
        for file in sorted(find_records(source), key=lambda file: file.suffix.lower() != ".blksgf"):
            examples = load_examples(file, unfinished="keep")
            if not np.isnan(examples.final_scores).all():
                return examples.rules
    return load_examples(records).rules  # which says why nothing is usable


def _choosing(rules: Rules) -> dict[str, Any]:
    """The options that choose among records. Any starts will do, since a network fits them all."""
    return {name: value for name, value in rules.options.items() if name != "start"}


def _as_batch(rules: Rules, examples: Examples) -> Batch:
    colors, scores, boards = examples.colors, examples.color_scores, examples.final_boards
    legal, offsets = examples.legal_actions, examples.legal_offsets
    positions = Positions(examples.observations, legal, offsets, colors, scores.astype(np.float32))
    return Batch(
        rules,
        positions,
        choices=np.flatnonzero(legal == examples.actions[positions.rows]) - offsets[:-1],
        players=examples.players,
        returns=margin(rules, examples.final_scores),
        ownership=owned(rules, from_above(boards[examples.games]), colors),
    )
