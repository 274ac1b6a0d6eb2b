"""The weighted mean of forecasts."""

from dataclasses import replace

import numpy as np

from manycast.core.arrays import FloatArray, IntArray, divide_or_nan
from manycast.panel.forecast_batch import EFFECT_PREFIX, IS_CLOSED, Failure, ForecastBatch


def clip_to_anchor(
    member: ForecastBatch, anchor: ForecastBatch, radius: FloatArray
) -> ForecastBatch:
    """Return `member` with its points within `radius` (K, 1) of the anchor's, where that has any.

    A larger disagreement usually means that the member does not know of a holiday or a promotion.
    """

    def clip(values: FloatArray, centre: FloatArray) -> FloatArray:
        clipped = np.clip(values, centre - radius, centre + radius)
        return np.where(np.isnan(centre + radius), values, clipped)

    point, own, outputs = (
        clip(member.point, anchor.point),
        member.get_effects(),
        dict(member.outputs),
    )
    for name, effect in anchor.get_effects().items():
        without = member.point - np.nan_to_num(own.get(name, 0))
        outputs[EFFECT_PREFIX + name] = point - clip(without, anchor.point - effect)
    return replace(member, point=point, outputs=outputs)


def compute_weighted_mean(
    members: list[ForecastBatch], weights: FloatArray, min_member_count: int
) -> ForecastBatch:
    """`weights` is (K, members). They are renormalized over the members that have a forecast."""
    weights = weights * np.column_stack([member.is_fitted for member in members])
    member_count = np.count_nonzero(weights, axis=1)
    weights[member_count < min_member_count] = 0

    def average(arrays: list[FloatArray], repeats: int | IntArray) -> FloatArray:
        total, total_weight = np.zeros(arrays[0].size), np.zeros(arrays[0].size)
        for values, weight in zip(arrays, weights.T, strict=True):
            is_known = np.isfinite(values.ravel())
            known_weight = np.repeat(weight, repeats) * is_known
            total += known_weight * np.where(is_known, values.ravel(), 0)
            total_weight += known_weight
        return divide_or_nan(total, total_weight).reshape(arrays[0].shape)

    offsets, max_horizon = members[0].offsets, members[0].point.shape[1]
    combined = ForecastBatch(
        offsets,
        member_count >= min_member_count,
        average([member.point for member in members], max_horizon),
        average([member.standard_error for member in members], max_horizon),
        average([member.fitted for member in members], np.diff(offsets)),
        np.full(len(weights), "", object),
    )
    effects = [member.get_effects() for member in members]
    for name in sorted({name for drivers in effects for name in drivers}):
        # A member that ignores a driver attributes nothing to it.
        parts = [
            np.nan_to_num(x.get(name, 0)) + 0 * m.point
            for x, m in zip(effects, members, strict=True)
        ]
        combined.outputs[EFFECT_PREFIX + name] = average(parts, max_horizon)
    for member, drivers, weight in zip(members, effects, weights.T, strict=True):
        if IS_CLOSED in member.outputs:  # a known zero overrides the members that do not know it
            is_closed = (member.outputs[IS_CLOSED] == 1) & (weight > 0)[:, None]
            combined.point[is_closed] = combined.standard_error[is_closed] = 0
            for name, values in combined.get_effects().items():
                values[is_closed] = drivers[name][is_closed] if name in drivers else 0
    for fold in np.flatnonzero(~combined.is_fitted).tolist():
        message = f"requires {min_member_count} fitted members; got {member_count[fold]}"
        combined.failures[fold] = Failure("members", message)
    return combined
