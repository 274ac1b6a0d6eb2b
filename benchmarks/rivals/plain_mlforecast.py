"""mlforecast with 300 LightGBM trees on daily series: three backtests and a forecast.

python -m benchmarks.rivals.plain_mlforecast FILE HORIZON OUTPUT_DIRECTORY

Columns besides `unique_id`, `ds` and `y` are regressors, which continue for HORIZON days after
the last `y`. It requires the `benchmarks` extra.
"""

import sys
from pathlib import Path

import polars as pl
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import LocalStandardScaler


def write_forecasts(file: str, horizon: int, output_directory: Path) -> None:
    data = pl.read_parquet(file).sort("unique_id", "ds")
    is_past = pl.col("ds") <= pl.col("ds").filter(pl.col("y").is_not_null()).max()
    # mlforecast rejects gaps, so they take the latest value of the same weekday.
    filled = pl.col("y").forward_fill().backward_fill().over("unique_id", pl.col("ds").dt.weekday())
    history, future = data.filter(is_past).with_columns(filled), data.filter(~is_past).drop("y")
    engine = MLForecast(
        {"forecast": LGBMRegressor(n_estimators=300, verbosity=-1)},
        freq="1d",
        lags=[1, 7, 14, 21, 28],
        lag_transforms={1: [RollingMean(7), RollingMean(28)]},
        date_features=["weekday", "day", "month", "ordinal_day"],
        target_transforms=[LocalStandardScaler()],
        num_threads=-1,
    )
    output_directory.mkdir(exist_ok=True)
    backtests = engine.cross_validation(history, n_windows=3, h=horizon, static_features=[])
    backtests.write_parquet(output_directory / "backtests.parquet")
    forecasts = engine.fit(history, static_features=[]).predict(horizon, X_df=future)
    forecasts.write_parquet(output_directory / "forecasts.parquet")


if __name__ == "__main__":
    write_forecasts(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
