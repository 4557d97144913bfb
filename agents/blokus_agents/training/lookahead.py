"""Policy iteration by looking one move ahead, which takes most of the luck out of every target."""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from blokus_agents.network import Model, Output, Positions
from blokus_agents.network.evaluator import infer, values_of
from blokus_agents.network.positions import best_moves, log_softmax
from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.batch import Batch, from_above, owned
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.trainer import Round
from blokus_agents.training.selfplay import Games, Rows
from blokus_env import Rules
from blokus_env.engine import NOBODY, kernel, new_moves, play, tables_for
from blokus_env.envs.rewards import margin

Floats = NDArray[np.float32]
_LOGIT_STEPS = -6, 4  # so that one wild value cannot take over a position's target
_FIRST_FLATTENING, _FLATTENINGS, _ENTROPY_GAIN = 0.02, (0.005, 1.0), 0.1


class _Seen(NamedTuple):
    """Some states, and the network's policy for them."""

    states: NDArray[np.void]
    positions: Positions
    log_probs: Floats


class _Candidates(NamedTuple):
    """The moves that are valued in some positions, with a row for each."""

    moves: Rows
    """Their places in the flat list of legal moves."""
    rows: Rows
    """Their positions."""
    starts: Rows
    """Where each position's candidates begin, and the last one's end."""
    after: _Seen
    over: NDArray[np.bool_]
    values: Floats
    by_cell: list[Floats]
    """The network's `ownership` and `open_cells`, if it has them."""


class _Ply(NamedTuple):
    """One move of the learner in some games. Players and colours are in the game's own order."""

    games: Rows
    players: Rows
    positions: Positions
    policy: Floats
    values: Floats
    """(2, games, players): the candidates' mean, and those after the move that was played."""
    ownership: Floats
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
        return_lambda: float = Field(0.8, ge=0, le=1)
        """How much of what the rest of the game showed goes into the value targets."""
        entropy_target: float = Field(1.5, gt=0)
        """The policy's target is flattened as far as it takes to keep this many nats."""

    config: Config

    def __init__(self, config: Config, network: Model, ranks: Ranks) -> None:
        super().__init__(config, network, ranks)
        self._flattening = _FIRST_FLATTENING

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play this `round`'s games, and learn from each of their positions once."""
        rollout = self._play_ahead(round)
        parts = map(rollout.take, self.shuffled(round, rollout.size))
        metrics = self.update(round, (self._augmented(round, part) for part in parts))
        metrics["flattening"] = self._flattening
        wanted = self._flattening * np.exp(
            _ENTROPY_GAIN * self._entropy_shortfall(metrics, rollout)
        )
        self._flattening = float(np.clip(wanted, *_FLATTENINGS))
        return rollout.size, metrics

    def _play_ahead(self, round: Round) -> Batch:
        rules, network = round.rules, self.network.eval()
        league = None if self.league.is_self_play else self.league
        games = Games(round, self.config, league, self.begin_games)
        plies, seen = [], None
        for turn in filter(len, games.turns()):
            states = games.env.get_state(turn)
            if seen is None or seen.states.tobytes() != states.tobytes():  # an opponent has moved
                positions = Positions.from_states(rules, states)
                seen = _Seen(states, positions, infer(network, positions)[0])
            ply, games.actions[turn], seen = self._look(round, turn, seen)
            plies.append(ply)
        if not plies:  # random openings left the learner no move at all
            return self._play_ahead(round)

        boards, kept = from_above(games.step.final_board), self.config.return_lambda
        finals = margin(rules, games.step.final_scores).astype(np.float32)
        owners = owned(rules, boards, np.zeros(len(boards), np.int64))
        returns = _q_returns(finals, [(ply.games, ply.values) for ply in plies], kept)
        ownership = _q_returns(owners, [(ply.games, ply.ownership) for ply in plies], kept)
        positions = Positions.join([ply.positions for ply in plies])
        for color in range(1, rules.num_colors):
            shown = positions.colors == color
            ownership[shown] = np.roll(ownership[shown], -color, 3)
        policy = np.concatenate([ply.policy for ply in plies])
        rollout = Batch(rules, positions, policy=policy, returns=returns, ownership=ownership)
        rollout.games = np.concatenate([ply.games for ply in plies])
        rollout.players = np.concatenate([ply.players for ply in plies])
        rollout.seats = games.seats[rollout.games]
        return rollout

    def _look(self, round: Round, games: Rows, seen: _Seen) -> tuple[_Ply, NDArray[Any], _Seen]:
        """What to learn of some games, their actions, and what is seen after those."""
        ranking = seen.log_probs + round.generator.gumbel(size=len(seen.log_probs))
        tried = self._value_candidates(round.rules, seen, ranking)
        movers = seen.states["player"].astype(np.int64)
        gains = (
            self.config.value_scale * tried.values[np.arange(len(tried.rows)), movers[tried.rows]]
        )
        played = best_moves(ranking[tried.moves] + gains, tried.starts)
        shares = np.exp(_normalized(seen.log_probs[tried.moves] + gains, tried.starts))
        mean = np.add.reduceat(shares[:, None] * tried.values, tried.starts[:-1])
        policy = self._improved_policy(seen, tried, gains)
        ownership = _ownership(round.rules, tried, shares, played)
        values = np.stack([mean, tried.values[played]])
        ply = _Ply(games, movers, seen.positions, policy, values, ownership)

        (states, after, log_probs), going = tried.after, played[~tried.over[played]]
        then = _Seen(states[going], after.take(going), log_probs[after.moves_of(going)[0]])
        return ply, seen.positions.legal[tried.moves[played]], then

    def _value_candidates(self, rules: Rules, seen: _Seen, ranking: NDArray[Any]) -> _Candidates:
        """Play each position's best moves by `ranking`, and ask the network about the results."""
        offsets = seen.positions.offsets
        starts = np.r_[0, np.minimum(np.diff(offsets), self.config.candidates).cumsum()]
        rows = np.repeat(np.arange(len(seen.states)), np.diff(starts))
        moves, children = np.empty_like(rows), seen.states[rows]
        _highest(ranking.copy(), offsets, starts, moves)
        _advance(tables_for(rules), children, seen.positions.legal[moves])

        positions, over = Positions.from_states(rules, children), children["color"] == NOBODY
        log_probs, to_come, *by_cell = infer(self.network, positions, cells=True)
        to_come[over] = 0
        after, values = _Seen(children, positions, log_probs), values_of(rules, positions, to_come)
        return _Candidates(moves, rows, starts, after, over, values, by_cell)

    def _improved_policy(self, seen: _Seen, tried: _Candidates, gains: Floats) -> Floats:
        """A candidate's logit moves by how far it beats the candidates' mean under the policy."""
        chances = np.exp(_normalized(seen.log_probs[tried.moves], tried.starts))
        usual = np.add.reduceat(chances * gains, tried.starts[:-1])
        logits = seen.log_probs.copy()
        logits[tried.moves] += np.clip(gains - usual[tried.rows], *_LOGIT_STEPS)
        return _normalized(logits / (1 + self._flattening), seen.positions.offsets)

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


