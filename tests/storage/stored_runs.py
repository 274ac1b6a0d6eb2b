"""Write a run directory with given forecasts, without fitting a model."""

from datetime import date

import polars as pl

from manycast.storage.base import generate_run_id
from manycast.storage.manifest import write_manifest
from manycast.storage.run_reader import RunReader
from manycast.storage.writer import TableWriter
from schemas.layout import build_polars_schema, get_table_columns
from schemas.manifest import RunManifest
from schemas.tables import TABLES

KEYS = ["007", "=1+1", "7/3", "x'); DROP TABLE series; --", "<r>Zürich</r>", "-5", "@SUM(A1)"]
KEY_COLUMN = 'store "no."'


def write_run(directory, keys=KEYS, key_column=KEY_COLUMN, ds=date(2025, 1, 1), tables=()):
    """Each of `forecasts`, `series` and `tables` has a row per key. Its floats count from 0.5."""
    directory.mkdir()
    run_id = generate_run_id()
    rows = pl.DataFrame({"unique_id": keys, key_column: keys}).with_columns(ds=ds)
    defaults = {pl.Float64: pl.int_range(pl.len()) + 0.5, pl.String: pl.lit("ok")}
    with TableWriter(directory, run_id) as writer:
        for name in TABLES:
            schema = build_polars_schema(get_table_columns(name, ("key",)), rows.schema["ds"])
            # As in format 1, which stores a key under its own name, whatever that is.
            schema = pl.DataFrame(schema=schema).rename({"key": key_column}, strict=False).schema
            frame = rows.with_columns(
                defaults.get(dtype.base_type(), pl.lit(None)).cast(dtype).alias(column)
                for column, dtype in schema.items()
                if column not in rows.columns
            ).select(pl.selectors.by_name(schema.names()))
            writer.write(name, frame if name in ("forecasts", "series", *tables) else frame.clear())
    calendar = {"name": "daily", "seasons": [7], "per_year": 365.25}
    texts = dict.fromkeys(("title", "created", "input", "input_hash"), "=text")
    manifest = RunManifest(run_id=run_id, calendar=calendar, understood={}, settings={}, **texts)
    write_manifest(directory, manifest)
    return RunReader.open(directory.joinpath)
