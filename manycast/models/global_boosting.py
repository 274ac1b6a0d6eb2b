"""Global gradient-boosted trees on lag windows, with the step as a feature."""

import numpy as np

from manycast.core.arrays import Float32Array, IntArray
from manycast.features.window_summaries import summarize_windows
from manycast.features.windows import WindowConfig
from manycast.models.inputs import ForecastContext, ModelState
from manycast.models.registry import register_model
from manycast.models.tree_arrays import export_trees, predict_trees
from manycast.models.window_regressor import TrainingWindows, WindowRegressor

_MAX_ROW_COUNT = 150_000


@register_model
class GlobalGradientBoosting(WindowRegressor):
    """Global gradient-boosted trees on summaries of a lag window."""

    name: str = "pooled_trees"
    window_config = WindowConfig(use_logs=False, is_short=False)

    def fit_regressor(self, windows: TrainingWindows, context: ForecastContext) -> ModelState:
        from sklearn.ensemble import HistGradientBoostingRegressor

        lag_count = self.window_config.count_lags(context.season_lengths)
        season_lengths = (context.season_lengths[0], context.season_lengths[-1])
        rows, steps = windows.sample_targets(
            min(windows.targets.size, _MAX_ROW_COUNT), context.seed
        )
        # Scaling the targets by step lets near and far steps share their splits.
        step_scale = np.nanquantile(np.abs(windows.targets[rows[:5000]]), 0.6, axis=0)
        step_scale = np.maximum(np.nan_to_num(step_scale, nan=1), 0.05)
        estimator = HistGradientBoostingRegressor(
            loss="absolute_error",
            max_iter=90,
            learning_rate=0.1,
            max_depth=5,
            min_samples_leaf=min(200, len(rows) // 20 + 1),
            max_features=0.5,
            max_bins=63,
            early_stopping=False,
            random_state=context.seed,
        )
        x = summarize_windows(windows.inputs, rows, steps, lag_count, season_lengths)
        estimator.fit(x, windows.targets[rows, steps] / step_scale[steps])
        layout = np.array([lag_count, *season_lengths])
        return export_trees(estimator) | {"layout": layout, "step_scale": step_scale}

    def predict(
        self,
        state: ModelState,
        inputs: Float32Array,
        offsets: IntArray,
        rows: IntArray,
        steps: IntArray,
    ) -> Float32Array:
        lag_count, shortest, longest = state["layout"].tolist()
        x = summarize_windows(inputs, rows, steps, lag_count, (shortest, longest))
        outputs = predict_trees(state, x) * state["step_scale"][steps]
        return outputs.astype(np.float32)

    def describe_form(self, state: ModelState) -> str:
        return f"{len(state['roots'])} global trees"
