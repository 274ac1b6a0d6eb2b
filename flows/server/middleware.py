"""ASGI middleware around Prefect's server."""

from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Engine, event
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose


class SameOriginMiddleware:
    """Reject cross-origin requests. CORS alone would execute them, and only hide the responses."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        origin = headers.get("origin")
        if origin is None or urlsplit(origin).netloc == headers.get("host"):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse("Other origins are refused.", 403)(scope, receive, send)


class BusyRetryMiddleware:
    """Retry a request once on 503, which Prefect returns for an SQLite write conflict.

    The UI does not retry. A deferred transaction fails immediately if another wrote after its first
    read, so the retry uses BEGIN IMMEDIATE, which waits for the write lock.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._is_retrying = ContextVar("is_retrying", default=False)
        event.listen(Engine, "before_cursor_execute", self._rewrite_begin, retval=True, named=True)

    def _rewrite_begin(self, statement: str, parameters: Any, **_: Any) -> tuple[str, Any]:
        must_lock = statement == "BEGIN DEFERRED" and self._is_retrying.get()
        return "BEGIN IMMEDIATE" if must_lock else statement, parameters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _has_small_body(scope):
            await self._app(scope, receive, send)
            return
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return
        if await self._try_request(scope, _replay_body(body, receive), send):
            return
        token = self._is_retrying.set(True)
        try:
            await self._app(scope, _replay_body(body, receive), send)
        finally:
            self._is_retrying.reset(token)

    async def _try_request(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """Return whether a response was sent. A 503 response is discarded."""
        is_busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy = is_busy or message.get("status") == 503
            if not is_busy:
                await send(message)

        try:
            await self._app(dict(scope), receive, send_unless_busy)
        except Exception:  # Starlette re-raises the error after it sends the response
            if not is_busy:
                raise
        return not is_busy


def _has_small_body(scope: Scope) -> bool:
    """Return whether the body is under 1 MiB. It is buffered before authentication."""
    length = Headers(scope=scope).get("content-length", "")
    return length.isdigit() and int(length) < 2**20


def _replay_body(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_message() -> Message:
        return unread.pop() if unread else await receive()

    return receive_message
