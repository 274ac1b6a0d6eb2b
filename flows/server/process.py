"""Start and stop a Prefect server in a subprocess. This module has no slow imports."""

import os
import socket
import subprocess
import sys
import tempfile
from typing import Literal, Self

from manycast.core.errors import InputError, RunFailedError

LOOPBACK = "127.0.0.1"
ServerKind = Literal["temporary", "full"]


class ServerProcess:
    """The constructor does not block, so the server's start-up overlaps the caller's.

    The server stops when its standard input closes, which also happens if this process is killed.
    """

    def __init__(self, kind: ServerKind, login: str, host: str = LOOPBACK, port: int = 0) -> None:
        self.login = login
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            # Bound here and inherited, so that no other process can bind the port meanwhile.
            listener = socket.create_server((host, port), family=family, backlog=512)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}. "
                "Choose another --port or --host."
            ) from error
        client_host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        _bypass_proxies(client_host)
        name = f"[{client_host}]" if ":" in client_host else client_host
        self.address = f"http://{name}:{listener.getsockname()[1]}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`
        with listener:
            self._process = subprocess.Popen(
                # -P: a `flows.py` in the working directory must not shadow this package.
                [sys.executable, "-P", "-m", "flows.server", kind, str(listener.fileno())],
                env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": login},
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log if kind == "temporary" else None,
                # Ctrl-C must not reach it, or it could not record the run's final state.
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        if b"ready\n" not in iter(self._process.stdout.readline, b""):
            self._log.seek(0)
            last_log_lines = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise RunFailedError(" ".join(["The Prefect server could not start.", *last_log_lines]))

    def stop(self) -> None:
        """Block until the server has stored the events that it received, and has exited."""
        with self._process, self._log:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _bypass_proxies(host: str) -> None:
    """Add `host` to `no_proxy`. A proxy would otherwise receive the server's password."""
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if bypassed != "*":
        os.environ["no_proxy"] = f"{bypassed},{host}" if bypassed else host
