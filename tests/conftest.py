"""Isolate every test and its subprocesses from the user's configuration."""

import logging
import os
import shutil
import tempfile
import uuid

import httpx
import pytest

_HOME = tempfile.mkdtemp(prefix="manycast-tests-")

for _name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "DASK_"))]:
    del os.environ[_name]
os.environ.update(
    PREFECT_HOME=f"{_HOME}/prefect",
    XDG_CACHE_HOME=f"{_HOME}/cache",
    # Matplotlib's font list would otherwise follow XDG_CACHE_HOME, and be rebuilt each time.
    MPLCONFIGDIR=os.environ.get("MPLCONFIGDIR", os.path.expanduser("~/.cache/matplotlib")),  # noqa: PTH111
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
)

# x13as takes seconds on every small panel, so only its own tests get its path.
os.environ.setdefault("TESTS_X13PATH", os.environ.pop("X13PATH", ""))

import flows  # noqa: E402, F401 - turns Prefect's telemetry off
from manycast.decomposition.x13 import find_executable  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group the tests that need the server in one process, and run them first, since they are
    slowest. Group other tests by file, because they share module fixtures."""
    items.sort(key=lambda item: "server" not in item.fixturenames)
    for item in items:
        group = "server" if "server" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_unconfigure():
    shutil.rmtree(_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def x13as():
    """The program's path, or None if it is not installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("X13PATH", os.environ["TESTS_X13PATH"])
        return find_executable()


@pytest.fixture(scope="module")
def browser():
    """The machine's Chromium, unable to resolve any name, so that it stays on loopback."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not on PATH")
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it logs every request
    moto = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    moto.start()
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    yield os.environ["AWS_ENDPOINT_URL"]
    moto.stop()


@pytest.fixture
def bucket(s3_endpoint):
    """The URL of a new, empty bucket."""
    name = uuid.uuid4().hex
    httpx.put(f"{s3_endpoint}/{name}").raise_for_status()
    return f"s3://{name}"


@pytest.fixture
def s3(bucket):
    import fsspec

    return fsspec.filesystem("s3", use_listings_cache=False)


@pytest.fixture(scope="session")
def postgresql_server():
    from tests.postgresql import start_postgresql

    with start_postgresql() as url:
        yield url


@pytest.fixture
def postgresql_url(postgresql_server):
    """The URL of a new, empty database."""
    from adbc_driver_postgresql.dbapi import connect

    name = f"test_{uuid.uuid4().hex}"
    with connect(f"{postgresql_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}").close()
    return f"{postgresql_server}/{name}"
