"""A ReLU multilayer perceptron, trained by Adam (Kingma and Ba, 2015) on a masked Huber loss.

With squared error, a few outlying series would dominate. Targets that are NaN are masked, so the
latest windows count although their horizon passes the end of the series.
"""

from itertools import pairwise

import numpy as np

from manycast.core.arrays import Float32Array
from manycast.core.kernels import compile_kernel
from manycast.models.window_regressor import TrainingWindows

type Layers = list[tuple[Float32Array, Float32Array]]  # weights (inputs, outputs), bias (outputs,)

BATCH_SIZE = 128
_HUBER_DELTA = 0.05


def apply_layers(layers: Layers, inputs: Float32Array) -> list[Float32Array]:
    """Return `inputs` (rows, features), then the activations of each layer."""
    activations = [inputs]
    for index, (weights, bias) in enumerate(layers, 1):
        activations.append(activations[-1].dot(weights))
        _activate(activations[-1], bias, index < len(layers))
    return activations


def train_mlp(
    windows: TrainingWindows,
    hidden_sizes: tuple[int, ...],
    decay: float,
    step_count: int,
    seed: int,
) -> Layers:
    """Train for `step_count` minibatches, with an L2 penalty of `decay` and a linear schedule."""
    rng = np.random.default_rng(seed)
    sizes = (windows.inputs.shape[1], *hidden_sizes, windows.targets.shape[1])
    # The optimizer updates one flat array, of which the layers are views.
    count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
    parameters, gradient, penalties, mean, variance = np.zeros((5, count), np.float32)
    layers, layer_gradients = _view_layers(parameters, sizes), _view_layers(gradient, sizes)
    for (weights, bias), (penalty, _) in zip(layers, _view_layers(penalties, sizes), strict=True):
        bound = (6 / sum(weights.shape)) ** 0.5  # Glorot and Bengio (2010)
        weights[:], bias[:] = (rng.uniform(-bound, bound, a.shape) for a in (weights, bias))
        penalty[:] = decay
    learning_rate = 2e-3 if hidden_sizes else 5e-3
    samples = rng.choice(len(windows.inputs), (step_count, BATCH_SIZE), p=windows.probabilities)
    for step, rows in enumerate(samples, 1):
        *activations, deltas = apply_layers(layers, windows.inputs.take(rows, axis=0))
        _differentiate_loss(deltas, windows.targets.take(rows, axis=0), layer_gradients[-1][1])
        for index in reversed(range(len(layers))):
            np.dot(activations[index].T, deltas, out=layer_gradients[index][0])
            if index:
                deltas = deltas.dot(layers[index][0].T)
                _differentiate_relu(deltas, activations[index], layer_gradients[index - 1][1])
        rate = learning_rate * (1 - (step - 1) / step_count)
        rate *= (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        _update_adam(parameters, gradient, penalties, mean, variance, np.float32(rate))
    return layers


def _view_layers(flat: Float32Array, sizes: tuple[int, ...]) -> Layers:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        layer, flat = np.split(flat, [(fan_in + 1) * fan_out])
        layers.append((layer[:-fan_out].reshape(fan_in, fan_out), layer[-fan_out:]))
    return layers


@compile_kernel
def _activate(values: Float32Array, bias: Float32Array, is_hidden: bool) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            value = values[row, unit] + bias[unit]
            values[row, unit] = np.float32(0) if is_hidden and value < 0 else value


@compile_kernel
def _differentiate_loss(outputs: Float32Array, targets: Float32Array, sums: Float32Array) -> None:
    """Replace `outputs` by the derivative of the loss, and fill `sums` with its column sums."""
    for row in range(len(outputs)):
        for unit in range(len(sums)):
            error = (outputs[row, unit] - targets[row, unit]) * (1 / _HUBER_DELTA)
            delta = 1.0 if error > 1 else -1.0 if error < -1 else error if error == error else 0.0
            outputs[row, unit], sums[unit] = delta, delta + (sums[unit] if row else 0.0)


@compile_kernel
def _differentiate_relu(
    deltas: Float32Array, activations: Float32Array, sums: Float32Array
) -> None:
    """Zero the `deltas` of inactive units, and fill `sums` with the column sums."""
    for unit in range(len(sums)):
        sums[unit] = 0
    for row in range(len(deltas)):
        for unit in range(len(sums)):
            deltas[row, unit] *= np.float32(activations[row, unit] > 0)
            sums[unit] += deltas[row, unit]


@compile_kernel
def _update_adam(
    parameters: Float32Array,
    gradient: Float32Array,
    penalties: Float32Array,
    mean: Float32Array,
    variance: Float32Array,
    rate: np.float32,
) -> None:
    for index in range(len(parameters)):
        value = parameters[index]
        slope = (gradient[index] + penalties[index] * value) * np.float32(1 / BATCH_SIZE)
        # The offsets keep the state of a dead unit from decaying into slow, subnormal numbers.
        first = mean[index] + np.float32(0.1) * (slope - mean[index]) + np.float32(1e-20)
        second = variance[index] + np.float32(0.001) * (slope * slope - variance[index])
        mean[index], variance[index] = first, second + np.float32(1e-30)
        value -= rate * first / (np.sqrt(second) + np.float32(1e-8))
        parameters[index] = value if abs(value) > np.float32(1e-10) else np.float32(0)
