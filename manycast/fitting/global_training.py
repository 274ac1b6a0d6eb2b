"""Train each global model once per refit cutoff, on a bounded sample of the panel."""

import io
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from manycast.execution.executor import Executor
from manycast.execution.watchdog import watchdog
from manycast.fitting.cache import Cache, compute_code_version, compute_digest
from manycast.fitting.fold_panels import compute_panel_digest, sample_training_panel
from manycast.fitting.transforms import transform_history
from manycast.models.base import INSUFFICIENT_TRAINING_DATA, GlobalModel, convert_to_failure
from manycast.models.inputs import ForecastContext, GlobalTrainingSet, ModelState, is_plain_state
from manycast.panel.folds import TEST
from manycast.panel.forecast_batch import MAX_MAGNITUDE, Failure
from manycast.panel.panel import Panel
from manycast.panel.partition import Partition
from manycast.preprocessing.imputation import impute_gaps
from manycast.preprocessing.leading_zeros import trim_leading_zeros
from manycast.preprocessing.preparation import adjust_folds

MAX_SERIES_COUNT = 5000
MAX_POINT_COUNT = 500_000
_MIN_SPAN_SHARE = 0.8


@dataclass(frozen=True)
class TrainingResult:
    state: ModelState | Failure
    key: bytes  # the digest of everything that `state` depends on
    seconds: float = 0


_UNTRAINED = TrainingResult(INSUFFICIENT_TRAINING_DATA, b"")


def train_global_models(
    models: list[GlobalModel],
    run: Partition,
    context: ForecastContext,
    timeout: float,
    executor: Executor,
    cache: Cache | None,
) -> dict[str, list[TrainingResult]]:
    """Return `len(run.refit_cutoffs) + 1` results per model.

    The last is for folds whose cutoff precedes `run.refit_cutoffs[0]`.
    """
    results = {model.name: [_UNTRAINED] * (len(run.refit_cutoffs) + 1) for model in models}
    used = np.flatnonzero(np.isin(np.arange(len(run.refit_cutoffs)), run.refit_index)).tolist()
    sources, pending = _find_training_sources(run, used), []
    for index, uses_panel, is_adjusted in product(used, (True, False), (True, False)):
        input_tags = (uses_panel, is_adjusted)
        group = [
            m for m in models if (m.tags.uses_panel, m.tags.uses_adjusted_history) == input_tags
        ]
        if not group or (uses_panel and sources[index] != index):
            continue
        cutoff = int(run.refit_cutoffs[index])
        if uses_panel:
            panel = sample_training_panel(run, index)
            training_set, data = (
                GlobalTrainingSet([], context, panel),
                [compute_panel_digest(panel)],
            )
        else:
            training_set = _sample_training_set(run.panel, cutoff, context, is_adjusted)
            data = [y.tobytes() for y in training_set.series]
        data_key = compute_digest(compute_code_version(), repr(context), *data)
        date = run.panel.calendar.to_dates(np.array([cutoff]))[0]
        for model in group:
            key = compute_digest(model.get_version(), data_key)
            if cache and (entries := cache.get([key])):
                state = dict(np.load(io.BytesIO(entries[key])))
                results[model.name][index] = TrainingResult(state, key)
            else:
                job = partial(_train_model, model, training_set, key, timeout)
                future = executor.submit(f"train {model.name} to {date}", job)
                pending.append((model.name, index, future))
    for name, index, future in pending:
        result = results[name][index] = future.result()
        if cache and not isinstance(result.state, Failure) and is_plain_state(result.state):
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **result.state)
            cache.put({result.key: buffer.getvalue()})
    for model, (index, source) in product(models, sources.items()):
        if model.tags.uses_panel and source != index:
            results[model.name][index] = replace(results[model.name][source], seconds=0)
    return results


def _find_training_sources(run: Partition, used: list[int]) -> dict[int, int]:
    """Map each of the `used` refit indices to the one whose state a feature model applies there.

    Its features come from each fold's own history, so a validation fold can use a state that was
    trained a little earlier. Test and future folds always get a new one.
    """
    spans = run.refit_cutoffs - run.panel.first_period.min()
    required, sources, source = set(run.refit_index[run.folds.split >= TEST].tolist()), {}, None
    for index in used:
        if source is None or index in required or spans[source] < _MIN_SPAN_SHARE * spans[index]:
            source = index
        sources[index] = source
    return sources


def _sample_training_set(
    panel: Panel, cutoff: int, context: ForecastContext, is_adjusted: bool
) -> GlobalTrainingSet:
    """Take the latest history up to `cutoff` of a random sample of the series that had begun."""
    lengths = np.minimum(panel.last_period, cutoff) - panel.first_period + 1
    kept = np.minimum(lengths, max(1000, 12 * context.season_lengths[-1]))
    shuffled = np.random.default_rng(0).permutation(
        np.flatnonzero((lengths > 0) & ~panel.get_new_flags())
    )[:MAX_SERIES_COUNT]
    sample = np.sort(shuffled[np.cumsum(kept[shuffled]) - kept[shuffled] < MAX_POINT_COUNT])
    if is_adjusted:
        adjusted = adjust_folds(panel, sample, lengths[sample], 0)
        histories = list(map(adjusted.get_history, range(len(sample))))
    else:
        observed = (panel.values[panel.offsets[i] :][: lengths[i]] for i in sample.tolist())
        histories = [
            impute_gaps(y, np.array([0, len(y)]), context.season_lengths) for y in observed
        ]
    series = [trim_leading_zeros(y[-n:], 1) for y, n in zip(histories, kept[sample], strict=True)]
    return GlobalTrainingSet([y for y in series if np.abs(y).max() <= MAX_MAGNITUDE], context)


def _train_model(
    model: GlobalModel, training_set: GlobalTrainingSet, key: bytes, timeout: float
) -> TrainingResult:
    started = time.perf_counter()
    series = [transform_history(model, y, training_set.context)[0] for y in training_set.series]
    try:
        watchdog.start(timeout)
        state: ModelState | Failure = model.train(replace(training_set, series=series))
    except Exception as error:
        state = convert_to_failure(error, timeout)
    return TrainingResult(state, key, time.perf_counter() - started)
