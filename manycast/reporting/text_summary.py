"""Short text tables of a run's results, for the terminal and the Prefect UI."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

MAX_ISSUE_GROUPS = 12
MAX_EXAMPLE_ID_LENGTH = 60
# Column name: (header, format). A column that is absent or all null is omitted.
_LEADERBOARD_COLUMNS = {
    "mase": ("MASE", "{:.3f}"),
    "mape": ("MAPE", "{:.1f}"),
    "wape": ("WAPE", "{:.1f}"),
    "bias": ("Bias", "{:+z.1f}%"),
    "skill": ("Skill", "{:+z.1f}%"),
    "coverage_80": ("In 80%", "{:.0f}%"),
    "coverage_95": ("In 95%", "{:.0f}%"),
    "series": ("Series", "{:,}"),
}


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted."""

    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: set[str]  # the headers of the right-aligned columns
    caption: str = ""


def format_leaderboards(leaderboard: pl.DataFrame) -> list[TextTable]:
    """Return one table per held-out split, or the training split if there is no other."""
    held_out = leaderboard.filter(pl.col("split") != "train")
    splits = (held_out if len(held_out) else leaderboard).partition_by("split")
    return [_format_leaderboard(split) for split in splits]


def _format_leaderboard(scores: pl.DataFrame) -> TextTable:
    columns = {
        name: column
        for name, column in _LEADERBOARD_COLUMNS.items()
        if name in scores and scores[name].count()
    }
    if "wape" in columns:  # one percentage error keeps the table within 80 characters
        columns.pop("mape" if scores["series"].to_numpy().max() > 1 else "wape", None)
    headers = [header for header, _ in columns.values()]
    rows = [
        [
            str(row["rank"] or "–"),
            row["model"] + (" *" if row["is_published"] else ""),
            *(
                "–" if row[name] is None else template.format(row[name])
                for name, (_, template) in columns.items()
            ),
        ]
        for row in scores.iter_rows(named=True)
    ]
    caption = "* selected model."
    if "skill" in columns:
        caption += " Skill: error reduction against seasonal naive."
    if scores["series"].n_unique() > 1:
        caption += (
            " Means are over each model's own series; ranks use the "
            f"{scores['common_series'].to_numpy().max():,} series common to the ranked models."
        )
    title = f"Leaderboard: {scores['split'][0]}"
    return TextTable(title, ["Rank", "Model", *headers], rows, {"Rank", *headers}, caption)


def summarize_issues(run_directory: Path) -> TextTable:
    """Group the `issues` table by kind and model, with one example per group."""
    unique_id = pl.col("unique_id")
    short_id = (
        pl.when(unique_id.str.len_chars() > MAX_EXAMPLE_ID_LENGTH)
        .then(unique_id.str.head(MAX_EXAMPLE_ID_LENGTH - 1) + "…")
        .otherwise(unique_id)
    )
    example = pl.concat_str(short_id, "message", separator=": ", ignore_nulls=True)
    groups = (
        pl.scan_parquet(run_directory / "issues.parquet", glob=False)
        .group_by("kind", "model")
        .agg(series_count=unique_id.drop_nulls().n_unique(), example=example.first())
        .sort("series_count", "kind", "model", descending=[True, False, False])
        .collect()
    )
    rows = [
        [kind, model or "–", f"{series_count:,}" if series_count else "–", text]
        for kind, model, series_count, text in groups.head(MAX_ISSUE_GROUPS).iter_rows()
    ]
    omitted_count = len(groups) - len(rows)
    subject = f"These and {omitted_count} more groups" if omitted_count else "All of them"
    return TextTable(
        "Failed or repaired",
        ["Kind", "Model", "Series", "Example"],
        rows,
        {"Series"},
        f"{subject} are in issues.parquet.",
    )
