"""A PostgreSQL server on loopback, for tests."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import start_process, wait_until

PASSWORD = "correct-horse"


def _find_program_directory():
    candidates = [shutil.which("postgres"), *Path("/usr/lib/postgresql").glob("*/bin/postgres")]
    if program := next(filter(None, candidates), None):
        return Path(program).resolve().parent
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the PostgreSQL server")


@contextmanager
def start_postgresql():
    """Yield the server's URL, without a database name."""
    programs = _find_program_directory()
    with tempfile.TemporaryDirectory() as directory:
        options = {"cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        Path(directory, "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(directory, options["user"], -1)
        setup = ("--username=analyst", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        command = [programs / "initdb", "--pgdata=data", "--encoding=UTF8", "--no-locale", *setup]
        subprocess.run(command, check=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = str(listener.getsockname()[1])
        address = ("-h", "127.0.0.1", "-p", port)
        command = (programs / "postgres", "-D", "data", "-F", "-k", "", *address)
        with start_process(*command, **options) as process:
            wait_until(lambda: subprocess.call([programs / "pg_isready", "-q", *address]) == 0)
            try:
                yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}"
            finally:
                process.send_signal(2)  # SIGINT does not wait for open connections
