"""The only uses of undocumented names of Prefect's server and of uvicorn.

tests/integration/test_adapters.py fails if a new version of either library changes them.
"""

import socket
from collections.abc import Collection

import uvicorn
from prefect.server.api import server as prefect_server
from prefect.server.utilities.messaging.memory import Topic
from starlette.types import ASGIApp


def prioritize_routers(prefixes: Collection[str]) -> None:
    """Move the API routers with these `prefixes` first. Call it before `create_app`.

    FastAPI builds each route when a request first passes it, so this shortens the first requests.
    """
    prefect_server.API_ROUTERS = tuple(  # type: ignore[assignment]
        sorted(prefect_server.API_ROUTERS, key=lambda router: router.prefix not in prefixes)
    )


def count_queued_events() -> int:
    """Return the number of events that the server's services have not yet read."""
    subscriptions = Topic.by_name("events")._subscriptions
    return sum(subscription._queue.qsize() for subscription in subscriptions)


class HTTPServer:
    """A uvicorn server without its main loop, which would stop the services with events unread."""

    def __init__(self, app: ASGIApp) -> None:
        # Uvicorn's logging set-up would make Prefect replace its handlers, and their filters.
        config = uvicorn.Config(
            app, lifespan="off", log_config=None, log_level="error", access_log=False
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)

    async def start_accepting(self, listener: socket.socket) -> None:
        await self._server.startup([listener])

    def close_connections(self) -> None:
        self._server.servers[0].close()  # first, so that no client reconnects
        for connection in list(self._server.server_state.connections):
            connection.transport.close()

    def count_active_requests(self) -> int:
        return len(self._server.server_state.tasks)
