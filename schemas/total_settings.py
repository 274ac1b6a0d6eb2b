"""The settings for totals over series and over time."""

from typing import Literal

from pydantic import BaseModel, Field

SpanName = Literal["week", "month", "quarter", "year"]


class TotalSettings(BaseModel):
    total: list[str] = Field(
        default=[],
        description="Key columns, joined by commas, whose groups are forecast in their own right "
        "and reconciled with the series. The grand total comes with it. Repeatable.",
    )
    lead_time: int = Field(
        default=0,
        ge=0,
        le=10_000,
        description="Also forecast the total of this many next periods, with intervals.",
    )
    total_by: list[SpanName] = Field(
        default=[],
        description="Also total by week, month, quarter or year, with the actuals so far. "
        "Repeatable.",
    )
    fiscal_year_start: int = Field(
        default=0,
        ge=0,
        le=12,
        description="Month, from 1 to 12, in which the years and quarters of --total-by start. "
        "0 takes January, or a fiscal calendar's own year.",
    )

    @property
    def scores_series_totals(self) -> bool:
        """Whether `total_scores` has rows for the series, which `leaderboard` covers otherwise."""
        return bool(self.total or self.lead_time)
