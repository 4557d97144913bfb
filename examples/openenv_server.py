"""Serves `BlokusChat-v0` through OpenEnv, to this machine alone. Each client has its own game.

pip install openenv
python examples/openenv_server.py

with openenv.GenericEnvClient("http://127.0.0.1:8000").sync() as env:
    print(env.reset(seed=0).observation["text"])
    result = env.step({"reply": "Move: a8,b8"})
"""

from functools import partial
from typing import Any

import typer
import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app

from blokus_env.chat import BlokusChatEnv


class Reply(Action):  # type: ignore[misc]
    reply: str


class Prompt(Observation):  # type: ignore[misc]
    text: str


class Blokus(Environment):  # type: ignore[misc]
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, variant: str, opponent: str) -> None:
        super().__init__()
        self._env, self._state = BlokusChatEnv(variant, opponent=opponent), State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **_: Any) -> Prompt:
        self._state = State(episode_id=episode_id)
        return Prompt(text=self._env.reset(seed=seed)[0])

    def step(self, action: Reply, timeout_s: float | None = None, **_: Any) -> Prompt:
        text, reward, done, *_rest = self._env.step(action.reply)
        self._state.step_count += 1
        return Prompt(text=text, reward=reward, done=done)

    @property
    def state(self) -> State:
        return self._state

    def close(self) -> None:
        self._env.close()


def main(
    variant: str = "custom:size=8:pieces=4", opponent: str = "greedy", port: int = 8000
) -> None:
    app = create_app(partial(Blokus, variant, opponent), Reply, Prompt, max_concurrent_envs=64)
    uvicorn.run(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    typer.run(main)
