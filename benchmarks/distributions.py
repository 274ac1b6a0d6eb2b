"""The bias and the tails of `auto`'s predictive distributions on stationary panels.

python -m benchmarks.distributions [--series N] [--seed N] [FAMILY ...]

Each monthly series has 60 independent draws from its own distribution. Forecasts are scored on many
further draws, so the figures have little test noise. The reference tails are those of the true
deciles, which are below 10% for counts.
"""

import argparse
import warnings

import numpy as np

from benchmarks.accuracy import Evaluation
from benchmarks.datasets import TrainTestSplit
from manycast.core.arrays import FloatArray

FAMILIES = ("lognormal", "gamma", "negative_binomial", "poisson")
TRAIN_LENGTH, HORIZON, FUTURE_COUNT = 60, 12, 200


def draw_panel(family: str, series_count: int, seed: int) -> FloatArray:
    """Return (series_count, TRAIN_LENGTH + FUTURE_COUNT * HORIZON)."""
    rng = np.random.default_rng(seed)
    size = (series_count, TRAIN_LENGTH + FUTURE_COUNT * HORIZON)
    level, dispersion = rng.random((2, series_count, 1))
    match family:
        case "lognormal":
            values = rng.lognormal(2 + 4 * level, 0.6 + 0.4 * dispersion, size)
        case "gamma":
            shape = 0.7 + 4 * dispersion
            values = rng.gamma(shape, np.exp(2 + 4 * level) / shape, size)
        case "negative_binomial":
            shape, mean = 1 + 3 * dispersion, np.exp(5 * level - 1)
            values = rng.negative_binomial(shape, shape / (shape + mean), size).astype(float)
        case _:
            values = rng.poisson(np.exp(6 * level - 2), size).astype(float)
    return values


def evaluate_family(family: str, series_count: int, seed: int) -> str:
    """Return a row of the table."""
    training, draws = np.split(draw_panel(family, series_count, seed), [TRAIN_LENGTH], axis=1)
    futures = draws.reshape(series_count, FUTURE_COUNT, HORIZON).swapaxes(0, 1)
    evaluation = Evaluation(
        TrainTestSplit(list(training), futures[0], (12,), np.timedelta64(1, "M"))
    )
    true_lower, true_upper = np.quantile(draws, [0.1, 0.9], axis=1, method="lower", keepdims=True)
    shares = (
        *(
            evaluation.get_column(name).mean() / futures.mean() - 1
            for name in ("forecast", "median")
        ),
        np.mean(futures < evaluation.get_column("lo_80")),
        np.mean(futures < true_lower),
        np.mean(futures > evaluation.get_column("hi_80")),
        np.mean(futures > true_upper),
    )
    return f"| {family} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", choices=FAMILIES)
    parser.add_argument("--series", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Family | Bias | Bias of median | Below 80% | Reference | Above 80% | Reference |")
    for family in arguments.families or FAMILIES:
        print(evaluate_family(family, arguments.series, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
