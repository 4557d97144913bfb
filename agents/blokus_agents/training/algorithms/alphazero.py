"""AlphaZero-style training: search improves on the policy, and the network learns the result."""

import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor

from blokus_agents.network import Evaluator, Model, Output, Positions
from blokus_agents.network.architecture.positions import to_device
from blokus_agents.search.forest import Forest, TreeSettings
from blokus_agents.search.gumbel import gumbel_search
from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.batch import Batch, from_above, owned
from blokus_agents.training.loop.checkpoints import prefixed, section
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.rounds import Round
from blokus_agents.training.selfplay import Games
from blokus_env import Game, Rules
from blokus_env.engine import STATE, copy_record, kernel, new_moves, play, tables_for
from blokus_env.envs.rewards import margin

_TINY = 1e-6


class AlphaZero(Algorithm):
    """Each round plays games with Gumbel search, stores them, and learns from the replay buffer.

    `config`, `network` and `ranks` are as for `Algorithm`.
    """

    class Config(Algorithm.Config):
        """With `init`, the learning rates are far lower unless they are given."""

        reward: Literal["margin"] = "margin"
        """Search looks ahead to final margins, so there is no other."""
        simulations: int = Field(16, ge=2, le=1_000_000)
        """The simulations for each move, which must be at least the candidates."""
        candidates: int = Field(8, ge=2, le=48)
        """The moves sampled at the root, among which the simulations are shared."""
        value_scale: float = Field(0.7, gt=0, le=10)
        """What a point of margin adds to a move's logit in the policy target."""
        return_lambda: float = Field(0.7, ge=0, le=1)
        """The value target is the final margin at 1, and the search's own value at 0."""
        replay_size: int = Field(20_000, ge=1)
        """How many of the latest positions are kept, on each rank and for each game of `mix`."""
        reuse: float = Field(3.0, gt=0, le=1e6)
        """How many positions are drawn from the replay buffer for each new one."""

        @model_validator(mode="before")
        @classmethod
        def _gentler_from_weights(cls, settings: Any) -> Any:
            if isinstance(settings, dict) and settings.get("init") is not None:
                return {"lr": 3e-4, "muon_lr": 2e-3} | settings
            return settings

        @model_validator(mode="after")
        def _enough_simulations(self) -> Self:
            if self.simulations < self.candidates:
                raise ValueError(f"simulations must be at least candidates, {self.candidates}")
            return self

    config: Config

    def __init__(self, config: Config, network: Model, ranks: Ranks) -> None:
        super().__init__(config, network, ranks)
        self._replays = {rules: Replay(rules, config.replay_size) for rules in config.all_rules()}

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play this `round`'s games, and learn from `reuse` times as many positions."""
        replay, (games, targets) = self._replays[round.rules], self._search_games(round)
        replay.add(games, targets)
        steps = len(targets.games)
        # No position twice in a round, or the first games would be learned by heart.
        drawn = round.generator.permutation(len(replay))[: math.ceil(self.config.reuse * steps)]
        parts = (replay.take(drawn[rows]) for rows in self.shuffled(round, len(drawn)))
        metrics = self.update(round, (self._augmented(round, part) for part in parts))
        return steps, metrics | {"replay_positions": len(replay)}

    def _search_games(self, round: Round) -> tuple["Finished", "Targets"]:
        """Whole games, all searched in step so that their leaves share the network's batches."""
        config, rules, generator = self.config, round.rules, round.generator
        league = None if self.league.is_self_play else self.league
        games = Games(round, config, league, self.begin_games)
        evaluator = Evaluator(self.network.eval(), rules)
        forest = Forest(rules, evaluator, TreeSettings(), int(generator.integers(1 << 62)))
        budget = config.simulations, config.candidates, config.value_scale
        turns = []
        for playing in filter(len, games.turns()):
            states = games.env.get_state(playing)
            decided = gumbel_search(forest, states, generator, *budget)
            turns.append((playing, states["plies"].copy(), decided))
            games.actions[playing] = decided.actions
        if not turns:  # random openings left the learner no move at all
            return self._search_games(round)

        rows, kept = [], config.return_lambda
        returns = margin(rules, games.step.final_scores).astype(np.float32)
        for playing, plies, decided in reversed(turns):
            returns[playing] = kept * returns[playing] + (1 - kept) * decided.values
            policy = decided.places.astype(np.int32), decided.policy.astype(np.float16)
            rows.append(Targets(playing.astype(np.int32), plies, returns[playing], *policy))
        columns = [np.concatenate(column) for column in zip(*rows, strict=True)]
        by_game = np.argsort(columns[0], kind="stable")
        longest = rules.num_colors * rules.hand_size
        actions = np.zeros((config.games, longest), np.int32)
        for game, row in enumerate(actions):
            history = games.env.game(game).history
            row[: len(history)] = history
        finished = Finished(actions, from_above(games.step.final_board), games.seats)
        return finished, Targets(*(column[by_game] for column in columns))

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """The divergence from the search's policy, and the value losses, as scalars.

        Args:
            batch: A minibatch of tensors: `returns`, `ownership`, and `places` and `searched`,
                each (positions, candidates). `places` has where the searched moves are among the
                legal ones and then -1, and `searched` has their probabilities.
            output: The network's, for `batch.positions`.
        """
        policy_loss = policy_divergence(
            output.log_probs, batch.positions.offsets, batch.places, batch.searched
        )
        return self._whole_loss(batch, output, policy_loss)

    def state(self) -> dict[str, Tensor]:
        """The pool of past copies, and the replay buffers, whose shapes vary."""
        tensors = super().state()
        for number, replay in enumerate(self._replays.values()):
            tensors |= prefixed(f"replay.{number}", replay.state())
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        """Take up again from the `tensors` that `state` gave, in the same shapes."""
        super().load_state(tensors)
        for number, replay in enumerate(self._replays.values()):
            replay.load_state(section(tensors, f"replay.{number}"))


