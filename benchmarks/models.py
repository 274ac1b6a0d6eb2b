"""Milliseconds per series for every model at each frequency: python -m benchmarks.models"""

import numpy as np
import polars as pl

import manycast
from benchmarks.datasets import TrainTestSplit, load_split
from manycast.models.registry import get_model_classes

SLOW_MODELS = ["arima", "arima_full", "nnar", "calendar_net"]
SERIES_COUNT, SLOW_SERIES_COUNT = 40, 2


def _load_splits() -> dict[str, TrainTestSplit]:
    splits = {name: load_split(f"Tourism {name}") for name in ("yearly", "quarterly", "monthly")}
    weeks = np.arange(260)
    cycle = 100 + weeks / 10 + 20 * np.sin(weeks * np.pi / 26)
    weekly = list(np.random.default_rng(0).normal(cycle, 4, (SERIES_COUNT, len(weeks))))
    splits["weekly"] = TrainTestSplit(
        weekly, np.zeros((SERIES_COUNT, 13)), (52,), np.timedelta64(7, "D")
    )
    return splits | {"daily": load_split("flights daily"), "hourly": load_split("weather hourly")}


def _measure_milliseconds(split: TrainTestSplit, models: list[str], count: int) -> dict[str, float]:
    series = split.series[:: len(split.series) // count + 1]
    frame = TrainTestSplit(series, split.actuals, split.season_lengths, split.period).to_frame()
    # A test period of one horizon gives two fits a series, and a leaderboard row to hold the time.
    options = {"models": models, "windows": 0, "test": split.horizon, "workers": 1}
    leaderboard = manycast.forecast(frame, split.horizon, **options).leaderboard  # type: ignore[arg-type]
    rows = leaderboard.filter(pl.col("model").is_in(models), split="test")
    return dict(rows.select("model", 1000 * pl.col("seconds") / (2 * len(series))).rows())


def main() -> None:
    fast_models = [name for name in get_model_classes() if name not in SLOW_MODELS]
    columns = {
        frequency: _measure_milliseconds(split, fast_models, SERIES_COUNT)
        | _measure_milliseconds(split, SLOW_MODELS, SLOW_SERIES_COUNT)
        for frequency, split in _load_splits().items()
    }
    print("| Model |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in (*fast_models, *SLOW_MODELS):
        cells = (f"{float(f'{c[name]:.2g}'):g}" if name in c else "" for c in columns.values())
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
