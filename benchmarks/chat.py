"""How fast the parts for language models are.

python benchmarks/chat.py
"""

import json
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gymnasium

from blokus_agents import benchmark, puzzles

SMALL = "custom:size=8:pieces=4"
DELAY = 0.2


def steps_a_second(games: int = 1000) -> float:
    """Of `BlokusChat-v0` against `greedy`, with the resets and the writing of each reply."""
    env, steps = gymnasium.make("BlokusChat-v0", variant=SMALL, opponent="greedy"), 0
    start = time.process_time()
    for seed in range(games):
        env.reset(seed=seed)
        game = env.get_wrapper_attr("game")
        while not game.is_over:
            move = game.notation(game.legal_actions()[-1])
            env.step(f"I could start at d4, but a large piece should go first.\n**Move:** {move}")
            steps += 1
    return steps / (time.process_time() - start)


def puzzles_a_second(difficulty: int | None, count: int = 300) -> float:
    start = time.process_time()
    puzzles("endgame", count, SMALL, difficulty=difficulty)
    return count / (time.process_time() - start)


class SlowModel(BaseHTTPRequestHandler):
    """Copies a listed move, after a delay."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        move = re.findall(r"\(\d+\): (\S+)", request["messages"][0]["content"])[0]
        time.sleep(DELAY)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": move}}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def requests_in_flight() -> float:
    """The mean over a whole run of `chat-v1`, by the wall clock."""
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ.update(OPENAI_BASE_URL=address, OPENAI_API_KEY="", no_proxy="*")
        start = time.perf_counter()
        replies = benchmark("chat:slow?moves=some", "chat-v1").tasks["chat-v1"].replies
        seconds = time.perf_counter() - start
        server.shutdown()
    assert replies
    return float(replies["requests"] * DELAY / seconds)


if __name__ == "__main__":
    benchmark("random", "chat-v1")  # these load the kernels
    puzzles_a_second(1, 1)
    steps_a_second(1)
    print(f"BlokusChat-v0: {steps_a_second():,.0f} steps a CPU-second")
    print(f"Endgame puzzles: {puzzles_a_second(None):,.0f} a CPU-second")
    print(f"Endgame puzzles of difficulty 5: {puzzles_a_second(5):,.0f} a CPU-second")
    print(f"chat-v1: {requests_in_flight():.1f} requests in flight")
