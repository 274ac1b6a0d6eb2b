"""The adapter for the private nodes of scikit-learn's boosted trees, and prediction from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from manycast.core.arrays import Float32Array, FloatArray, IntArray
from manycast.core.kernels import compile_kernel
from manycast.models.inputs import ModelState

_BLOCK_ROW_COUNT = 128


def export_trees(estimator: Any) -> dict[str, Any]:
    """Return a fitted HistGradientBoostingRegressor as flat arrays. A leaf is its own child."""
    trees = [predictors[0].nodes for predictors in estimator._predictors]
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum(sizes) - sizes
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    children = np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children)
    return {
        "roots": roots,
        "depths": np.array([tree["depth"].max() for tree in trees], np.int64),
        "children": children.ravel().astype(np.uint32),
        "feature": nodes["feature_idx"].astype(np.uint32),
        "threshold": nodes["num_threshold"].copy(),
        "is_missing_right": nodes["missing_go_to_left"] == 0,
        "value": nodes["value"] + estimator._baseline_prediction.item() / len(trees),
    }


def predict_trees(trees: ModelState, x: Float32Array) -> FloatArray:
    """Return (rows,) for `x` (rows, features), which may hold NaN."""
    names = ("roots", "depths", "children", "feature", "threshold", "is_missing_right", "value")
    return _sum_leaves(np.ascontiguousarray(x), *(np.array(trees[name]) for name in names))


@compile_kernel
def _sum_leaves(
    x: Float32Array,
    roots: IntArray,
    depths: IntArray,
    children: NDArray[np.uint32],
    feature: NDArray[np.uint32],
    threshold: FloatArray,
    is_missing_right: NDArray[np.bool_],
    value: FloatArray,
) -> FloatArray:
    """A block of rows descends each tree level by level, which has no unpredictable branch."""
    totals, nodes = np.zeros(len(x)), np.zeros(_BLOCK_ROW_COUNT, np.uint32)
    for start in range(0, len(x), _BLOCK_ROW_COUNT):
        block = x[start : start + _BLOCK_ROW_COUNT]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = nodes[row]
                    cell = block[row, feature[node]]
                    is_right = (cell > threshold[node]) | (np.isnan(cell) & is_missing_right[node])
                    nodes[row] = children[np.uint32(2) * node + np.uint32(is_right)]
            for row in range(len(block)):
                totals[start + row] += value[nodes[row]]
    return totals
