"""The server's guards, over a real socket, and the command that starts it."""

import http.client
import json
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from blokus_agents.commands import main
from blokus_agents.commands import play as play_command
from blokus_agents.play import server, tabs
from blokus_env import Game

JSON = {"Content-Type": "application/json"}


def call(port, path, body=None, headers=JSON):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def open_game(port, **address):
    return "/api/games/" + json.loads(call(port, "/api/games", address)[1])["id"]


def ask(port, game, kind, **fields):
    return json.loads(call(port, game, {"type": kind, **fields})[1])


def play(port, game, move):
    revision, action = ask(port, game, "state")["state"]["revision"], Game("duo").parse(move)
    return ask(port, game, "play", revision=revision, action=action)["state"]


@pytest.fixture(scope="module")
def running():
    """A server whose application each test supplies."""
    apps = []

    async def latest(scope, receive, send):
        await apps[-1](scope, receive, send)

    with server.listen(0) as listener:
        instance = server.server_for(latest)
        thread = threading.Thread(target=instance.run, args=([listener],), daemon=True)
        thread.start()
        yield apps, listener.getsockname()
        instance.should_exit = True
        thread.join(60)


@pytest.fixture
def port(running, sit):
    apps, (address, port) = running
    assert address == "127.0.0.1"
    apps.append(server.create_app(tabs.Tabs(lambda: sit().table, most=2)))
    return port


def test_the_page_needs_only_files_that_the_server_has(port):
    waiting, seen = [""], set()
    while waiting:
        status, text = call(port, "/" + (name := waiting.pop()))
        assert status == 200, name
        linked = set(re.findall(r'(?:href=|src=| from )"(?:\./)?([^"]+)"', text))
        waiting += linked - seen
        seen |= linked
    assert {"page.js", "hand.js", "board.css"} < seen
    assert call(port, "/server.py")[0] == call(port, "/..%2Fserver.py")[0] == 404


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:9000", 201),
        ("Host", "example.test", 403),
        ("Host", "localhost.example.test", 403),
        ("Origin", "http://127.0.0.1:{}", 201),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "http://example.test:{}", 403),
        ("Origin", "null", 403),
        ("Content-Type", "text/plain", 415),
    ],
)
def test_only_the_page_itself_may_make_requests(header, value, status, port):
    headers = JSON | {header: value.format(port)}
    assert call(port, "/api/games", {}, headers)[0] == status
    assert call(port, "/", None, headers)[0] == (403 if status == 403 else 200)


def test_bad_bodies_are_refused_and_the_game_stays(port):
    game = open_game(port)
    before = call(port, game, {"type": "state"})
    for body in ("{", "[]", "[" * 100_000, b"\xff", '{"type": "\\ud800"}', {"type": "play"}):
        status, text = call(port, game, body)
        assert status == 400
        assert json.loads(text)["error"]
    declared = JSON | {"Content-Length": str(server.MAX_BODY_BYTES + 1)}
    assert call(port, game, b"", declared)[0] == 413
    assert call(port, game, iter([b" " * server.MAX_BODY_BYTES, b"{}"]))[0] == 413
    assert call(port, game, {"type": "state"}) == before
    assert call(port, "/api/games/unknown", {"type": "state"})[0] == 404


def test_a_full_server_drops_the_idlest_table_whose_game_comes_back_from_disk(port):
    first, second = open_game(port), open_game(port)
    file = play(port, second, "e10")["file"]
    ask(port, first, "state")
    open_game(port)
    assert [call(port, game, {"type": "state"})[0] for game in (first, second)] == [200, 404]
    assert "B[e10]" in ask(port, open_game(port, file=file), "save")["text"]


def test_a_full_server_keeps_a_game_that_could_not_be_stored(port, data_folder):
    data_folder.parent.mkdir(parents=True)
    data_folder.touch()
    assert play(port, game := open_game(port), "e10")["trouble"]
    for _ in range(3):
        open_game(port)
    assert "B[e10]" in ask(port, game, "save")["text"]


def test_a_game_that_a_tab_has_open_is_copied_for_another(port):
    first = open_game(port)
    name, file = first.rpartition("/")[2], play(port, first, "e10")["file"]
    call(port, first + "/leave", {})
    assert open_game(port, id=name) == first
    assert (second := open_game(port, id=name)) != first
    assert ask(port, second, "save") | {"state": None} == ask(port, first, "save") | {"state": None}
    assert ask(port, second, "state")["state"]["file"] not in (file, None)


