import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor

from blokus_env import Game
from blokus_env.render import PALETTE, flat, page, save_gif, save_picture, to_rgb, to_svg, to_text
from blokus_env.render.raster import Canvas
from blokus_env.render.scene import Scene
from blokus_env.render.shapes import Fill, Label, center
from blokus_env.rules.variants import FOUR_COLORS, TWO_COLORS

KINDS = ["duo", "trigon-3", "3d-corner-2"]


def labels(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind("{*}text")]


def without_codes(text):
    return re.sub("\x1b\\[[0-9;]*m", "", text)


@pytest.fixture
def game():
    game = Game("duo")
    for move in ("e10,f10", "j5"):
        game.play(game.parse(move))
    return game


def test_every_game_is_drawn_inside_its_page(any_rules, random_positions):
    positions = random_positions(any_rules)
    game = positions[len(positions) // 2]
    for shape in page.draw(Scene(game, legal=True)):
        points = [shape.at] if isinstance(shape, Label) else itertools.chain(*shape[0])
        assert all(0 <= x <= page.WIDTH and 0 <= y <= page.HEIGHT for x, y in points)
    geometry, shown = any_rules.geometry, labels(game._repr_svg_())
    assert {geometry.column_name(geometry.columns - 1), str(geometry.rows)} <= set(shown)
    assert set(map(str, game.color_scores)) <= set(shown)
    assert any(game.moves[-1][1] in text for text in shown)
    assert str(game).isascii()
    assert str(game) == without_codes(to_text(game)) != to_text(game)


@pytest.mark.parametrize("name", ["classic", "trigon-4", "oblong"])
def test_text_and_pixels_show_each_cell_where_its_coordinates_say(
    name, named_rules, random_positions
):
    game = random_positions(named_rules(name))[-1]
    geometry, pixels = game.rules.geometry, to_rgb(game)
    marks = [
        shape for shape in flat.draw_board(Scene(game), page._BOARD) if isinstance(shape, Label)
    ]
    xs = {label.text: label.at[0] for label in marks}
    ys = {label.text: label.at[1] for label in marks}
    lines = {line[:2].strip(): line for line in str(game).splitlines()}
    fills = [ImageColor.getrgb(PALETTE[color].fill) for color in game.rules.color_names]
    for row, column in np.argwhere(geometry.on_board):
        color, number = game.board[row, column], str(geometry.rows - row)
        letter = lines[number][4 + 2 * column]
        assert letter.lower() in (game.rules.color_names[color][0] if color >= 0 else " .+")
        x, y = round(xs[geometry.column_name(column)]), round(ys[number])
        reach = {"classic": 8, "trigon-4": 5, "oblong": 16}[name]  # past the mark, within the cell
        seen = set(map(tuple, pixels[y - reach : y + reach + 1, x].tolist()))
        assert [fill for fill in fills if fill in seen] == ([fills[color]] if color >= 0 else [])


@pytest.mark.parametrize("name", KINDS)
def test_a_picture_that_is_painted_over_another_equals_a_fresh_one(
    name, named_rules, random_positions
):
    positions, canvas = random_positions(named_rules(name)), Canvas(480)
    for number in (0, 1, 2, 3, 2, -2, -1, 0):
        game, details = positions[number], {"legal": number == 3, "caption": "é" * number}
        frame = canvas.paint(Scene(game, **details))
        assert np.array_equal(frame, to_rgb(game, width=480, **details))
        frame[:] = 0


def test_a_picture_does_not_show_the_order_of_the_one_before():
    pieces, canvas = [(0, "a1,a2"), (1, "b1,b2")], Canvas(480)
    canvas.paint(Scene(Game.from_setup(pieces, variant="duo")))
    game = Game.from_setup(pieces[::-1], variant="duo")
    assert np.array_equal(canvas.paint(Scene(game)), to_rgb(game, width=480))


def test_a_move_is_painted_without_the_rest_of_the_picture(
    named_rules, random_positions, monkeypatch
):
    positions, canvas, areas = random_positions(named_rules("classic")), Canvas(), []
    canvas.paint(Scene(positions[30]))
    reduce = Image.Image.reduce

    def counting(image, factor):
        areas.append(image.width * image.height / factor**2)
        return reduce(image, factor)

    monkeypatch.setattr(Image.Image, "reduce", counting)
    canvas.paint(Scene(positions[31]))
    assert 0 < sum(areas) < page.WIDTH * page.HEIGHT / 10


def test_triangles_are_equilateral_and_the_first_points_down():
    geometry = Game("trigon").rules.geometry
    polygons = flat.cell_polygons(geometry)
    corners = np.array(list(polygons.values()))
    assert corners.shape == (486, 3, 2)
    assert np.allclose(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), 1)
    first = polygons[geometry.read_cells("i1")[0]]
    assert sum(y > center(first)[1] for _, y in first) == 1


def test_a_nearer_cube_is_drawn_over_a_farther_one():
    game = Game.from_setup({0: ["e1:1,e1:2"], 1: ["a4:1,a4:2"]}, variant="3d", players=2)
    fills = [
        shape.color for shape in page.draw(Scene(game)) if isinstance(shape, Fill) and shape[0]
    ]
    tops = [color for color in fills if color in (PALETTE["blue"].fill, PALETTE["yellow"].fill)]
    in_plans = [PALETTE["blue"].fill, PALETTE["yellow"].fill] * 2
    assert tops[:6] == [*in_plans, PALETTE["yellow"].fill, PALETTE["blue"].fill]


