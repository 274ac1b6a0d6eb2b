"""The color palette. Each color has the same meaning in the figures and in the HTML report."""

TEXT = "#1f2933"  # also actual values
DARK_GRAY = "#616e7c"  # secondary text, and imputed values
LIGHT_GRAY = "#b4bdc7"
GRID = "#e6eaee"
BLUE = "#1f66b3"  # forecasts
LIGHT_BLUE = "#a9c9ec"
PALE_BLUE = "#dbe9f8"
ORANGE = "#c8570f"  # backtests and warnings
GREEN = "#11866f"  # holidays
PURPLE = "#8c5bb5"  # forecasts of earlier runs
GOLD = "#a98600"  # regressors
MAGENTA = "#c2367a"  # anomalies
CYAN = "#2aa3cf"  # user-defined events
SPLIT_COLORS = {"training": "#edf0f3", "validation": "#fdf0cf", "test": "#fbe3d8"}
EVENT_COLORS = {"holiday": GREEN, "event": CYAN, "regressor": GOLD}
# For models and drivers, the most distinct first.
CATEGORICAL = (
    *(BLUE, ORANGE, GREEN, PURPLE, GOLD, DARK_GRAY),
    *(MAGENTA, CYAN, "#5c8a1e", "#7a4a2b", "#30308f", TEXT),
)


def get_interval_color(level: float) -> str:
    """Return the fill color of the `level`% prediction interval: the wider, the lighter."""
    lightness = (level / 100) ** 3
    rgb = (
        round(low + lightness * (high - low)) for low, high in ((110, 232), (164, 242), (222, 252))
    )
    return f"#{bytes(rgb).hex()}"
