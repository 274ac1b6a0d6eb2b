"""Serve a finished run's report and forecasts under `/results/<flow run id>/`.

Prefect's UI keeps the password in local storage, so a link carries no credentials. A link
therefore returns a loader page, whose script exchanges the password for a short-lived signed URL.
The report is sandboxed into an opaque origin, from which it cannot read that storage.
"""

import base64
import hmac
import secrets
import shutil
import tempfile
import time
from pathlib import Path
from uuid import UUID

import httpx
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manycast.core.errors import RunFailedError
from manycast.core.locations import redact_message
from tasks.result_links import PROBE_PATH, RESULT_FILES, RESULTS_LABEL

SIGNATURE_LIFETIME = 60  # seconds
_SCRIPT_PATH = Path(__file__).with_name("results.js")
_SCRIPT_TAG = '<script type="module" src="/results/results.js"></script>'
_LOADER_PAGE = f"<!doctype html><title>Manycast</title><p id=status>Loading…</p>{_SCRIPT_TAG}"
_COMMON_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LOADER_POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; frame-ancestors 'none'"
_RESULT_POLICY = "sandbox allow-scripts allow-downloads allow-modals; connect-src 'none'"


class ResultsMiddleware:
    """Handles `/results/`, and adds the script that links to it to the UI's page."""

    def __init__(self, app: ASGIApp, login: str) -> None:
        self._app = app
        self._authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._signing_key = secrets.token_bytes()
        self._results_app = Starlette(
            routes=[
                Route(f"/api{PROBE_PATH}", Response(status_code=204)),
                Route("/results/results.js", lambda request: FileResponse(_SCRIPT_PATH)),
                Route("/results/{run:uuid}/", self._list_files),
                Route("/results/{run:uuid}/{name}", self._sign_url, methods=["POST"]),
                Route("/results/{run:uuid}/{name}", self._send_file),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope["type"] == "http" else ""
        if path.startswith("/results/") or path == f"/api{PROBE_PATH}":
            await self._results_app(scope, receive, send)
        elif path.startswith("/v2/") and "text/html" in Request(scope).headers.get("accept", ""):
            await self._send_ui_page(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _send_ui_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            messages.append(message)

        # Without the other headers, the response is complete and uncompressed.
        headers = [item for item in scope["headers"] if item[0] in (b"host", b"accept")]
        await self._app({**scope, "headers": headers}, receive, buffer_message)
        body = b"".join(message.get("body", b"") for message in messages)
        if messages[0]["status"] == 200 and body.lower().startswith(b"<!doctype html"):
            page = body.replace(b"</body>", f"{_SCRIPT_TAG}</body>".encode())
            await HTMLResponse(page, headers={"Cache-Control": "no-cache"})(scope, receive, send)
        else:
            for message in messages:
                await send(message)

    async def _list_files(self, request: Request) -> Response:
        self._require_password(request)
        labels = await self._read_labels(request.path_params["run"])
        names = str(labels.get(f"{RESULTS_LABEL}.files", "")).split()
        return JSONResponse({name: RESULT_FILES[name] for name in names}, headers=_COMMON_HEADERS)

    async def _sign_url(self, request: Request) -> Response:
        self._require_password(request)
        expiry = str(int(time.time()) + SIGNATURE_LIFETIME)
        query = f"?expiry={expiry}&signature={self._compute_signature(request, expiry)}"
        return JSONResponse(query, headers=_COMMON_HEADERS)

    async def _send_file(self, request: Request) -> Response:
        flow_run_id, name = request.path_params["run"], request.path_params["name"]
        if name not in RESULT_FILES:
            raise HTTPException(404)
        if not (self._has_password(request) or self._has_signature(request)):
            # Without WWW-Authenticate: the browser would send a cached login with every request.
            headers = _COMMON_HEADERS | {"Content-Security-Policy": _LOADER_POLICY}
            return HTMLResponse(_LOADER_PAGE, 401, headers)
        location = (await self._read_labels(flow_run_id)).get(RESULTS_LABEL)
        if not location:
            raise HTTPException(404, "This run has no results.")
        directory = Path(tempfile.mkdtemp(prefix="manycast-"))
        try:
            path = await run_in_threadpool(
                _prepare_file, str(location), flow_run_id, name, directory
            )
        except BaseException:
            shutil.rmtree(directory)
            raise
        return FileResponse(
            path,
            filename=name,
            content_disposition_type="inline" if name == "report.html" else "attachment",
            headers=_COMMON_HEADERS | {"Content-Security-Policy": _RESULT_POLICY},
            background=BackgroundTask(shutil.rmtree, directory),
        )

    async def _read_labels(self, flow_run_id: UUID) -> dict[str, object]:
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self._app)) as client:
            response = await client.get(
                f"http://server/api/flow_runs/{flow_run_id}",
                headers={"Authorization": self._authorization},
            )
        if not response.is_success:
            raise HTTPException(response.status_code)
        return dict(response.json()["labels"] or {})

    def _has_password(self, request: Request) -> bool:
        authorization = request.headers.get("authorization", "")
        return hmac.compare_digest(authorization.encode(), self._authorization.encode())

    def _require_password(self, request: Request) -> None:
        if not self._has_password(request):
            raise HTTPException(401)

    def _has_signature(self, request: Request) -> bool:
        expiry, signature = (request.query_params.get(key, "") for key in ("expiry", "signature"))
        expected = self._compute_signature(request, expiry)
        return (
            hmac.compare_digest(signature.encode(), expected.encode()) and int(expiry) > time.time()
        )

    def _compute_signature(self, request: Request, expiry: str) -> str:
        message = f"{request.path_params['run']}/{request.path_params['name']}/{expiry}"
        return hmac.digest(self._signing_key, message.encode(), "sha256").hex()


def _prepare_file(location: str, flow_run_id: UUID, name: str, directory: Path) -> Path:
    """Return the path of the result `name`, exporting or downloading it to `directory`."""
    from manycast.storage.export import export_run
    from manycast.storage.factory import open_stored_run
    from manycast.storage.run_reader import UNREADABLE_RUN_ERRORS

    try:
        run = open_stored_run(location, directory)
        if run.manifest.flow_run_id == str(flow_run_id):
            if name != "report.html":
                export_run(run, str(directory / name))
                return directory / name
            if (path := run.get_path(name)).is_file() and not path.is_symlink():
                return path
    except RunFailedError as error:
        raise HTTPException(422, f"Cannot create {name}: {error.__cause__}") from None
    except UNREADABLE_RUN_ERRORS as error:
        raise HTTPException(404, redact_message(f"Cannot read the results. {error}")) from None
    raise HTTPException(404, f"This run has no {name}.")
