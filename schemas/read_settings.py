"""The settings for reading an input. Each is inferred unless it is given."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field


class ReadSettings(BaseModel):
    """Flat, with 0 or an empty value for "not set", because that makes a clear form in the UI."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: list[str] = Field(default=[], description="Column that names the series. Repeatable.")
    time: str = Field(
        default="", description="Column of dates, or several joined by commas, such as Year,Month."
    )
    value: str = Field(default="", description="Column to forecast.")
    regressor: list[str] = Field(
        default=[], description="Column known in advance, such as a price. Repeatable."
    )
    static: list[str] = Field(
        default=[], description="Column that describes a series, such as its size. Repeatable."
    )
    country_column: str = Field(
        default="", description="Column with each series' holiday calendar, such as US or DE-BY."
    )
    exclude_column: str = Field(
        default="", description="Column that is true for values to treat as unknown."
    )
    events: str = Field(
        default="", description="File of events: name, start, end, and optionally key columns."
    )
    freq: str = Field(
        default="",
        description="Frequency: yearly, quarterly, monthly, weekly, daily, business-daily, "
        "hourly, semi-monthly, 4-4-5, 4-5-4, 5-4-4, 13-period, or a step such as 15min.",
    )
    week_start: Literal[
        "auto", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
    ] = Field(
        default="auto",
        description="First day of aggregated or numbered weeks. auto aggregates from Monday.",
    )
    start: str = Field(
        default="",
        coerce_numbers_to_str=True,
        description="Date of the first row, such as 1965 or 2020-01, if the file has no dates.",
    )
    season: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field(
        default=[], description="Season length; 1 for none. Repeatable."
    )
    layout: Literal["auto", "long", "wide", "across"] = Field(
        default="auto",
        description="long: a row per series and date. wide: a column per series. "
        "across: a row per series, with dates across the header.",
    )
    query: str = Field(default="", description="SQL query to read, if the input is a database URL.")
    sheet: str = Field(
        default="", coerce_numbers_to_str=True, description="Sheet of a workbook, by name."
    )
    header_row: int = Field(
        default=0, ge=0, description="Row that holds the column names, from 1. 0 finds it."
    )
    separator: str = Field(
        default="", description="Character between the fields of a text file, or tab."
    )
    encoding: str = Field(default="", description="Encoding of a text file, such as cp1252.")
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = Field(
        default="auto", description="Order of day, month and year in dates such as 01/02/03."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        default="auto", description="Decimal mark: point for 1,234.5 and comma for 1.234,5."
    )
    missing: list[str] = Field(
        default=[],
        description="An additional cell text that means no value, such as -999. Repeatable.",
    )
    gaps: Literal["auto", "zero", "all-zero", "interpolate"] = Field(
        default="auto",
        description="What a date without a row means. auto decides per series, and stops if it is "
        "ambiguous. all-zero also reads empty cells as 0.",
    )
    duplicates: Literal["refuse", "sum", "mean", "first", "last"] = Field(
        default="refuse", description="What to do with several values for one series and date."
    )
    totals: Literal["drop", "keep"] = Field(
        default="drop", description="Whether totals and subtotals are dropped, or kept as series."
    )

    @property
    def week_start_index(self) -> int | None:
        """`week_start` as a weekday number from Monday, 0; None for auto."""
        names = get_args(type(self).model_fields["week_start"].annotation)
        return None if self.week_start == "auto" else names.index(self.week_start) - 1