def policy_divergence(
    log_probs: Tensor, offsets: NDArray[np.int64], places: Tensor, wanted: Tensor
) -> Tensor:
    """The mean KL divergence from the search's policy, with the unsearched moves as one outcome.

    Search says nothing about how those compare with each other, so no more needs storing.
    """
    picked = log_probs[to_device(offsets[:-1, None], places.device) + places.clamp(min=0)]
    others = (1 - (picked.exp() * (places >= 0)).sum(1, keepdim=True)).clamp(min=_TINY).log()
    wanted_others = 1 - wanted.sum(1, keepdim=True)
    wanted_others *= wanted_others > torch.finfo(torch.float16).eps  # less is only rounding
    wanted, got = torch.cat([wanted, wanted_others], 1), torch.cat([picked, others], 1)
    return (torch.xlogy(wanted, wanted) - wanted * got).sum(1).mean()


class Finished(NamedTuple):
    """One row for each game."""

    actions: NDArray[np.int32]
    """Its history, and then zeros."""
    owners: NDArray[np.int8]
    """The colour that shows on each cell at the end."""
    seats: NDArray[np.int64]
    """Places in `league.names` as it was when the game was played, and -1 for the learner."""


class Targets(NamedTuple):
    """One row for each position, in the order of their games."""

    games: NDArray[np.int32]
    """The row of `Finished`."""
    plies: NDArray[np.int16]
    returns: NDArray[np.float32]
    places: NDArray[np.int32]
    """Of the searched moves among the legal ones, and then -1."""
    policy: NDArray[np.float16]


class Replay:
    """The latest whole games that fit in so many positions, and always at least one.

    It keeps games as their moves, and rebuilds positions on demand.
    """

    def __init__(self, rules: Rules, capacity: int) -> None:
        self.rules, self.capacity = rules, capacity
        self._kept: tuple[Finished, Targets] | None = None

    def __len__(self) -> int:
        return 0 if self._kept is None else len(self._kept[1].games)

    def add(self, games: Finished, targets: Targets) -> None:
        if self._kept is not None:
            old_games, old_targets = self._kept
            targets = targets._replace(games=targets.games + np.int32(len(old_games.actions)))
            games = Finished(*_joined(old_games, games))
            targets = Targets(*_joined(old_targets, targets))
        excess = len(targets.games) - self.capacity
        first_game = min(targets.games[excess - 1] + 1, targets.games[-1]) if excess > 0 else 0
        first = np.searchsorted(targets.games, first_game)
        targets = targets._replace(games=targets.games - np.int32(first_game))
        self._kept = (
            Finished(*_rows(games, np.s_[first_game:])),
            Targets(*_rows(targets, np.s_[first:])),
        )

    def take(self, rows: NDArray[np.int64]) -> Batch:
        assert self._kept is not None
        games, targets = self._kept[0], Targets(*_rows(self._kept[1], rows))
        states, start = np.empty(len(rows), STATE), Game(self.rules).state
        _replay(tables_for(self.rules), start, games.actions[targets.games], targets.plies, states)
        positions = Positions.from_states(self.rules, states)
        return Batch(
            self.rules,
            positions,
            returns=targets.returns,
            ownership=owned(self.rules, games.owners[targets.games], positions.colors),
            players=states["player"].astype(np.int64),
            seats=games.seats[targets.games],
            places=targets.places,
            searched=targets.policy,
        )

    def state(self) -> dict[str, Tensor]:
        arrays = [entry for part in self._kept or () for entry in part._asdict().items()]
        return {name: torch.from_numpy(array.copy()) for name, array in arrays}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        def saved(names: tuple[str, ...]) -> list[Any]:
            return [tensors[name].numpy().copy() for name in names]

        if tensors:
            self._kept = Finished(*saved(Finished._fields)), Targets(*saved(Targets._fields))


@kernel
def _replay(tables: Any, start: Any, actions: Any, plies: Any, states: Any) -> None:
    moves = new_moves()
    for row in range(len(states)):
        copy_record(states[row], start[0])
        for ply in range(plies[row]):
            play(tables[0], states[row], actions[row, ply], moves)


def _joined(old: tuple[Any, ...], new: tuple[Any, ...]) -> list[Any]:
    return [np.concatenate(pair) for pair in zip(old, new, strict=True)]


def _rows(arrays: tuple[Any, ...], rows: Any) -> list[Any]:
    return [array[rows] for array in arrays]
