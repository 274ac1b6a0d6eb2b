"""Speed and memory of reading. Run as `python -m benchmarks.reading [--million]`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

CHECK_SCRIPT = "import sys; from flows.cli import main; sys.exit(main())"
POLARS_SCRIPT = """
import sys, time, polars
start = time.perf_counter()
polars.read_csv(sys.argv[1], try_parse_dates=True)
print(time.perf_counter() - start)
"""


def write_long(path: Path, series_count: int, month_count: int) -> None:
    row = pl.col("row")
    rows = pl.LazyFrame().select(row=pl.int_range(series_count * month_count, dtype=pl.Int32))
    table = rows.select(
        unique_id=pl.format("item_{}", row // month_count),
        ds=pl.date(2015 + row % month_count // 12, row % month_count % 12 + 1, 1),
        y=(row.hash(1) % 100_000) / 100,
    )
    table.sink_csv(path) if path.suffix == ".csv" else table.sink_parquet(path)


def write_wide(path: Path, series_count: int, month_count: int) -> None:
    values = np.random.default_rng(0).uniform(0, 1000, (month_count, series_count)).round(2)
    dates = [f"{2015 + month // 12}-{month % 12 + 1:02}" for month in range(month_count)]
    pl.DataFrame(values).insert_column(0, pl.Series("date", dates)).write_csv(path)


def measure_process(code: str, *arguments: str | Path) -> tuple[float, float, str]:
    """Return the seconds, peak gigabytes and output of a new Python process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, output


def measure_check(path: Path, repeats: int) -> tuple[float, float]:
    return min(measure_process(CHECK_SCRIPT, "check", path)[:2] for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is reported")
    parser.add_argument("--million", action="store_true", help="also read 1,000,000 × 60 months")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input.csv")
        write_long(path, 3, 60)
        start_up, _ = measure_check(path, options.repeats)
        print(f"check, small file: {start_up:.2f} s (target: under 2)")

        write_long(path, 100_000, 100)
        baseline = min(
            float(measure_process(POLARS_SCRIPT, path)[2]) for _ in range(options.repeats)
        )
        seconds, peak = measure_check(path, options.repeats)
        print(
            f"check, 10 million rows: {seconds:.2f} s, {peak:.2f} GB; polars.read_csv "
            f"{baseline:.2f} s; {(seconds - start_up) / baseline:.1f}× after start-up "
            "(target: 2.5×)"
        )

        for series in (2_000, 20_000):
            write_wide(path, series, 120)
            seconds, peak = measure_check(path, options.repeats)
            print(
                f"check, {series:,} columns × 120 months: {seconds:.2f} s, {peak:.2f} GB; "
                f"{(seconds - start_up) / series * 1e6:.0f} µs a column after start-up"
            )

        for suffix in (".parquet", ".csv") if options.million else ():
            write_long(path.with_suffix(suffix), 1_000_000, 60)
            seconds, peak = measure_check(path.with_suffix(suffix), 1)
            print(f"check, 1,000,000 series × 60 months, {suffix}: {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
