"""Run a flow from the command line, overlapping its slow start-up steps."""

import gc
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, Any

from flows.commands import COMMANDS
from flows.server.process import ServerProcess
from manycast.core.errors import InputError, RunFailedError
from manycast.execution.process_pool import ProcessPool
from tasks.errors import redact_errors

if TYPE_CHECKING:
    import httpx

    from flows.body import RunOutcome
    from flows.preparation import PreparedRun


def launch_flow(command: str, arguments: list[str]) -> None:
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with ExitStack() as stack:
        # Whether a profile names a server is known only after Prefect's slow import, so the
        # temporary server is started speculatively.
        server = None
        if not os.environ.get("PREFECT_API_URL"):
            server = stack.enter_context(
                ServerProcess("temporary", f"run:{secrets.token_urlsafe()}")
            )

        from flows.cli.parser import CommandParser
        from flows.request import build_request, get_parameters

        parser = CommandParser(command, COMMANDS[command])
        parser.add_fields(get_parameters(command))
        values = parser.parse_values(arguments)
        request = build_request(command, values)
        stack.enter_context(redact_errors(request.list_locations()))
        pool = stack.enter_context(ProcessPool(request.settings.workers))

        from flows.cli.terminal import ProgressLine, print_outcome
        from flows.preparation import PreparedRun

        with ProgressLine() as line:
            prepared = PreparedRun(request, pool, line.set_stage, line.set_progress)
            outcome = _run_flow(command, request.get_values(values), prepared, server)
        print_outcome(outcome)


def _run_flow(
    command: str,
    values: dict[str, Any],
    prepared: PreparedRun,
    server: ServerProcess | None,
) -> RunOutcome:
    from prefect.settings import get_current_settings

    from flows.preparation import PREPARED_RUN

    if get_current_settings().api.url:
        server = None
    else:
        # An invalid file is reported before the temporary server is ready. With a persistent
        # server the flow reads it, so that the failure is recorded and can trigger an alert.
        prepared.on_stage("Reading")
        gc.enable()
        prepared.dataset  # noqa: B018 - cached
        gc.disable()
    prepared.on_stage("Starting Prefect")
    flow = getattr(import_module(f"flows.{command}"), command)
    gc.freeze()
    gc.enable()
    PREPARED_RUN.set(prepared)
    with _open_connection(server):
        outcome: RunOutcome = flow(**values)
    return outcome


@contextmanager
def _open_connection(temporary: ServerProcess | None) -> Iterator[None]:
    """Connect to `temporary`, if any. Translates Prefect's errors for a lost server and SIGTERM."""
    import httpx
    from prefect.exceptions import TerminationSignal

    from flows.server.connection import connect_to_server

    try:
        with connect_to_server(temporary) if temporary else nullcontext():
            yield
    except TerminationSignal as signal:
        raise KeyboardInterrupt from signal
    except Exception as error:
        cause = error.__cause__ if type(error) is RuntimeError else error  # from the first request
        if isinstance(cause, httpx.HTTPError):
            raise _translate_http_error(cause, is_temporary=temporary is not None) from error
        raise


def _translate_http_error(error: httpx.HTTPError, is_temporary: bool) -> Exception:
    server = f"The Prefect server at {error.request.url.netloc.decode()}"
    cause = str(error).partition("\n")[0] or type(error).__name__
    response = getattr(error, "response", None)
    if is_temporary:
        return RunFailedError(f"The temporary Prefect server failed: {cause}")
    if response is not None and response.status_code in (401, 403):
        return InputError(
            f"{server} refused the login. Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        )
    return RunFailedError(
        f"{server} cannot be used: {cause}. Check PREFECT_API_URL, or unset it to use a "
        "temporary server."
    )
