"""Plays a round's games, against whichever opponents, and records the learner's moves."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents import factories
from blokus_agents.network import Model, Output, PolicyAgent, Positions
from blokus_agents.network.architecture.scores import WIN_POINTS, array_margins
from blokus_agents.network.evaluator import infer
from blokus_agents.network.move_lists import sample_moves
from blokus_agents.training.batch import Batch, from_above, owned
from blokus_agents.training.league import PAST, SELF, League, PlayConfig, Weights, has_teams
from blokus_agents.training.loop.evaluation import positions_of
from blokus_agents.training.loop.rounds import Round
from blokus_env import BatchEnv, IllegalMoveError
from blokus_env.agent import Forfeit, Seat, act_batch, keeps_state
from blokus_env.engine import kernel
from blokus_env.envs.rewards import margin, outcome
from blokus_env.rules import Symmetry

LEARNER = -1
Rows = NDArray[np.int64]
Policy = Callable[[Batch, Output], tuple[Tensor, Tensor]]
Opening = Callable[[Round, BatchEnv], None]


class Games:
    """A round's games. Without a league, the learner plays every side.

    Attributes:
        step: The latest, which in the end has the final scores.
        actions: For the next step. The learner fills in its own.
        seats: (games, players): each seat's place in `league.names`, or LEARNER, as for `self`.
        opponents: For each game, the place in `league.weights` of the next side's opponent.
    """

    def __init__(
        self,
        round: Round,
        config: PlayConfig,
        league: League | None,
        begin: Opening,
        threads: int = 1,
    ) -> None:
        self._round, self._config, self._league = round, config, league
        generator, count = round.generator, config.games
        opponents, partners = league.admit() if league else ({SELF: 1.0}, {})
        self._names = list(opponents | partners)
        partners = partners if has_teams(round.rules) else {}
        self._by_seat = config.opponent_draw == "seat" or bool(partners)
        self._pool = league.pasts(round) if league else []
        past = generator.integers(len(self._pool)) if self._pool else 0
        own = config.reward.startswith(factories.PREFIX)
        reward = factories.find(config.reward) if own else config.reward
        seed = int(generator.integers(1 << 62))
        self.env = env = BatchEnv(
            count, round.rules, threads=threads, seed=seed, autoreset=False, reward=reward
        )
        env.reset()
        begin(round, env)
        self.step = env.reset(where=np.zeros(count, np.bool_))  # only looks
        if self.step.terminated.any():
            self.step = env.reset(where=self.step.terminated)

        self.opponents = self.actions = np.zeros(count, np.int64)
        self.seats = np.full((count, round.rules.num_players), LEARNER)
        self._pasts = np.full(self.seats.shape, past)
        """Which of the pool plays each seat of `past`."""
        self._seen: Positions | None = None
        if league:
            self._fill_seats(opponents, partners)

    def _fill_seats(self, opponents: Weights, partners: Weights) -> None:
        generator, seating = self._round.generator, self._round.rules.seating
        (count, players), sides = self.seats.shape, np.array(seating.player_sides)
        own = generator.integers(players if self._by_seat else seating.num_sides, size=count)
        each = self._config.opponent_draw == "seat"
        seats = np.broadcast_to(self._draw(opponents, players if each else 1), (count, players))
        self.opponents = seats[np.arange(count), (own + 1) % players]
        own_side = sides == sides[own, None]
        if partners or not each:
            seats = np.where(own_side, self._draw(partners, 1) if partners else LEARNER, seats)
        is_self = np.array([*(name == SELF for name in self._names), True])[seats]
        self.seats = np.where(is_self | (np.arange(players) == own[:, None]), LEARNER, seats)
        if self._by_seat and self._pool:
            drawn = generator.integers(len(self._pool), size=seats.shape)
            self._pasts = drawn if each else np.where(own_side, drawn, self._pasts)

    def _draw(self, weights: Weights, seats: int) -> Rows:
        """(games, seats): places among the names."""
        bounds = np.cumsum(list(weights.values()))
        chances = self._round.generator.random((len(self.seats), seats))
        places = np.array([self._names.index(name) for name in weights])
        return places[np.searchsorted(bounds / bounds[-1], chances, "right")]

    def turns(self) -> Iterator[Rows]:
        """Before each step, the games in which the learner is to move, which may be none.

        At mixed tables the learner waits for all games, so that it is asked in large batches.
        """
        with contextlib.ExitStack() as stack:
            seats, every = self._seat_agents(stack), np.arange(len(self.seats))
            while not self.step.terminated.all():
                going, movers = ~self.step.terminated, self.seats[every, self.step.player]
                learners, others = going & (movers == LEARNER), going & (movers != LEARNER)
                if self._by_seat and others.any():
                    learners[:] = False
                self.actions = np.zeros(len(going), np.int64)
                yield np.flatnonzero(learners)
                for number in sorted(set(movers[others].tolist())):
                    games = np.flatnonzero(others & (movers == number))
                    self._move_opponent(self._names[number], games, seats)
                self.step = self.env.step(self.actions, learners | others)
                self._seen = None

    def _positions(self, games: Rows) -> Positions:
        if self._seen is None:
            self._seen = positions_of(self.env, self.step)
        return self._seen if len(games) == self._seen.size else self._seen.take(games)

    def observe(self, games: Rows) -> tuple[Batch, Symmetry]:
        """Some of the games as a network is to see them, and how they were turned for that."""
        rules = self._round.rules
        # Turned here, since in the update PPO's clip would take a turn for a change of policy.
        symmetry = self._round.any_symmetry() if self._config.symmetry else rules.symmetries[0]
        seen = Batch(
            rules, self._positions(games).turned(symmetry), players=self.step.player[games]
        )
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
        for game, player in np.argwhere(self.seats != LEARNER).tolist():
            name = self._names[self.seats[game, player]]
            if not self._league or (supply := self._league.supplies.get(name)) is None:
                continue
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
        if name == PAST:
            copies = self._pasts[games, self.step.player[games]]
            for number in np.unique(copies).tolist():
                own_games = games[copies == number]
                positions = self._positions(own_games)
                self.sample(own_games, positions, infer(self._pool[number], positions)[0])
            return
        own = [seats[game, self.step.player[game]] for game in games]
        if _plays_its_policy(agent := own[0].agent):
            self._move_policy(agent, games)
            return
        boards = [self.env.game(game) for game in games.tolist()]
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
                raise Forfeit(f"opponents: {name} made an illegal move: {error}") from None
        self.actions[games] = actions

    def _move_policy(self, agent: Any, games: Rows) -> None:
        """Its moves as `act_batch` gives them, from the observations that the step has made."""
        evaluator = agent.models.evaluator(self._round.rules)
        if evaluator.rules is self._round.rules:
            positions = self._positions(games)
        else:
            positions = Positions.from_states(evaluator.rules, self.env.get_state(games))
        log_probs = infer(evaluator.network, positions)[0]
        self.actions[games] = positions.legal[agent._choose(log_probs, positions.offsets)]


def _plays_its_policy(agent: Any) -> bool:
    """Whether it chooses its moves as a `PolicyAgent` does, whatever else a subclass adds."""
    methods = (getattr(type(agent), name, None) for name in ("act", "act_batch"))
    return tuple(methods) == (PolicyAgent.act, PolicyAgent.act_batch) and not keeps_state(agent)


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
    rollout.opponents, rollout.seats = games.opponents[rollout.games], games.seats[rollout.games]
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


def _move(network: Model, games: Games, turn: Rows, policy: Policy | None) -> _Ply:
    batch, symmetry = games.observe(turn)
    if policy is None:
        batch.policy, batch.to_come, *by_cell = infer(network, batch.positions, cells=True)
        batch.values = array_margins(batch.rules, batch.positions, batch.to_come)
    else:
        batch.policy, batch.values, batch.to_come, *by_cell = _ask(network, batch, policy)
    batch.games, batch.choices = turn, games.sample(turn, batch.positions, batch.policy)
    if not by_cell:
        shape = (*batch.positions.observations.shape[:3], batch.rules.num_colors)
        batch.ownership = np.zeros(shape, np.float32)
        return _Ply(batch, symmetry, None)
    batch.ownership = torch.from_numpy(by_cell[0]).sigmoid().contiguous().numpy()
    return _Ply(batch, symmetry, np.ascontiguousarray(by_cell[1]))


@torch.inference_mode()
def _ask(network: Model, batch: Batch, policy: Policy) -> list[NDArray[np.float32]]:
    """The policy's two results, and the network's `to_come` and any ownership and open cells."""
    output = network(batch.positions)
    chosen = policy(batch.to(network.device), output)
    wanted = [batch.positions.legal.shape, (batch.size, batch.rules.num_players)]
    if (found := [tuple(getattr(part, "shape", ())) for part in chosen]) != wanted:
        raise ValueError(f"policy must return tensors of shapes {wanted}, not {found}")
    fields = output[1:2] if output.ownership is None else output[1:4]
    return [part.float().cpu().numpy() for part in (*chosen, *fields)]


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
