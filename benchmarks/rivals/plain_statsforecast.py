"""A backtest, training and validation metrics, and a forecast with intervals, on all cores.

python -m benchmarks.rivals.plain_statsforecast FILE baselines|smoothing HORIZON OUTPUT_DIRECTORY
"""

import sys
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from statsforecast import StatsForecast, models
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

MODELS = {
    "baselines": [
        models.HistoricAverage(),
        models.Naive(),
        models.SeasonalNaive(12),
        models.RandomWalkWithDrift(),
    ],
    "smoothing": [models.AutoETS(12), models.DynamicOptimizedTheta(12)],
}
METRICS = [
    *(losses.bias, losses.rmse, losses.mae, losses.mape, losses.smape),
    *(partial(scaled, seasonality=12) for scaled in (losses.mase, losses.rmsse)),
]


def write_results(file: str, family: str, horizon: int, output_directory: Path) -> None:
    # pandas, because StatsForecast cannot return a backtest's fitted values for polars.
    data = pq.read_table(file).to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)
    engine = StatsForecast(MODELS[family], freq="MS", n_jobs=-1)
    backtest = engine.cross_validation(df=data, h=horizon, n_windows=1, fitted=True)
    fitted = engine.cross_validation_fitted_values().drop(columns="cutoff")
    output_directory.mkdir(exist_ok=True)
    backtest.to_parquet(output_directory / "backtest.parquet")
    training = fitted[["unique_id", "ds", "y"]]
    for split, table in (("train", fitted), ("validation", backtest.drop(columns="cutoff"))):
        evaluate(table, METRICS, train_df=training).to_parquet(
            output_directory / f"{split}.parquet"
        )
    engine.forecast(df=data, h=horizon, level=[80, 95]).to_parquet(
        output_directory / "forecasts.parquet"
    )


if __name__ == "__main__":
    write_results(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
