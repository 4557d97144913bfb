"""A language model as an agent, at any endpoint that speaks OpenAI's chat completions."""

import copy
import hashlib
import json
import os
import re
import threading
from collections import Counter
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl

import pydantic

from blokus_env import Game
from blokus_env.agent import Forfeit, require_turn
from blokus_env.atomic import expanded, write_atomically
from blokus_env.chat import MAX_REPLY, correction, prompt, read_move
from blokus_env.rules import checks

try:
    import openai
except ImportError as error:
    raise ImportError("chat:MODEL needs the openai library: pip install '.[chat]'") from error

__all__ = ["ChatAgent", "Conversation"]

_RETRIES = 5  # by the library, which waits for as long as a 429 asks
_RECALLED = 2000  # characters of a refused reply, since a whole one may overflow the context
_RESERVED = ("api_key", "base_url", "messages", "n", "stream")


class Conversation(pydantic.BaseModel):
    """All that was said about one move, as its file holds it.

    Attributes:
        format: Always the same.
        version: Of the format.
        agent: The model and its settings.
        messages: The prompt, and then each reply and any correction of it.
        tokens: For each reply, the prompt's and the completion's tokens, if the endpoint tells.
        move: The move that was chosen, if any.
        refusal: Why the last reply was refused, if it was.
    """

    format: Literal["blokus-conversation"] = "blokus-conversation"
    version: Literal[1] = 1
    agent: dict[str, Any]
    messages: list[dict[str, str]]
    tokens: list[tuple[int, int] | None] = []
    move: str | None = None
    refusal: str | None = None


class ChatAgent:
    """`chat:MODEL`. It asks at `OPENAI_BASE_URL` with `OPENAI_API_KEY`, and never holds the key.

    A failing endpoint raises ConnectionError. Only the model's own replies can forfeit. At most
    `BLOKUS_CHAT_REQUESTS` requests, or else 32, are in flight at once.

    Args:
        model: Its name at the endpoint.
        attempts: How many replies a move may take.
        moves: Which legal moves the prompt lists: "none", "some" or "all".
        timeout: The seconds after which a request is tried again. The default is ten minutes.
        **settings: Sent with every request, such as `max_tokens` or `temperature`.
    """

    def __init__(
        self,
        model: str,
        *,
        attempts: int = 3,
        moves: str = "none",
        timeout: float | None = None,
        **settings: Any,
    ) -> None:
        if not model:
            raise ValueError("name a model, as in chat:MODEL")
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
        _check_names(settings, _RESERVED)
        self.name, self.model = f"chat:{model}", model
        self.settings: dict[str, Any] = json.loads(json.dumps(settings))
        self.attempts = checks.integer("attempts", attempts, 1)
        self.moves = checks.one_of("moves", moves, ("none", "some", "all"))
        self._seed, self._timeout = 0, timeout
        self._folder: Path | None = None
        self._asked: Counter[str] = Counter()
        _endpoint()

    def act(self, game: Game) -> int:
        """The model's move in `game`. It raises Forfeit if every attempt is refused."""
        (answer,) = self.act_batch([game])
        if isinstance(answer, Forfeit):
            raise answer
        return answer

    def act_batch(self, games: Sequence[Game]) -> list[int | Forfeit]:
        """A move for each of the `games`, or a Forfeit in its place. They are asked at once."""
        for game in games:
            require_turn(game)
        key, requests = _endpoint()
        prompts = [prompt(game, self.moves) for game in games]
        paths = [self._path(text) for text in prompts]
        timeout = self._timeout or openai.DEFAULT_TIMEOUT
        stop = threading.Event()

        def answer(game: Game, text: str, path: Path | None) -> int | Forfeit:
            talk = self._begin(text, path)
            while talk.move is None and len(talk.tokens) < self.attempts and not stop.is_set():
                try:
                    self._ask(client, game, talk)
                    _save(talk, path)
                except Exception:
                    stop.set()  # the replies that are in flight are still awaited, and saved
                    raise
            if talk.move is None:
                tries = f"{self.attempts} attempt{'s' * (self.attempts > 1)}"
                return Forfeit(f"no legal move in {tries}: {talk.refusal}")
            return game.parse(talk.move)

        # Unlike an executor, this pool does not make Ctrl-C wait for the endpoint.
        with (
            openai.OpenAI(api_key=key, timeout=timeout, max_retries=_RETRIES) as client,
            ThreadPool(min(requests, len(games)) or 1) as pool,
        ):
            try:
                return pool.starmap(answer, zip(games, prompts, paths, strict=True), chunksize=1)
            finally:
                stop.set()

    def with_seed(self, seed: int) -> Self:
        """A twin whose saved conversations are kept apart by its `seed`, which is not sent."""
        twin = copy.copy(self)
        twin._seed, twin._asked = seed, Counter()
        return twin

    def saving_in(self, folder: str | os.PathLike[str]) -> Self:
        """A twin that saves every reply within a `folder`, and asks for none that is there."""
        twin = copy.copy(self)
        twin._folder, twin._asked = expanded(folder) / "conversations", Counter()
        return twin

    def conversations(self, folder: str | os.PathLike[str]) -> list[Conversation]:
        """Those of this model and these settings that are saved anywhere within a `folder`."""
        saved = map(_read, sorted(expanded(folder).glob("**/conversations/*.json")))
        return [talk for talk in saved if talk.agent == self._identity]

    @property
    def _identity(self) -> dict[str, Any]:
        return {"model": self.model, "attempts": self.attempts, "moves": self.moves} | self.settings

    def _path(self, text: str) -> Path | None:
        """Games that reach the same position each get an answer of their own."""
        if self._folder is None:
            return None
        question = json.dumps([self._identity, self._seed, text], sort_keys=True)
        name = hashlib.sha256(question.encode()).hexdigest()[:24]
        self._asked[name] += 1
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / f"{name}-{self._asked[name]}.json"

    def _begin(self, text: str, path: Path | None) -> Conversation:
        if path is not None and path.exists():
            return _read(path)
        return Conversation(agent=self._identity, messages=[{"role": "user", "content": text}])

    def _ask(self, client: openai.OpenAI, game: Game, talk: Conversation) -> None:
        """Add one reply to a conversation, with its move or its correction."""
        messages = [
            said | {"content": said["content"][-_RECALLED:] or "(no reply)"}
            if said["role"] == "assistant"
            else said
            for said in talk.messages
        ]
        reply, whole, tokens = self._complete(client, messages)
        talk.messages.append({"role": "assistant", "content": reply[: MAX_REPLY + 1]})
        talk.tokens.append(tokens)
        try:
            if not whole:  # its last cells may be half a move, or part of its reasoning
                raise ValueError("it was cut off before its end; answer more briefly")
            talk.move, talk.refusal = game.notation(read_move(game, reply)), None
        except ValueError as error:
            talk.refusal = str(error)
            talk.messages.append({"role": "user", "content": correction(error)})

    def _complete(
        self, client: openai.OpenAI, messages: list[dict[str, str]]
    ) -> tuple[str, bool, tuple[int, int] | None]:
        """The reply, whether the model ended it, and the tokens."""
        request = {"model": self.model, "messages": messages, **self.settings}
        try:  # the typed call checks nothing either, and is slower
            completion = json.loads(client.post("/chat/completions", body=request, cast_to=bytes))
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            reply = _without_key(choice["message"].get("content") or "", client)
            ending = choice.get("finish_reason")
            if ending in ("error", "abort"):
                raise ValueError(f"its finish_reason is {ending}")
            tokens: Any = usage.get("prompt_tokens"), usage.get("completion_tokens")
        except openai.OpenAIError as error:
            cause = f"{error} {error.__cause__ or ''}"
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"its answer is no chat completion: {type(error).__name__}: {error}"
        else:
            counted = all(isinstance(count, int) for count in tokens)
            return reply, ending not in ("length", "content_filter"), tokens if counted else None
        shown = ascii(_without_key(cause, client).strip()[:500])
        raise ConnectionError(f"{self.name} failed at {client.base_url.netloc.decode()}: {shown}")


