"""The settings of a run. The command line, the UI's form and the docs are all made from these."""

from typing import Annotated, Literal

from pydantic import Field

from schemas.read_settings import ReadSettings
from schemas.total_settings import TotalSettings

MAX_HORIZON = 10_000
STANDARD_LEVELS = (80.0, 95.0)


class Settings(TotalSettings, ReadSettings):
    horizon: int = Field(
        default=0,
        ge=0,
        le=MAX_HORIZON,
        description="Periods to forecast. 0 takes the usual horizon for the data's frequency.",
    )
    models: list[str] = Field(
        default=["auto", "best"], min_length=1, description="Models to backtest and forecast."
    )
    param: list[str] = Field(
        default=[],
        description="A model's parameter, as MODEL.NAME=VALUE, such as ets.form=MAM. Repeatable.",
    )
    publish: str = Field(
        default="",
        description="Model for the forecasts table. Empty takes auto if it ran, "
        "else the first on the validation leaderboard.",
    )
    windows: int = Field(default=3, ge=0, le=100, description="Number of validation windows.")
    validation: str = Field(
        coerce_numbers_to_str=True,
        default="",
        description="One validation period in place of the windows: a number of points, "
        "or its first date.",
    )
    test: str = Field(
        default="",
        coerce_numbers_to_str=True,
        description="Final points kept from every choice and scored once: a number of points, "
        "or the first date.",
    )
    country: str = Field(
        default="",
        description="Holiday calendar, such as US or DE-BY, or none. Empty takes the one that the "
        "training data clearly supports, if any.",
    )
    transform: Literal["none", "log", "boxcox"] = Field(
        default="none", description="Fit every model on this scale."
    )
    back_transform: Literal["mean", "median"] = Field(
        default="mean",
        description="After a transform, forecast the mean (bias-adjusted, so sums are right) "
        "or the median.",
    )
    exclude: list[str] = Field(
        default=[],
        description="A date, or a range such as 2020-04..2020-06, whose values are treated as "
        "unknown. Repeatable.",
    )
    lower: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="Lower bound on forecasts and intervals. "
        "By default, 0 for a series that was never negative.",
    )
    upper: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="Upper bound on forecasts and intervals. By default, 100 for a percentage.",
    )
    intervals: Literal["calibrated", "model", "bootstrap"] = Field(
        default="calibrated",
        description="Calibrate intervals on backtest errors, take each model's own, "
        "or resample its residuals.",
    )
    level: list[Annotated[float, Field(ge=1, le=99.99)]] = Field(
        default=[], description="Interval level in percent, besides 80 and 95. Repeatable."
    )
    stale: Literal["drop", "keep"] = Field(
        default="drop",
        description="Whether a series that ended well before the rest is left out of the forecasts "
        "table, or is forecast there from its own end.",
    )
    plot: list[str] = Field(
        default=[], description="Series to draw exploratory and diagnostic plots for. Repeatable."
    )
    residuals: bool = Field(
        default=False, description="Write fitted values and residuals for every series."
    )
    decompose: bool = Field(
        default=False, description="Decompose every series, even in a panel of more than 20."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seed for neural nets and resampling.")
    max_failed: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="The run fails if more than this share of series gets no forecast.",
    )
    fit_timeout: float = Field(
        default=300, gt=0, le=1e6, description="Seconds after which one fit is stopped."
    )
    workers: int = Field(default=0, ge=0, le=1024, description="Processes. 0 uses every core.")
    batch_size: int = Field(
        default=0, ge=0, description="Series per Prefect task. 0 sizes batches by expected cost."
    )
    cache_mb: int = Field(
        default=2048, ge=0, description="Megabytes of fits kept for reuse. 0 turns reuse off."
    )
    dask: str = Field(default="", description="Address of a Dask scheduler to fit on.")

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(sorted({*STANDARD_LEVELS, *self.level}))
