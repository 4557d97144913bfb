"""Games recorded from other engines, through every kernel.

CI runs this file again for a generic processor and with bounds checks, so it stands alone.
"""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, custom, get_rules
from blokus_env.engine import seed_streams
from blokus_env.rules.lattice import SQUARES
from blokus_env.rules.pieces import picture

FOLDER = Path(__file__).parents[1] / "data" / "games"
FILES = ["3d", "any_start", "classic", "classic_2", "classic_3", "duo", "junior"]
FILES += ["trigon", "trigon_2", "trigon_3"]


@cache
def records(name):
    """A file's games, grouped by their rules."""
    grouped = {}
    for line in (FOLDER / f"{name}.jsonl").read_text().splitlines():
        record = json.loads(line)
        grouped.setdefault(get_rules(**record["options"]), []).append(record)
    assert grouped
    return grouped


@cache
def notations(actions):
    """Every action's notation, written here from the cells that it covers."""
    geometry = actions.geometry
    cells = list(np.ndindex(geometry.shape))
    order = sorted(range(len(cells)), key=lambda i: (cells[i][:-2], -cells[i][-2], cells[i][-1]))
    names = [geometry.cell_name(cells[index]) for index in order]
    ranks = np.sort(np.append(np.argsort(order), -1)[actions.covers]).tolist()
    return np.array([",".join([names[r] for r in row if r >= 0]) for row in ranks], object)


def summary(rules, legal):
    text = "\n".join(sorted(notations(rules.actions)[legal]))
    return [len(legal), hashlib.sha256(text.encode()).hexdigest()[:12]]


@pytest.mark.parametrize("name", FILES)
def test_every_ply_has_the_recorded_colour_and_legal_moves(name):
    for rules, games in records(name).items():
        for record in games:
            game = Game(rules)
            for color, move, *expected in record["plies"]:
                assert game.color == color, game.moves
                assert summary(rules, game.legal_actions()) == expected, game.moves
                game.play(game.parse(move))
            assert game.is_over
            assert game.color_scores.tolist() == record["color_scores"]
            assert game.moves == [(color, move) for color, move, *_ in record["plies"]]


@pytest.mark.parametrize("name", FILES)
def test_a_batch_replays_the_recorded_games(name):
    for rules, games in records(name).items():
        batch = BatchEnv(len(games), rules, autoreset=False, threads=2)
        step = batch.reset()
        for ply in range(max(len(record["plies"]) for record in games)):
            actions = np.full(len(games), -1)
            for index, record in enumerate(games):
                legal = step.legal_actions[slice(*step.legal_offsets[index : index + 2])]
                assert step.terminated[index] == (ply >= len(record["plies"]))
                if not step.terminated[index]:
                    color, move, *expected = record["plies"][ply]
                    assert [step.color[index], *summary(rules, legal)] == [color, *expected]
                    actions[index] = rules.actions.parse(move)
            step = batch.step(actions)
        assert step.terminated.all()
        final = np.array([record["color_scores"] for record in games])
        assert np.array_equal(step.final_scores, final @ rules.seating.weights.T)


def check_against(reading, game):
    colors = range(game.rules.num_colors)
    assert np.array_equal(game.board.ravel(), reading.board)
    assert np.array_equal(game.hands, reading.hands)
    assert game.color_scores.tolist() == [reading.score(color) for color in colors]
    assert game.player == (None if game.is_over else reading.mover(game.color))
    assert np.array_equal(np.flatnonzero(game.action_mask()), game.legal_actions())
    for color in colors:
        assert np.array_equal(game.legal_actions(color), reading.legal(color))
    plain = game.with_observation("default")
    for player in range(game.rules.num_players):
        expected = reading.observation(player)
        wrong = (game.observe(player) != expected).any((0, 1))
        assert not wrong.any(), np.array(game.rules.plane_names)[wrong]
        assert np.array_equal(plain.observe(player), expected[..., : len(plain.rules.plane_names)])


