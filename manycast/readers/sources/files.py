"""Local and remote files, whose format is detected from their content."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import fsspec
import polars as pl

from manycast.core.errors import InputError
from manycast.core.locations import is_url, redact_message
from manycast.readers.delimited import read_delimited
from manycast.readers.header import normalize_names
from manycast.readers.log import ReadLog, format_list
from manycast.readers.sources import TableSource
from manycast.readers.table import RawTable, get_batch_row_count
from manycast.readers.workbook import read_workbook
from schemas.read_settings import ReadSettings

# A compressed file may expand to the larger of these two limits.
MAX_DECOMPRESSED_BYTES = 200_000_000
MAX_COMPRESSION_RATIO = 100
_BLOCK_BYTES = 8_000_000
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zX": lzma.open}
_DECOMPRESSORS |= {b"BZh%d" % level: bz2.open for level in range(1, 10)}
_CORRUPTION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_SIDECAR_SUFFIXES = (".crc", ".json", ".md", ".yaml", ".yml")


class FileSource(TableSource):
    """A path or fsspec URL of a file, or of a directory of Parquet files."""

    priority = -1

    @classmethod
    def accepts(cls, location: object) -> bool:
        return isinstance(location, str | Path)

    def open_table(self, settings: ReadSettings, log: ReadLog, resources: ExitStack) -> RawTable:
        location = str(self.location)
        try:
            system, path = fsspec.core.url_to_fs(location if is_url(location) else Path(location))
            if system.isdir(path):
                return RawTable.from_batches(_read_parquet_directory(system, path, log))
            file, size = resources.enter_context(system.open(path, "rb")), system.size(path)
            magic = file.read(4)
            file.seek(0)
        except InputError:
            raise
        except FileNotFoundError:
            directory = "" if is_url(location) else f" in {Path(path).parent}"
            message = f"no such file{directory}. Check the path."
            raise InputError(message, "file", self.name) from None
        except Exception as error:  # each storage back end has its own exception types
            message = f"cannot be opened: {redact_message(str(error), [location])}"
            raise InputError(message, "file", self.name) from None

        limit = max(MAX_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * size)
        if magic == b"SQLi":
            raise InputError(f"is a SQLite database. Give sqlite:///{self.name} and --query.")
        if magic == b"PAR1":
            log.metadata["format"] = "Parquet"
            return RawTable.from_batches(_read_parquet(file, {}))
        member = _open_zip_member(file, limit) if magic == b"PK\x03\x04" else None
        if member:
            file = resources.enter_context(member)
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            file.seek(0)
            return read_workbook(file.read(), settings, log)
        for prefix, decompress in _DECOMPRESSORS.items():
            if magic.startswith(prefix):
                file = resources.enter_context(decompress(file))
                # Check the size first: decompression is fast, and parsing is what uses memory.
                sum(map(len, _read_blocks(file, limit)))
                file.seek(0)
        return read_delimited(_read_blocks(file, limit), settings, log)


def _read_blocks(file: IO[bytes], limit: int) -> Iterator[bytes]:
    try:
        while block := file.read(_BLOCK_BYTES):
            _validate_size(file.tell(), limit)
            yield block
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"is corrupt or truncated ({error}). Export it again.") from None


def _validate_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"decompresses to more than {limit // 10**6:,} MB and {MAX_COMPRESSION_RATIO} times "
            "its size, which is the limit. If it is valid, decompress it or save it as CSV first."
        )


def _open_zip_member(file: IO[bytes], limit: int) -> IO[bytes] | None:
    """Return the only file in a zip archive, or None if the archive is a workbook."""
    try:
        archive = zipfile.ZipFile(file)
        _validate_size(sum(member.file_size for member in archive.infolist()), limit)
        names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1:] != "/"]
        if "[Content_Types].xml" in names or "mimetype" in names:
            return None
        if len(names) != 1:
            raise InputError(f"is an archive of {format_list(names)}. Extract the input file.")
        return archive.open(names[0])
    except (*_CORRUPTION_ERRORS, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"is corrupt or truncated ({error}). Export it again.") from None


def _read_parquet_directory(system: Any, directory: str, log: ReadLog) -> Iterator[pl.DataFrame]:
    """Yield the batches of every file that is not hidden, empty or a sidecar."""
    files = {}
    for path, details in sorted(system.find(directory, detail=True).items()):
        parts = PurePosixPath(path).relative_to(directory).parts
        is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in parts)
        is_sidecar = path.endswith(_SIDECAR_SUFFIXES) or parts[-1].startswith("README")
        if (details["size"] or path.endswith(".parquet")) and not is_hidden and not is_sidecar:
            files[path] = parts
    if not files:
        raise InputError("is a directory without Parquet files. Name one file.")
    log.metadata["format"] = f"Parquet, {len(files):,} files"
    for path, parts in files.items():
        # Hive partitioning stores columns in directory names: store=North/part-0.parquet.
        pairs = [part.split("=", 1) for part in parts[:-1] if "=" in part]
        with system.open(path, "rb") as file:
            if file.read(4) != b"PAR1":
                raise InputError(
                    f"is a directory in which {'/'.join(parts)!r} is not Parquet. Remove that "
                    "file, or name one file."
                )
            yield from _read_parquet(file, {key: unquote(text) for key, text in pairs})


def _read_parquet(file: IO[bytes], constants: dict[str, str]) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(file)
        normalize_names(parquet.schema_arrow.names)  # raises for duplicate names
        for batch in parquet.iter_batches(get_batch_row_count(len(parquet.schema_arrow))):
            yield pl.DataFrame(batch).with_columns(**{k: pl.lit(v) for k, v in constants.items()})
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"is corrupt Parquet ({error}). Export it again.") from None
