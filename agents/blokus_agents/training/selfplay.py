"""Plays a round's games, against whichever opponents, and records the learner's moves."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PlainValidator, model_validator
from torch import Tensor

from blokus_agents import factories
from blokus_agents.arena.entrants import EntrantSupply
from blokus_agents.network import Model, Output, Positions, margins
from blokus_agents.network.model import WIN_POINTS
from blokus_agents.network.positions import sample_moves
from blokus_agents.network.settings import code_or
from blokus_agents.training.batch import Batch, from_above, owned
from blokus_agents.training.loop.config import Config, spec_names
from blokus_agents.training.loop.evaluation import admitted, positions_of
from blokus_agents.training.loop.trainer import Round, prefixed, section
from blokus_env import BatchEnv, IllegalMoveError
from blokus_env.agent import Seat, act_batch
from blokus_env.engine import kernel
from blokus_env.envs.rewards import margin, outcome
from blokus_env.rules import Symmetry

SELF, PAST = "self", "past"
Rows = NDArray[np.int64]
Policy = Callable[[Batch, Output], tuple[Tensor, Tensor]]
Opening = Callable[[Round, BatchEnv], None]


def _weights(given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise ValueError("give each opponent a weight, as in {self: 3, heuristic: 1}")
    weights = dict(zip(spec_names(list(given)), given.values(), strict=True))
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, int | float | np.number):
            raise ValueError(f"the weight of {name} must be a number, not {weight!r:.50}")
        if not 0 < weight < 1e30:
            raise ValueError(f"the weight of {name} must be finite and above zero, not {weight}")
    return {name: float(weight) for name, weight in weights.items()}


class PlayConfig(Config):
    """The settings of an algorithm that plays games."""

    games: int = Field(32, ge=1, le=100_000)
    """Whole games in each round, on each rank."""
    opening_moves: int = Field(0, ge=0, le=10_000)
    """Each game starts with up to this many random moves, which are not learned from."""
    reward: Annotated[str, code_or("margin", "outcome")] = "margin"
    """The final margin, the outcome with a win worth ten points, or a function of your own."""
    opponents: Annotated[dict[str, float], PlainValidator(_weights)] = Field(default={})
    """Weights by spec, with `self` and `past` for the network and its past copies."""
    pool_share: float = Field(0.0, ge=0, le=1)
    """Short for `opponents` with this share of `past` and the rest `self`."""
    pool_size: int = Field(8, ge=1)
    """How many of the latest copies are kept."""
    pool_every: int = Field(25, ge=1)
    """Rounds between copies."""

    @model_validator(mode="after")
    def _opponents_given_once(self) -> Self:
        if self.opponents and self.pool_share:
            raise ValueError("give opponents or pool_share, not both: `past` is the pool")
        return self


class League:
    """The learner's opponents. Each game draws one, which plays every side but the learner's.

    Attributes:
        weights: By name. An algorithm may change them between rounds.
        pool: The past copies of the network, oldest first.
    """

    def __init__(self, config: PlayConfig, network: Model) -> None:
        self._config, self._network = config, network
        self.weights = dict(config.opponents)
        if not self.weights:
            shares = {PAST: config.pool_share, SELF: 1 - config.pool_share}
            self.weights = {name: share for name, share in shares.items() if share}
        self.pool: list[Model] = []
        self._pooled_in: int | None = None
        self.supplies: dict[str, EntrantSupply] = {}
        with contextlib.ExitStack() as stack:
            for name in self.weights:
                if name not in (SELF, PAST):
                    supply = admitted("opponents", name, config.all_rules(), network.device)
                    self.supplies[name] = stack.enter_context(contextlib.closing(supply))
            self.close = stack.pop_all().close

    def past(self, round: Round) -> Model | None:
        """One of the past copies, after adding to them if that is due."""
        due = round.number % self._config.pool_every == 0 or not self.pool
        if PAST in self.weights and due and self._pooled_in != round.number:
            self.pool = [*self.pool, self._copy()][-self._config.pool_size :]
            self._pooled_in = round.number
        return self.pool[round.generator.integers(len(self.pool))] if self.pool else None

    def _copy(self) -> Model:
        return copy.deepcopy(self._network).eval().requires_grad_(False)

    def state(self) -> dict[str, Tensor]:
        tensors = {"pool_size": torch.tensor(len(self.pool))}
        for number, past in enumerate(self.pool):
            tensors |= prefixed(f"pool.{number}", past.state_dict())
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        self.pool = [self._copy() for _ in range(int(tensors.get("pool_size", 0)))]
        for number, past in enumerate(self.pool):
            past.load_state_dict(section(tensors, f"pool.{number}"))


class Games:
    """A round's games, played in step. Without a league, the learner plays every side.

    Attributes:
        step: The latest, which in the end has the final scores.
        actions: For the next step. The learner fills in its own.
        opponents: For each game, the place of its opponent in `league.weights`.
    """

    def __init__(
        self, round: Round, config: PlayConfig, league: League | None, begin: Opening
    ) -> None:
        self._round, self._config, self._league = round, config, league
        generator, count, seating = round.generator, config.games, round.rules.seating
        self._past = league.past(round) if league else None
        own = config.reward.startswith(factories.PREFIX)
        reward = factories.find(config.reward) if own else config.reward
        seed = int(generator.integers(1 << 62))
        self.env = env = BatchEnv(count, round.rules, seed=seed, autoreset=False, reward=reward)
        env.reset()
        begin(round, env)
        self.step = env.reset(where=np.zeros(count, np.bool_))  # only looks
        if self.step.terminated.any():
            self.step = env.reset(where=self.step.terminated)

        self._sides = np.array(seating.player_sides)
        self._names = list(league.weights) if league else [SELF]
        self._own_side = self.opponents = self.actions = np.zeros(count, np.int64)
        if league:
            self._own_side = generator.integers(seating.num_sides, size=count)
            bounds = np.cumsum(list(league.weights.values()))
            self.opponents = np.searchsorted(bounds / bounds[-1], generator.random(count), "right")

    def turns(self) -> Iterator[Rows]:
        """Before each step, the games in which the learner is to move, which may be none."""
        selves = np.array([name == SELF for name in self._names])[self.opponents]
        with contextlib.ExitStack() as stack:
            seats = self._seat_agents(stack)
            while not self.step.terminated.all():
                going = ~self.step.terminated
                learners = selves | (self._sides[self.step.player] == self._own_side)
                self.actions = np.zeros(len(going), np.int64)
                yield np.flatnonzero(going & learners)
                for number, name in enumerate(self._names):
                    if len(games := np.flatnonzero(going & ~learners & (self.opponents == number))):
                        self._move_opponent(name, games, seats)
                self.step = self.env.step(self.actions)

    def observe(self, games: Rows) -> tuple[Batch, Symmetry]:
        """Some of the games as a network is to see them, and how they were turned for that."""
        rules, everyone = self._round.rules, positions_of(self.env, self.step)
        positions = everyone if len(games) == everyone.size else everyone.take(games)
        # Turned here, since in the update PPO's clip would take a turn for a change of policy.
        symmetry = self._round.any_symmetry() if self._config.symmetry else rules.symmetries[0]
        seen = Batch(rules, positions.turned(symmetry), players=self.step.player[games])
        return seen, symmetry

    def sample(self, games: Rows, positions: Positions, log_probs: NDArray[np.float32]) -> Rows:
        """Set the actions of some games from a policy. Returns their places among the legal."""
        choices = sample_moves(log_probs, positions.offsets, self._round.generator)
        choices -= positions.offsets[:-1]
        self.actions[games] = self.step.legal_actions[self.step.legal_offsets[games] + choices]
        return choices

    def _seat_agents(self, stack: contextlib.ExitStack) -> dict[tuple[int, int], Seat]:
        """By game and player. An agent that takes batches has one seat for all."""
        seats: dict[tuple[int, int], Seat] = {}
        shared: dict[str, Seat] = {}
        for game, name in enumerate(self._names[number] for number in self.opponents):
            if not self._league or (supply := self._league.supplies.get(name)) is None:
                continue
            for player in np.flatnonzero(self._sides != self._own_side[game]).tolist():
                if (seat := shared.get(name)) is None:
                    seat = Seat(supply, int(self._round.generator.integers(1 << 31)))
                    stack.callback(self._unseat, seat, game)
                    seat.begin(player)
                if supply.takes_batches:
                    shared[name] = seat
                seats[game, player] = seat
        return seats

    def _unseat(self, seat: Seat, game: int) -> None:
        seat.leave(self.env.game(game))

    def _move_opponent(self, name: str, games: Rows, seats: dict[tuple[int, int], Seat]) -> None:
        if name == PAST and self._past is not None:
            positions = self.observe(games)[0].positions
            with torch.inference_mode():
                self.sample(games, positions, self._past(positions).log_probs.cpu().numpy())
            return
        boards = [self.env.game(game) for game in games.tolist()]
        own = [seats[game, self.step.player[game]] for game in games]
        if all(seat is own[0] for seat in own) and len(own) > 1:
            actions = act_batch(own[0].agent, [board.copy() for board in boards])
        else:
            actions = [seat.act(board) for seat, board in zip(own, boards, strict=True)]
        if len(actions) != len(boards):
            raise ValueError(f"opponents: {name} gave {len(actions)} actions for {len(own)} games")
        for board, action in zip(boards, actions, strict=True):
            try:
                board.play(action)
            except IllegalMoveError as error:
                raise ValueError(f"opponents: {name} made an illegal move: {error}") from None
        self.actions[games] = actions


class _Ply(NamedTuple):
    """One move of the learner in some games, as the network saw them."""

    batch: Batch
    symmetry: Symmetry
    open_cells: NDArray[np.float32] | None


def roll_out(
    network: Model,
    round: Round,
    config: PlayConfig,
    league: League,
    begin: Opening,
    policy: Policy | None,
    ownership_lambda: float,
) -> Batch:
    """See `Algorithm.play`."""
    rules, games = round.rules, Games(round, config, league, begin)
    plies, paid, rows = [], [], 0
    latest = np.full(config.games, -1)  # each game's last row so far
    for turn in games.turns():
        paid.append((latest.copy(), games.step.rewards))
        if len(turn):
            plies.append(_move(network, games, turn, policy))
            latest[turn], rows = rows + np.arange(len(turn)), rows + len(turn)
    if not plies:  # random openings left the learner no move at all
        return roll_out(network, round, config, league, begin, policy, ownership_lambda)

    final = games.step
    _ownership_targets(plies, from_above(final.final_board), ownership_lambda)
    names = ("games", "players", "choices", "policy", "values", "to_come", "ownership")
    columns = {name: np.concatenate([getattr(p.batch, name) for p in plies]) for name in names}
    rollout = Batch(rules, Positions.join([ply.batch.positions for ply in plies]), **columns)
    rollout.opponents = games.opponents[rollout.games]
    rollout.final_scores = final.final_scores[rollout.games]

    ends = margin(rules, final.final_scores)
    if config.reward == "outcome":
        ends = WIN_POINTS * outcome(rules, final.final_scores)
    rollout.rewards = rollout.final_rewards = np.zeros_like(rollout.values)
    rollout.final_rewards[latest[latest >= 0]] = ends[latest >= 0]
    if config.reward.startswith(factories.PREFIX):
        rollout.rewards = np.zeros_like(rollout.values)
        for earned_by, rewards in [*paid, (latest, final.rewards)]:
            rollout.rewards[earned_by[earned_by >= 0]] += rewards[earned_by >= 0]
    return rollout


@torch.inference_mode()
def _move(network: Model, games: Games, turn: Rows, policy: Policy | None) -> _Ply:
    batch, symmetry = games.observe(turn)
    output = network(batch.positions)
    if policy is None:
        chosen = output.log_probs, margins(batch.rules, batch.positions, output.to_come)
    else:
        chosen = policy(batch.to(network.device), output)
        wanted = [batch.positions.legal.shape, (batch.size, batch.rules.num_players)]
        if (found := [tuple(getattr(part, "shape", ())) for part in chosen]) != wanted:
            raise ValueError(f"policy must return tensors of shapes {wanted}, not {found}")
    batch.policy, batch.values = (part.float().cpu().numpy() for part in chosen)
    batch.games, batch.to_come = turn, output.to_come.cpu().numpy()
    batch.choices = games.sample(turn, batch.positions, batch.policy)
    if output.ownership is None or output.open_cells is None:
        shape = (*batch.positions.observations.shape[:3], batch.rules.num_colors)
        batch.ownership = np.zeros(shape, np.float32)
        return _Ply(batch, symmetry, None)
    batch.ownership = output.ownership.sigmoid().contiguous().cpu().numpy()
    return _Ply(batch, symmetry, output.open_cells.contiguous().cpu().numpy())


def _ownership_targets(plies: list[_Ply], boards: NDArray[np.int8], kept: float) -> None:
    """Replace each ply's predictions of who gets each cell by their λ-returns."""
    running = owned(plies[0].batch.rules, boards, np.zeros(len(boards), np.int64))
    for batch, symmetry, open_cells in reversed(plies):
        grids = running, batch.ownership, batch.ownership if open_cells is None else open_cells
        every, seen, still_open = (grid.reshape(len(grid), -1, grid.shape[3]) for grid in grids)
        _blend(
            every, seen, still_open, batch.games, batch.positions.colors, symmetry.cell_map, kept
        )


@kernel
def _blend(
    running: Any, seen: Any, open_cells: Any, games: Any, first: Any, cell_map: Any, kept: float
) -> None:
    """Go back one ply: swap the predictions in `seen` for their targets, and blend them in.

    Arrays are (games, cells, colours). `running` has every game, as it is. `seen` and `open_cells`
    have `games` as the network saw them: under `cell_map`, with colours counted from the `first`.
    """
    colors, share = running.shape[2], np.float32(1 - kept)
    for row, game in enumerate(games):
        for shown in range(colors):
            color = (first[row] + shown) % colors
            for cell in range(running.shape[1]):
                at = row, cell_map[cell], shown
                target = running[game, cell, color]
                running[game, cell, color] += share * open_cells[at] * (seen[at] - target)
                seen[at] = target
