import csv
import dataclasses
import json
import threading

import pytest

from blokus_agents import Forfeit, benchmark, chat, load, play_match
from blokus_agents.chat import ChatAgent
from blokus_agents.ratings import TASKS
from blokus_env import Game
from blokus_env.chat import prompt

COPIER = "chat:lab/model:8b?moves=some"
TINY = "custom:size=5:pieces=3"


def files(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def test_a_spec_names_the_model_and_its_settings(endpoint):
    game = Game("duo")
    endpoint.script("Move: a1", "**Move:** e10, f10")
    agent = load("Chat:lab/model:400?max_tokens=50&reasoning_effort=low&seed=3")
    assert agent.act(game) == game.parse("e10,f10")
    first, second = endpoint.requests
    assert first == {
        "model": "lab/model:400",
        "messages": [{"role": "user", "content": prompt(game)}],
        "max_tokens": 50,
        "reasoning_effort": "low",
        "seed": 3,
        "key": f"Bearer {endpoint.key}",
    }
    assert [said["role"] for said in second["messages"]] == ["user", "assistant", "user"]
    assert "must cover a start cell" in second["messages"][2]["content"]


def test_empty_cut_off_and_huge_replies_are_the_models_own_failures(endpoint):
    replies = (
        None,
        (200, endpoint.said("Move: e10", "length")),
        "Move: e10" + " e" * 10**6,
        "\ud800",
    )
    endpoint.script(*replies, "")
    with pytest.raises(Forfeit, match="no legal move in 5 attempts"):
        ChatAgent("m", attempts=5).act(Game("duo"))
    told = [said["content"] for said in endpoint.requests[-1]["messages"]]
    assert ("no line" in told[2], "cut off" in told[4], "longer than" in told[6]) == (True,) * 3
    assert all(0 < len(text) <= 2000 for text in told[1:])


def test_a_429_and_a_time_out_are_tried_again(endpoint):
    released, game = threading.Event(), Game("duo")

    def answer(_):
        if len(endpoint.requests) == 1:
            released.wait(60)
        return (429, {}) if len(endpoint.requests) < 4 else "Move: e10"

    endpoint.answer = answer
    assert load("chat:m?attempts=1", timeout=1.0).act(game) == game.parse("e10")
    released.set()


@pytest.mark.parametrize(
    "failure",
    [
        (429, {"error": {"message": "slow down"}}),
        (500, b"\x1b[2J"),
        (200, b"<html>"),
        (200, {"choices": []}),
        (200, {"choices": [{"message": {"content": 5}}]}),
        (200, {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]}),
    ],
)
def test_a_failing_endpoint_stops_the_match_and_is_no_forfeit(endpoint, failure):
    endpoint.answer = lambda _: failure
    with pytest.raises(ConnectionError, match=r"^chat:m failed at 127\.0\.0\.1:\d+: [ -~]+$"):
        play_match(["chat:m", "random"], TINY, games=2)


@pytest.mark.parametrize("as_object", [False, True])
def test_a_silent_endpoint_is_no_forfeit_either(endpoint, monkeypatch, as_object):
    monkeypatch.setattr(chat, "_RETRIES", 0)
    released = threading.Event()
    endpoint.answer = lambda _: released.wait(60) and ""
    agent = ChatAgent("m", timeout=0.2) if as_object else "chat:m"
    with pytest.raises(ConnectionError, match="timed out"):
        play_match([agent, "random"], TINY, games=2, timeout=0.1)
    released.set()


@pytest.mark.parametrize("opponent", ["heuristic", "mcts:20"])
def test_32_requests_are_in_flight_against_any_opponent(endpoint, opponent):
    everybody = threading.Barrier(32, timeout=60)
    endpoint.answer = lambda _: str(everybody.wait())
    assert len(play_match(["chat:m?attempts=1", opponent], TINY, games=32).forfeits) == 32
    assert len(endpoint.requests) == 32


def test_the_requests_in_flight_can_be_limited(endpoint, monkeypatch):
    monkeypatch.setenv("BLOKUS_CHAT_REQUESTS", "2")
    pair, room = threading.Barrier(2, timeout=60), threading.Semaphore(2)

    def answer(_):
        if not room.acquire(blocking=False):
            return 400, {}
        pair.wait()
        room.release()
        return "Move: e10"

    endpoint.answer = answer
    assert len(ChatAgent("m").act_batch([Game("duo")] * 16)) == len(endpoint.requests) == 16


def test_games_that_reach_one_position_are_each_asked(endpoint, tmp_path):
    game = Game("duo")
    endpoint.script("e10", "j5")
    answers = [ChatAgent("m").saving_in(tmp_path).act_batch([game, game]) for _ in range(2)]
    assert answers[0] == answers[1]
    assert set(map(game.notation, answers[0])) == {"e10", "j5"}


def test_workers_save_the_conversations_of_an_agent_object(endpoint, tmp_path):
    agent = ChatAgent("m", moves="some")
    match = play_match([agent, "random"], TINY, games=2, workers=2, out=tmp_path)
    assert not match.forfeits
    assert len(agent.conversations(tmp_path)) == len(endpoint.requests) > 2
    assert not ChatAgent("other", moves="some").conversations(tmp_path)


