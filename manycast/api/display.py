"""What a notebook shows: a run's summary as HTML, and one figure of its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from manycast.core.errors import InputError, respell_settings
from manycast.reporting.plots.catalog import make_run_figures, make_series_figures
from manycast.reporting.plots.selected_series import read_selected_series
from manycast.reporting.report_data import ReportData
from manycast.reporting.text_summary import format_leaderboards
from manycast.storage.run_reader import RunReader
from schemas.manifest import RunManifest

# It sets no colors, so that the notebook's theme applies.
_SUMMARY_TEMPLATE = """<div>
<p><strong>{{ manifest.verdict }}</strong></p>
<p>{{ "{:,}".format(manifest.counts.series) }} series, {{ manifest.calendar.name }},
horizon {{ manifest.horizon }}. {{ statuses | join(", ") }}</p>
{% for table in leaderboards %}<table>
<caption style="caption-side: top; text-align: left">{{ table.title }}</caption>
{% for row in [table.header] + table.rows %}{% set tag = "th" if loop.first else "td" %}<tr>
{% for cell in row %}<{{ tag }} style="text-align: {{
  "right" if table.header[loop.index0] in table.numeric else "left" }}">{{ cell }}</{{ tag }}>
{% endfor %}</tr>{% endfor %}
</table><p><small>{{ table.caption }}</small></p>{% endfor %}
{% for note in notes %}<p>{{ note }}</p>{% endfor %}
<p>Tables: {% for name in tables %}<code>{{ name }}</code> {% endfor %}</p>
</div>"""


@dataclass(frozen=True)
class Plot:
    """A PNG image, which a notebook displays."""

    title: str
    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png

    def save(self, path: str | Path) -> None:
        if Path(path).suffix.lower() != ".png":
            raise InputError(f"path must end in .png; got {path}.", "path", path)
        Path(path).expanduser().write_bytes(self.png)


def render_summary(manifest: RunManifest, leaderboard: pl.DataFrame, tables: list[str]) -> str:
    import jinja2

    counts = {name: manifest.counts.get(name) for name in ("fallback", "stale", "new", "failed")}
    template: jinja2.Template = jinja2.Template(_SUMMARY_TEMPLATE, autoescape=True)
    return template.render(
        manifest=manifest,
        statuses=[f"{count:,} {status}" for status, count in counts.items() if count],
        leaderboards=format_leaderboards(leaderboard) if len(leaderboard) else [],
        notes=map(respell_settings, manifest.notes),
        tables=tables,
    )


def resolve_series_id(series_table: pl.DataFrame, series: object) -> str | None:
    """`series` is an id, or key values by column. None stands for the only series, if any."""
    ids = series_table["unique_id"]
    if series is None:
        return str(ids[0]) if len(ids) == 1 else None
    keys = series if isinstance(series, Mapping) else {"unique_id": series}
    key_names = series_table.columns[: series_table.columns.index("status")]
    matches = series_table
    for name, value in keys.items():
        if name not in key_names:
            message = f"{name!r} is not a key column. The keys: {', '.join(key_names)}."
            raise InputError(message, "series", series)
        matches = matches.filter(matches[name].eq_missing(None if value is None else str(value)))
    if len(matches) != 1:
        candidates = (matches["unique_id"] if len(matches) else ids).head(5000).to_list()
        examples = get_close_matches(str(series), candidates) or candidates[:3]
        raise InputError(
            f"series={series!r} must match one series; it matches {len(matches):,}. "
            f"Ids look like {', '.join(map(repr, examples))}.",
            "series",
            series,
        )
    return str(matches["unique_id"][0])


def render_plot(reader: RunReader, kind: str | None, includes_run: bool) -> Plot:
    """Draw the figure `kind` of the series in the manifest's `focus`, or of the whole run."""
    data = ReportData(reader)
    figures = {
        figure.name.removesuffix(series.file_suffix): figure
        for series in read_selected_series(data)
        for figure in make_series_figures(data, series)
    }
    figures |= {figure.name: figure for figure in make_run_figures(data)} if includes_run else {}
    kind = kind or ("forecast" if reader.manifest.focus else "largest_series")
    if kind not in figures:
        raise InputError(
            f"There is no plot {kind!r}. The kinds: {', '.join(figures) or 'none'}. Residuals "
            "and decompositions need the series in forecast(..., plot=[...]).",
            "kind",
            kind,
        )
    return Plot(figures[kind].title, figures[kind].render())
