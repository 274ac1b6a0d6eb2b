"""Check a user's model against the contract that the pipeline relies on."""

import numpy as np
import polars as pl

from manycast.api.arguments import build_settings
from manycast.api.forecasting import run_in_memory
from manycast.api.results import Results
from manycast.pipeline.plan import make_plan

_LENGTH, _HORIZON, _SEASONAL_COUNT = 60, 5, 8


def check_model(model: object, timeout: float = 60) -> list[str]:
    """Run `model`, in any form that `models` takes, on synthetic monthly series in workers.

    Raises AssertionError if it fails on a regular series, or if its forecasts depend on the batch
    or differ between runs. Returns a message for each edge case on which it fails, where a real run
    would use a fallback. `timeout` is in seconds per fit.
    """
    options = {"models": model, "horizon": _HORIZON, "windows": 1, "regressor": "price"}
    options |= {"fit_timeout": timeout, "max_failed": 1, "workers": 1, "cache_mb": 0}
    plan, data = make_plan(build_settings(options)), _make_data()
    name = plan.requested_models[0]
    together, alone = (
        run_in_memory(data, build_settings(options | {"batch_size": size})) for size in (1000, 1)
    )
    failures = together.issues.filter(model=name).drop_nulls("cutoff").unique("unique_id")
    messages = {
        row["unique_id"]: f"{row['unique_id']} series: {row['message']}"
        for row in failures.sort("unique_id").iter_rows(named=True)
    }
    if regular := [text for series, text in messages.items() if series.startswith("regular")]:
        raise AssertionError(regular[0])
    first, second = (_get_forecasts(results, name) for results in (together, alone))
    if first.shape != second.shape or not np.allclose(first, second, rtol=1e-4):
        raise AssertionError(
            f"{name} gave other forecasts in a second run with other batches. It must keep no "
            "state between calls, and take its random numbers from the seed."
        )
    return list(messages.values())


def _get_forecasts(results: Results, name: str) -> np.ndarray:
    return np.asarray(results.predictions.filter(model=name)["forecast"])


def _make_data() -> pl.DataFrame:
    rng, time = np.random.default_rng(0), np.arange(_LENGTH)
    season = 1 + 0.2 * np.sin(2 * np.pi * time / 12)
    series = {
        f"regular {index}": (100 + time * index) * season * rng.lognormal(0, 0.03, _LENGTH)
        for index in range(_SEASONAL_COUNT)
    }
    series |= {
        "constant": np.full(_LENGTH, 5.0),
        "intermittent": np.maximum(rng.poisson(0.3, _LENGTH), time % 12 == 11) * 1.0,
        "negative": rng.normal(-10, 20, _LENGTH),
        "short": np.array([3.0, 5, 4]),
    }
    dates = (np.datetime64("2020-01") + np.arange(_LENGTH + _HORIZON).astype("m8[M]")).astype(
        "M8[D]"
    )
    frames = (
        pl.DataFrame(
            {
                "unique_id": name,
                "ds": dates[_LENGTH - len(y) :],
                "y": np.r_[y, np.full(_HORIZON, np.nan)],
                "price": rng.uniform(1, 2, len(y) + _HORIZON),
            }
        )
        for name, y in series.items()
    )
    return pl.concat(frames).fill_nan(None)
