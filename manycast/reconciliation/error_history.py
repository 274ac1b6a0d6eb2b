"""Backtest errors, released only once their periods have passed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from manycast.core.arrays import FloatArray

_MAX_STANDARD_SCORE = 5


@dataclass(frozen=True)
class KnownErrors:
    values: FloatArray  # (W, G, H) by window, node and step; NaN where unknown
    period_count: int  # distinct periods among them, since windows overlap

    @cached_property
    def standard_scores(self) -> FloatArray:
        """(W, G, H): `values` over their common scale, clipped, and 0 where unknown."""
        scores = np.nan_to_num(self.values)
        scale = 1.2533 * np.abs(scores).sum() / max(np.isfinite(self.values).sum(), 1)
        return np.clip(scores / (scale or 1), -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)

    @cached_property
    def sample_size(self) -> float:
        """The number of independent errors that one node's errors are worth for their variance."""
        scores, horizon = self.standard_scores, self.values.shape[2]
        squares = (scores**2).sum()
        if not squares:
            return 0
        correlation = max(((scores.sum(axis=2) ** 2).sum() / squares - 1) / max(horizon - 1, 1), 0)
        return float(self.period_count / (1 + (horizon - 1) * correlation**2))


@dataclass
class ErrorHistory:
    """The errors of G nodes, which are series or groups, in the windows so far."""

    shape: tuple[int, int]  # (G, H)
    _errors: dict[int, FloatArray] = field(default_factory=dict)  # by cutoff

    def add_window(self, cutoff: int, errors: FloatArray) -> None:
        self._errors[cutoff] = errors

    def get_known_errors(self, cutoff: int) -> KnownErrors:
        """Return the errors of the periods up to `cutoff`."""
        values = np.array([*self._errors.values()]).reshape(-1, *self.shape)
        periods = np.array([*self._errors], int)[:, None] + np.arange(1, self.shape[1] + 1)
        np.copyto(values, np.nan, where=periods[:, None] > cutoff)
        return KnownErrors(values, len(np.unique(periods[np.isfinite(values).any(axis=1)])))
