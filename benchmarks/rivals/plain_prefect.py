"""The tourism study's local models as a plain flow, with one StatsForecast task per series.

python -m benchmarks.rivals.plain_prefect FILE OUTPUT_DIRECTORY

It uses Prefect's thread pool, since its process pool takes many times longer on such small tasks.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from statsforecast import models

HORIZON = 4
MODELS = {
    "naive": models.Naive(),
    "drift": models.RandomWalkWithDrift(),
    "mean": models.HistoricAverage(),
    "holt": models.AutoETS(model="AAN", damped=False),
    "damped": models.AutoETS(model="AAN", damped=True),
}


def fit_models(y: Any, level: list[int] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, model in MODELS.items():
        with suppress(NotImplementedError):  # too short
            yield name, model.forecast(y, HORIZON, level=level, fitted=True)
    time, n = np.arange(len(y) + HORIZON), len(y)
    growth = y[-1] * 1.06 ** np.arange(1, HORIZON + 1)
    yield "growth_naive", {"mean": growth, "fitted": np.r_[np.nan, y[:-1] * 1.06]}
    for name, decay in (("linear_trend", 1), ("weighted_trend", 0.7)):
        line = np.polyval(np.polyfit(time[:n], y, 1, w=decay ** (time[:n][::-1] / 2)), time)
        yield name, {"mean": line[n:], "fitted": line[:n]}


@task(cache_policy=NO_CACHE, task_run_name="{name}")
def forecast_series(name: str, y: Any) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    train, scores = y[:-HORIZON], []
    scale = np.abs(np.diff(train)).mean()
    for model, result in fit_models(train, None):
        for split, actual, key in (
            ("train", train, "fitted"),
            ("validation", y[-HORIZON:], "mean"),
        ):
            error = np.abs(actual - result[key])
            row = {"mape": 100 * np.nanmean(error / actual), "mase": np.nanmean(error) / scale}
            scores.append({"unique_id": name, "model": model, "split": split} | row)
    forecasts = [
        {"unique_id": name, "model": model, "step": step + 1}
        | {key: values[step] for key, values in result.items() if "fitted" not in key}
        for model, result in fit_models(y, [80, 95])
        for step in range(HORIZON)
    ]
    return scores, forecasts


@flow
def run_study(file: str, output_directory: Path) -> None:
    wide = pd.read_csv(file)
    futures = [forecast_series.submit(name, wide[name].dropna().to_numpy()) for name in wide]
    results = [future.result() for future in futures]
    output_directory.mkdir(exist_ok=True)
    for index, table in enumerate(("metrics", "forecasts")):
        rows = [row for result in results for row in result[index]]
        pd.DataFrame(rows).to_parquet(output_directory / f"{table}.parquet")


if __name__ == "__main__":
    run_study(sys.argv[1], Path(sys.argv[2]))
