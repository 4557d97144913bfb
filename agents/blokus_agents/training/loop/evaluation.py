"""Measures of progress: the network's likeliest moves against greedy, and against other agents."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from blokus_agents import factories
from blokus_agents.arena import play_match
from blokus_agents.arena.entrants import Entrant, EntrantSupply
from blokus_agents.network import Evaluator, Model, Models, PolicyAgent, Positions
from blokus_agents.network.architecture.positions import color_scores
from blokus_agents.network.move_lists import best_moves
from blokus_agents.training.loop.config import Config, blaming
from blokus_agents.training.loop.metrics import Row
from blokus_env import BatchEnv, Game, Rules, Step
from blokus_env.agent import Agent, supports
from blokus_env.envs.rewards import margin, win_shares


class Score(NamedTuple):
    """How a network did against greedy."""

    games: int
    win_rate: float
    """A shared win counts for its share."""
    margin: float
    by_seat: tuple[float, ...]
    """The win rate on each side."""
    example: Game
    """One of the games, in which the network was player 0."""


def against_greedy(network: Model, rules: Rules, games: int, seed: int) -> Score:
    batch = BatchEnv(games, rules, seed=seed, autoreset=False)
    evaluator = Evaluator(network.eval(), rules)
    sides = np.array(rules.seating.player_sides)
    seats = np.arange(games) % rules.seating.num_sides
    step = batch.reset()
    while not step.terminated.all():
        actions = batch.greedy()
        ours = np.flatnonzero(~step.terminated & (sides[step.player] == seats))
        if len(ours):
            positions = positions_of(batch, step).take(ours)
            log_probs, _ = evaluator.predict(positions)
            actions[ours] = positions.legal[best_moves(log_probs, positions.offsets)]
        step = batch.step(actions)
    wins, margins = (
        f(rules, step.final_scores)[np.arange(games), seats] for f in (win_shares, margin)
    )
    by_seat = tuple(float(wins[seats == seat].mean()) for seat in np.unique(seats))
    return Score(games, float(wins.mean()), float(margins.mean()), by_seat, batch.game(0))


def against(
    name: str, opponent: Any, network: Model, rules: Rules, config: Config, seed: int
) -> Row:
    """A match's two columns. Each colour's first move is random, so that the games differ."""
    agents = {"network": PolicyAgent(Models([network.eval()])), "opponent": opponent}
    settings: dict[str, Any] = {"device": config.device, "any_board": config.any_board}
    match = play_match(
        agents, rules, games=config.eval_games, seed=seed, opening=rules.num_colors, **settings
    )
    own = match.standings[0]
    return {f"win_rate/{name}": own.win_share.value, f"margin/{name}": own.margin.value}


class Evaluations:
    """A run's evaluations: in its main game, in those of `mix` and in those of `eval_variants`.

    Each of the `eval_opponents` must be able to play the main game and the `eval_variants`.

    Attributes:
        hashes: By spec, the checksum of each opponent that has weights.
    """

    def __init__(self, config: Config) -> None:
        self._config, self.labels = config, game_labels(config)
        self._opponents: dict[Rules, dict[str, Any]] = {rules: {} for rules in self.labels}
        self.hashes: dict[str, str] = {}
        needed = [config.all_rules()[0], *config.eval_rules()]
        for spec in config.eval_opponents:
            with contextlib.closing(admitted("eval_opponents", spec, needed, config)) as supply:
                # Weights are read once, since their file may be replaced during the run.
                agent = supply.sample if supply.entrant.is_trained else supply.entrant.source
                for rules, able in self._opponents.items():
                    able |= {spec: agent} if supports(supply.sample, rules) else {}
                if hasattr(supply.sample, "weight_hash"):
                    self.hashes[spec] = str(supply.sample.weight_hash(needed[0]))

    def require_weights(self, hashes: dict[str, str]) -> None:
        """ValueError unless the opponents are those whose `hashes` a checkpoint has."""
        for spec, now in self.hashes.items():
            if hashes.get(spec, now) != now:
                raise ValueError(
                    f"cannot resume, since {spec} in eval_opponents has other weights than the "
                    "run's metrics were measured against; put them back, or leave that opponent out"
                )

    def run(self, network: Model, seed: int) -> tuple[Score, Row]:
        """The score in the main game, and all columns."""
        models, config = Models([network], any_board=True), self._config
        scores, row = [], Row()
        for rules, label in self.labels.items():
            player = models.network(rules)
            scores.append(score := against_greedy(player, rules, config.eval_games, seed))
            own = {"win_rate": score.win_rate, "margin": score.margin}
            for spec, opponent in self._opponents[rules].items():
                own |= against(spec, opponent, player, rules, config, seed)
            row |= own if len(scores) == 1 else {}
            row |= for_game(own, label) if len(self.labels) > 1 else {}
        return scores[0], row


def game_labels(config: Config) -> dict[Rules, str]:
    """Short names for a run's games, such as "9x9", with the options that differ from the main."""
    labels: dict[Rules, str] = {}
    main, *_ = games = [*config.all_rules(), *config.eval_rules()]
    for rules in dict.fromkeys(games):
        custom = rules.variant.startswith("custom:")
        parts = [f"{rules.geometry.rows}x{rules.geometry.columns}" if custom else rules.variant]
        for key in ("players", "teams", "fourth_color", "start", "board"):
            if rules.options.get(key) not in (None, main.options.get(key)):
                parts.append(f"{key}={rules.options[key]}")
        label = ":".join(parts)
        labels[rules] = f"{label}#{len(labels) + 1}" if label in labels.values() else label
    return labels


def for_game(metrics: Row, label: str) -> Row:
    return {f"{name}/{label}": value for name, value in metrics.items()}


def admitted(key: str, spec: str, games: Sequence[Rules], config: Config) -> EntrantSupply:
    """The agents for a spec that a config key names, if they can play these games."""
    with blaming(key):
        entrant = Entrant(
            str(spec),
            source_of(spec),
            device=config.device,
            any_board=config.any_board,
            generation=config._generation,
        )
        supply = EntrantSupply(entrant)
        try:
            for rules in games:
                supply.admit(rules)
        except BaseException:
            supply.close()
            raise
    return supply


def source_of(name: str) -> str | Agent:
    """The spec or the agent that a name stands for."""
    target: object = name.target if isinstance(name, factories.Named) else name
    if isinstance(target, str) or (isinstance(target, Agent) and not isinstance(target, type)):
        return target
    return name


def positions_of(batch: BatchEnv, step: Step) -> Positions:
    scores = color_scores(batch.rules, batch.get_state())
    return Positions(step.observation, step.legal_actions, step.legal_offsets, step.color, scores)
