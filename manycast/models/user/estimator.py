"""A scikit-learn regressor as a global model on Manycast's features."""

from functools import lru_cache
from typing import Any, Self

import cloudpickle
import numpy as np

from manycast.core.arrays import Float32Array, FloatArray
from manycast.models.feature_regressor import FeatureRegressor
from manycast.models.inputs import ModelState


class EstimatorModel(FeatureRegressor):
    """Its state is a pickle in an object array, a type that the cache neither stores nor loads."""

    estimator: Any

    @classmethod
    def from_estimator(cls, estimator: Any, name: str) -> Self:
        """`estimator` may be a class. Raises TypeError for a classifier or a clusterer."""
        from sklearn.utils import get_tags

        estimator = estimator() if isinstance(estimator, type) else estimator
        if (kind := get_tags(estimator).estimator_type) not in ("regressor", None):
            raise TypeError(f"a scikit-learn estimator must be a regressor; got a {kind}")
        return cls(name=name, estimator=estimator)

    def fit_regressor(self, x: Float32Array, y: FloatArray, seed: int) -> ModelState:
        from sklearn.base import clone
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import Pipeline, make_pipeline
        from sklearn.utils import get_tags

        estimator = clone(self.estimator)
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        estimator.set_params(**{n: seed for n in unseeded if n.split("__")[-1] == "random_state"})
        if isinstance(estimator, Pipeline) or not get_tags(estimator).input_tags.allow_nan:
            imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
            estimator = make_pipeline(imputer, estimator)
        return {"estimator": np.array([cloudpickle.dumps(estimator.fit(x, y))], object)}

    def predict(self, state: ModelState, x: Float32Array) -> FloatArray:
        if state["estimator"].dtype != object:  # so it is from the cache, which others can write to
            raise TypeError("the cache holds a pickled estimator, which is never loaded")
        predictions = _load_estimator(state["estimator"][0]).predict(x)
        return np.asarray(predictions, float).reshape(len(x))


@lru_cache(maxsize=2)
def _load_estimator(payload: bytes) -> Any:
    return cloudpickle.loads(payload)
