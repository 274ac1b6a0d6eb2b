"""Global multilayer perceptrons, and a global autoregression (Montero-Manso and Hyndman, 2021)."""

from itertools import pairwise
from typing import ClassVar

import numpy as np

from manycast.core.arrays import Float32Array, IntArray
from manycast.features.windows import WindowConfig
from manycast.models.inputs import ForecastContext, ModelState
from manycast.models.mlp import BATCH_SIZE, apply_layers, train_mlp
from manycast.models.registry import register_model
from manycast.models.window_regressor import TrainingWindows, WindowRegressor

_EPOCH_COUNT = 25  # within these limits on the gradient steps:
_MIN_STEP_COUNT, _MAX_STEP_COUNT = 200, 4000


class GlobalMLP(WindowRegressor):
    hidden_sizes: ClassVar[tuple[int, ...]]
    weight_decay: ClassVar[float]  # tuned

    def fit_regressor(self, windows: TrainingWindows, context: ForecastContext) -> ModelState:
        window_count, feature_count = windows.inputs.shape
        max_step_count = _MAX_STEP_COUNT * min(1, 100 / feature_count)  # bounds the training time
        step_count = min(window_count * _EPOCH_COUNT / BATCH_SIZE, max_step_count)
        step_count = int(max(step_count, _MIN_STEP_COUNT))
        decay = self.weight_decay * max(1, 5000 / window_count) ** 0.5  # stronger for less data
        layers = train_mlp(windows, self.hidden_sizes, decay, step_count, context.seed)
        state = {f"weights {index}": weights for index, (weights, _) in enumerate(layers)}
        return state | {f"bias {index}": bias for index, (_, bias) in enumerate(layers)}

    def predict(
        self,
        state: ModelState,
        inputs: Float32Array,
        offsets: IntArray,
        rows: IntArray,
        steps: IntArray,
    ) -> Float32Array:
        indices = range(len(self.hidden_sizes) + 1)
        layers = [(state[f"weights {index}"], state[f"bias {index}"]) for index in indices]
        # One product per fold: the order in which BLAS sums depends on the shape of the matrix.
        parts = (inputs[start:end] for start, end in pairwise(offsets.tolist()))
        return np.concatenate([apply_layers(layers, part)[-1] for part in parts])[rows, steps]

    def describe_form(self, state: ModelState) -> str:
        sizes = (len(state["weights 0"]), *self.hidden_sizes, len(state["standard_error"]))
        kind = "MLP" if self.hidden_sizes else "autoregression"
        return f"global {'-'.join(map(str, sizes))} {kind}"


@register_model
class GlobalLogMLP(GlobalMLP):
    """A global neural network, on logarithms less their seasonal profile."""

    name: str = "pooled_net"
    window_config = WindowConfig(use_logs=True, is_short=False)
    hidden_sizes = (96, 96, 96)
    weight_decay = 1.2


@register_model
class GlobalShortMLP(GlobalMLP):
    """A global neural network, on a shorter window of untransformed values."""

    name: str = "pooled_short_net"
    window_config = WindowConfig(use_logs=False, is_short=True)
    hidden_sizes = (64, 64, 64)
    weight_decay = 0.7


@register_model
class GlobalAutoregression(GlobalMLP):
    """One autoregression for the whole panel, by least absolute deviations."""

    name: str = "pooled_linear"
    window_config = WindowConfig(use_logs=False, is_short=False)
    hidden_sizes = ()
    weight_decay = 0.01
