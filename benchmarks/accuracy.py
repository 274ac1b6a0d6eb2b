"""`auto` with default settings against published records, MSTL and StatsForecast's ensemble.

python -m benchmarks.accuracy [--develop] [competitions] [frequent] [ensemble]

Manycast gets only training data. With --develop the last horizon of the training data replaces the
test data: use that while changing a model or the calibration.
"""

import argparse
import time
import warnings

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import manycast
from benchmarks.datasets import COMPETITIONS, HIGH_FREQUENCY, TrainTestSplit, load_split
from benchmarks.measure import measure_usage
from manycast.core.arrays import FloatArray

# The best published mean MASE for each set. docs/accuracy.md has the sources.
RECORDS = dict(
    zip(COMPETITIONS, (2.567, 1.457, 1.383, 2.489, 1.064, 0.826, 3.486, 1.594, 1.034), strict=True)
)
KAGGLE_RECORDS = dict(zip(COMPETITIONS, (2.137, 1.360, 1.293), strict=False))
ENSEMBLE_STRIDE = 20  # StatsForecast's ensemble runs on every 20th series
HEADER = (
    "| Set | Reference | MASE of median | MASE of mean | Seasonal naive "
    "| Below 80% | Above 80% | Inside 80% | Inside 95% | CPU s |"
)


class Evaluation:
    """One run of `auto`, and its scores on the test data."""

    def __init__(self, split: TrainTestSplit) -> None:
        self.split, frame = split, split.to_frame()
        with measure_usage() as self.usage:
            self.results = manycast.forecast(frame, horizon=split.horizon)

    def get_column(self, name: str, model: str = "") -> FloatArray:
        """Return (series, horizon) from `forecasts`, or from the final predictions of `model`."""
        rows = self.results.forecasts
        if model:
            rows = self.results.predictions.filter(model=model, split="future")
        values: FloatArray = rows.sort("unique_id", "step")[name].to_numpy()
        return values.reshape(self.split.actuals.shape)

    def compute_miss_rates(self, level: int) -> tuple[float, float]:
        """Return the percent of actuals below and above the interval of `level` percent."""
        lower, upper = (self.get_column(f"{side}_{level}") for side in ("lo", "hi"))
        actuals = self.split.actuals
        return float(100 * np.mean(actuals < lower)), float(100 * np.mean(actuals > upper))

    def compute_coverage(self, level: int) -> float:
        return 100 - sum(self.compute_miss_rates(level))

    def format_row(self, name: str, reference_mase: float | None) -> str:
        columns = (("median",), ("forecast",), ("forecast", "seasonal_naive"))
        percents = (*self.compute_miss_rates(80), *map(self.compute_coverage, (80, 95)))
        cells = (
            name,
            "" if reference_mase is None else f"{reference_mase:.3f}",
            *(f"{self.split.compute_mase(self.get_column(*column)):.3f}" for column in columns),
            *(f"{percent:.1f}" for percent in percents),
            f"{self.usage.cpu:.0f}",
        )
        return f"| {' | '.join(cells)} |"


def _evaluate(name: str, is_development: bool) -> Evaluation:
    split = load_split(name)
    return Evaluation(split.make_development_split() if is_development else split)


def run_competitions(names: list[str], is_development: bool) -> dict[str, Evaluation]:
    print(f"\nThe reference is the best published MASE\n{HEADER}")
    evaluations = {}
    for name in names:
        evaluations[name] = _evaluate(name, is_development)
        print(
            evaluations[name].format_row(name, None if is_development else RECORDS[name]),
            flush=True,
        )
    misses = [abs(evaluation.compute_coverage(80) - 80) for evaluation in evaluations.values()]
    print(f"Coverage misses 80% by {np.mean(misses):.1f} on average, {max(misses):.1f} at worst")
    for name, record in KAGGLE_RECORDS.items() if not is_development else ():
        evaluation = evaluations[name]
        mase = evaluation.split.compute_mase(evaluation.get_column("median"), includes_test=True)
        print(f"{name}, on Kaggle's scale: {mase:.3f} against {record:.3f}")
    return evaluations


