"""Use the quantiles that a model forecasts itself, in place of normal ones."""

import numpy as np
from scipy.special import ndtri

from manycast.core.arrays import FloatArray
from manycast.panel.forecast_batch import QUANTILE_PREFIX, ForecastBatch


def apply_own_quantiles(
    forecasts: ForecastBatch, probabilities: FloatArray, quantiles: FloatArray
) -> None:
    """Overwrite `quantiles` (Q, K, H) for the folds that have quantile outputs.

    These are interpolated, and extrapolated, linearly in the normal score of the probability.
    """
    names = [name for name in forecasts.outputs if name.startswith(QUANTILE_PREFIX)]
    if not names:
        return
    from scipy.interpolate import make_interp_spline  # slow to import

    outputs = {float(n.removeprefix(QUANTILE_PREFIX)): forecasts.outputs[n] for n in names}
    levels = np.array(sorted(outputs))
    values = np.array([outputs[level] for level in levels])
    is_known = np.isfinite(values[:, :, 0]).T  # the folds of `best` come from different models
    for pattern in np.unique(is_known[is_known.sum(axis=1) >= 2], axis=0):
        folds = (is_known == pattern).all(axis=1)
        spline = make_interp_spline(
            ndtri(levels[pattern]), values[pattern][:, folds], k=1, check_finite=False
        )
        quantiles[:, folds] = spline(ndtri(probabilities))
