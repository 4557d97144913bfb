"""From a game, a budget and a machine to a config.

The unit of work is the multiply-add of a forward pass. Everything follows from how much work the
budget buys, which is estimated and not timed, so that a machine always gives one config.
"""

import contextlib
import math
import os
from typing import Any

import torch

from blokus_agents.network import NetworkSettings, open_models
from blokus_agents.network.architecture.settings import own_code
from blokus_agents.network.backends.cpu.floats import LANES
from blokus_agents.network.devices import find_device
from blokus_agents.network.weights.generations import GENERATIONS
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.first_network import read_init
from blokus_agents.training.loop.machine import default_threads
from blokus_env import Rules

_WORK_A_MINUTE = 1.9e11 * LANES  # on one core
_PASSES_A_STEP = 5.5  # one to play, and the rest to learn
_SIZES = [
    # From so many steps of the first row's network on, the width and the depth.
    (0, 32, 6),
    (2_000_000, 48, 10),
    (40_000_000, 64, 14),
]
_SHAPE = {"width", "depth", "mobility", "move_features"}
_MINIBATCH, _MINIBATCHES_A_ROUND = 128, 8
_FEWEST_UPDATES = 5000  # gradient steps, below which a larger minibatch learns less
_CORES_OF_A_GPU = 32  # which make about as many steps as one host can feed a card
_BYTES_A_FEATURE = 16  # what torch keeps for the backward pass, of each cell in each layer
_EVALUATION_SHARE = 0.03
_FEWEST_GAMES, _MOST_GAMES, _MOST_EVALUATIONS = 48, 200, 20
_ARENA_WORK = 1e6  # what a move of a match costs beside its network


def recipe(wishes: Config) -> dict[str, Any]:
    """Every setting that the game, the budget and the machine of these `wishes` decide."""
    rules = wishes.all_rules()[0]
    on_a_gpu = wishes.device.startswith("cuda")
    cores = _CORES_OF_A_GPU if on_a_gpu else wishes.threads or default_threads()
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    shape = _network(wishes, rules, cores * ranks)
    steps = _steps(wishes, rules, shape, cores * ranks)

    # Larger rounds keep more cores busy, but a short run needs its many small updates.
    largest = min(_MINIBATCH * cores / 2, steps / (ranks * _FEWEST_UPDATES))
    if on_a_gpu:
        largest = min(largest, _room(wishes.device, rules, shape))
    minibatch = _MINIBATCH * max(int(largest / _MINIBATCH), 1)
    work = steps * _PASSES_A_STEP * _pass_work(rules, shape) / (cores * ranks)
    return {
        **shape.model_dump(include=_SHAPE),
        "device": "auto" if own_code(wishes) else "cpu",
        "games": max(round(_MINIBATCHES_A_ROUND * minibatch / _moves(rules)), 8),
        "minibatch": minibatch,
        **_learning(wishes, rules, steps / (ranks * minibatch)),
        **_reporting(wishes, shape, work),
    }


def _network(wishes: Config, rules: Rules, cores: int) -> NetworkSettings:
    """The one that the run will have: that of `init`, or else the size that the budget fills."""
    with contextlib.suppress(OSError, ValueError):  # only a new run's leader needs, and checks, it
        if start := read_init(wishes, ()):
            return NetworkSettings.model_construct(**start.settings)
    small_steps = _steps(wishes, rules, _shape(*_SIZES[0][1:]), cores)
    shape = _shape(*next(size for least, *size in reversed(_SIZES) if small_steps >= least))
    return shape.model_copy(update=wishes.model_dump(include=_SHAPE, exclude_unset=True))


def _shape(width: int, depth: int) -> NetworkSettings:
    return NetworkSettings(width=width, depth=depth, mobility=True, move_features=16)


def _moves(rules: Rules) -> float:
    """About how many a game has. It ends for want of pieces or of room."""
    pieces = rules.hand_size
    mean_size = sum(piece.copies * piece.size for piece in rules.pieces) / pieces
    return min(0.85 * pieces * rules.num_colors, 0.7 * rules.geometry.on_board.sum() / mean_size)


def _pass_work(rules: Rules, shape: NetworkSettings) -> float:
    """Of one position."""
    heads = 3 * rules.geometry.levels * shape.move_features + 48
    cells = rules.geometry.rows * rules.geometry.columns
    return cells * shape.width * (shape.depth * (shape.width + 9) + heads)


