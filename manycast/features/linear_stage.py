"""A linear combination of the lag features. It can extrapolate a peak, which trees cannot."""

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.features.lags import Features

_MAX_ROW_COUNT = 30_000
_PRIOR_ROW_COUNT = 30
_ITERATION_COUNT = 12
# In the second year of a history, the season ahead has no training rows with a year before them.
# So last year's peaks are expected to recur, unless peaks of about this total size have not.
_PEAK_PRIOR = (0.8, 0.8, 0.2)
_PEAK_PRIOR_SHARE = 0.05  # of the rows, each with a peak of twice its noise
LEVEL_PREFIXES = ("mean_", "phase_", "year_", "same_date", "group_year:")


def build_predictors(features: Features, decay_length: int) -> tuple[FloatArray, FloatArray]:
    """Return (predictors, n) deviations from the level of 1, and their prior coefficients."""
    deviations = {
        name: np.nan_to_num(values - name.startswith(LEVEL_PREFIXES)).clip(-12, 12)
        for name, values in features.items()
        if name.startswith((*LEVEL_PREFIXES, "change_"))
    }
    decay, noise = np.exp(-features["step"] / decay_length), np.nan_to_num(features["noise"])
    correlation = np.nan_to_num(features["annual_correlation"], nan=0.5).clip(0, 1)
    annual, smoothed = deviations["year_median"], deviations["year_narrow"]
    lacks_year = np.isnan(features["year_narrow"])
    first, second = deviations["year_1_narrow"], deviations["year_2_narrow"]
    recurring = first.clip(np.minimum(second, 0), np.maximum(second, 0))  # common to both years
    recent = [x for name, x in deviations.items() if name.startswith(("mean_", "change_"))]
    columns = [
        # The part of last year's deviation that noise does not explain.
        _soft_threshold(smoothed, 0.8 * noise),
        _soft_threshold(annual - smoothed, 2.5 * noise),
        _soft_threshold(recurring, 0.8 * noise),
        annual * correlation,
        smoothed * correlation,
        *deviations.values(),
        *(x * decay for x in recent),
        # Without a previous year, the recent values must stand in for its season.
        *(x * lacks_year for n, x in deviations.items() if n.startswith(("mean_", "phase_"))),
    ]
    for name in (name for name in features if name.startswith("persistence_")):
        lag, persistence = name.rpartition("_")[2], np.nan_to_num(features[name]).clip(0, 1)
        prefixes = (f"phase_{lag}_", f"change_{lag}_", "mean_1")
        columns += [x * persistence for n, x in deviations.items() if n.startswith(prefixes)]
    return np.array(columns), np.r_[_PEAK_PRIOR, np.zeros(len(columns) - len(_PEAK_PRIOR))]


def fit_linear_stage(predictors: FloatArray, prior: FloatArray, y: FloatArray) -> FloatArray:
    """Return (predictors,): least absolute deviations by reweighting, shrunk towards `prior`.

    `predictors` and `y` are in units of each row's noise.
    """
    stride = len(y) // _MAX_ROW_COUNT + 1
    x = np.ascontiguousarray(predictors[:, ::stride])
    y = y[::stride] - np.einsum("p,pn->n", prior, x)
    residuals, coefficients = y, np.zeros(len(x))
    floor = 0.05 * np.abs(y).mean() + 1e-9
    for _ in range(_ITERATION_COUNT):
        weights = 1 / np.maximum(np.abs(residuals), floor)
        weighted = x * weights
        gram = weighted @ x.T
        penalties = np.full(len(x), _PRIOR_ROW_COUNT * np.median(gram.diagonal()) / len(y) + 1e-9)
        penalties[: len(_PEAK_PRIOR)] += 4 * _PEAK_PRIOR_SHARE * weights.sum()
        coefficients = np.linalg.solve(gram + np.diag(penalties), weighted @ y)
        residuals = y - coefficients @ x
    # Rounded, because a BLAS sums in an order that depends on its thread count.
    rounded: FloatArray = np.round(prior + coefficients, 6)
    return rounded


def _soft_threshold(values: FloatArray, threshold: FloatArray) -> FloatArray:
    excess: FloatArray = values - values.clip(-threshold, threshold)
    return excess
