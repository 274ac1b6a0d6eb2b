"""Select the label columns that identify a series, and build series ids from them."""

import re

import numpy as np
import polars as pl

from manycast.readers.encoded import EncodedColumn, combine_columns, count_combinations
from manycast.readers.log import ReadLog, format_list, format_value
from manycast.readers.profiles import is_key_name, is_remark_name
from schemas.manifest import FORMAT_1_TABLES
from schemas.tables import TABLES

BLANK = "(blank)"
_SAMPLE_ROWS = 1_000_000
# A newer table renames a colliding key itself, so that the names in `forecasts` never change.
_RESERVED = {"run_id"} | {c.name for table in FORMAT_1_TABLES for c in TABLES[table].columns}

KeyColumns = dict[str, EncodedColumn]


def select_keys(
    labels: KeyColumns, ids: list[str], dates: EncodedColumn | None, log: ReadLog
) -> KeyColumns:
    """Return the keys among `labels`. `dates` has each row's date, or is None if there are none."""
    # Sorted, so that the column order cannot change an id.
    names = sorted((name for name in labels if not is_remark_name(name)), key=str.casefold)
    keys = {
        name: labels[name] for name in ids or (["unique_id"] if "unique_id" in labels else names)
    }
    if dates is None:
        return {
            name: key
            for name, key in keys.items()
            if ids
            or (2 * count_combinations([key]) <= len(key.codes) and key.is_blank.mean() < 0.5)
        }
    if not ids and "unique_id" not in keys:
        keys = {name: key for name, key in keys.items() if not _is_transaction_id(key, dates)}
        if len(dates.codes) > 1 and not all(map(is_key_name, keys)):
            keys = {name: keys[name] for name in _select_identifying(keys, dates)}
    for name in keys:
        keys[name] = _merge_case_variants(name, keys, dates, log)
    return keys


def build_key_table(parts: dict[str, pl.Series], log: ReadLog) -> pl.DataFrame:
    """Return `unique_id` and the key columns, given each key's text for each series."""
    # Escaping distinguishes `a/b, c` from `a, b/c`, and an empty cell from the text (blank).
    special = rf"[/\\]|^{re.escape(BLANK)}$" if len(parts) > 1 else rf"^\\*{re.escape(BLANK)}$"
    escaped = [t.str.replace_all(special, r"\$0").replace("", BLANK) for t in parts.values()]
    keys, taken = pl.select(unique_id=pl.concat_str(escaped, separator="/")), {*_RESERVED}
    for name, texts in parts.items():
        if (texts == "").any():
            log.add_note("blank_key", f"Rows with an empty {format_value(name)} are named {BLANK}.")
        while name.casefold() in taken or re.fullmatch(r"(?i)(lo|hi)_[\d.]+", name):
            name += "_key"
        taken.add(name.casefold())
        if list(parts) != ["unique_id"]:
            keys.insert_column(keys.width, texts.replace("", None).alias(name))
    return keys


def _is_transaction_id(key: EncodedColumn, dates: EncodedColumn) -> bool:
    """Return whether each value of `key` occurs on one date only, as an order number does."""
    if not 4 <= len(dates.texts) <= 2 * len(key.texts) or 200 * len(key.texts) < len(key.codes):
        return False
    key_dates = np.zeros(len(key.texts), dtype=np.int32)
    key_dates[key.codes] = dates.codes
    return bool((key_dates[key.codes] == dates.codes).mean() > 0.9)


def _select_identifying(keys: KeyColumns, dates: EncodedColumn) -> list[str]:
    """Return the keys that distinguish rows of one date, and those constant within a series."""
    if (stride := len(dates.codes) // _SAMPLE_ROWS) > 1:
        rows = dates.codes % stride == dates.codes[0] % stride
        keys, dates = {name: key.select(rows) for name, key in keys.items()}, dates.select(rows)
    seeds = {name: seed for seed, name in enumerate(keys, 1)}
    sizes = {name: pl.Series(key.codes).n_unique() for name, key in keys.items()}
    blank_fractions = {name: key.is_blank.mean() for name, key in keys.items()}
    # A row number or a rare remark distinguishes duplicates, but must not conceal them.
    max_size = len(dates.codes) * (0.6 if count_combinations([dates]) >= 10 else 2)
    usable = [
        n for n in keys if is_key_name(n) or (blank_fractions[n] < 0.5 and sizes[n] < max_size)
    ]
    # Row hashes are additive, so that testing each column takes one pass over the rows.
    date_hashes = dates.hash_rows(0)
    hashes = sum((keys[name].hash_rows(seeds[name]) for name in usable), date_hashes)
    row_count, redundant = pl.Series(hashes).n_unique(), set()
    for name in sorted(usable, key=lambda name: -sizes[name]):
        reduced = hashes - keys[name].hash_rows(seeds[name])
        if not is_key_name(name) and pl.Series(reduced).n_unique() == row_count:
            hashes = reduced
            redundant.add(name)
    series = hashes - date_hashes
    series_count = pl.Series(series).n_unique()
    for name in [name for name in redundant if sizes[name] > 1 and not blank_fractions[name]]:
        if pl.Series(series + keys[name].hash_rows(seeds[name])).n_unique() == series_count:
            redundant.remove(name)
    return [name for name in usable if name not in redundant]


def _merge_case_variants(
    name: str, keys: KeyColumns, dates: EncodedColumn, log: ReadLog
) -> EncodedColumn:
    """Merge `north` into the more frequent `North`, unless they share a date."""
    key = keys[name]
    folded = key.texts.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    is_variant = folded.is_duplicated() & (folded != "")
    if not is_variant.any():
        return key
    rows = key.broadcast(is_variant)
    others = [dates.select(rows), *(keys[other].select(rows) for other in keys if other != name)]
    codes = key.codes[rows]
    slots = pl.DataFrame({"slot": combine_columns(others, len(codes))[0], "code": codes})
    slots = slots.with_columns(folded=folded.gather(codes)).unique()
    conflicting = slots.filter(slots["slot", "folded"].is_duplicated())["folded"]
    is_variant &= ~folded.is_in(conflicting.implode())
    counts = np.bincount(key.codes, minlength=len(key.texts))
    variants = pl.DataFrame({"text": key.texts, "folded": folded, "count": counts})
    most_frequent = pl.col("text").sort_by("count", "text").last().over("folded")
    texts = variants.select(most_frequent).to_series().zip_with(is_variant, key.texts)
    if (is_changed := (texts != key.texts) & pl.Series(counts > 0)).any():
        old, new = (format_list(t.filter(is_changed).to_list()) for t in (key.texts, texts))
        log.add_note("merged_keys", f"In column {format_value(name)}, read {old} as {new}.")
    return key.replace_texts(texts)
