"""The program that `ServerProcess` starts: Prefect's server, on Prefect's default database.

Usage: python -m flows.server temporary|full LISTENING_DESCRIPTOR
"""

import asyncio
import base64
import gc
import logging
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

_SERVICES = "PREFECT_SERVER_SERVICES_"
_COMMON_SETTINGS = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",  # `_migrate_database` runs under a lock
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR",
    "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "false",  # `SameOriginMiddleware` replaces it
    # The recorder stores only one batch at shutdown, so a batch must hold the entire queue.
    f"{_SERVICES}TASK_RUN_RECORDER_BATCH_SIZE": "100000",
    f"{_SERVICES}TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
# The temporary server has no UI, and only records one run.
_TEMPORARY_SETTINGS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED": "false",
    "PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    f"{_SERVICES}EVENT_PERSISTER_ENABLED": "false",
    f"{_SERVICES}TRIGGERS_ENABLED": "false",
    f"{_SERVICES}DB_VACUUM_ENABLED": "false",
}
_FULL_SETTINGS = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "none",
}
FLOW_RUN_ROUTES = ("/flows", "/flow_runs", "/logs", "/artifacts", "/events", "/admin")
_SHUTDOWN_TIMEOUT = 20  # seconds


class _ParentMonitor:
    """Exits this process when the parent closes its standard input or terminates."""

    def __init__(self) -> None:
        self.exit_lock = threading.Lock()
        self.request_shutdown: Callable[[], object] | None = None
        threading.Thread(target=self._wait_for_parent, daemon=True).start()

    def _wait_for_parent(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        with self.exit_lock:
            if self.request_shutdown:
                self.request_shutdown()
                time.sleep(_SHUTDOWN_TIMEOUT)
            os._exit(0)


async def _migrate_database(home: Path, parent: _ParentMonitor) -> None:
    """Migrate the database unless a marker file is current. Alembic's own check takes 0.3 s."""
    import prefect
    import sqlalchemy
    from filelock import FileLock
    from prefect.server.database import provide_database_interface

    database = provide_database_interface()

    async def read_revision() -> str:
        try:
            async with database.session_context() as session:
                revision = await session.scalar(sqlalchemy.text("SELECT * FROM alembic_version"))
        except sqlalchemy.exc.DBAPIError:
            return "none"
        return f"{prefect.__version__} {revision}"

    marker_file = home / "manycast-migrated"
    with FileLock(home / "manycast-migrating.lock"):
        if not marker_file.exists() or marker_file.read_text() != await read_revision():
            with parent.exit_lock:
                import_paths = sys.path.copy()
                await database.create_db()
                sys.path[:] = import_paths  # Alembic prepends the working directory
                marker_file.write_text(await read_revision())


def is_unexpected_error(record: logging.LogRecord) -> bool:
    """Return False for an error that a service retries: a locked database, or a cancellation."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, asyncio.CancelledError) or "database is locked" in str(error))


async def _warm_up_routes(app: Any) -> None:
    """Build the prioritized routes with one request, while the parent is still importing."""
    import httpx

    login = base64.b64encode(os.environb[b"PREFECT_SERVER_API_AUTH_STRING"]).decode()
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        await client.get(
            "http://server/api/admin/storage", headers={"Authorization": f"Basic {login}"}
        )


async def _run_server(is_temporary: bool, listener: socket.socket, parent: _ParentMonitor) -> None:
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if is_temporary and settings.api.url:
        return  # the parent reads the same setting, and uses that server

    from prefect.server.api.server import create_app

    from flows.server.adapters import HTTPServer, count_queued_events, prioritize_routers
    from flows.server.middleware import BusyRetryMiddleware, SameOriginMiddleware
    from flows.server.results import ResultsMiddleware

    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    prioritize_routers(FLOW_RUN_ROUTES)
    app = create_app(ephemeral=is_temporary)
    app.add_middleware(BusyRetryMiddleware)
    app.add_middleware(ResultsMiddleware, login=os.environ["PREFECT_SERVER_API_AUTH_STRING"])
    app.add_middleware(SameOriginMiddleware)
    for handler in logging.getLogger().handlers:
        handler.addFilter(is_unexpected_error)
    await _migrate_database(settings.home, parent)

    server = HTTPServer(app)
    shutdown_requested = asyncio.Event()
    loop = asyncio.get_running_loop()
    async with app.router.lifespan_context(app):
        await server.start_accepting(listener)
        parent.request_shutdown = lambda: loop.call_soon_threadsafe(shutdown_requested.set)
        await _warm_up_routes(app)
        gc.freeze()
        gc.enable()
        print("ready", flush=True)
        await shutdown_requested.wait()
        server.close_connections()
        while server.count_active_requests() or count_queued_events():
            await asyncio.sleep(0.005)


def main(kind: str, descriptor: str) -> None:
    parent = _ParentMonitor()
    gc.disable()  # imports allocate many objects and no garbage
    is_temporary = kind == "temporary"
    os.environ.update(_COMMON_SETTINGS | (_TEMPORARY_SETTINGS if is_temporary else _FULL_SETTINGS))
    # Both exits skip interpreter finalization, which is slow and waits for database threads.
    try:
        listener = socket.socket(fileno=int(descriptor))
        asyncio.new_event_loop().run_until_complete(_run_server(is_temporary, listener, parent))
    except Exception as error:
        traceback.print_exc()
        print(str(error).partition("\n")[0], file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