def _normalized(logits: Floats, offsets: Rows) -> Floats:
    return log_softmax(torch.from_numpy(logits), offsets).numpy()


def _ownership(rules: Rules, tried: _Candidates, shares: Floats, played: Rows) -> Floats:
    """See `_Ply.ownership`."""
    after = tried.after.positions
    ownership = np.zeros(
        (2, len(played), *after.observations.shape[1:3], rules.num_colors), np.float32
    )
    if tried.by_cell:
        chances, open_cells = torch.from_numpy(tried.by_cell[0]).sigmoid().numpy(), tried.by_cell[1]
        open_cells[tried.over] = 0
        cells = after.observations, rules.geometry.levels, after.colors, chances, open_cells
        _add_owners(*cells, tried.rows, shares, played, ownership)
    return ownership


def _q_returns(finals: Floats, plies: list[tuple[Rows, Floats]], kept: float) -> Floats:
    """For each row, the candidates' mean plus a share of the surprise after the move played.

    So whether a good or a bad move happened to be drawn, here or later, adds no noise.
    """
    targets = []
    for games, (mean, played) in reversed(plies):
        finals[games] = mean + kept * (finals[games] - played)
        targets.append(finals[games])
    return np.concatenate(targets[::-1])


@kernel
def _highest(ranking: Any, offsets: Any, starts: Any, moves: Any) -> None:
    """Fill each position's part of `moves` with its best by `ranking`, which is used up."""
    for row in range(len(offsets) - 1):
        for place in range(starts[row], starts[row + 1]):
            best = offsets[row]
            for move in range(offsets[row], offsets[row + 1]):
                if ranking[move] > ranking[best]:
                    best = move
            moves[place], ranking[best] = best, -np.inf


@kernel
def _advance(tables: Any, states: Any, actions: Any) -> None:
    moves = new_moves()
    for row in range(len(states)):
        play(tables[0], states[row], actions[row], moves)


@kernel
def _add_owners(
    observations: Any,
    levels: int,
    first: Any,
    chances: Any,
    open_cells: Any,
    rows: Any,
    shares: Any,
    played: Any,
    ownership: Any,
) -> None:
    """Add each candidate to a `_Ply.ownership`. Where a colour cannot play, the board decides."""
    colors = chances.shape[3]
    for child, row in enumerate(rows):
        for y in range(chances.shape[1]):
            for x in range(chances.shape[2]):
                on_top = -1
                for level in range(levels):
                    for shown in range(colors):
                        if observations[child, y, x, 3 * shown * levels + level]:
                            on_top = shown
                for shown in range(colors):
                    at, color = (child, y, x, shown), (first[child] + shown) % colors
                    chance = chances[at] if open_cells[at] else np.float32(shown == on_top)
                    ownership[0, row, y, x, color] += shares[child] * chance
                    if child == played[row]:
                        ownership[1, row, y, x, color] = chance
