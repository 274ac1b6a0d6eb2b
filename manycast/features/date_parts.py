"""The calendar models' features: time, year, and the phase of each calendar cycle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from manycast.core.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class DateFeatures:
    """Each array is (n + h,)."""

    numeric: dict[str, FloatArray]
    categorical: dict[str, IntArray]

    def encode_one_hot(self, train_length: int) -> dict[str, FloatArray]:
        """Add a dummy for each category of the training rows except the lowest."""
        return self.numeric | {
            f"{name}_{code}": (codes == code).astype(float)
            for name, codes in self.categorical.items()
            for code in np.unique(codes[:train_length])[1:]
        }


def build_date_features(
    dates: NDArray[np.datetime64], train_length: int, periods_per_year: float
) -> DateFeatures:
    seconds, months, days = (dates.astype(f"M8[{unit}]").astype(np.int64) for unit in "sMD")
    numeric, categorical = {"time": seconds.astype(float)}, {}
    # A cycle that the training data does not cover would be confounded with the trend.
    if 1 < periods_per_year <= train_length:
        numeric["year"] = months // 12 + 1970.0
        if periods_per_year == 4:
            categorical["quarter"] = months % 12 // 3 + 1
        else:
            categorical["month"] = months % 12 + 1
    if periods_per_year > 60 and days[train_length - 1] - days[0] >= 6:
        categorical["weekday"] = (days + 3) % 7 + 1
    if periods_per_year > 367:
        categorical["hour"] = seconds % 86_400 // 3600
    return DateFeatures(numeric, categorical)
