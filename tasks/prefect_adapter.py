"""The only use of Prefect's undocumented client-side names: its background senders."""

from concurrent.futures import ThreadPoolExecutor

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

FLUSH_TIMEOUT = 60  # seconds


def flush_events_and_logs() -> None:
    """Block until this process has sent its queued task states and logs to the server."""
    # On threads, because Prefect does not block if it is called from an event loop, as in Dask.
    with ThreadPoolExecutor() as threads:
        for sender in (EventsWorker, APILogWorker):
            threads.submit(sender.drain_all, FLUSH_TIMEOUT, at_exit=False)
