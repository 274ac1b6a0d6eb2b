"""`manycast serve`: run a Prefect server, the deployments and a worker until a signal arrives."""

import asyncio
import gc
import os
import sys
from pathlib import Path

from flows.cli.parser import CommandParser
from flows.commands import COMMANDS
from flows.engine import SERVE_PID_VARIABLE
from flows.request import get_parameters
from flows.server.process import LOOPBACK, ServerProcess
from manycast.core.errors import InputError
from tasks.text import escape_controls

DEFAULT_CRON = "0 6 * * *"


def _create_parser() -> CommandParser:
    parser = CommandParser("serve", COMMANDS["serve"])
    parser.add_argument("--host", default=LOOPBACK, help="Address to listen on. Default: loopback.")
    parser.add_argument("--port", default=4200, type=int, help="Default: 4200. 0 takes a free one.")
    parser.add_argument(
        "--schedule",
        metavar="FILE",
        nargs="?",
        const="",
        help="Also forecast this file, or that of --config, on --cron.",
    )
    parser.add_argument("--cron", help=f"When, in the local time zone. Default: '{DEFAULT_CRON}'.")
    fields = get_parameters("run")
    del fields["file"]
    parser.add_fields(fields, "settings for the scheduled file")
    return parser


def run_serve_command(arguments: list[str]) -> None:
    values = _create_parser().parse_values(arguments)
    host, port, file, cron = (values.pop(name) for name in ("host", "port", "schedule", "cron"))
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535; got {port}.")
    if file:
        values["config" if file.endswith(".toml") and "config" not in values else "file"] = file
    if (cron or values or file is not None) and not values.keys() & {"file", "config"}:
        raise InputError("These options describe a scheduled file. Name it with --schedule FILE.")

    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")
    os.environ[SERVE_PID_VARIABLE] = str(os.getpid())
    # Runs start with `python`, which must be this interpreter even if no environment is activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    from flows.server import deployments
    from flows.server.connection import connect_to_server
    from flows.server.login import load_login
    from flows.server.recovery import recover_interrupted_runs
    from flows.server.scheduled_file import define_file_deployment
    from flows.server.worker import run_worker

    definitions = deployments.read_bundled_deployments()
    if values:
        definitions.append(define_file_deployment(values, cron or DEFAULT_CRON))
    login, login_source = load_login()
    with (
        ServerProcess("full", login, host, port) as server,
        connect_to_server(server),
        recover_interrupted_runs(deployments.WORK_POOL),
    ):
        deployments.apply_deployments(definitions)
        # A service's output goes to logs that other users may read.
        password = f"{login}  ({login_source})" if sys.stdout.isatty() else login_source
        banner = [f"Prefect UI: {server.address}", f"Password:   {password}"]
        if host not in (LOOPBACK, "localhost", "::1"):
            banner.append("Warning:    plain HTTP, and the password permits running code here.")
        banner += [*deployments.describe_deployments(), "Press Ctrl-C to stop."]
        print(*map(escape_controls, banner), sep="\n", flush=True)
        gc.freeze()
        gc.enable()
        asyncio.run(run_worker(deployments.WORK_POOL, server))
