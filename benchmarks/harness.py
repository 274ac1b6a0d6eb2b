"""Run Manycast and its rivals as whole commands, and print their usage as Markdown table rows."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks.measure import MANYCAST, Usage, measure_command


@dataclass(frozen=True)
class Harness:
    work_directory: Path
    repeat_count: int
    scale: float  # of every large job's series count
    panel_directory: Path | None

    @property
    def output_directory(self) -> Path:
        return self.work_directory / "out"

    @property
    def rival_directory(self) -> Path:
        return self.work_directory / "rival"

    def scale_count(self, series_count: int) -> int:
        return max(round(series_count * self.scale), 2)

    def read_panel(self, name: str, id_column: str = "unique_id") -> pl.DataFrame:
        """Return the first `scale` of the series of a Parquet file in `panel_directory`."""
        if self.panel_directory is None:
            sys.exit(f"--panels must name the directory of {name}.parquet.")
        frame = pl.read_parquet(self.panel_directory / f"{name}.parquet")
        frame = frame.rename({id_column: "unique_id"})
        ids = frame["unique_id"].unique(maintain_order=True)
        return frame.filter(pl.col("unique_id").is_in(ids[: self.scale_count(len(ids))].implode()))

    def write_input(self, frame: pl.DataFrame) -> Path:
        frame.write_parquet(path := self.work_directory / "input.parquet")
        return path

    def measure_median(
        self, measure: Callable[..., Usage], *arguments: object, **options: bool
    ) -> Usage:
        """Return the usage of the repetition of `measure` with the median wall time."""
        usages = (measure(*arguments, **options) for _ in range(self.repeat_count))
        return sorted(usages, key=lambda usage: usage.wall)[self.repeat_count // 2]

    def clear_output(self) -> None:
        shutil.rmtree(self.output_directory, ignore_errors=True)

    def measure_manycast(self, *arguments: object, is_cold: bool = True) -> Usage:
        if is_cold:
            self.clear_output()
        return measure_command(MANYCAST, *arguments, "--out", self.output_directory)

    def measure_rival(self, name: str, *arguments: object) -> Usage:
        return measure_command(sys.executable, "-m", f"benchmarks.rivals.{name}", *arguments)


def print_row(label: str, usage: Usage, reference: Usage | None = None) -> None:
    ratio = f" | {reference} | {usage.wall / reference.wall:.2f} of its time" if reference else ""
    print(f"| {label} | {usage}{ratio} |", flush=True)
