import numpy as np
import pytest

from blokus_env import Game, custom, get_rules


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("classic", 8),
        ("duo", 8),
        ("oblong", 4),
        ("trigon-4", 12),
        ("trigon-3", 12),
        ("3d-tower-4", 4),
        ("3d-corner-4", 1),
        ("3d-steps-4", 2),
        ("3d-pyramid-4", 8),
        ("3d-pyramid-2", 2),
    ],
)
def test_every_symmetry_is_found_and_the_identity_comes_first(named_rules, name, count):
    rules = named_rules(name)
    assert len({each.action_map.tobytes() for each in rules.symmetries}) == count
    assert np.array_equal(rules.symmetries[0].action_map, np.arange(rules.num_actions))


def turned_opening(rules, symmetry):
    """The same game with its start cells moved, which may take a custom variant."""
    geometry = rules.geometry
    starts = [[symmetry.cell_map[geometry.index(c)] for c in cells] for cells in rules.starts]
    if all(
        set(moved) == set(map(geometry.index, cells))
        for moved, cells in zip(starts, rules.starts, strict=True)
    ):
        return Game(rules)
    order = dict.fromkeys(np.ravel(starts))
    variant = custom(
        geometry.shape,
        [piece.name for piece in rules.pieces for _ in range(piece.copies)],
        rules.num_colors,
        [geometry.cell_name(geometry.cells[index]) for index in order],
    )
    return Game(**rules.options | {"variant": variant}, observation=rules.observation)


@pytest.mark.parametrize(
    "name",
    [
        *("classic-3-shared", "duo-fixed", "junior", "trigon-teams", "trigon-3"),
        *("3d-tower-2", "3d-steps-3", "3d-pyramid-4", "3d-pyramid-2", "tiny", "oblong", "ribbon"),
    ],
)
def test_a_symmetry_gives_what_replaying_the_turned_game_gives(named_rules, random_positions, name):
    rules = named_rules(name).with_observation("rich")
    games = random_positions(rules)
    observations = np.stack([game.observe() for game in games])
    history = games[-1].history
    for symmetry in rules.symmetries:
        twin = turned_opening(rules, symmetry)
        turned, actions = symmetry(observations[:-1], history)
        assert np.array_equal(twin.action_mask(), symmetry.mask(games[0].action_mask()))
        for game, observation, action in zip(games, turned, actions, strict=False):
            assert np.array_equal(twin.observe(), observation)
            assert np.array_equal(
                twin.legal_actions(), np.sort(symmetry.action(game.legal_actions()))
            )
            twin.play(action)
        assert np.array_equal(twin.observe(), symmetry.observation(observations[-1]))
        assert np.array_equal(twin.board.ravel()[symmetry.cell_map], games[-1].board.ravel())
        assert np.array_equal(twin.scores, games[-1].scores)


def test_a_3d_reflection_swaps_the_mirror_image_pieces():
    rules = get_rules("3d")
    names = np.array(rules.piece_names)
    swapped = [names[each.piece_map != np.arange(11)].tolist() for each in rules.symmetries]
    assert swapped == [[], [], ["screw", "mirror_screw"], ["screw", "mirror_screw"]]


def test_padding_stays_padding():
    symmetry = get_rules("duo").symmetries[1]
    assert symmetry.action([[0, -1]]).tolist() == [[symmetry.action(0), -1]]
    assert isinstance(symmetry.action(0), np.integer)
    assert symmetry.action([]).shape == (0,)


def test_input_from_another_game_is_refused():
    symmetry, other = get_rules("duo").symmetries[1], Game("classic")
    with pytest.raises(ValueError, match=r"shape \(..., 14, 14, 8\)"):
        symmetry.observation(other.observe())
    with pytest.raises(ValueError, match=r"shape \(..., 17836\)"):
        symmetry.mask(other.action_mask())
    for action in 17836, -2, 1.0, other.action_mask() > 0:
        with pytest.raises(ValueError, match="integers from 0 to 17835"):
            symmetry.action(action)
