"""Connect Prefect's client to a `ServerProcess`, without changing the user's profile."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import settings

from flows.server.process import ServerProcess
from tasks.prefect_adapter import flush_events_and_logs


@contextmanager
def connect_to_server(server: ServerProcess) -> Iterator[None]:
    server.wait_until_ready()
    updates: dict[Any, object] = {
        settings.PREFECT_API_URL: f"{server.address}/api",
        settings.PREFECT_API_AUTH_STRING: server.login,
        # The server is this installation, so the version request is redundant.
        settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
        settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED: False,
    }
    with settings.temporary_settings(updates, restore_defaults=[settings.PREFECT_API_KEY]):
        try:
            yield
        finally:
            flush_events_and_logs()  # before the server stops
