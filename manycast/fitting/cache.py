"""A cache of bytes in one SQLite file. Any fault in it costs only time."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from itertools import batched
from pathlib import Path

_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "statsforecast",
    "coreforecast",
    "statsmodels",
    "numba",
)
_KEYS_PER_QUERY = 900


def compute_digest(*parts: bytes | str) -> bytes:
    hasher = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.digest()


@cache
def compute_code_version() -> bytes:
    """Hash every source file of the package, and the versions of the numerical libraries."""
    package = files("manycast")
    assert isinstance(package, Path)
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return compute_digest(*sources, *map(version, _LIBRARIES))


class Cache:
    """When the file exceeds `megabytes`, the oldest entries are evicted."""

    def __init__(self, directory: Path, megabytes: int) -> None:
        self.path, self.max_bytes = directory / "fits.sqlite", megabytes * 2**20

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=10)) as connection, connection:
                connection.execute("PRAGMA auto_vacuum = FULL")
                connection.execute("PRAGMA synchronous = OFF")  # entries carry checksums
                connection.execute("CREATE TABLE IF NOT EXISTS fits (key UNIQUE, value, checksum)")
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                self.path.unlink(missing_ok=True)  # it is corrupt, or the disk is full
            raise OSError from error

    def get(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """Return the entries that exist and are intact."""
        entries = {}
        with suppress(OSError), self._connect() as connection:
            for batch in batched(keys, _KEYS_PER_QUERY, strict=False):
                query = f"SELECT * FROM fits WHERE key IN ({','.join('?' * len(batch))})"
                for key, value, checksum in connection.execute(query, batch):
                    if type(key) is type(value) is bytes and zlib.crc32(key + value) == checksum:
                        entries[key] = value
        return entries

    def put(self, entries: dict[bytes, bytes]) -> None:
        rows = [(key, value, zlib.crc32(key + value)) for key, value in entries.items()]
        with suppress(OSError), self._connect() as connection:
            connection.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", rows)
            while _count_used_bytes(connection) > self.max_bytes:
                oldest = "SELECT rowid FROM fits ORDER BY rowid LIMIT 500"
                if not connection.execute(f"DELETE FROM fits WHERE rowid IN ({oldest})").rowcount:
                    break


def _count_used_bytes(connection: sqlite3.Connection) -> int:
    page_count, free_page_count, page_size = (
        int(connection.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (page_count - free_page_count) * page_size
