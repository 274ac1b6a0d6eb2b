"""The undocumented names of Prefect and uvicorn that Manycast uses."""

import asyncio
import logging
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
from prefect import flow, get_run_logger, settings, task
from prefect.server.api import server as prefect_server
from prefect.server.utilities.messaging.memory import MemoryMessage, Topic
from starlette.responses import PlainTextResponse

from flows.server.__main__ import FLOW_RUN_ROUTES, is_unexpected_error
from flows.server.adapters import HTTPServer, count_queued_events, prioritize_routers
from tasks.prefect_adapter import flush_events_and_logs
from tests.processes import wait_until


def run_in_new_loop(coroutine):
    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop running in this thread
        return thread.submit(asyncio.run, coroutine).result()


def test_routers_of_a_flow_run_come_first(monkeypatch):
    routers = prefect_server.API_ROUTERS
    monkeypatch.setattr(prefect_server, "API_ROUTERS", routers)  # restores the order
    prioritize_routers(FLOW_RUN_ROUTES)
    prefixes = [router.prefix for router in prefect_server.API_ROUTERS]
    assert set(prefixes[: len(FLOW_RUN_ROUTES)]) == set(FLOW_RUN_ROUTES)
    assert len(prefixes) == len(routers)


def test_event_is_counted_until_a_subscriber_reads_it():
    async def count_around_read():
        topic = Topic.by_name("events")
        subscription = topic.subscribe()
        await topic.publish(MemoryMessage(b"", {}))
        queued_count = count_queued_events()
        await subscription.get()
        remaining_count = count_queued_events()
        topic.unsubscribe(subscription)
        return queued_count, remaining_count

    assert run_in_new_loop(count_around_read()) == (1, 0)


def test_http_server_counts_requests_and_stops_listening():
    async def respond_with_count(scope, receive, send):
        await PlainTextResponse(str(server.count_active_requests()))(scope, receive, send)

    async def request_once():
        await server.start_accepting(listener)
        async with httpx.AsyncClient(trust_env=False) as client:
            response = await client.get(f"http://127.0.0.1:{address[1]}")
            server.close_connections()
        return response.text

    server, listener = HTTPServer(respond_with_count), socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    assert run_in_new_loop(request_once()) == "1"
    assert server.count_active_requests() == 0
    with socket.socket() as client:
        assert client.connect_ex(address) != 0


def test_flush_sends_queued_logs_and_task_states(server):
    @flow
    def log_once():
        task(name="child")(lambda: None)()
        get_run_logger().info("queued line")

    updates = {getattr(settings, name): value for name, value in server.env.items()}
    with settings.temporary_settings(
        updates | {settings.PREFECT_LOGGING_TO_API_BATCH_INTERVAL: 600}
    ):
        run_id = str(log_once(return_state=True).state_details.flow_run_id)
        flush_events_and_logs()
    assert "queued line" in str(server.list_records("logs", run_id))
    assert wait_until(lambda: server.list_records("task_runs", run_id))


def test_server_log_omits_only_errors_that_services_retry():
    errors = (asyncio.CancelledError(), OSError("database is locked"), OSError("disk is full"))
    records = [logging.makeLogRecord({"exc_info": (type(error), error, None)}) for error in errors]
    assert list(map(is_unexpected_error, records)) == [False, False, True]
