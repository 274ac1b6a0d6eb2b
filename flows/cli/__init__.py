"""The `manycast` command. Each command imports only what it needs, since imports take seconds."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from flows.commands import COMMANDS, FLOW_COMMANDS
from manycast.core.errors import InputError, RunCancelledError, RunFailedError
from tasks.errors import redact_errors
from tasks.text import escape_lines

_USAGE = "\n".join(
    [
        "usage: manycast COMMAND [options]\n",
        *(f"  {name:<9}{summary}" for name, summary in COMMANDS.items()),
        "\nSee `manycast COMMAND --help` for a command's options.",
    ]
)


def main() -> NoReturn:
    gc.disable()  # imports allocate many objects and no garbage; long commands enable it again
    # Python prepends the working directory to a subprocess's `sys.path`, where a user's file
    # could shadow a package.
    os.environ["PYTHONSAFEPATH"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    exit_code = 1
    atexit.register(lambda: _exit_immediately(exit_code))  # first registered, so last to run
    try:
        with redact_errors():
            _dispatch_command(sys.argv[1:])
        exit_code = 0
    except SystemExit as exit_request:  # after --help
        exit_code = int(exit_request.code or 0)
    except InputError as error:
        exit_code = _report_error(2, str(error))
    except RunCancelledError as error:
        exit_code = _report_error(130, str(error))
    except RunFailedError as error:
        exit_code = _report_error(1, str(error))
    except KeyboardInterrupt:
        exit_code = _report_error(130, "Stopped.")
    sys.exit(exit_code)


def _exit_immediately(exit_code: int) -> NoReturn:
    """Skip interpreter finalization, which takes most of a second. All resources are closed."""
    with suppress(OSError):
        sys.stdout.flush()
    if "multiprocessing.forkserver" in sys.modules:
        import psutil

        # The fork server would exit by itself, but only after it finishes its imports.
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.kill()
    os._exit(exit_code)


def _report_error(exit_code: int, message: str) -> int:
    print(f"manycast: {escape_lines(message)}", file=sys.stderr, flush=True)
    return exit_code


def _dispatch_command(command_line: list[str]) -> None:
    command, *arguments = command_line or ["--help"]
    if command in ("-h", "--help"):
        print(_USAGE)
    elif command == "--version":
        from importlib.metadata import version

        print("manycast", version("manycast"))
    elif command in FLOW_COMMANDS:
        from flows.cli.launch import launch_flow

        launch_flow(command, arguments)
    elif command == "serve":
        from flows.cli.serve import run_serve_command

        run_serve_command(arguments)
    elif command in COMMANDS:
        from flows.cli import utilities

        getattr(utilities, f"run_{command}_command")(arguments)
    else:
        raise InputError(f"There is no command {command!r}. Choose from {', '.join(COMMANDS)}.")
