"""The web server of `blokus play`. It serves this machine's own browser, and nothing else."""

import asyncio
import json
import re
import socket
from pathlib import Path
from typing import Any

from blokus_agents.play.layout import MAX_RECORD_BYTES
from blokus_agents.play.messages import answer_later
from blokus_agents.play.tabs import Tabs

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.datastructures import Headers, MutableHeaders
    from starlette.exceptions import HTTPException
    from starlette.middleware import Middleware
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import JSONResponse, Response
    from starlette.routing import Route
    from starlette.types import ASGIApp, Message, Receive, Scope, Send
except ImportError as error:
    raise ImportError(
        f"blokus play needs the 'play' extra ({error}); "
        'in the project\'s folder, run: pip install ".[play]"'
    ) from error

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = MAX_RECORD_BYTES * 4 // 3 + 8192  # a record in base 64, and the rest

_STATIC = Path(__file__).with_name("static")
# Not left to `mimetypes`, which on Windows may call a module plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _LocalOnly:
    """Refuses what another site's page could make a browser send, even after DNS rebinding.

    Any port passes, so that the page also works through a forwarded one.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        app = self._app
        if not _LOOPBACK.fullmatch(host):
            app = _refusal(403, f"foreign Host header; open the page at {ADDRESS} or localhost")
        elif any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
            app = _refusal(403, "foreign Origin header; only the page itself may make requests")
        await app(scope, receive, send_with_headers)


def _answer(reply: dict[str, Any], status: int) -> Response:
    """Escaped, because a lone surrogate in a name would be no UTF-8."""
    return Response(json.dumps(reply), status, media_type="application/json")


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status)


async def _json_body(request: Request) -> Any:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "a request must be application/json")
    too_large = HTTPException(
        413, f"the upload is too large: a record may have up to {MAX_RECORD_BYTES // 1024} KiB"
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return json.loads(body)
    except (ValueError, RecursionError, ClientDisconnect):
        raise HTTPException(400, "the request is not valid JSON") from None


def create_app(tabs: Tabs) -> Starlette:
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}

    async def static(request: Request) -> Response:
        path = files.get(request.path_params.get("name", "index.html"))
        if path is None:
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    async def open_table(request: Request) -> Response:
        body = await _json_body(request)
        given = body if isinstance(body, dict) else {}
        reply = await tabs.open(str(given.get("id", "")), str(given.get("file", "")))
        return _answer(reply, 200 if reply["id"] == given.get("id") else 201)

    async def leave_table(request: Request) -> Response:
        await _json_body(request)
        tabs.leave(request.path_params["name"])
        return JSONResponse({})

    async def ask_table(request: Request) -> Response:
        message = await _json_body(request)
        table = tabs.use(request.path_params["name"])
        if table is None:
            raise HTTPException(404, "the server no longer has this table; reload the page")
        try:
            reply = await asyncio.wrap_future(answer_later(table, message))
        except asyncio.CancelledError:  # Ctrl-C while an agent thinks
            return _refusal(503, "the server is stopping")
        return _answer(reply, 400 if "error" in reply else 200)

    def refuse(request: Request, error: Any) -> Response:
        return _refusal(error.status_code, error.detail)

    return Starlette(
        routes=[
            Route("/", static),
            Route("/{name}", static),
            Route("/api/games", open_table, methods=["POST"]),
            Route("/api/games/{name}", ask_table, methods=["POST"]),
            Route("/api/games/{name}/leave", leave_table, methods=["POST"]),
        ],
        middleware=[Middleware(_LocalOnly)],
        exception_handlers={HTTPException: refuse},
    )


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        reason = error.strerror.partition(" (")[0] if error.strerror else error
        raise OSError(
            f"cannot listen on port {port}: {reason}; choose another with --port"
        ) from None
    # Connections inherit this. Without it, a small reply can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: Starlette) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)
