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
from blokus_agents.play import server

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


def open_game(port):
    return "/api/games/" + json.loads(call(port, "/api/games", {})[1])["id"]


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
    apps.append(server.create_app(lambda: sit().table, max_games=2))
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


def test_a_game_over_the_limit_is_refused_unless_one_has_been_abandoned(port, monkeypatch):
    first, second = open_game(port), open_game(port)
    status, text = call(port, "/api/games", {})
    assert status == 429
    assert "limit of 2 games" in text
    assert call(port, first, {"type": "state"})[0] == 200
    monkeypatch.setattr(server, "IDLE_SECONDS", 0)
    open_game(port)
    assert [call(port, game, {"type": "state"})[0] for game in (first, second)] == [200, 404]


def test_a_game_that_a_tab_has_open_is_copied_for_another_unless_the_server_is_full(port):
    def reopen(game):
        reply = json.loads(call(port, "/api/games", {"id": game.rpartition("/")[2]})[1])
        assert reply["known"]
        return "/api/games/" + reply["id"]

    first = open_game(port)
    call(port, first, {"type": "seat", "player": 1, "seat": "Hard"})
    call(port, first + "/leave", {})
    assert reopen(first) == first
    assert (second := reopen(first)) != first
    assert "PW[Hard]" in call(port, second, {"type": "save"})[1]
    assert reopen(first) == first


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
    assert named == dict(zip(specs, specs, strict=True)) | {"My run": "runs/lr=0.1"}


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
