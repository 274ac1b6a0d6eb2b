"""Infer the calendar of a panel from the dates of its series."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from manycast.calendars.business_hours import infer_open_slots
from manycast.calendars.calendar import ALL_WEEKDAYS, BUSINESS_WEEKDAYS, Calendar
from manycast.calendars.epoch import DAY, MONDAY
from manycast.calendars.frequencies import (
    StepEstimates,
    estimate_anchors,
    estimate_steps,
    get_step_seconds,
    parse_frequency,
)
from manycast.calendars.schemes import FiscalScheme, PeriodScheme, infer_scheme
from manycast.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
)
from manycast.core.errors import InputError

CodeArray = NDArray[np.int32]
_BLOCK_SIZE = 2_000_000  # dates processed at once, which bounds memory


@dataclass(frozen=True)
class DateSequences:
    """The s distinct date sequences of a panel. Many series usually share one."""

    timestamps: IntArray  # distinct, ascending
    codes: CodeArray  # indices into `timestamps`, ascending within a sequence
    offsets: IntArray  # (s + 1,)
    weights: IntArray  # (s,) the number of series that have each sequence

    @classmethod
    def from_series(
        cls, timestamps: IntArray, codes: CodeArray, offsets: IntArray
    ) -> tuple[Self, IntArray]:
        """Deduplicate n series. Also return (n,): the sequence of each, or -1 if it is empty."""
        present = np.flatnonzero(np.diff(offsets))
        starts, lengths = offsets[present], np.diff(offsets)[present]
        first, last = codes[starts].astype(np.int64), codes[starts + lengths - 1]
        # A series that has every date between its first and last is identified by those two.
        is_contiguous = last - first + 1 == lengths
        keys = np.where(is_contiguous, first * len(timestamps) + last, -1 - np.arange(len(present)))
        _, examples, inverse, weights = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        indices = np.full(len(offsets) - 1, -1)
        indices[present] = inverse
        blocks = np.array_split(examples, len(examples) // 50_000 + 1)
        codes = np.concatenate([codes[concatenate_ranges(starts[b], lengths[b])] for b in blocks])
        return cls(timestamps, codes, compute_offsets(lengths[examples]), weights), indices

    @property
    def lengths(self) -> IntArray:
        """(s,)"""
        return np.diff(self.offsets)

    def split_blocks(self) -> list[tuple[CodeArray, IntArray]]:
        """Return the codes and offsets of consecutive groups of sequences."""
        cuts = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], _BLOCK_SIZE))
        cuts = np.unique([*cuts, len(self.weights)])
        blocks = [self.offsets[start : end + 1] for start, end in itertools.pairwise(cuts)]
        return [(self.codes[block[0] : block[-1]], block - block[0]) for block in blocks]

    def select(self, mask: BoolArray) -> tuple[IntArray, IntArray]:
        """Return the timestamps and offsets of the sequences in `mask` (s,)."""
        rows = concatenate_ranges(self.offsets[:-1][mask], self.lengths[mask])
        return self.timestamps[self.codes[rows]], compute_offsets(self.lengths[mask])


@dataclass(frozen=True)
class CalendarHints:
    """What the settings and the date format say about the calendar."""

    freq: str = ""
    implied_frequency: str = ""  # used when the dates are too few to show a step
    scheme: PeriodScheme | None = None
    week_start: int | None = None
    accepts_sparse: bool = False  # the settings say what a date without a row means


@dataclass(frozen=True)
class InferredCalendar:
    """A calendar, and how each of s date sequences relates to it."""

    calendar: Calendar
    anchors: IntArray  # (s,)
    is_aggregated: BoolArray  # (s,) its dates are finer than the calendar
    lacks_open_slot: BoolArray  # (s,) it is closed on a weekday or at a time that is open
    other_frequencies: dict[int, str]  # sequence index → the name of its different frequency


def infer_calendar(
    sequences: DateSequences,
    hints: CalendarHints,
    get_mean_values: Callable[[], FloatArray] | None = None,
) -> InferredCalendar:
    """Return the calendar of most series. `get_mean_values` returns one value per timestamp."""
    blocks, timestamps, lengths = sequences.split_blocks(), sequences.timestamps, sequences.lengths
    estimates = [vars(estimate_steps(timestamps[codes], offsets)) for codes, offsets in blocks]
    steps = StepEstimates(*(np.concatenate([e[name] for e in estimates]) for name in estimates[0]))
    calendar = _select_calendar(sequences, steps, hints, get_mean_values)
    step_seconds = get_step_seconds(calendar)

    is_regular = (steps.match_counts >= 3) & (steps.match_counts >= 0.6 * (lengths - 1))
    is_finer = (steps.seconds < 0.9 * step_seconds) & (steps.sizes > 0)
    is_coarser = is_regular & (steps.seconds > 1.05 * step_seconds)
    is_other = is_coarser & (steps.match_counts >= 0.8 * (lengths - 1)) & (not hints.accepts_sparse)
    if calendar.scheme:
        is_off_grid = calendar.assign_periods(timestamps, False)[1][sequences.codes]
        is_aligned = (
            np.add.reduceat(is_off_grid, sequences.offsets[:-1], dtype=int) <= 0.4 * lengths
        )
        is_finer, is_regular = ~is_aligned, ~is_aligned
        is_other &= steps.seconds > 1.5 * step_seconds
    if not hints.freq:
        is_finer &= is_regular
        is_other |= is_finer
    elif is_finer.any():  # a slow seller's rare dates are aggregated like the others
        is_finer |= ~is_regular & (not calendar.scheme)
    other_frequencies = {int(i): steps.to_calendar(int(i)).name for i in np.flatnonzero(is_other)}

    anchors = np.concatenate([estimate_anchors(calendar, timestamps[c], o) for c, o in blocks])
    is_whole_weeks = calendar.unit == "day" and calendar.step % 7 == 0 and not calendar.scheme
    anchors[is_finer] = (hints.week_start or 0) if is_whole_weeks else 0
    lacks_open_slot = np.zeros_like(is_other)
    if not is_other.all():
        choices, inverse = np.unique(anchors[~is_other], return_inverse=True)
        anchor = int(choices[np.bincount(inverse, sequences.weights[~is_other]).argmax()])
        calendar, anchors[is_other] = replace(calendar, anchor=anchor), anchor
        # A `freq` of daily or business-daily specifies the open weekdays.
        if DAY % step_seconds == 0 and not (hints.freq and calendar.unit == "day"):
            is_voter = ~is_other & (anchors == anchor)
            is_voter &= np.cumsum(lengths * is_voter) - lengths < 5 * _BLOCK_SIZE
            calendar, lacks_open_slot[is_voter] = _add_business_hours(
                calendar, sequences, is_voter, hints.accepts_sparse or bool(hints.freq)
            )
    return InferredCalendar(calendar, anchors, is_finer, lacks_open_slot, other_frequencies)


def _select_calendar(
    sequences: DateSequences,
    steps: StepEstimates,
    hints: CalendarHints,
    get_mean_values: Callable[[], FloatArray] | None,
) -> Calendar:
    named = parse_frequency(hints.freq, hints.week_start) if hints.freq else None
    if named and not named.scheme:
        return named
    if hints.scheme:
        return Calendar.from_scheme(hints.scheme)
    # Votes are capped, so that one long series cannot outvote the others.
    votes = (
        np.clip(steps.match_counts - 1, 0, 6) + 0.1 * (sequences.lengths > 3)
    ) * sequences.weights
    typical = np.lexsort((sequences.lengths, sequences.lengths.clip(max=12) * sequences.weights))[
        -1
    ]
    codes = sequences.codes[sequences.offsets[typical] : sequences.offsets[typical + 1]]
    get_values = cache(lambda: get_mean_values()[codes] if get_mean_values else np.ones(len(codes)))
    days, name = sequences.timestamps[codes] // DAY, named.name if named else ""
    if " from " not in hints.freq and (scheme := infer_scheme(days, name, get_values)):
        is_on_scheme = np.isin(sequences.timestamps // DAY, days)[sequences.codes]
        is_member = np.logical_and.reduceat(is_on_scheme, sequences.offsets[:-1])
        if (
            named
            or 2 * sequences.weights[is_member].sum() >= sequences.weights[votes > 0].sum() / 2
        ):
            return Calendar.from_scheme(scheme)
    if named and isinstance(named.scheme, FiscalScheme) and " from " not in hints.freq:
        raise InputError(
            f"its dates do not show where a {name} year starts. Add the first day of any fiscal "
            f"year, as in --freq '{name} from 2024-02-04'.",
            "freq",
            hints.freq,
        )
    if named:
        return named
    if votes.any():
        _, first, inverse = np.unique(steps.seconds, return_index=True, return_inverse=True)
        return steps.to_calendar(int(first[np.bincount(inverse, votes).argmax()]))
    if hints.implied_frequency not in ("", "daily"):
        return parse_frequency(hints.implied_frequency)
    timestamps = sequences.timestamps[np.unique(sequences.codes)]
    if len(timestamps) == 1:
        raise InputError("has only one date, which shows no frequency. Give --freq.", "freq", "")
    return estimate_steps(timestamps, np.array([0, len(timestamps)])).to_calendar(0)


def _add_business_hours(
    calendar: Calendar, sequences: DateSequences, is_voter: BoolArray, keep_rare_slots: bool
) -> tuple[Calendar, BoolArray]:
    """With `keep_rare_slots`, a slot is closed only if no series has a value in it."""
    timestamps, offsets = sequences.select(is_voter)
    weights, days = sequences.weights[is_voter], timestamps // DAY - MONDAY
    is_open, lacks_day = infer_open_slots(
        days, offsets, weights, np.isin(ALL_WEEKDAYS, BUSINESS_WEEKDAYS)
    )
    if keep_rare_slots:
        is_open[days % 7] = True
    weekdays = tuple(np.flatnonzero(is_open).tolist())
    calendar = replace(calendar, weekdays=weekdays, season_lengths=())
    if calendar.unit == "day":
        return calendar, lacks_day
    # Ticks count open days only, so that weekends do not make the hours appear sparse.
    rounded = (timestamps - calendar.anchor + calendar.step // 2) // calendar.step * calendar.step
    ticks, cycle = replace(calendar, anchor=0).to_periods(rounded), DAY // calendar.step
    is_open, lacks_time = infer_open_slots(ticks, offsets, weights, np.ones(cycle, dtype=bool))
    if keep_rare_slots:
        is_open[ticks % cycle] = True
    if not is_open.all():
        times = np.flatnonzero(is_open) * calendar.step + calendar.anchor
        calendar = replace(calendar, times=tuple(times.tolist()), season_lengths=())
    return calendar, lacks_day | lacks_time
