"""What `v0` means. Trained weights and published seeds depend on these digests.

A change to any of them needs a new version of the environments, not a new digest.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

from blokus_env import BatchEnv, BlokusVectorEnv, Game, env, get_rules

GOLDEN = json.loads((Path(__file__).parents[1] / "data" / "golden_v0.json").read_text())


def digest(*values):
    """Of the values and their shapes, whatever their types."""
    hashed = hashlib.sha256()
    for value in map(np.asarray, values):
        hashed.update(repr(value.shape).encode() + value.astype("<f4").tobytes())
    return hashed.hexdigest()[:12]


def text_digest(*texts):
    return digest(list("\n".join(texts).encode()))


def fingerprint(rules):
    game, seen = Game(rules), []
    while len(legal := game.legal_actions()):
        game.play(legal[(7919 * len(game.history) + 13) % len(legal)])
        if len(game.history) % 7 == 1 or game.is_over:
            seen += [game.with_observation(kind) for kind in ("default", "rich")]
    rich = rules.with_observation("rich")

    batch = BatchEnv(2, rules, seed=0)
    batch.reset()
    played = []
    for ply in range(80):
        played.append(batch.greedy() if ply % 4 == 0 else batch.sample())
        batch.step(played[-1])
    return {
        "actions": digest(rules.action_shape, rules.covers),
        "names": text_digest(*rules.piece_names, *rich.plane_names, *rich.planes.vector_names),
        "observations": digest(*(g.observe(p) for g in seen for p in range(rules.num_players))),
        "playouts": digest(*Game(rules).playouts(8, seed=0)),
        "batch": digest(played),
    }


def test_action_numbers_observations_and_seeded_games_never_change(any_rules, request):
    assert fingerprint(any_rules) == GOLDEN[request.node.callspec.id]


def test_the_classic_layout_in_plain_words():
    rules = get_rules()
    colors = [f"{kind}_{turn}" for turn in range(4) for kind in ("held", "usable", "corner")]
    assert rules.plane_names == (*colors, "board", "vector_0")
    assert " ".join(rules.piece_names) == "1 2 I3 V3 I4 L4 T4 Z4 O F I5 L5 N P T5 U V5 W X Y Z5"
    assert [rules.actions.parse(move) for move in ("a20", "t1", "a20,b20")] == [0, 399, 400]
    assert env.metadata["name"] == "blokus_v0"


def test_a_seed_always_gives_the_same_neutral_moves():
    environment = env(players=3, fourth_color="neutral")
    environment.reset(seed=0)
    for _ in range(9):
        environment.step(environment.game.legal_actions()[0])
    assert environment.game.history[3::4] == [30357, 23518, 19074]


def test_a_seed_always_gives_the_same_seats_and_opponents():
    class Seeded:
        def reset(self, player, seed):
            self.seed = seed

        def act(self, game):
            return game.legal_actions()[self.seed % len(game.legal_actions())]

    envs = BlokusVectorEnv(3, "classic", opponent=["random", "greedy", Seeded()], reward="score")
    seen = [envs.reset(seed=0)[0]]
    for _ in range(40):
        seen += envs.step(envs.action_masks().argmax(1))[:4]
    assert digest(*seen) == "f7fff0ad5a95"