@pytest.mark.slow
def test_a_stopped_benchmark_resumes_and_asks_for_nothing_twice(endpoint, tmp_path, blokus):
    answered = []

    def answer(messages):
        with lock:
            if len(answered) == limit:
                return 401, {"error": {"message": f"Incorrect key: {endpoint.key}"}}
            answered.append(messages)
        slips = len(messages) == 1 and "purple (@) to move" in messages[0]["content"]
        return "Hm." if slips else endpoint.copy_a_move(messages)

    endpoint.answer, lock = answer, threading.Lock()
    command = "benchmark", COPIER, "--out", tmp_path, "--json"
    for limit in (40, 400, 830):  # noqa: B007 (in a first move, in a match, in the endgames)
        status, _, errors = blokus(*command)
        assert status == 1
        assert "Incorrect key: [key]" in errors
    limit = None
    status, out, _ = blokus(*command)
    tasks = json.loads(out)["tasks"]
    replies, asked = tasks["chat-v1"]["replies"], len(endpoint.requests)
    moves = sum(len(messages) == 1 for messages in answered)
    games = [line for path in tmp_path.rglob("games.csv") for line in csv.DictReader(path.open())]
    assert moves == 100 + sum(int(game["moves"]) for game in games if game["agent"] == COPIER)
    assert (status, list(tasks)) == (0, ["chat-v1"])
    assert replies == {
        "moves": moves,
        "requests": len(answered),
        "legal_at_once": (2 * moves - len(answered)) / moves,
        "prompt_tokens": 100 * len(answered),
        "completion_tokens": 7 * len(answered),
    }
    assert blokus(*command)[1] == out
    assert len(endpoint.requests) == asked
    assert endpoint.key.encode() not in files(tmp_path)


def test_a_benchmark_without_a_folder_still_counts_the_replies(endpoint, monkeypatch):
    task = dataclasses.replace(TASKS["chat-v1"], games={"random": 2})
    monkeypatch.setitem(TASKS, task.name, task)
    endpoint.answer = lambda _: (200, endpoint.said("no") | {"usage": None})
    report = str(benchmark("chat:m?attempts=1"))
    assert "In 102 moves, 0.0% of the first answers were legal." in report
    assert "did not count the tokens, in 102 requests." in report


def test_a_reply_stays_text_and_the_key_is_written_nowhere(endpoint, tmp_path, blokus):
    reply = f'=HYPERLINK("x") \x1b[2J\x9b [bold]{{0}}[/] <b>\u202e {endpoint.key}\nMove: z9 \x07'
    endpoint.answer = lambda _: reply
    table = tmp_path / "games.csv"
    flags = "--variant", TINY, "--games", 2, "--out", tmp_path / "match", "--csv", table
    status, out, errors = blokus("arena", "chat:m", "random", *flags)
    written = (out + errors).encode() + files(tmp_path)
    assert status == 0
    assert "no legal move in 3 attempts" in table.read_text()
    assert not [raw for raw in ("\x1b", "\x9b", "\u202e", endpoint.key) if raw.encode() in written]
    assert "HYPERLINK" not in out + errors + table.read_text()
    for talk in ChatAgent("m").conversations(tmp_path):
        assert talk.messages[1]["content"] == reply.replace(endpoint.key, "[key]")


def test_a_saved_conversation_opens_as_an_editor_saves_it_or_is_named(endpoint, tmp_path):
    game = Game("duo")
    endpoint.script("e10")
    ChatAgent("m").saving_in(tmp_path).act(game)
    (path,) = tmp_path.rglob("*.json")
    text = path.read_text()
    path.write_text(text, "utf-16", newline="\r\n")
    assert ChatAgent("m").saving_in(tmp_path).act(game) == game.parse("e10")
    for damaged in (text[:99], text.replace('"version": 1', '"version": 2')):
        path.write_text(damaged)
        with pytest.raises(ValueError, match=f"{path.name} is damaged"):
            ChatAgent("m").saving_in(tmp_path).act(game)


@pytest.mark.parametrize(
    ("spec", "variables", "message"),
    [
        ("chat:", {}, "name a model"),
        ("chat:m?api_key=secret", {}, "api_key cannot be"),
        ("chat:m?attempts=0", {}, "attempts must be"),
        ("chat:m", {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, "needs OPENAI_BASE_URL"),
        ("chat:m", {"OPENAI_API_KEY": "secret\nkey"}, "line break"),
        ("chat:m", {"OPENAI_BASE_URL": "127.0.0.1:8000"}, "starts with http"),
        ("chat:m", {"BLOKUS_CHAT_REQUESTS": "many"}, "BLOKUS_CHAT_REQUESTS must be"),
    ],
)
def test_bad_settings_are_refused_before_any_request(
    endpoint, monkeypatch, spec, variables, message
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=message) as refusal:
        load(spec)
    assert "secret" not in str(refusal.value)


def test_a_server_of_ones_own_needs_no_key(endpoint, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert not play_match([COPIER, "random"], "3d", players=2, games=2).forfeits


def test_chat_v1_is_short_and_orders_the_baselines():
    task = TASKS["chat-v1"]
    own_moves = len(task.rules.pieces) - task.opening // 2
    assert sum(task.games.values()) * own_moves + len(task.endgames()) <= 1000
    low, middle, high = (benchmark(spec, task.name).tasks[task.name].score for spec in task.games)
    assert low.high < middle.low
    assert middle.high < high.low
