"""Infer the weekdays and times of day at which a panel is open. Closed times are not gaps."""

import numpy as np

from manycast.core.arrays import BoolArray, IntArray

_MAX_COUNT_CELLS = 50_000_000  # series × slots; a larger panel is pooled into one series


def infer_open_slots(
    ticks: IntArray, offsets: IntArray, weights: IntArray, is_usually_open: BoolArray
) -> tuple[BoolArray, BoolArray]:
    """Return which slots of a cycle are open, and which series are closed in an open slot.

    Series `i` has the ascending `ticks[offsets[i]:offsets[i + 1]]` and the weight `weights[i]`.
    `is_usually_open` has one element per slot, such as a weekday; that pattern needs less evidence
    than others. The thresholds are tuned.
    """
    lengths, cycle = np.diff(offsets), len(is_usually_open)
    pooled = np.ones(cycle, dtype=bool), np.zeros(len(lengths), dtype=bool)
    if len(lengths) > 1:
        distinct = np.unique(ticks)
        bounds = np.array([0, len(distinct)])
        pooled = infer_open_slots(distinct, bounds, weights[:1], is_usually_open)[0], pooled[1]
        if len(lengths) * cycle > _MAX_COUNT_CELLS:
            return pooled

    cells = np.repeat(np.arange(len(lengths)) * cycle, lengths) + ticks % cycle
    is_new = np.diff(ticks, prepend=0) != 0
    is_new[offsets[:-1]] = True
    counts = np.bincount(cells[is_new], minlength=len(lengths) * cycle).reshape(-1, cycle)
    is_open = counts > 0.1 * counts.max(axis=1, keepdims=True)
    # One Saturday in a year is an exception. Several are a low-volume day, which is open.
    has_rare_slots = (counts * ~is_open).sum(axis=1) > np.maximum(1, 0.01 * counts.sum(axis=1))
    is_open[has_rare_slots] = counts[has_rare_slots] > 0
    cycle_counts = (ticks[offsets[1:] - 1] - ticks[offsets[:-1]] + 1) / cycle
    is_usual = (is_open == is_usually_open).all(axis=1)
    is_contiguous = (is_open != np.roll(is_open, 1, axis=1)).sum(axis=1) <= 2
    min_cycles = np.where(is_usual, 1.1, np.where(is_contiguous & (cycle > 7), 1.2, 2.5))
    is_dense = counts.sum(axis=1) >= 0.75 * np.floor(cycle_counts) * is_open.sum(axis=1)
    # A sparse series lacks slots by chance, unless it is long.
    is_long = counts.sum(axis=1) >= 15 * is_open.sum(axis=1)
    can_vote = (cycle_counts >= min_cycles) & (is_dense | is_long) & (is_open.sum(axis=1) > 1)
    if 2 * weights[can_vote].sum() <= weights.sum():
        return pooled
    open_slots = is_open[can_vote].any(axis=0)
    lacks_slot = (counts[:, open_slots] == 0).any(axis=1) & is_dense
    return open_slots, can_vote & lacks_slot & (is_usual | (cycle_counts >= 4))
