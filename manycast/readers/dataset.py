"""The stages from an input to a `Dataset`, in order."""

import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

from manycast.core.errors import InputError
from manycast.core.locations import expand_variables
from manycast.panel.panel import Dataset, Panel
from manycast.readers.alignment import AlignedObservations, align_to_calendar
from manycast.readers.assembly import assemble_panels
from manycast.readers.cells import read_cells, validate_text_cells
from manycast.readers.covariates import encode_covariates
from manycast.readers.events import read_events
from manycast.readers.log import ReadLog, format_list
from manycast.readers.melt import melt_cells
from manycast.readers.outline import flatten_outline
from manycast.readers.profiles import TOTAL_PATTERN, is_unnamed
from manycast.readers.roles import ColumnRoles, infer_roles
from manycast.readers.sources import TableSource, resolve_source
from manycast.readers.timestamps import assign_dates
from schemas.read_settings import ReadSettings

_VALIDATION_BLOCK_ROWS = 1_000_000


def read_dataset(source: object, settings: ReadSettings) -> Dataset:
    """Read a path, a URL, a pandas or polars frame, or a `TableSource`.

    Raises `InputError`, whose first line names the source, the cause and the correction.
    """
    source = resolve_source(source)
    log, events = ReadLog({"source": source.name}), None
    with _prefix_errors(source.name), ThreadPoolExecutor(1) as executor:
        if settings.query and not source.accepts_query:
            message = "--query requires a sqlite, duckdb or postgresql URL, such as sqlite:///a.db."
            raise InputError(message, "query", settings.query)
        aligned, roles, categories = _read_observations(source, settings, log)
        validation = executor.submit(_validate_observations, aligned)
        panel, new_series, rejections = assemble_panels(aligned, roles, settings, log)
        panel, keys = replace(panel, regressor_categories=categories), aligned.observations.keys
        new_series = (
            None if new_series is None else replace(new_series, regressor_categories=categories)
        )
        if settings.events:
            events_source = resolve_source(expand_variables(settings.events))
            with _prefix_errors(f"--events {events_source.name}", "events"):
                order = str(log.metadata.get("date_order", settings.date_order))
                events = read_events(events_source, keys, order, log)
        input_hash = _compute_hash(panel, new_series, events)
        validation.result()
    rejected = keys[np.array(list(rejections), dtype=np.int64)]
    rejected = rejected.with_columns(reason=pl.Series(list(rejections.values()), dtype=pl.String))
    log.metadata |= {
        "frequency": panel.calendar.name,
        "seasons": list(panel.calendar.season_lengths),
        "series": keys.height,
        "unusable": len(rejections),
        "points": int(np.count_nonzero(~np.isnan(panel.values))),
    }
    return Dataset(
        panel,
        rejected.sort("unique_id"),
        log.to_frame(),
        log.metadata,
        input_hash,
        new_series,
        events,
    )


@contextmanager
def _prefix_errors(prefix: str, parameter: str | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        setting = (
            (parameter, prefix.partition(" ")[2]) if parameter else (error.parameter, error.value)
        )
        raise InputError(f"{prefix}: {error}", *setting) from error.__cause__
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{prefix}: its columns cannot be read ({cause}). Export it again."
        ) from error


def _read_observations(
    source: TableSource, settings: ReadSettings, log: ReadLog
) -> tuple[AlignedObservations, ColumnRoles, dict[str, tuple[str, ...]]]:
    with ExitStack() as resources:
        table = source.open_table(settings, log, resources)
        roles = infer_roles(table, settings, log)
        cells = read_cells(table, roles, settings, log)
    sample, time = table.first_batch, roles.time
    time_zone = getattr(sample.schema[time[0]], "time_zone", None) if time else None
    cells, roles = flatten_outline(cells, roles, table.title, settings, log)
    cells, dates = assign_dates(cells, roles, time_zone or "", settings, log)
    cells, categories = encode_covariates(cells, roles)
    validate_text_cells(cells, roles, log)
    observations, dates, keys = melt_cells(cells, dates, roles, settings, log)
    del cells

    used = {
        *keys,
        *time,
        *roles.value,
        *roles.covariates,
        *roles.counter,
        *roles.static,
        *roles.country_column,
    }
    ignored = [
        c.name for c in sample if c.name not in used and (c.count() or not is_unnamed(c.name))
    ]
    log.metadata |= {
        "layout": roles.layout,
        "time": time,
        "id": keys,
        "value": roles.value[0] if roles.layout == "long" else f"{len(roles.value):,} columns",
        "regressors": roles.regressor,
        "ignored": ignored,
    }
    log.metadata |= {
        key: names
        for key in ("static", "country_column", "exclude_column")
        if (names := getattr(roles, key))
    }
    if names := [
        name for name in ignored if not re.match(TOTAL_PATTERN, name) or roles.layout != "wide"
    ]:
        log.add_note(
            "ignored_column", f"Ignored column {format_list(names, 12)}; see --id and --regressor."
        )
    is_discrete = np.array(
        [n in categories or n in roles.exclude_column for n in roles.covariates], bool
    )
    return align_to_calendar(observations, dates, is_discrete, settings, log), roles, categories


def _validate_observations(aligned: AlignedObservations) -> None:
    from schemas.long_input import LONG_INPUT  # pandera is slow to import

    rows = aligned.observations
    series = np.arange(rows.keys.height, dtype=np.int32)
    for start in range(0, len(rows.y), _VALIDATION_BLOCK_ROWS):
        end = start + _VALIDATION_BLOCK_ROWS + 1
        ids = np.repeat(series, np.diff(rows.offsets.clip(start, end)))
        periods, y = aligned.periods[start:end].astype(np.int64), rows.y[start:end]
        frame, is_empty = pl.DataFrame({"unique_id": ids, "ds": periods, "y": y}), np.isnan(y)
        LONG_INPUT.validate(frame.filter(~is_empty) if is_empty.any() else frame)


def _compute_hash(panel: Panel, new_series: Panel | None, events: pl.DataFrame | None) -> str:
    """Hash the data as read, so that the file format and the row order have no effect."""
    # Stored runs are matched by this hash: an input that format 1 could read keeps its bytes.
    calendar = (
        repr(panel.calendar).replace("season_lengths=", "seasons=").replace(", scheme=None", "")
    )
    digest = hashlib.sha256(f"({calendar}, {panel.regressor_names!r})".encode())
    for part in (p for p in (panel, new_series) if p is not None):
        digest.update(part.keys["unique_id"].str.join("\0").item().encode())
        for array in (
            part.first_period,
            part.offsets,
            part.values,
            part.regressors,
            part.anchors,
            part.is_excluded,
        ):
            if array is not None and array.size:
                digest.update(np.ascontiguousarray(array).data)
        for table in (
            part.static,
            None if part.countries is None else part.countries.to_frame("country"),
            events,
        ):
            digest.update(b"" if table is None else table.write_csv().encode())
    digest.update(repr(panel.regressor_categories).encode() if panel.regressor_categories else b"")
    return digest.hexdigest()
