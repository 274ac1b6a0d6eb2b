"""Write one result table as CSV."""

from pathlib import Path

import polars as pl

from manycast.storage.run_reader import RunReader
from schemas.tables import TABLES


def write_csv(run: RunReader, name: str, path: Path) -> None:
    """Write the table `name`, or `forecasts` if no table has that name, as UTF-8 with a BOM."""
    frame = run.scan(name if name in TABLES else "forecasts")
    headers = pl.Series("header", frame.collect_schema().names()).to_frame()
    escaped_headers = headers.select(_escape_formulas(pl.col("header"))).to_series()
    frame = frame.with_columns(_escape_formulas(pl.col(pl.String)))
    frame = frame.rename(dict(zip(headers["header"], escaped_headers, strict=True)))
    with path.open("wb") as file:
        frame.sink_csv(file, include_bom=True)


def _escape_formulas(text: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to text that a spreadsheet would evaluate. A signed number is safe."""
    return text.str.replace(r"^(\s*[=+@-]|[\t\r])", "'$1").str.replace(r"^'([+-][\d.]+)$", "$1")
