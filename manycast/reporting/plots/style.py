"""The canvas that figures are drawn on. Importing this module loads and styles matplotlib."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from manycast.core.arrays import FloatArray
from manycast.reporting.colors import DARK_GRAY, GRID, LIGHT_GRAY, TEXT
from manycast.reporting.plots.figure_spec import FIGURE_WIDTH
from manycast.reporting.plots.fonts import DEFAULT_FAMILY, get_font_families

DPI = 110
MARGIN = 0.25  # inches
RC_PARAMS: dict[Any, Any] = {
    "font.family": DEFAULT_FAMILY,
    "font.size": 9.5,
    "text.color": TEXT,
    "text.parse_math": False,  # a "$" in an id is literal
    "text.usetex": False,
    "axes.edgecolor": LIGHT_GRAY,
    "axes.facecolor": "none",
    "axes.labelcolor": DARK_GRAY,
    "axes.axisbelow": True,
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # with a fixed position, matplotlib skips measuring every label
    "grid.color": GRID,
    "lines.linewidth": 1.4,
    "xtick.color": LIGHT_GRAY,
    "xtick.labelcolor": DARK_GRAY,
    "ytick.labelcolor": DARK_GRAY,
    "ytick.left": False,
    "ytick.major.size": 0,
}
matplotlib.rcParams.update(RC_PARAMS)


def _measure_width(text: Text) -> float:
    return text.get_window_extent().width / DPI


def _set_fallback_fonts(text: Text) -> None:
    if not text.get_text().isascii():
        text.set_fontfamily(get_font_families(text.get_text()))


class Canvas:
    """A titled figure of fixed width. Layout is manual, in inches; automatic layout is slow."""

    def __init__(self, title: str, subtitle: str, height: float) -> None:
        self.height = height
        self.figure = Figure(figsize=(FIGURE_WIDTH, height), dpi=DPI, facecolor="white")
        self._backend: Any = FigureCanvasAgg(self.figure)
        self._shrink_to_fit(self._add_text(MARGIN, 0.4, title, size=13.5, weight="bold"))
        lines = subtitle.splitlines()
        for index, line in enumerate(lines):
            self._shrink_to_fit(self._add_text(MARGIN, 0.66 + 0.19 * index, line, color=DARK_GRAY))
        self._header_height = 0.62 + 0.19 * len(lines)

    def add_legend(self, *entries: tuple[str, str, str]) -> None:
        """Add (symbol, color, label) entries under the subtitle. Call before `add_subplots`."""
        left = MARGIN
        for symbol, color, label in entries:
            if left + 0.08 * len(label) > FIGURE_WIDTH - MARGIN:
                left = MARGIN
                self._header_height += 0.22
            self._add_text(left, self._header_height + 0.13, symbol, color=color, size=11)
            text = self._add_text(left + 0.19, self._header_height + 0.12, label)
            left += 0.45 + _measure_width(text)
        self._header_height += 0.26

    def add_subplots(
        self,
        row_count: int = 1,
        width_ratios: Sequence[float] = (1,),
        *,
        count: int | None = None,
        left: float = 1.05,
        right: float = 0.4,
        bottom: float = 0.45,
        spacing: tuple[float, float] = (0.8, 0.65),
    ) -> list[Axes]:
        """Return the first `count` axes of a grid, in row-major order. `spacing` is (x, y)."""
        top = self._header_height + 0.3
        total_width = FIGURE_WIDTH - left - right - spacing[0] * (len(width_ratios) - 1)
        widths = np.array(width_ratios) / sum(width_ratios) * total_width
        height = (self.height - top - bottom - spacing[1] * (row_count - 1)) / row_count
        rectangles = [
            (
                (left + widths[:column].sum() + spacing[0] * column) / FIGURE_WIDTH,
                1 - (top + height + row * (height + spacing[1])) / self.height,
                widths[column] / FIGURE_WIDTH,
                height / self.height,
            )
            for row in range(row_count)
            for column in range(len(widths))
        ]
        return [self.figure.add_axes(rectangle) for rectangle in rectangles[:count]]

    def set_axis_labels(self, ax: Axes, x: str = "", y: str = "") -> None:
        """Label the axes of `ax` at fixed offsets."""
        box = ax.get_position()
        if x:
            left, top = (box.x0 + box.x1) / 2 * FIGURE_WIDTH, (1 - box.y0) * self.height + 0.46
            self._add_text(left, top, x, color=DARK_GRAY, ha="center")
        if y:
            left, top = box.x0 * FIGURE_WIDTH - 0.8, (1 - (box.y0 + box.y1) / 2) * self.height
            self._add_text(left, top, y, color=DARK_GRAY, rotation=90, va="center")

    def draw_lines(self, ax: Axes, lines: Sequence[FloatArray], **style: Any) -> None:
        """Draw `lines`, each of shape (n, 2), as one artist."""
        ax.add_collection(LineCollection(lines, **style), autolim=False)

    def draw_rectangles(
        self, ax: Axes, x: tuple[Any, Any], y: tuple[Any, Any], **style: Any
    ) -> None:
        """Draw rectangles as one artist. `x` and `y` are (low, high) edges, which broadcast."""
        x0, x1, y0, y1 = np.broadcast_arrays(*(np.atleast_1d(edge) for edge in (*x, *y)))
        corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]).transpose(2, 0, 1)
        ax.add_collection(PolyCollection(list(corners), **{"linewidth": 0, **style}), autolim=False)

    def save(self, file: BinaryIO) -> None:
        """Write the figure to `file` as a PNG."""
        for text in self.figure.findobj(Text):
            _set_fallback_fonts(text)
        self._backend.draw()
        image = Image.fromarray(np.asarray(self._backend.buffer_rgba())).convert("RGB")
        image.save(file, "png", compress_level=2)

    def _shrink_to_fit(self, text: Text) -> None:
        width_ratio = _measure_width(text) / (FIGURE_WIDTH - 2 * MARGIN)
        if width_ratio > 1:
            text.set_fontsize(0.96 * float(text.get_fontsize()) / width_ratio)

    def _add_text(self, left: float, top: float, content: str, **style: Any) -> Text:
        text = self.figure.text(left / FIGURE_WIDTH, 1 - top / self.height, content, **style)
        _set_fallback_fonts(text)
        return text
