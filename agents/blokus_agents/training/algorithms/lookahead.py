"""Policy iteration by looking one move ahead, which takes most of the luck out of every target."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor

from blokus_agents.network import Model, Output, Positions
from blokus_agents.network.architecture.scores import array_margins
from blokus_agents.network.move_lists import best_moves
from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.algorithms.candidates import (
    Array,
    Candidates,
    Children,
    Floats,
    Nodes,
    shares_of,
    work_for,
)
from blokus_agents.training.algorithms.playouts import Advice, advise
from blokus_agents.training.batch import Batch, from_above, owned, win_chances
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.rounds import Round
from blokus_agents.training.selfplay import Games, Rows
from blokus_env import Rules
from blokus_env.engine import NOBODY, STATE, copy_record, kernel, new_moves, play, tables_for
from blokus_env.envs.rewards import margin

_BYTES = np.dtype((np.void, STATE.itemsize))  # as such, states are not copied field by field
_LOGIT_STEPS = -6, 4  # so that one wild value cannot take over a position's target
_FLATTENINGS, _ENTROPY_GAIN = (0.005, 1.0), 0.1


class _Ply(NamedTuple):
    """One move of the learner in some games. Players and colours are in the game's own order."""

    games: Rows
    players: Rows
    positions: Positions
    policy: Array
    values: Floats
    """(2, games, players): the candidates' mean, and those after the move that was played."""
    ownership: Array
    """(2, games, rows, columns, colours): the same for who ends up with each cell."""


