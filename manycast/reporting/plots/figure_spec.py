"""A picklable description of a figure."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from manycast.reporting.plots.style import Canvas

FIGURE_WIDTH = 11.0  # inches
ReportSection = Literal["overview", "scatter", "data", "models"]


@dataclass(frozen=True)
class FigureSpec:
    """`draw` must be picklable: a `functools.partial` of a module-level function."""

    name: str  # the file name without ".png"
    title: str
    subtitle: str
    section: ReportSection
    height: float  # inches
    draw: Callable[[Canvas], None]

    @property
    def aspect_ratio(self) -> float:
        """Width divided by height."""
        return FIGURE_WIDTH / self.height

    def render(self) -> bytes:
        """Return the figure as a PNG. This is the first call that imports matplotlib."""
        from manycast.reporting.plots.style import Canvas

        with warnings.catch_warnings():
            # Matplotlib draws a placeholder for a character that no installed font covers.
            warnings.filterwarnings("ignore", message="Glyph .* missing")
            canvas = Canvas(self.title, self.subtitle, self.height)
            self.draw(canvas)
            png = io.BytesIO()
            canvas.save(png)
        return png.getvalue()
