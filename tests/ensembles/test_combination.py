import numpy as np
from pytest import approx

from manycast.ensembles.combination import clip_to_anchor, compute_weighted_mean
from manycast.panel.forecast_batch import EFFECT_PREFIX, IS_CLOSED, Forecast, ForecastBatch


def make_batch(points, **outputs):
    batch = ForecastBatch.allocate(np.array([0, 1]), len(points))
    batch.set_forecast(0, Forecast(np.array(points, float), np.ones(1), np.ones(len(points))))
    batch.outputs = {name: np.array([values], float) for name, values in outputs.items()}
    return batch


def test_members_correct_the_anchors_level_but_keep_its_peak_and_closure():
    outputs = {EFFECT_PREFIX + "holidays": [0, 100, -100], IS_CLOSED: [0, 0, 1]}
    anchor, flat = make_batch([100, 200, 0], **outputs), make_batch([104, 104, 104])
    clipped = clip_to_anchor(flat, anchor, np.array([[10.0]]))
    combined = compute_weighted_mean([anchor, clipped], np.array([[0.5, 0.5]]), 2)
    assert combined.point[0] == approx([102, 195, 0])
    assert combined.standard_error[0] == approx([1, 1, 0])
    assert combined.get_effects()["holidays"][0] == approx([0, 93, -100])


def test_members_are_unchanged_where_the_anchor_failed():
    failed = ForecastBatch.allocate(np.array([0, 1]), 2)
    assert clip_to_anchor(make_batch([5, 7]), failed, np.ones((1, 1))).point[0] == approx([5, 7])
