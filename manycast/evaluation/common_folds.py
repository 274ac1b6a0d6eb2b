"""Compare models on the folds that they all have, without keeping every fold's error."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from manycast.core.arrays import FloatArray, IntArray

type ModelSet = frozenset[int]  # the indices of the models that scored a fold


@dataclass
class CommonFoldErrors:
    """Which models are comparable is known only at the end, so sums are kept per `ModelSet`."""

    error_sums: dict[ModelSet, FloatArray] = field(default_factory=dict)  # each (models,)
    fold_counts: Counter[ModelSet] = field(default_factory=Counter)
    series_counts: Counter[frozenset[ModelSet]] = field(default_factory=Counter)

    @classmethod
    def from_errors(cls, errors: FloatArray, series: IntArray) -> Self:
        """`errors` is (folds, models), NaN where unscored, and `series` is (folds,)."""
        result, is_scored = cls(), np.isfinite(errors)
        packed = np.ascontiguousarray(np.packbits(is_scored, axis=1))
        _, examples, pattern = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        model_sets = [frozenset(np.flatnonzero(is_scored[row]).tolist()) for row in examples]
        for index, models in enumerate(model_sets):
            result.error_sums[models] = np.nansum(errors[pattern == index], axis=0)
            result.fold_counts[models] = int((pattern == index).sum())
        ids, row = np.unique(series, return_inverse=True)
        has_pattern = np.zeros((len(ids), len(model_sets)), bool)
        has_pattern[row, pattern] = True
        for flags, count in Counter(map(bytes, has_pattern)).items():
            present = np.flatnonzero(np.frombuffer(flags, bool))
            result.series_counts[frozenset(model_sets[index] for index in present)] += count
        return result

    def merge(self, other: Self) -> None:
        for models, sums in other.error_sums.items():
            self.error_sums[models] = self.error_sums.get(models, 0) + sums
        self.fold_counts += other.fold_counts
        self.series_counts += other.series_counts

    def compute_means(self) -> tuple[dict[int, float], int]:
        """Return each comparable model's mean error by index, and the series behind the means."""
        coverage: dict[int, int] = defaultdict(int)
        for models, count in self.fold_counts.items():
            for model in models:
                coverage[model] += count
        # A model that few folds have would shrink the comparison of all the others.
        ranked = sorted(m for m, count in coverage.items() if count >= max(coverage.values()) / 4)
        while ranked:
            if shared := [models for models in self.fold_counts if models.issuperset(ranked)]:
                total = np.sum([self.error_sums[models] for models in shared], axis=0)
                fold_count = sum(self.fold_counts[models] for models in shared)
                counts = self.series_counts.items()
                series_count = sum(count for sets, count in counts if not sets.isdisjoint(shared))
                return {model: float(total[model] / fold_count) for model in ranked}, series_count
            ranked.remove(min(ranked, key=coverage.__getitem__))
        return {}, 0
