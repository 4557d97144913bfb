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
from blokus_agents.training.batch import Batch, from_above, owned, value_losses
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.trainer import Round
from blokus_agents.training.selfplay import Games, Rows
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
        config, rollout = self.config, self._play_ahead(round)

        def minibatch(rows: Rows) -> Batch:
            batch = rollout.take(rows)
            batch = batch.turned(round.any_symmetry()) if config.symmetry else batch
            return batch.to(self.network.device)

        metrics = self.update(round, map(minibatch, self.shuffled(round, rollout.size)))
        metrics["flattening"] = self._flattening
        entropy = metrics.get("entropy", -np.exp(rollout.policy) @ rollout.policy / rollout.size)
        shortfall = config.entropy_target - np.mean(self.ranks.gather(float(entropy)))
        wanted = self._flattening * np.exp(_ENTROPY_GAIN * shortfall)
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
        config, rules, (states, positions, log_probs) = self.config, round.rules, seen
        ranking = log_probs + round.generator.gumbel(size=len(log_probs))
        starts = np.r_[0, np.minimum(np.diff(positions.offsets), config.candidates).cumsum()]
        rows = np.repeat(np.arange(len(games)), np.diff(starts))
        moves, children = np.empty_like(rows), states[rows]
        _highest(ranking.copy(), positions.offsets, starts, moves)
        _advance(tables_for(rules), children, positions.legal[moves])

        after, over = Positions.from_states(rules, children), children["color"] == NOBODY
        next_log_probs, to_come, *by_cell = infer(self.network, after, cells=True)
        to_come[over] = 0
        values = values_of(rules, after, to_come)
        gains = config.value_scale * values[np.arange(len(rows)), states["player"][rows]]
        played = best_moves(ranking[moves] + gains, starts)
        shares = np.exp(_normalized(log_probs[moves] + gains, starts))
        mean = np.add.reduceat(shares[:, None] * values, starts[:-1])

        usual = np.add.reduceat(np.exp(_normalized(log_probs[moves], starts)) * gains, starts[:-1])
        logits = log_probs.copy()
        logits[moves] += np.clip(gains - usual[rows], *_LOGIT_STEPS)
        policy = _normalized(logits / (1 + self._flattening), positions.offsets)

        shape = (2, len(games), *after.observations.shape[1:3], rules.num_colors)
        ownership = np.zeros(shape, np.float32)
        if by_cell:
            chances, open_cells = torch.from_numpy(by_cell[0]).sigmoid().numpy(), by_cell[1]
            open_cells[over] = 0
            cells = after.observations, rules.geometry.levels, after.colors, chances, open_cells
            _add_owners(*cells, rows, shares, played, ownership)

        going = played[~over[played]]
        then = _Seen(children[going], after.take(going), next_log_probs[after.moves_of(going)[0]])
        players = states["player"].astype(np.int64)
        ply = _Ply(games, players, positions, policy, np.stack([mean, values[played]]), ownership)
        return ply, positions.legal[moves[played]], then

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """The divergence from the improved policy, and the value losses, as scalars.

        Args:
            batch: A minibatch of tensors: `returns`, `ownership`, and `policy`, (moves,), with the
                improved policy's log-probabilities.
            output: The network's, for `batch.positions`.
        """
        policy_loss = batch.policy.exp() @ (batch.policy - output.log_probs) / batch.size
        value_loss, ownership_loss = value_losses(batch, output)
        loss = (
            policy_loss
            + self.config.value_weight * value_loss
            + self.config.ownership_weight * ownership_loss
        )
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "ownership_loss": ownership_loss,
            "entropy": -(output.log_probs.exp() @ output.log_probs) / batch.size,
        }

    def state(self) -> dict[str, Tensor]:
        """The pool of past copies, and how far the policy's target is flattened, as a scalar."""
        return super().state() | {"flattening": torch.tensor(self._flattening, dtype=torch.float64)}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        """Take up again from the `tensors` that `state` gave, in the same shapes."""
        super().load_state(tensors)
        self._flattening = float(tensors["flattening"])


def _normalized(logits: Floats, offsets: Rows) -> Floats:
    return log_softmax(torch.from_numpy(logits), offsets).numpy()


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
