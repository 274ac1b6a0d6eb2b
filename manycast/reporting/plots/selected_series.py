"""A series selected for exploratory and diagnostic figures, with its rows of each table."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from manycast.reporting.formatting import truncate_text
from manycast.reporting.plots.figure_spec import FigureSpec, ReportSection
from manycast.reporting.report_data import ReportData

if TYPE_CHECKING:
    from manycast.reporting.plots.style import Canvas

DEFAULT_UNIT = "Value"
MAX_TITLE_LENGTH = 84
MAX_STEM_LENGTH = 40  # characters; at 4 bytes each, file names stay under 255 bytes
_TABLES = ("forecasts", "predictions", "decomposition", "residuals", "diagnostics", "fits")


@dataclass(frozen=True)
class SelectedSeries:
    """One series of `RunManifest.focus`. Each frame holds its rows of the table of that name."""

    unique_id: str
    label: str
    unit: str
    file_suffix: str
    model: str | None  # the model of its rows in `forecasts`
    history: pl.DataFrame  # its `observations`, sorted by date
    forecasts: pl.DataFrame
    predictions: pl.DataFrame
    decomposition: pl.DataFrame
    residuals: pl.DataFrame
    diagnostics: pl.DataFrame
    fits: pl.DataFrame

    @property
    def unit_note(self) -> str:
        """A sentence for the subtitle of a figure that has no y-axis label."""
        return f"{self.unit}." if self.unit != DEFAULT_UNIT else ""

    @property
    def actuals(self) -> pl.DataFrame:
        """`history`, with a null `y` where the value is imputed."""
        return self.history.with_columns(y=pl.when(~pl.col("is_filled")).then("y"))

    def is_diagnostic_fit(self, model: str) -> pl.Expr:
        """Return a predicate for the fit of `model` at the test cutoff, else the final one."""
        rows = self.predictions.filter(model=model)
        test_rows = rows.filter(split="test")
        cutoff = (test_rows if len(test_rows) else rows)["cutoff"].max()
        is_cutoff = pl.col("cutoff") == pl.lit(cutoff, rows["cutoff"].dtype)
        return (pl.col("model") == model) & is_cutoff

    def make_figure(
        self,
        name: str,
        title: str,
        subtitle: str,
        section: ReportSection,
        height: float,
        draw: Callable[[Canvas], None],
    ) -> FigureSpec:
        """Return a `FigureSpec` whose name and title identify this series."""
        title = f"{truncate_text(self.label, max(40, MAX_TITLE_LENGTH - len(title)))} · {title}"
        return FigureSpec(name + self.file_suffix, title, subtitle.strip(), section, height, draw)


def read_selected_series(data: ReportData) -> Iterator[SelectedSeries]:
    """Yield each series of `RunManifest.focus`."""
    labels = data.get_labels(data.manifest.focus)
    if not labels:
        return
    is_selected = pl.col("unique_id").is_in(list(labels))
    models = dict(data.series.filter(is_selected).select("unique_id", "model").rows())
    observations = data.read("observations", is_selected).sort("ds")
    tables = {table: data.read(table, is_selected) for table in _TABLES}
    is_only_series = data.series_count == 1
    for unique_id, label in labels.items():
        yield SelectedSeries(
            unique_id=unique_id,
            label=(is_only_series and data.extension.measure) or label,
            unit=data.extension.unit or DEFAULT_UNIT,
            file_suffix="" if is_only_series else f"_{make_file_stem(unique_id)}",
            model=models[unique_id],
            history=observations.filter(unique_id=unique_id),
            **{table: rows.filter(unique_id=unique_id) for table, rows in tables.items()},
        )


def make_file_stem(unique_id: str) -> str:
    """Return the letters and digits of `unique_id`, in any script, and a hash of the whole id.

    The hash distinguishes ids that differ only in case, punctuation or truncated characters.
    """
    words = "".join(
        character if unicodedata.category(character)[0] in "LMN" else " "
        for character in unicodedata.normalize("NFC", unique_id)
    ).split()
    stem = "-".join(words)[:MAX_STEM_LENGTH].strip("-") or "series"
    return f"{stem}_{hashlib.sha256(unique_id.encode()).hexdigest()[:8]}"
