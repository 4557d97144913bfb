import numpy as np
import pytest

from blokus_env import BatchEnv, Game, custom, env


@pytest.fixture
def position(any_rules, random_positions):
    games = random_positions(any_rules)
    return next(game for game in games[len(games) // 2 :: -1] if game.player is not None)


def test_an_episode_starts_from_a_copy_and_pays_the_whole_score(position):
    environment, key = env(position.rules, reward="score", observation="rich"), position.key
    environment.reset(options={"game": position})
    assert environment.agent_selection == f"player_{position.player}"
    seen = environment.last()[0]["observation"]
    assert np.array_equal(seen, position.with_observation("rich").observe())
    totals = np.zeros(position.rules.num_players)
    while not environment.game.is_over:
        environment.step(environment.game.legal_actions()[-1])
        totals += list(environment.rewards.values())
    assert np.array_equal(totals, environment.game.scores)
    assert position.key == key
    environment.reset()
    assert environment.game.history == []


def test_a_batch_restarts_from_its_position_until_the_next_reset(position):
    batch = BatchEnv(1, position.rules, seed=0, reward="score")
    first = batch.reset(options={"game": position})
    assert np.array_equal(first.observation[0], position.observe())
    for _ in range(2):
        steps = [batch.step(batch.sample())]
        while not steps[-1].terminated[0]:
            steps.append(batch.step(batch.sample()))
        assert np.array_equal(sum(step.rewards for step in steps), steps[-1].final_scores)
        assert batch.game(0).history == position.history
    batch.reset()
    assert batch.game(0).history == []


def test_each_game_of_a_batch_can_have_its_own_position():
    starts = [Game.from_setup({0: cell}, 1, variant="duo") for cell in ("a1", "b1", "c1")]
    batch = BatchEnv(3, "duo", seed=0)
    batch.reset(options={"game": starts})
    batch.reset(options={"game": starts[0]}, where=[False, False, True])
    for _ in range(50):
        batch.step(batch.sample())
    assert [batch.game(index).setup for index in range(3)] == [
        [(0, "a1")],
        [(0, "b1")],
        [(0, "a1")],
    ]
    with pytest.raises(ValueError, match="one starting game or 3, not 2"):
        batch.reset(options={"game": starts[:2]})


def test_a_neutral_colour_that_is_to_move_moves_first(named_rules, random_positions):
    start = random_positions(named_rules("classic-3-neutral"))[3]
    environment, batch = env(start.rules), BatchEnv(8, start.rules, seed=0)
    environment.reset(options={"game": start})
    assert (environment.agent_selection, len(environment.game.history)) == ("player_0", 4)
    assert (batch.reset(options={"game": start}).player == 0).all()
    assert len({batch.game(index).history[3] for index in range(8)}) > 1


OPTIONS = {"variant": custom(5, pieces=1, colors=4), "players": 3, "fourth_color": "neutral"}
ALL_PLACED = [(0, "a5"), (1, "e5"), (2, "e1"), (3, "a1")]


@pytest.mark.parametrize(
    "build", [lambda: env(**OPTIONS), lambda: BatchEnv(2, **OPTIONS)], ids=["aec", "batch"]
)
@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda: "a1", "must be a Game, not str"),
        (lambda: Game("duo"), "the starting game has .*'duo'"),
        (lambda: Game(**OPTIONS, start="fixed"), "start='fixed'.* but the environment has"),
        (lambda: Game.from_setup(ALL_PLACED, 0, **OPTIONS), "already over"),
        (lambda: Game.from_setup(ALL_PLACED[:3], 3, **OPTIONS), "may leave no player a move"),
    ],
)
def test_a_position_that_cannot_start_an_episode_is_refused(build, start, message):
    with pytest.raises(ValueError, match=message):
        build().reset(options={"game": start()})


@pytest.mark.parametrize("build", [env, lambda variant: BatchEnv(2, variant)], ids=["aec", "batch"])
def test_a_game_given_in_place_of_the_options_is_refused(build):
    with pytest.raises(ValueError, match=r"options must be a dict such as \{'game': game\}"):
        build("duo").reset(options=Game("duo"))


@pytest.mark.parametrize(
    "options", [{"gmae": Game("duo")}, {"start": [Game("duo")]}, {"Game": "e10"}], ids=str
)
def test_a_start_under_another_name_is_refused(options):
    with pytest.raises(ValueError, match="did you mean 'game'"):
        env("duo").reset(options=options)


@pytest.mark.filterwarnings("error")
def test_a_librarys_own_options_are_let_be():
    environment = env("duo")
    environment.reset(options={"name": "run", "options": 1})
    assert environment.game.history == []