@pytest.mark.parametrize("delay", ["CLOSED_SECONDS", "SILENT_SECONDS"])
def test_a_closed_or_silent_tabs_agents_end_and_come_back(delay, running, sit, monkeypatch):
    closed = threading.Event()

    class Engine:
        def reset(self, player, seed): ...

        def act(self, game):
            return game.legal_actions()[0]

        def close(self):
            closed.set()

    apps, (_, port) = running
    table = sit(seats=["Engine", "Engine"], own={"Engine": Engine()}).table
    apps.append(server.create_app(tabs.Tabs(lambda: table, most=2)))
    game = open_game(port)
    state = ask(port, game, "advance", revision=ask(port, game, "state")["state"]["revision"])
    assert not closed.wait(0.1)
    monkeypatch.setattr(tabs, delay, 0)
    call(port, game + ("/leave" if delay == "CLOSED_SECONDS" else ""), {"type": "state"})
    assert closed.wait(120)
    assert ask(port, game, "advance", revision=state["state"]["revision"])["state"]["ply"] == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nobody"], "unknown agent 'nobody'"),
        (["--hint", "nobody"], "unknown agent 'nobody'"),
        (["Easy=random"], "'Easy' is taken"),
        (["a=random", "a=greedy"], "two agents are named 'a'"),
        (["--variant", "duo", "--players", "3"], "players=3 is not allowed"),
        (["--port", "{}"], "choose another with --port"),
    ],
)
def test_the_command_says_what_is_wrong_before_it_serves(arguments, words, port, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["play", "--hint", "greedy", *(argument.format(port) for argument in arguments)])
    assert words in capsys.readouterr().err


def test_a_spec_with_an_equals_sign_is_not_taken_for_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lr=0.1").mkdir()
    specs = ["lr=0.1:400", "runs/lr=0.1", "gtp:engine --level=3"]
    named = play_command._named([*specs, "My run=runs/lr=0.1"])
    assert named == {
        "lr=0.1:400": "lr=0.1:400",
        "lr=0.1": "runs/lr=0.1",
        "gtp:engine --level=3": "gtp:engine --level=3",
        "My run": "runs/lr=0.1",
    }


def test_an_agent_is_named_by_as_little_of_its_path_as_tells_it_apart():
    specs = {
        "duo": "/home/ada/My runs/duo/",
        "duo:1s": "runs/duo:1s",
        "a/trigon": "runs/a/trigon",
        "b/trigon": "runs/b/trigon",
        "runs/Easy": "runs/Easy",
        "runs/Mine": "runs/Mine",
        "model.zip": "sb3:~/models/model.zip",
        "gtp:engine --level 3": "gtp:/opt/bin/engine --level 3",
        "Hard": "Hard",
        "pretrained@1:1s": "pretrained@1:1s",
    }
    assert play_command._named([*specs.values(), "Mine=greedy"]) == specs | {"Mine": "greedy"}


@pytest.mark.parametrize(
    ("library", "module", "extra"),
    [("uvicorn", "server", "play"), ("anywidget", "widget", "notebook")],
)
def test_a_missing_extra_is_named(library, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"blokus_agents.play.{module}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        __import__(f"blokus_agents.play.{module}")


def test_the_command_seats_the_users_agent_and_ctrl_c_does_not_wait_for_it(blokus_play, tmp_path):
    with blokus_play(tmp_path, "Mine=py:mine:Gated", "--hint", "greedy") as (process, address):
        port = urlsplit(address).port
        game = open_game(port)
        state = json.loads(call(port, game, {"type": "state"})[1])["state"]
        assert [player["seat"] for player in state["players"]] == [None, "Mine"]  # in Duo
        call(port, game, {"type": "seat", "player": 0, "seat": "Mine"})
        with ThreadPoolExecutor() as pool:
            pool.submit(call, port, game, {"type": "advance", "revision": state["revision"] + 1})
            deadline = time.monotonic() + 120
            while not (tmp_path / "thinking").exists():
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0


def test_after_kill_9_a_tab_has_its_game_seats_and_variations(blokus_play, tmp_path):
    arguments = "Mine=py:mine:Sizer", "--variant", "duo", "--hint", "greedy"
    with blokus_play(tmp_path, *arguments) as (process, address):
        game = open_game(port := urlsplit(address).port)
        ask(port, game, "advance", revision=play(port, game, "e10")["revision"])
        ask(port, game, "go", ply=0)
        ask(port, game, "branch")
        before = play(port, game, "e10,f10")
        process.kill()
    with blokus_play(tmp_path, *arguments) as (_, address):
        port = urlsplit(address).port
        game = open_game(port, id=game.rpartition("/")[2], file=before["file"])
        after = ask(port, game, "state")["state"]
    assert (len(after["tree"]), after["players"][1]["seat"], after["turn"]) == (4, "Mine", "agent")
    assert after | {"revision": 0, "game": 0} == before | {"revision": 0, "game": 0}
