"""The compiled windows, their summaries and the network, against plain NumPy."""

import numpy as np
import pytest
from pytest import approx

from manycast.features.window_summaries import summarize_windows
from manycast.features.windows import WindowConfig, Windows, list_windows
from manycast.models.mlp import apply_layers, train_mlp
from manycast.models.window_regressor import TrainingWindows


def make_windows(y, season_lengths, config):
    series, ends = list_windows(np.array([len(y)]), season_lengths[0])
    is_log, offsets = np.array([config.use_logs]), np.array([0, len(y)])
    return Windows(y, offsets, is_log, series, ends, season_lengths, config), ends


def compute_inputs(history, lag_count, m, cycle_length, is_log):
    count, index = min(len(history), lag_count), np.arange(len(history) - lag_count, len(history))
    lags, observed = history[np.where(index < 0, index % m, index)], history[-count:]
    scale = np.abs(np.diff(observed)).mean()
    if cycle_length:
        scale = 0.2 * scale + 0.8 * np.abs(observed[m:] - observed[:-m]).mean()
    standardized, profile = (lags - lags[-m:].mean()) / scale, np.zeros(0)
    if cycle_length:
        cycles = standardized.reshape(-1, cycle_length)
        means, phases = cycles.mean(axis=1), np.arange(cycle_length)
        slope = (means[-1] - means[0]) / max(count - cycle_length, cycle_length)
        profile = np.average(cycles - means[:, None], 0, 0.75 ** -np.arange(len(cycles)))
        profile -= slope * (phases - phases.mean())
        standardized = (cycles - profile).ravel()
    standardized, size = standardized.clip(-20, 20), 1 if is_log else np.abs(lags).mean()
    static = np.log(scale / size + 1e-4) / 2 + 1, count / lag_count, is_log
    return np.r_[standardized / 2, np.diff(standardized[-5:]), static, profile / 2]


@pytest.mark.parametrize(
    ("season_lengths", "use_logs", "is_short"),
    [((1,), False, False), ((12,), True, False), ((7,), False, True), ((4, 28), False, False)],
)
def test_when_windows_are_compiled_then_they_agree_with_numpy(season_lengths, use_logs, is_short):
    y, config = np.random.default_rng(0).lognormal(3, 0.4, 90), WindowConfig(use_logs, is_short)
    windows, ends = make_windows(y, season_lengths, config)
    z, lag_count = np.log(y) if use_logs else y / y.mean(), config.count_lags(season_lengths)
    cycle_length = 0 if is_short or season_lengths == (1,) else season_lengths[-1]
    for actual, end in zip(windows.inputs, ends, strict=True):
        expected = compute_inputs(z[:end], lag_count, season_lengths[0], cycle_length, use_logs)
        assert actual == approx(expected, abs=1e-5)
    targets = windows.compute_targets(5)
    rows, steps = np.nonzero(np.isfinite(targets))
    assert len(rows) == 5 * len(ends) - 15
    assert windows.invert_scaling(targets[rows, steps], rows, steps) == approx(
        y[ends[rows] + steps], rel=1e-5
    )


@pytest.mark.parametrize(("shortest", "m"), [(7, 7), (12, 12), (4, 32)])
def test_when_summaries_are_compiled_then_they_agree_with_numpy(shortest, m):
    y, config = np.random.default_rng(0).lognormal(3, 0.4, 90), WindowConfig(False, False)
    inputs, lag_count = make_windows(y, (shortest, m), config)[0].inputs, config.count_lags((m,))
    rows, steps = np.arange(0, 70, 3), np.arange(24) * 5
    actual = summarize_windows(inputs, rows, steps, lag_count, (shortest, m))
    for summary, window, step in zip(actual, inputs[rows], steps, strict=True):
        lags, profile, phase = window[:lag_count], window[-m:], step % m
        means, changes = lags.reshape(-1, m).mean(axis=1), np.abs(np.diff(lags))
        same_phase = lags[phase::m] - means
        expected = [*window[lag_count - 4 : -m], *means[:-1]]
        expected += [lags[-span:].mean() for span in (2, 3, m // 2)]
        expected += [changes.mean(), changes[-m:].mean(), np.abs(profile).mean(), profile[-1], step]
        expected += [*same_phase[-2:], np.median(same_phase), profile[phase]]
        expected += [profile[phase - 1] + profile[(phase + 1) % m]]
        if shortest < m:
            nested = slice(phase % shortest - 7 * shortest, None, shortest)
            recent, distance = lags[nested], profile[nested] - profile[phase]
            expected += [recent[-1], np.median(recent[-3:]), (recent + distance)[-1]]
            expected += [np.median((recent + distance)[-k:]) for k in (3, 7)] + [abs(distance[-1])]
        assert summary == approx(expected, abs=1e-5)


def fit_and_predict(inputs, targets, hidden_sizes):
    windows = TrainingWindows(inputs, targets, np.full(len(inputs), 1 / len(inputs)))
    return apply_layers(train_mlp(windows, hidden_sizes, 0, 1500, 0), inputs)[-1]


def test_when_targets_are_skewed_or_missing_then_the_network_learns_the_median():
    rng = np.random.default_rng(0)
    targets = np.where(rng.random((2000, 2)) < 0.2, 50, 0.5).astype(np.float32)
    targets[::2, 1] = np.nan
    outputs = fit_and_predict(rng.normal(size=(2000, 3)).astype(np.float32), targets, ())
    assert outputs.mean(axis=0) == approx([0.5, 0.5], abs=0.05)


def test_when_the_target_is_nonlinear_then_hidden_layers_learn_it():
    inputs = np.random.default_rng(0).normal(size=(2000, 2)).astype(np.float32)
    targets = inputs[:, :1] * inputs[:, 1:]
    assert np.abs(fit_and_predict(inputs, targets, (32, 32)) - targets).mean() < 0.05