def test_the_text_of_a_position(game):
    lines = str(game).splitlines()
    assert lines[0] == "Duo, purple to move"
    assert lines[6] == "10  . . . . P P . . . . . . . .  10"
    assert lines[11] == " 5  . . . . . . . . . o . . . .   5"
    assert lines[17:19] == [
        "> P  purple (player 0): 2",
        "     1 I3 V3 I4 L4 T4 Z4 O F I5 L5 N P T5 U V5 W X Y Z5",
    ]
    assert lines[-1] == "Move 2: orange j5"


def test_the_heading_names_the_winners_and_sides_are_totalled(named_rules, random_positions):
    game = random_positions(named_rules("classic-teams"))[-1]
    text, (first, second) = to_text(game, names=list("abcd")), game.scores[:2]
    assert first != second
    assert f"game over: {'a and c' if first > second else 'b and d'} win\n" in text
    assert f"a and c: {first:g}, b and d: {second:g}" in text


@pytest.mark.parametrize("colors", [FOUR_COLORS, TWO_COLORS])
def test_colours_differ_without_colour_vision(colors):
    for first, second in itertools.combinations([PALETTE[color] for color in colors], 2):
        greys = [ImageColor.getcolor(paint.fill, "L") for paint in (first, second)]
        assert abs(greys[0] - greys[1]) >= 30
        assert first.mark != second.mark


@pytest.mark.parametrize("name", KINDS)
def test_overlays_and_the_last_move_show_in_every_medium(name, named_rules, random_positions):
    game = random_positions(named_rules(name))[4]
    before, values = game.key, np.where(game.board == -1, 1.0, np.nan)
    composed = Game.from_setup(game.moves, game.color, variant=game.rules)
    views = [(game, {}), (composed, {})]
    views += [
        (game, {"legal": True}),
        (game, {"values": values}),
        (game, {"values": -values.ravel()}),
    ]
    boards = [to_rgb(each, width=480, **details)[24:300, :300] for each, details in views]
    assert len({board.tobytes() for board in boards}) == len(views)
    assert len({to_svg(each, **details) for each, details in views}) == len(views)
    assert len({to_text(each, **details) for each, details in views}) == len(views)
    assert game.key == before


def test_the_legal_overlay_marks_the_cells_that_a_move_can_cover(game):
    cells = {cell for action in game.legal_actions() for cell in game.rules.actions.cells(action)}
    rows = to_text(game, False, legal=True).splitlines()[2:16]
    assert {(r, c) for r in range(14) for c in range(14) if rows[r][4 + 2 * c] == "*"} == cells


def test_values_are_scaled_to_the_largest(game):
    values = np.zeros((14, 14))
    values[0, :4] = 3, -1, np.nan, np.inf
    lines = to_text(game, False, values=values).splitlines()
    assert lines[2].startswith("14  9-3 . .")
    assert lines[-1] == "9 stands for 3"
    assert to_svg(game, values=0 * values[1:2].repeat(14, 0)) == to_svg(game)


def test_names_and_captions_stay_text(game):
    name, caption = "<a>&\"'", "</desc><script>alert(1)</script>\x1b[2J\x00\ud800]]>"
    svg = to_svg(game, names=[name, "李明\nx"], caption=caption)
    root = ElementTree.fromstring(svg.encode())
    assert {element.tag.partition("}")[2] for element in root} == {"title", "desc", "path", "text"}
    assert {name, "李明 x"} <= set(labels(svg))
    assert "<script>alert(1)</script>" in root.find("{*}desc").text
    assert "\x1b" not in to_text(game, False, names=[caption, None], caption=caption)
    assert to_rgb(game, names=["李明" * 500, name], caption=caption).shape == (640, 960, 3)


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"values": np.zeros((20, 20))}, r"shape, \(14, 14\)"),
        ({"names": ["one"]}, "each of the 2 players"),
        ({"width": 0}, "width must be an integer"),
    ],
)
def test_bad_details_are_named(game, details, reason):
    with pytest.raises(ValueError, match=reason):
        to_rgb(game, **details)


def test_a_gif_has_a_true_frame_for_every_position(game, tmp_path):
    save_gif(game, tmp_path / "game.gif", fps=4, width=480)
    with Image.open(tmp_path / "game.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (len(game.history) + 1, 250)
        for frame, position in ((0, Game("duo")), (2, game)):
            gif.seek(frame)
            error = np.abs(np.array(gif.convert("RGB"), int) - to_rgb(position, width=480))
            assert error.mean() < 1
    with pytest.raises(ValueError, match="fps"):
        save_gif(game, tmp_path / "game.gif", fps=0)


def test_the_suffix_chooses_the_kind_of_picture(game, tmp_path):
    for suffix in ("PNG", "jpg", "svg", "txt"):
        save_picture(game, tmp_path / f"game.{suffix}")
    with Image.open(tmp_path / "game.PNG") as png, Image.open(tmp_path / "game.jpg") as jpeg:
        assert np.array_equal(png, to_rgb(game))
        assert jpeg.format == "JPEG"
    assert (tmp_path / "game.svg").read_text() == to_svg(game)
    assert (tmp_path / "game.txt").read_text() == f"{game}\n"
    with pytest.raises(ValueError, match=r"choose from '\.svg'"):
        save_picture(game, tmp_path / "game.pdf")
