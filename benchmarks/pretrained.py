"""The pretrained models beside `auto`: python -m benchmarks.pretrained [DATA_SET ...]

Needs the `chronos` extra. Each data set is a seeded sample, scored on its held-back period.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

import manycast
from benchmarks.datasets import load_split

DATA_SETS = ("Tourism monthly", "M3 quarterly", "flights daily")
SERIES_COUNT = 50
RUNS: dict[str, dict[str, Any]] = {
    **{name: {"models": name} for name in ("seasonal_naive", "auto", "chronos_bolt", "chronos2")},
    "auto and chronos2": {"models": "average", "param": "average.members=auto,chronos2"},
}


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its descendants, including those that ended."""
    time.sleep(0.5)  # the fork server must first reap the workers
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return float(sum(sum(process.cpu_times()[:4]) for process in processes))


def main(data_names: Sequence[str]) -> None:
    print("| Data | Series | Model | MASE | CPU, s |\n| --- | --- | --- | --- | --- |")
    for data_name in data_names:
        split = load_split(data_name)
        rows = np.sort(np.random.default_rng(0).permutation(len(split.series))[:SERIES_COUNT])
        split = replace(
            split, series=[split.series[row] for row in rows], actuals=split.actuals[rows]
        )
        with tempfile.TemporaryDirectory() as cache:
            for name, options in RUNS.items():
                started = get_cpu_seconds()
                results = manycast.forecast(
                    split.to_frame(), split.horizon, cache, windows=0, workers=1, **options
                )
                seconds = f"{get_cpu_seconds() - started:.1f}"
                medians = results.forecasts.sort("unique_id", "ds")["median"].to_numpy()
                mase = split.compute_mase(medians.reshape(len(rows), -1))
                # The ensemble's members come from the cache, so its time would mislead.
                cells = (data_name, len(rows), name, f"{mase:.3f}", seconds * (len(options) == 1))
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or DATA_SETS)