def test_moves_scores_and_planes_match_a_slow_reading(any_rules, random_positions, slow_reading):
    games = random_positions(any_rules.with_observation("rich"))
    last = len(games) - 1
    for ply in {0, 1, last // 3, 2 * last // 3, last - 2, last - 1, last}:
        check_against(slow_reading(games[ply]), games[ply])


def lopsided_octominoes(count):
    rng, found = np.random.default_rng(0), set()
    while len(found) < count:
        cells = {(0, 0)}
        while len(cells) < 8:
            around = sorted(SQUARES.borders(cells))
            cells.add(around[rng.integers(len(around))])
        shapes = SQUARES.orientations(cells)
        found |= {picture(shapes[0])} if len(shapes) == 8 else set()
    return sorted(found)


@cache
def rules_at_every_limit():
    variant = custom((24, 32), lopsided_octominoes(64), colors=4, starts="h8,y8,y17,h17")
    return get_rules(variant, start="fixed", observation="rich")


def test_a_game_at_every_limit_at_once_matches_a_slow_reading(random_positions, slow_reading):
    games = random_positions(rules_at_every_limit())
    assert games[0].rules.action_shape == (512, 24, 32)
    check_against(slow_reading(games[12]), games[12])


def test_the_most_moves_that_can_cover_a_cell_have_a_coverage_level():
    game = Game(rules_at_every_limit())
    assert len(game.legal_actions()) == 512 * 8
    assert game.observe()[16, 7, game.rules.plane_names.index("coverage_0")] == 48


def splitmix_below(stream, bound):
    """A second reading of the generator: the next state, and a number below the bound."""
    z = stream = (stream + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return stream, ((z ^ z >> 31) >> 24) * bound >> 40


def test_playouts_are_the_games_that_their_streams_pick_from_the_lists(any_rules, random_positions):
    start = random_positions(any_rules)[2]
    result = start.playouts(3, seed=5)
    for index, stream in enumerate(seed_streams(5, 3).tolist()):
        game = start.copy()
        while len(legal := game.legal_actions()):
            stream, choice = splitmix_below(stream, len(legal))
            game.play(legal[choice])
        assert result.scores[index].tolist() == game.scores.tolist()
        assert result.lengths[index] == len(game.history) - 2


def test_a_full_board_of_moves_is_listed_in_order():
    """Far more than a vector holds, in every word and every byte."""
    game = Game(custom((24, 32), starts=[f"{c}{r}" for c in "acegikmoqsuwy" for r in range(1, 25)]))
    legal = game.legal_actions()
    assert len(legal) > 40_000
    assert np.array_equal(legal, np.flatnonzero(game.action_mask()))


@pytest.mark.parametrize("name", ["classic-3-neutral", "trigon-3", "3d-corner-2", "oblong"])
def test_a_batch_never_shows_a_coverage_that_is_out_of_date(named_rules, name):
    batch = BatchEnv(6, named_rules(name), seed=2, observation="rich")
    step, rng = batch.reset(), np.random.default_rng(0)
    for ply in range(120):
        assert np.array_equal(step.observation, batch.observe(step.player))
        if ply % 10 == 2:  # other games, with as many pieces placed
            step = batch.set_state(np.roll(batch.get_state(), 1))
        elif ply == 1:
            step = batch.reset(options={"game": [batch.game(i - 1) for i in range(6)]})
        else:
            step = batch.step(batch.sample(), where=rng.random(6) < 0.95)


def test_a_batch_shows_what_its_games_show(any_rules):
    batch = BatchEnv(3, any_rules, seed=1, observation="rich")
    step, sizes = batch.reset(), np.array([piece.size for piece in any_rules.pieces])
    for ply in range(70):
        actions = batch.greedy() if ply % 5 == 0 else batch.sample()
        index = ply % len(batch)
        game, player = batch.game(index), ply % any_rules.num_players
        assert np.array_equal(step.observation[index], game.observe())
        if ply % 5 == 0:
            assert np.array_equal(step.action_mask()[index], game.action_mask())
            assert np.array_equal(batch.observe([player] * 3)[index], game.observe(player))
            pieces = any_rules.actions.shape_piece[game.legal_actions() // any_rules.geometry.size]
            assert sizes[any_rules.decode(actions[index]).piece] == sizes[pieces].max()
        step = batch.step(actions)
