"""Global gradient-boosted trees on lag, calendar, holiday, regressor and static features."""

import numpy as np

from manycast.core.arrays import Float32Array, FloatArray
from manycast.models.feature_regressor import FeatureRegressor
from manycast.models.inputs import ModelState
from manycast.models.registry import register_model
from manycast.models.tree_arrays import export_trees, predict_trees


@register_model
class DemandTrees(FeatureRegressor):
    """Global boosted trees on lags, the annual season, holidays, regressors and keys."""

    name: str = "demand_trees"

    def fit_regressor(self, x: Float32Array, y: FloatArray, seed: int) -> ModelState:
        from sklearn.ensemble import HistGradientBoostingRegressor

        size = np.log10(len(y))
        estimator = HistGradientBoostingRegressor(
            loss="absolute_error",
            max_iter=round(np.interp(size, [3, 5], [30, 130])),
            learning_rate=0.12,
            max_leaf_nodes=round(np.interp(size, [3.5, 5], [8, 48])),
            max_depth=8,
            min_samples_leaf=round(np.interp(size, [3, 5], [20, 150])),
            max_features=0.2,
            max_bins=127,
            early_stopping=False,
            random_state=seed,
        )
        return export_trees(estimator.fit(x, y))

    def predict(self, state: ModelState, x: Float32Array) -> FloatArray:
        return predict_trees(state, x)
