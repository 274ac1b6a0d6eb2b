"""Cache keys and entries for the forecasts of single folds.

An entry is a line of JSON followed by raw floats. A pickle could run code when it is read.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from manycast.core.arrays import IntArray, compute_offsets, concatenate_ranges
from manycast.fitting.cache import compute_code_version, compute_digest
from manycast.models.base import BatchModel
from manycast.models.inputs import ForecastContext
from manycast.panel.forecast_batch import Failure, ForecastBatch, TuningTrial
from manycast.panel.partition import Partition

_DETERMINISTIC_FAILURES = {"too_short", "unsuitable", "constant", "implausible"}


@dataclass(frozen=True)
class FoldKeys:
    """A key covers the code, the model, the context, and all data that a model can receive."""

    partition: Partition
    context: ForecastContext

    def compute_keys(
        self, model: BatchModel, folds: IntArray, state_keys: list[bytes] | None
    ) -> list[bytes]:
        """`state_keys` identify a global model's states, by `Partition.refit_index`."""
        settings = repr((self.context, self.partition.max_in_sample_length))
        prefix = compute_digest(compute_code_version(), model.get_version(), settings)
        suffixes = [compute_digest(prefix, key) for key in state_keys or [b""]]
        indices = self.partition.refit_index[folds].tolist() if state_keys else [0] * len(folds)
        # The data come first, so that a fold's entries share a page of the database's index.
        return [
            self._data_keys[fold] + suffixes[index]
            for fold, index in zip(folds.tolist(), indices, strict=True)
        ]

    @cached_property
    def _data_keys(self) -> list[bytes]:
        partition, panel, series = self.partition, self.partition.panel, self.partition.folds.series
        anchors = np.zeros_like(series) if panel.anchors is None else panel.anchors[series]
        positions = np.column_stack([partition.folds.cutoff, partition.folds.horizon, anchors])
        calendar = compute_digest(repr(vars(panel.calendar)))
        return [
            compute_digest(
                calendar + positions[fold].tobytes(),
                partition.get_history(fold).tobytes(),
                partition.get_regressors(fold).tobytes() if panel.regressor_names else b"",
            )
            for fold in range(len(partition))
        ]


def serialize_folds(forecasts: ForecastBatch, folds: IntArray) -> dict[int, bytes]:
    """Return the entry of each of `folds`, but for failures that another attempt may not repeat."""
    named = (forecasts.statistics, forecasts.coefficients, forecasts.outputs)
    names = [list(arrays) for arrays in named]

    @cache
    def format_header(form: str, trials: tuple[TuningTrial, ...]) -> bytes:
        return json.dumps({"form": form, "names": names, "trials": trials}).encode() + b"\n"

    arrays = [values for arrays in named for values in arrays.values()]
    matrix = np.column_stack([forecasts.point, forecasts.standard_error, *arrays])
    rows, row_size, fitted = matrix.tobytes(), matrix[0].nbytes, forecasts.fitted.tobytes()
    offsets, entries = (forecasts.offsets * forecasts.fitted.itemsize).tolist(), {}
    for fold in folds[forecasts.is_fitted[folds]].tolist():
        entries[fold] = (
            format_header(forecasts.forms[fold], tuple(forecasts.trials.get(fold, ())))
            + rows[fold * row_size : (fold + 1) * row_size]
            + fitted[offsets[fold] : offsets[fold + 1]]
        )
    for fold in folds[~forecasts.is_fitted[folds]].tolist():
        if (failure := forecasts.failures[fold]).kind in _DETERMINISTIC_FAILURES:
            entries[fold] = json.dumps({"failure": failure}).encode() + b"\n"
    return entries


def deserialize_folds(entries: Mapping[int, bytes], forecasts: ForecastBatch) -> None:
    """Copy `entries`, by fold, into `forecasts`. Those with the same header are decoded at once."""
    groups = defaultdict[bytes, dict[int, bytes]](dict)
    for fold, entry in entries.items():
        text, _, raw = entry.partition(b"\n")
        groups[text][fold] = raw
    for text, group in groups.items():
        header = json.loads(text)
        if "failure" in header:
            forecasts.failures |= dict.fromkeys(group, Failure(*header["failure"]))
            continue
        statistics, coefficients, outputs = header["names"]
        folds, horizon = np.array(list(group)), forecasts.point.shape[1]
        lengths = forecasts.offsets[folds + 1] - forecasts.offsets[folds]
        width = (2 + len(outputs)) * horizon + len(statistics) + len(coefficients)
        numbers, starts = np.frombuffer(b"".join(group.values())), compute_offsets(lengths + width)
        sizes = np.cumsum([horizon, horizon, len(statistics), len(coefficients)])
        point, standard_error, statistic_values, coefficient_values, output_values = np.split(
            numbers[starts[:-1, None] + np.arange(width)], sizes, axis=1
        )
        output_values = output_values.reshape(len(folds), len(outputs), horizon).swapaxes(0, 1)
        trials = [TuningTrial(*trial) for trial in header["trials"]]
        decoded = ForecastBatch(
            compute_offsets(lengths),
            np.ones(len(folds), bool),
            point,
            standard_error,
            numbers[concatenate_ranges(starts[:-1] + width, lengths)],
            np.full(len(folds), header["form"], object),
            dict(zip(statistics, statistic_values.T, strict=True)),
            dict(zip(coefficients, coefficient_values.T, strict=True)),
            dict(zip(outputs, output_values, strict=True)),
            dict.fromkeys(range(len(folds)), trials) if trials else {},
        )
        forecasts.merge_batch(folds, decoded, np.arange(len(folds)))
