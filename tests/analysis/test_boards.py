"""What the figures of a position show is what the arrays hold."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

from blokus_agents import analysis
from blokus_agents.analysis.figures import polygon
from blokus_agents.network import Models, Network, NetworkSettings, PolicyAgent
from blokus_env import Game, custom, get_rules

GAMES = {
    "squares": {"variant": custom((6, 8), pieces=3, colors=3)},
    "triangles": {"variant": "trigon", "players": 3},
    "cubes": {"variant": "3d", "board": "steps", "players": 2},
}


@pytest.fixture(params=GAMES)
def game(request, random_positions):
    return random_positions(get_rules(**GAMES[request.param], observation="rich"))[4]


@pytest.fixture
def agent(game):
    torch.manual_seed(0)
    return PolicyAgent(Models([Network(game.rules, NetworkSettings(width=16, depth=1))]))


def test_every_plane_is_drawn_under_its_name(game):
    rules, observation, drawn = game.rules, game.observe(1), 0
    for axes in analysis.plot_planes(game, 1).axes:
        own = [name.partition("_level")[0] == axes.get_title() for name in rules.plane_names]
        planes = np.moveaxis(observation[..., own], -1, 0)
        if axes.images:
            assert np.array_equal(axes.images[0].get_array(), planes[0])
        else:
            expected = planes.reshape(rules.geometry.shape)[rules.geometry.on_board]
            assert np.array_equal(axes.collections[0].get_array(), expected)
        drawn += len(planes)
    assert drawn == len(rules.plane_names)


def test_a_mask_has_a_dot_for_each_legal_action_of_the_piece(game):
    placements = [game.rules.decode(action) for action in game.legal_actions()]
    piece = placements[0].piece
    figure = analysis.plot_mask(game, game.rules.piece_names[piece])
    for orientation, axes in enumerate(figure.axes):
        dots = [dot for c in axes.collections if c.get_zorder() == 3 for dot in c.get_offsets()]
        positions = [p.position for p in placements if p[:2] == (piece, orientation)]
        assert len(dots) == len(positions)
        if game.rules.geometry.lattice.kind == "square":
            assert [(y - 0.5, x - 0.5) for x, y in dots] == positions


def test_the_policy_map_adds_up_the_moves_that_cover_each_cell(game, agent):
    seen = agent.models.evaluator(game.rules).evaluate(game.state)
    expected = np.zeros(game.board.shape)
    for action, log_prob in zip(seen.legal_actions, seen.log_probs, strict=True):
        for cell in game.rules.actions.cells(action):
            expected[cell] += np.exp(log_prob)
    assert analysis.policy_map(game, agent) == pytest.approx(expected, abs=1e-6)

    piece = game.rules.piece_names[game.rules.decode(agent.act(game)).piece]
    assert analysis.plot_policy(game, agent).axes[1].get_title().startswith(f"Piece {piece}:")


def test_territory_is_drawn_under_its_colour(game, agent):
    chances, geometry = analysis.territory_map(game, agent), game.rules.geometry
    from_above = geometry.on_board.reshape(-1, geometry.rows, geometry.columns)[0]
    panels = analysis.plot_territory(game, agent).axes
    for color, name in enumerate(game.rules.color_names):
        assert panels[color].get_title().startswith(name)
        assert np.array_equal(panels[color].collections[0].get_array(), chances[color][from_above])


def test_a_replay_ends_on_the_last_move_and_leaves_the_game_alone(game):
    names = [game.rules.color_names[color] for color, _ in game.moves]
    panels = analysis.plot_moves(game, every=3).axes
    assert [axes.get_title() for axes in panels] == [f"3. {names[2]}", f"4. {names[3]}"]
    for axes, pieces in zip(panels, (3, 4), strict=True):
        _, areas, outlines = axes.collections
        assert len(areas.get_paths()) == pieces
        assert np.argmax(outlines.get_linewidths()) == pieces - 1
    assert len(game.history) == 4


def test_a_figure_shows_itself_as_a_png():
    image = Image.open(io.BytesIO(analysis.plot_position(Game("duo"))._repr_png_()))
    assert (image.format, image.size) == ("PNG", (900, 600))
    assert image.convert("RGB").getpixel((2, 2)) == (255, 255, 255)


def test_a_sample_game_is_seeded_and_can_stop_early():
    options = {"players": 3, "fourth_color": "neutral"}
    whole = analysis.sample_game("greedy", seed=1, **options)
    assert whole.is_over
    assert analysis.sample_game("greedy", moves=5, seed=1, **options).moves == whole.moves[:5]
    assert analysis.sample_game("greedy", seed=2, **options).moves != whole.moves


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analysis.plot_mask(Game("junior"), "X"), "choose from '1', '2'"),
        (lambda: analysis.plot_mask(analysis.sample_game("random", "duo"), "X"), "game is over"),
        (lambda: analysis.plot_moves(Game("duo")), "no moves"),
        (lambda: analysis.plot_policy(Game("duo"), "greedy"), "has no network"),
        (lambda: analysis.sample_game("random", moves=-1), "moves must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_maps_coordinates_are_those_of_the_notation(game, agent):
    axes = analysis.plot_policy(game, agent).axes[1]
    columns = {round(t.get_position()[0], 3): t.get_text() for t in axes.get_xticklabels()}
    rows = {round(t.get_position()[1], 3): t.get_text() for t in axes.get_yticklabels()}
    geometry, found = game.rules.geometry, []
    for cell in map(tuple, np.argwhere(geometry.on_board).tolist()):
        corners = np.array(polygon(geometry, cell))
        x, y = ((corners.min(0) + corners.max(0)) / 2).round(3).tolist()
        if x in columns and y in rows:
            found.append(geometry.cell_name(cell).startswith(columns[x] + rows[y]))
    assert len(found) > 10
    assert all(found)
    assert all(axes.axison for axes in analysis.plot_territory(game, agent).axes)