def run_high_frequency(is_development: bool) -> None:
    from statsforecast.models import MSTL

    print(f"\nThe reference is StatsForecast's MSTL\n{HEADER}")
    for name in HIGH_FREQUENCY:
        evaluation = _evaluate(name, is_development)
        split = evaluation.split
        mstl = MSTL(list(split.season_lengths))
        reference = np.array([mstl.forecast(y, split.horizon)["mean"] for y in split.series])
        label = f"{name}, {len(reference)} series"
        print(evaluation.format_row(label, split.compute_mase(reference)), flush=True)


def _forecast_with_ensemble(y: FloatArray, split: TrainTestSplit) -> FloatArray:
    from statsforecast.models import AutoARIMA, AutoCES, AutoETS, DynamicOptimizedTheta

    forecasts = []
    for model_class in (AutoARIMA, AutoETS, AutoCES, DynamicOptimizedTheta):
        model = model_class(season_length=split.season_lengths[0])
        try:
            forecasts.append(model.forecast(y, split.horizon)["mean"])
        except Exception:  # the series is too short for this member
            continue
    median: FloatArray = np.median(forecasts or [np.full(split.horizon, y[-1])], axis=0)
    return median


def compare_with_ensemble(evaluations: dict[str, Evaluation]) -> None:
    print(f"\nAgainst StatsForecast's ensemble, run on every {ENSEMBLE_STRIDE}th Tourism series")
    auto_cpu = ensemble_cpu = 0.0
    for name in COMPETITIONS[:3]:
        evaluation, sampled = evaluations[name], slice(None, None, ENSEMBLE_STRIDE)
        split, results = evaluation.split, evaluation.results
        sample = TrainTestSplit(
            split.series[sampled], split.actuals[sampled], split.season_lengths, split.period
        )
        # The same training lengths as Manycast's backtests, and the final fit.
        cutoffs = results.metrics.select("unique_id", "cutoff").unique()
        training_rows = cutoffs.join(results.observations, "unique_id").filter(
            pl.col("ds") <= pl.col("cutoff")
        )
        lengths = training_rows.group_by("unique_id", "cutoff").len()
        start_time, final_forecasts = time.process_time(), []
        for index, y in list(enumerate(split.series))[sampled]:
            for length in lengths.filter(unique_id=f"{index:05}")["len"]:
                _forecast_with_ensemble(y[:length], split)
            final_forecasts.append(_forecast_with_ensemble(y, split))
        cpu = (time.process_time() - start_time) * len(split.series) / len(sample.series)
        auto_cpu, ensemble_cpu = auto_cpu + evaluation.usage.cpu, ensemble_cpu + cpu
        auto_mase = sample.compute_mase(evaluation.get_column("median")[sampled])
        print(
            f"{name}: MASE on the {len(sample.series)} sampled {auto_mase:.3f} against "
            f"{sample.compute_mase(np.array(final_forecasts)):.3f}; "
            f"CPU for all {evaluation.usage.cpu:.0f} s against {cpu:.0f} s",
            flush=True,
        )
    print(f"CPU: {auto_cpu:.0f} s against {ensemble_cpu:.0f} s, or 1/{ensemble_cpu / auto_cpu:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["competitions", "frequent", "ensemble"])
    parser.add_argument("--develop", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if {"competitions", "ensemble"} & set(arguments.parts):
        # M1 has no part in development, and the ensemble runs on the Tourism sets only.
        count = 3 if "competitions" not in arguments.parts else 6 if arguments.develop else 9
        evaluations = run_competitions(COMPETITIONS[:count], arguments.develop)
    if "frequent" in arguments.parts:
        run_high_frequency(arguments.develop)
    if "ensemble" in arguments.parts:
        with threadpool_limits(1):
            compare_with_ensemble(evaluations)


if __name__ == "__main__":
    main()
