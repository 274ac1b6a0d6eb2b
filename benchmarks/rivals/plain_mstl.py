"""StatsForecast's MSTL with three backtests and a forecast, on all cores.

python -m benchmarks.rivals.plain_mstl FILE FREQUENCY HORIZON OUTPUT_DIRECTORY SEASON_LENGTH ...
"""

import sys
from pathlib import Path

import polars as pl
from statsforecast import StatsForecast
from statsforecast.models import MSTL, Naive


def write_forecasts(
    file: str, frequency: str, horizon: int, output_directory: Path, season_lengths: list[int]
) -> None:
    data = pl.read_parquet(file)
    engine = StatsForecast([MSTL(season_lengths)], frequency, n_jobs=-1, fallback_model=Naive())
    output_directory.mkdir(exist_ok=True)
    backtests = engine.cross_validation(df=data, h=horizon, n_windows=3, step_size=horizon)
    backtests.write_parquet(output_directory / "backtests.parquet")
    engine.forecast(df=data, h=horizon).write_parquet(output_directory / "forecasts.parquet")


if __name__ == "__main__":
    file, frequency, horizon, directory, *lengths = sys.argv[1:]
    write_forecasts(file, frequency, int(horizon), Path(directory), list(map(int, lengths)))
