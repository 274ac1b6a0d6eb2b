"""The interface through which a caller adds figures, tables and units to a report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manycast.reporting.html.table import HtmlTable
    from manycast.reporting.plots.figure_spec import FigureSpec
    from manycast.reporting.report_data import ReportData


@dataclass(frozen=True)
class ReportExtension:
    """Additions to the standard report. The defaults add nothing."""

    measure: str = ""  # what the values measure; replaces the id of a run's only series
    unit: str = ""  # the label of value axes
    has_common_unit: bool = True  # False omits totals, which would add different units
    shows_all_models: bool = False  # True lifts the limit on the number of plotted models
    make_figures: Callable[[ReportData], Iterable[FigureSpec]] | None = None
    make_tables: Callable[[ReportData], Iterable[HtmlTable]] | None = None
