"""ADBC connections to the supported databases."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from manycast.core.errors import InputError
from manycast.core.locations import DATABASE_SCHEME, split_local_path, strip_credentials


def get_dialect(location: str) -> str:
    """Return `sqlite`, `duckdb` or `postgresql` for a URL of that database, else ""."""
    match = DATABASE_SCHEME.match(location)
    return match[1].replace("postgres", "postgresql") if match else ""


def require_driver(dialect: str, url: str) -> None:
    """Raise InputError if `url` names no database, or if its driver is not installed."""
    if dialect != "postgresql" and split_local_path(strip_credentials(url))[1] in ("", ":memory:"):
        raise InputError(
            f"--export {strip_credentials(url)} names no file. Write {dialect}:///NAME.db."
        )
    if not find_spec(f"adbc_driver_{dialect}"):
        raise InputError(
            f"--export to {dialect} needs a driver. Install Manycast's {dialect} extra."
        )


def connect_database(url: str) -> Any:
    """Return a DB-API connection whose statements form one transaction until `commit`."""
    dialect = get_dialect(url)
    driver = import_module(f"adbc_driver_{dialect}.dbapi")
    if dialect == "postgresql":
        return driver.connect(DATABASE_SCHEME.sub("postgresql://", url, count=1))
    path = Path(split_local_path(strip_credentials(url))[1]).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    return driver.connect(str(path))