def _room(device: str, rules: Rules, shape: NetworkSettings) -> float:
    """How many positions of a gradient step fit into half of a card's memory."""
    memory: int = torch.cuda.get_device_properties(find_device(device)).total_memory
    features = rules.geometry.rows * rules.geometry.columns * shape.width * (shape.depth + 1)
    return memory / 2 / (_BYTES_A_FEATURE * features)


def _steps(wishes: Config, rules: Rules, shape: NetworkSettings, cores: int) -> float:
    """How many the budget gives a network of this shape."""
    work = (wishes.minutes or math.inf) * cores * _WORK_A_MINUTE
    steps = min(work / (_PASSES_A_STEP * _pass_work(rules, shape)), wishes.steps or math.inf)
    return steps if math.isfinite(steps) else 1  # a resumed run has its own limit and settings


def _learning(wishes: Config, rules: Rules, updates: float) -> dict[str, Any]:
    """A longer run looks further ahead, since it can average the noise away, and decays less."""
    length = min(max(math.log10(max(updates, 1) / 4000), 0), 1)  # from 0 to 1 at 40,000 updates
    # High rates undo some of what trained weights know, and a short run cannot win it back.
    gentle = 0.12 + 0.28 * length if wishes.init else 1
    gae_lambda = round(0.65 + 0.15 * length, 2)
    return {
        "lr": round(0.005 * gentle, 4),
        "muon_lr": round((0.045 - 0.01 * length) * gentle, 4),
        "final_lr_share": 0.01,
        "weight_decay": round(0.0003 - 0.0001 * length, 5),
        "gae_lambda": gae_lambda,
        "ownership_lambda": gae_lambda,
        # That loss is a sum over cells and colours, of which Duo has 392.
        "ownership_weight": round(0.25 * min((392 / _ownerships(rules)) ** 0.65, 1), 3),
        "value_weight": 0.05 if rules.geometry.stacked else 0.01,
        "center_advantages": True,
        "symmetry": True,
        "opening_moves": min(rules.num_colors + 1, 4, int(_moves(rules) / 5)),
        "entropy_target": 1.5,
    }


def _ownerships(rules: Rules) -> int:
    return rules.geometry.rows * rules.geometry.columns * rules.num_colors


def _reporting(wishes: Config, shape: NetworkSettings, work: float) -> dict[str, Any]:
    """Evaluations against `heuristic` and the newest shipped network that the run can afford.

    `work` is that of each of the run's cores, since a match has only one.
    """
    games, allowance = [*wishes.all_rules(), *wishes.eval_rules()], _EVALUATION_SHARE * work
    rules = games[0]
    own = _ARENA_WORK + _pass_work(rules, shape) / rules.seating.num_sides
    opponents, move = ["heuristic"], 2 * own  # greedy is always among them
    for generation in reversed(GENERATIONS):
        if theirs := _shipped_shape(generation, games):
            with_it = move + own + (1 - 1 / rules.seating.num_sides) * _pass_work(rules, theirs)
            if _FEWEST_GAMES * with_it * _moves(rules) * len(games) <= allowance:
                opponents, move = [*opponents, generation], with_it
                break
    affordable = allowance / (move * _moves(rules) * len(games))
    each = min(max(affordable / 4, _FEWEST_GAMES), _MOST_GAMES)
    evaluations = min(max(int(affordable / each), 1), _MOST_EVALUATIONS)
    seats = rules.seating.num_sides
    settings = {"eval_opponents": opponents, "eval_games": seats * round(each / seats)}
    if wishes.steps and not wishes.minutes and "eval_seconds" not in wishes.model_fields_set:
        return settings | {"eval_steps": -(-wishes.steps // evaluations)}
    return settings | {"eval_seconds": math.ceil(60 * (wishes.minutes or 1) / evaluations)}


def _shipped_shape(generation: str, games: list[Rules]) -> NetworkSettings | None:
    """None if it cannot play all the games, or no longer fits an architecture that was edited."""
    models = open_models(generation, "cpu")
    try:
        networks = [models.network(rules) for rules in games]
    except ValueError:
        return None
    return networks[0].settings
