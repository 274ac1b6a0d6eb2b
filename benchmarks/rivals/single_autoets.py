"""One pass of StatsForecast's AutoETS on monthly series, on all cores, without a backtest.

python -m benchmarks.rivals.single_autoets FILE HORIZON OUTPUT_DIRECTORY
"""

import sys
from pathlib import Path

import polars as pl
from statsforecast import StatsForecast
from statsforecast.models import AutoETS


def write_forecasts(file: str, horizon: int, output_directory: Path) -> None:
    engine = StatsForecast([AutoETS(12)], freq="1mo", n_jobs=-1)
    output_directory.mkdir(exist_ok=True)
    forecasts = engine.forecast(df=pl.read_parquet(file), h=horizon)
    forecasts.write_parquet(output_directory / "forecasts.parquet")


if __name__ == "__main__":
    write_forecasts(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