def from_spec(text: str, seed: int | None, timeout: float | None) -> ChatAgent:
    """The agent for what follows `chat:`, such as `MODEL?max_tokens=500&moves=all`."""
    model, _, query = text.partition("?")
    settings = {name: _value(value) for name, value in parse_qsl(query, keep_blank_values=True)}
    _check_names(settings, ("model", "timeout"))
    return ChatAgent(model, timeout=timeout, **settings).with_seed(seed or 0)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _check_names(settings: dict[str, Any], reserved: Sequence[str]) -> None:
    if given := [name for name in reserved if name in settings]:
        raise ValueError(
            f"{given[0]} cannot be a chat model's setting; the endpoint comes from "
            "OPENAI_BASE_URL and OPENAI_API_KEY, and the time limit from --timeout"
        )


def _endpoint() -> tuple[str, int]:
    """The key, and how many requests may be in flight. A server of one's own needs no key."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    address = os.environ.get("OPENAI_BASE_URL")
    if not key and not address:
        raise ValueError("chat:MODEL needs OPENAI_BASE_URL, OPENAI_API_KEY or both to be set")
    if address is not None and not re.fullmatch(r"https?://[!-~]+", address):
        raise ValueError("OPENAI_BASE_URL must be an address that starts with http:// or https://")
    if not re.fullmatch(r"[ -~]*", key):
        raise ValueError("OPENAI_API_KEY holds a line break, or a character that is not ASCII")
    requests = _value(os.environ.get("BLOKUS_CHAT_REQUESTS") or "32")
    return key or "no-key", checks.integer("BLOKUS_CHAT_REQUESTS", requests, 1)


def _without_key(text: str, client: openai.OpenAI) -> str:
    """An endpoint may quote the key, and may send what UTF-8 cannot encode."""
    key = re.escape(client.api_key)
    whole_word = rf"(?<!\w){key}(?!\w)"  # a stand-in such as "e" must not spoil every word
    hidden = re.sub(key if len(client.api_key) >= 8 else whole_word, "[key]", text)
    return hidden.encode(errors="replace").decode()


def _save(talk: Conversation, path: Path | None) -> None:
    if path is not None:  # in ASCII, so that no reply can act on a terminal that shows the file
        write_atomically(path, (json.dumps(talk.model_dump(), indent=2) + "\n").encode())


def _read(path: Path) -> Conversation:
    try:
        return Conversation.model_validate(json.loads(path.read_bytes()))
    except ValueError:
        raise ValueError(
            f"{path} is damaged, or is from a later release; delete it to have its move asked again"
        ) from None
