"""An engine's process, which can neither block its caller for ever nor outlive it."""

import contextlib
import os
import queue
import re
import shlex
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import IO, Any

from blokus_env.agent import Forfeit

_LONGEST_REPLY = 1 << 20
_STDERR_KEPT = 1 << 12
_STATUS = re.compile(r"([=?])[0-9]*(.*)", re.DOTALL)
_HAS_GROUPS = os.name == "posix"

# Leads the engine's process group, and kills the group once its own input ends. That happens
# however this process dies, even by SIGKILL, and it reaches whatever the engine has started.
_GUARD = "import os, signal; os.read(0, 1); os.killpg(0, signal.SIGKILL)"


class EngineError(Forfeit):
    """An engine is missing, has crashed or hung, or has broken the protocol or the rules."""


class Refusal(EngineError):
    """An engine answered a command with `?`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class EngineProcess:
    """Starts a program, never through a shell, and exchanges GTP commands with it."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._label = f"engine {shlex.join(arguments)!r}"
        self._owner = os.getpid()
        self._commands: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[str | Exception] = queue.SimpleQueue()
        self._stderr = bytearray()
        children: list[subprocess.Popen[bytes]] = []
        self._kill = weakref.finalize(self, _kill, children, self._commands, self._owner)
        try:
            group: dict[str, Any] = {}
            if _HAS_GROUPS:
                guard = [sys.executable, "-I", "-S", "-c", _GUARD]
                children.append(_start(guard, subprocess.DEVNULL, process_group=0))
                group = {"process_group": children[0].pid}
            self._process = _start(arguments, subprocess.PIPE, **group)
        except OSError as error:
            self._kill()
            raise EngineError(f"cannot start {self._label}: {error.strerror}") from None
        children.append(self._process)
        # The threads hold no reference to this object, so dropping it ends the engine.
        talk = self._process.stdin, self._process.stdout, self._commands, self._replies
        threading.Thread(target=_talk, args=talk, daemon=True).start()
        drain = self._process.stderr, self._stderr
        self._drainer = threading.Thread(target=_drain, args=drain, daemon=True)
        self._drainer.start()

    @property
    def is_usable(self) -> bool:
        """False once it is closed, and in a forked copy of the process that started it."""
        return self._kill.alive and self._owner == os.getpid()

    def ask(self, command: str, timeout: float) -> str:
        """The answer to one command. Any failure but a `Refusal` also ends the engine."""
        try:
            self._commands.put(command)
            reply = self._replies.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise self._failure(f"did not answer {command!r} within {timeout:g} s") from None
        except BaseException:  # after Ctrl-C, its late reply would pass for the next one
            self._kill()
            raise
        if isinstance(reply, EOFError | OSError):
            raise self._failure(f"{self._fate()} before it answered {command!r}")
        if isinstance(reply, Exception):
            raise self._failure(f"answered {command!r} with {reply}")
        text = reply[1:].strip()
        if reply[0] == "?":
            raise Refusal(f"{self._label} refused {command!r}: {excerpt(text)}", text)
        return text

    def close(self) -> None:
        """Ask the engine to quit, and then see to it."""
        try:
            if self.is_usable:
                with contextlib.suppress(EngineError, subprocess.TimeoutExpired):
                    self.ask("quit", 1.0)
                    self._process.wait(1.0)
        finally:
            self._kill()

    def _fate(self) -> str:
        try:
            status = self._process.wait(1.0)
        except subprocess.TimeoutExpired:
            return "closed its pipes"
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def _failure(self, what: str) -> EngineError:
        self._kill()
        self._drainer.join(1.0)
        last = self._stderr.decode(errors="replace").strip().rpartition("\n")[2]
        words = f"; its standard error ended with {excerpt(last)}" if last else ""
        return EngineError(f"{self._label} {what}{words}")


def excerpt(text: str) -> str:
    """An engine's words, short and with control characters made visible."""
    return repr(text[:200]) + ("..." if len(text) > 200 else "")


def _start(arguments: Sequence[str], output: int, **group: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=output, stderr=output, **group)


def _kill(
    children: "list[subprocess.Popen[bytes]]", commands: "queue.SimpleQueue[str | None]", owner: int
) -> None:
    if owner != os.getpid():
        return
    commands.put(None)
    if _HAS_GROUPS and children:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(children[0].pid, signal.SIGKILL)
        if children[0].stdin:
            children[0].stdin.close()
    for child in children:
        child.kill()
        child.wait()


def _talk(
    stdin: IO[bytes],
    stdout: IO[bytes],
    commands: "queue.SimpleQueue[str | None]",
    replies: "queue.SimpleQueue[str | Exception]",
) -> None:
    """Writing can block as well as reading, so both happen away from the caller's thread."""
    with contextlib.suppress(OSError), stdin, stdout:
        for command in iter(commands.get, None):
            try:
                stdin.write(f"{command}\n".encode())
                stdin.flush()
                replies.put(_read_reply(stdout))
            except (EOFError, OSError, ValueError) as error:
                replies.put(error)


def _read_reply(stdout: IO[bytes]) -> str:
    """The status character and the text of one reply, without its id."""
    lines: list[str] = []
    room = _LONGEST_REPLY
    while room > 0:
        raw = stdout.readline(room)
        if not raw:
            raise EOFError
        room -= len(raw)
        line = raw.decode(errors="replace").rstrip()
        if lines and not line:
            return "\n".join(lines)
        if lines:
            lines.append(line)
        elif match := _STATUS.fullmatch(line):
            lines.append(match[1] + match[2])
        elif line:
            raise ValueError(f"{excerpt(line)}, but a GTP reply starts with = or ?")
    raise ValueError(f"more than {_LONGEST_REPLY} bytes")


def _drain(stderr: Any, kept: bytearray) -> None:
    with stderr:
        while chunk := stderr.read1(1 << 16):
            kept[:] = (kept + chunk)[-_STDERR_KEPT:]