class Lookahead(Algorithm):
    """The network values a few of its own moves in each position, and learns to prefer the best.

    `config`, `network` and `ranks` are as for `Algorithm`.
    """

    class Config(Algorithm.Config):
        """Its own settings, beside those of every algorithm."""

        reward: Literal["margin"] = "margin"
        """Moves are compared by their final margins, so there is no other."""
        candidates: int = Field(4, ge=2, le=48)
        """The moves that are sampled and valued in each position."""
        value_scale: float = Field(1.0, gt=0, le=10)
        """What a point of margin adds to a move's logit."""
        win_bonus: float = Field(0.0, ge=0)
        """What winning is worth when candidates are compared, in points on top of the margin."""
        return_lambda: float = Field(0.8, ge=0, le=1)
        """How much of what the rest of the game showed goes into the value targets."""
        entropy_target: float = Field(1.5, gt=0)
        """The policy's target is flattened as far as it takes to keep this many nats."""
        flattening: float = Field(0.02, ge=_FLATTENINGS[0], le=_FLATTENINGS[1])
        """The policy target's initial temperature offset. It adapts by a few percent a round."""
        endgame_playouts: int = Field(0, ge=0, le=1_000_000)
        """If set, so many of search's playouts judge each move of an endgame on a flat board."""
        endgame_from: int | None = Field(None, ge=1)
        """The pieces that the colour to move must have placed for that. By default it is half."""

        @model_validator(mode="after")
        def _has_endgames(self) -> Self:
            if self.endgame_playouts and (rules := self.all_rules()[0]).geometry.stacked:
                raise ValueError(f"endgame_playouts needs a flat board, and {rules} has none")
            return self

        def unused(self, device_type: str) -> dict[str, str]:
            """By key, why a setting could have no effect beside the others."""
            unused, pieces = super().unused(device_type), self.all_rules()[0].hand_size
            if not self.endgame_playouts:
                unused["endgame_from"] = "needs endgame_playouts"
            elif (self.endgame_from or 0) >= pieces:
                unused["endgame_from"] = f"must be below a colour's {pieces} pieces"
            return unused

    config: Config

    def __init__(self, config: Config, network: Model, ranks: Ranks) -> None:
        super().__init__(config, network, ranks)
        self._flattening = config.flattening
        self._work = work_for(network, may_stay=bool(config.bfloat16))
        self._work.require_room(network.rules, config.games)

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play this `round`'s games, and learn from each of their positions once."""
        rollout = self._play_ahead(round)
        parts = map(rollout.take, self.shuffled(round, rollout.size))
        metrics = self.update(round, (self._minibatch(round, part) for part in parts))
        metrics["flattening"] = self._flattening
        wanted = self._flattening * np.exp(
            _ENTROPY_GAIN * self._entropy_shortfall(metrics, rollout)
        )
        self._flattening = float(np.clip(wanted, *_FLATTENINGS))
        return rollout.size, metrics

    def _minibatch(self, round: Round, part: Batch) -> Batch:
        """A `loss` of the user's own is promised positions that are arrays."""
        batch = self._augmented(round, part)
        if type(self).loss is not Lookahead.loss:
            lists = (torch.as_tensor(field).cpu().numpy() for field in batch.positions)
            batch.positions = Positions._make(lists)
        return batch

    def _play_ahead(self, round: Round) -> Batch:
        self.network.eval()
        work, groups, plies = self._work, list[Games](), list[_Ply]()
        for games, own in work.at_once(self._groups(round)):
            first = sum(len(group.seats) for group in groups)
            plies += [ply._replace(games=first + ply.games) for ply in own]
            groups.append(games)
        if not plies:  # random openings left the learner no move at all
            return self._play_ahead(round)

        rules, kept = round.rules, self.config.return_lambda
        boards = from_above(np.concatenate([games.step.final_board for games in groups]))
        scores = np.concatenate([games.step.final_scores for games in groups])
        finals = margin(rules, scores).astype(np.float32)
        owners = work.put(owned(rules, boards, np.zeros(len(boards), np.int64)))
        returns = _q_returns(finals, [(ply.games, ply.values) for ply in plies], kept)
        cells = [(work.put(ply.games), ply.ownership) for ply in plies]
        positions = type(plies[0].positions).join([ply.positions for ply in plies])
        ownership = work.rolled(_q_returns(owners, cells, kept, work.joined), positions.colors)
        policy = work.joined([ply.policy for ply in plies])
        rollout = Batch(rules, positions, policy=policy, returns=returns, ownership=ownership)
        rollout.games = np.concatenate([ply.games for ply in plies])
        rollout.players = np.concatenate([ply.players for ply in plies])
        rollout.seats = np.concatenate([games.seats for games in groups])[rollout.games]
        return rollout

    def _groups(self, round: Round) -> list[Callable[[], tuple[Games, list[_Ply]]]]:
        """Jobs that play the round's games between them. Opponents cannot serve two at once."""
        count, actors = self.config.games, self._work.actors
        if not self.league.is_self_play or not 1 < actors <= count:
            return [partial(self._play_group, round, count)]
        return [
            partial(self._play_group, round._replace(generator=generator), (count + k) // actors)
            for k, generator in enumerate(round.generator.spawn(actors))
        ]

    def _play_group(self, round: Round, count: int) -> tuple[Games, list[_Ply]]:
        league = None if self.league.is_self_play else self.league
        config = self.config.model_copy(update={"games": count})
        games = Games(round, config, league, self.begin_games, self._work.threads)
        plies, nodes = [], None
        for turn in filter(len, games.turns()):
            states = games.env.get_state(turn)
            if nodes is None or nodes.states.tobytes() != states.tobytes():  # an opponent has moved
                nodes = self._work.value(round.rules, states).after
            advice = self._advice(round, games, turn, nodes)
            ply, games.actions[turn], nodes = self._look(round, turn, nodes, advice)
            plies.append(ply)
        return games, plies

    def _advice(self, round: Round, games: Games, turn: Rows, nodes: Nodes) -> dict[int, Advice]:
        """By row, for the positions that are far enough into the endgame and leave a choice."""
        if not self.config.endgame_playouts:
            return {}
        placed = nodes.states["placed"][np.arange(len(turn)), nodes.states["color"]]
        first = self.config.endgame_from or (round.rules.hand_size + 1) // 2
        due = (placed >= first) & (np.diff(nodes.positions.offsets) > 1)
        boards = [games.env.game(game) for game in turn[due].tolist()]
        found = advise(self.network, boards, self.config.endgame_playouts, round.generator)
        return {row: own for row, own in zip(due.nonzero()[0].tolist(), found, strict=True) if own}

    def _look(
        self, round: Round, games: Rows, nodes: Nodes, advice: dict[int, Advice]
    ) -> tuple[_Ply, NDArray[Any], Nodes]:
        """Choose a move in each game. Returns the targets, the actions and the next positions."""
        tried = self._work.draw(nodes, self.config.candidates, round.generator)
        tried = _as_advised(tried, nodes.positions, advice)
        children, values = self._value_candidates(round.rules, nodes, tried)
        for row, own in advice.items():
            values[tried.starts[row]] = own.values
        movers = nodes.states["player"].astype(np.int64)
        worth = values
        if self.config.win_bonus:
            over = children.after.states["color"] == NOBODY
            chances = win_chances(round.rules, values, children.to_come, over)
            worth = (values + self.config.win_bonus * chances).astype(np.float32)
        gains = self.config.value_scale * worth[np.arange(len(values)), movers[tried.rows]]
        played = best_moves(tried.ranking + gains, tried.starts)
        shares = shares_of(tried.log_probs + gains, tried.starts)
        mean = np.add.reduceat(shares[:, None] * values, tried.starts[:-1])
        policy = self._improved_policy(nodes, tried, gains, advice)
        ownership = self._work.owners(round.rules, children, tried.rows, shares, played)
        ply = _Ply(
            games, movers, nodes.positions, policy, np.stack([mean, values[played]]), ownership
        )
        return ply, tried.actions[played], _still_going(children.after, played)

    def _value_candidates(
        self, rules: Rules, nodes: Nodes, tried: Candidates
    ) -> tuple[Children, Floats]:
        """Play them, and ask the network about the results. The values are by player."""
        states = np.empty(len(tried.rows), STATE)
        _advance(tables_for(rules), nodes.states, tried.rows, tried.actions, states)
        children = self._work.value(rules, states)
        children.to_come[states["color"] == NOBODY] = 0
        return children, array_margins(rules, children.after.positions, children.to_come)

    def _improved_policy(
        self, nodes: Nodes, tried: Candidates, gains: Floats, advice: dict[int, Advice]
    ) -> Array:
        """A candidate's logit moves by how far it beats the candidates' mean under the policy.

        Where there is advice, every legal move's logit does.
        """
        chances = shares_of(tried.log_probs, tried.starts)
        usual = np.add.reduceat(chances * gains, tried.starts[:-1])
        alone = ~np.isin(tried.rows, list(advice))
        advised = nodes.positions.offsets[list(advice)]
        moves, steps = [tried.moves[alone]], [(gains - usual[tried.rows])[alone]]
        for first, own in zip(advised, advice.values(), strict=True):
            moves.append(first + np.arange(len(own.gains)))
            steps.append(self.config.value_scale * own.gains)
        limited = np.clip(np.concatenate(steps), *_LOGIT_STEPS)
        return self._work.policy(nodes, np.concatenate(moves), limited, 1 + self._flattening)

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """The divergence from the improved policy, and the value losses, as scalars.

        Args:
            batch: A minibatch of tensors: `returns`, `ownership`, and `policy`, (moves,), with the
                improved policy's log-probabilities.
            output: The network's, for `batch.positions`.
        """
        policy_loss = batch.policy.exp() @ (batch.policy - output.log_probs) / batch.size
        return self._whole_loss(batch, output, policy_loss)

    def state(self) -> dict[str, Tensor]:
        """The pool of past copies, and how far the policy's target is flattened, as a scalar."""
        return super().state() | {"flattening": torch.tensor(self._flattening, dtype=torch.float64)}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        """Take up again from the `tensors` that `state` gave, in the same shapes."""
        super().load_state(tensors)
        self._flattening = float(tensors["flattening"])


def _as_advised(tried: Candidates, positions: Positions, advice: dict[int, Advice]) -> Candidates:
    """With a position's advised move as its only candidate."""
    if not advice:
        return tried
    kept = ~np.isin(tried.rows, list(advice))
    kept[tried.starts[:-1]] = True
    rows, moves, actions = tried.rows[kept], tried.moves[kept], tried.actions[kept]
    starts = np.searchsorted(rows, np.arange(positions.size + 1))
    for row, own in advice.items():
        moves[starts[row]], actions[starts[row]] = positions.offsets[row] + own.best, own.action
    return Candidates(moves, rows, starts, actions, tried.log_probs[kept], tried.ranking[kept])


def _still_going(after: Nodes, played: Rows) -> Nodes:
    going = played[after.states["color"][played] != NOBODY]
    states = after.states.view(_BYTES)[going].view(STATE)
    log_probs = after.log_probs[after.positions.moves_of(going)[0]]
    return Nodes(states, after.positions.take(going), log_probs)


def _q_returns(
    finals: Array,
    plies: list[tuple[Array, Array]],
    kept: float,
    joined: Callable[[list[Array]], Array] = np.concatenate,
) -> Array:
    """For each row, the candidates' mean plus a share of the surprise after the move played.

    So whether a good or a bad move happened to be drawn, here or later, adds no noise.
    """
    targets = []
    for games, (mean, played) in reversed(plies):
        finals[games] = mean + kept * (finals[games] - played)
        targets.append(finals[games])
    return joined(targets[::-1])


@kernel
def _advance(tables: Any, states: Any, rows: Any, actions: Any, children: Any) -> None:
    moves = new_moves()
    for child, row in enumerate(rows):
        copy_record(children[child], states[row])
        play(tables[0], children[child], actions[child], moves)
