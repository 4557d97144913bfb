"""A stand-in for a chat endpoint, on a real socket on 127.0.0.1."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from blokus_agents.commands import main


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        answer = self.server.answer(request["messages"])
        status, body = answer if isinstance(answer, tuple) else (200, self.server.said(answer))
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.suppress(OSError):  # the client may have given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """`answer` gives a reply, or a status and a body. At first it copies a listed move."""

    request_queue_size = 128
    key = "sk-made-up-for-this-test"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.answer = [], self.copy_a_move

    @staticmethod
    def copy_a_move(messages):
        return "Move: " + re.search(r"\(\d+\): (\S+)", messages[0]["content"])[1]

    @staticmethod
    def said(text, finish="stop"):
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
        return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}

    def script(self, *answers):
        waiting = iter(answers)
        self.answer = lambda _: next(waiting)


@pytest.fixture
def endpoint(monkeypatch):
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("BLOKUS_CHAT_REQUESTS", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def blokus(capsys):
    """Runs a command, and gives its status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, *capsys.readouterr()

    return run
