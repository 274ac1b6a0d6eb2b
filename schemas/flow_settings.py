"""A flow's settings besides the pipeline's: the locations of its input and its output."""

from pydantic import BaseModel, ConfigDict, Field


class FlowSettings(BaseModel):
    """Separate from `Settings`, which is sent to workers, because a URL may hold credentials."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    file: str = Field(
        min_length=1, description="Path or URL of the data: CSV, Excel or Parquet, long or wide."
    )
    out: str = Field(
        default="",
        description="Directory or URL for the results. Empty takes results/NAME, "
        "named after the study or the file.",
    )
    config: str = Field(
        default="", description="TOML file of settings. A setting that is also given here wins."
    )
    export: list[str] = Field(
        default=[],
        description="Also write the results to this .xlsx or .csv path, or database URL. "
        "Repeatable.",
    )
    no_report: bool = Field(default=False, description="Skip the plots and the report.")
    keep_runs: int = Field(
        default=0,
        ge=0,
        description="After a successful run, delete all but this many runs. 0 keeps every run.",
    )
    max_loss: float = Field(
        default=0.2,
        ge=0,
        le=1,
        description="The run fails if its input lacks more than this share of the previous run's "
        "series or values. 1 turns the check off.",
    )
