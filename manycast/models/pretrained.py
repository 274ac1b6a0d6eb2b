"""Chronos, a family of pretrained forecasters (Ansari et al., 2024). Needs the `chronos` extra."""

import os
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from manycast.core.arrays import FloatArray
from manycast.core.errors import InputError
from manycast.execution.watchdog import watchdog
from manycast.models.base import BatchModel, ModelTags, convert_to_failure
from manycast.models.inputs import ModelInput, ModelInputBatch
from manycast.panel.forecast_batch import QUANTILE_PREFIX, Forecast, ForecastBatch

_CHECKPOINT_FILES = ["*.json", "*.safetensors"]  # no pickle, which could run code
_CHECKPOINT_DESCRIPTION = "Name on the Hugging Face Hub, or a directory"
_BLOCK_FOLD_COUNT = 32  # per forward pass
_WIDTH_80 = 2 * NormalDist().inv_cdf(0.9)  # of an 80% interval, in standard deviations


class PretrainedModel(BatchModel):
    checkpoint: str
    device: str = Field(
        default="auto",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="PyTorch device; auto takes a CUDA GPU if there is one",
    )
    revision: str = ""  # set by `resolve_checkpoint`: a commit, or a directory's file times
    pipeline_class: ClassVar[str]
    probabilities: ClassVar[tuple[float, ...]]  # of the quantiles that the network was trained on

    def resolve_checkpoint(self) -> Self:
        """Download the weights once for all workers, and pin their revision. Raises InputError."""
        if not find_spec("chronos"):
            message = f'{self.name} needs the chronos extra: pip install ".[chronos]" in the clone.'
            raise InputError(message, "models", self.name)
        if (directory := Path(self.checkpoint).expanduser()).is_dir():
            checkpoint = str(directory.resolve())
            paths = sorted(path for name in _CHECKPOINT_FILES for path in directory.glob(name))
            revision = repr([(path.stat().st_size, path.stat().st_mtime_ns) for path in paths])
        else:
            checkpoint, directory = self.checkpoint, _download_checkpoint(self.checkpoint)
            revision = directory.name
        config = directory / "config.json"
        if not config.is_file() or f'"{self.pipeline_class}"' not in config.read_text("utf-8"):
            message = f"{self.checkpoint} is not a checkpoint of {self.name}."
            raise InputError(message, "param", self.checkpoint)
        return self.model_copy(update={"checkpoint": checkpoint, "revision": revision})

    def get_version(self) -> str:
        return repr((self, version("chronos-forecasting"), version("torch")))

    def predict_quantiles(self, pipeline: Any, inputs: list[ModelInput], horizon: int) -> Any:
        """Return (len(inputs), horizon, len(probabilities)). Each `y` is standardized."""
        import torch

        histories = [torch.tensor(data.y, dtype=torch.float32) for data in inputs]
        return pipeline.predict_quantiles(histories, horizon, list(self.probabilities))[0]

    def forecast_batch(self, batch: ModelInputBatch) -> ForecastBatch:
        forecasts = batch.allocate_forecasts()
        watchdog.start(batch.timeout)
        pipeline = _load_pipeline(self.pipeline_class, self.checkpoint, self.revision, self.device)
        # A block has one horizon, which affects the result, and similar lengths, to limit padding.
        for horizon in np.unique(batch.horizons).tolist():
            folds = np.flatnonzero(batch.horizons == horizon)
            ordered = folds[np.argsort(batch.lengths[folds], kind="stable")].tolist()
            for block in batched(ordered, _BLOCK_FOLD_COUNT, strict=False):
                try:
                    watchdog.start(batch.timeout)
                    quantiles = self._forecast_block(pipeline, [batch[k] for k in block], horizon)
                except Exception as error:
                    for fold in block:
                        forecasts.set_failure(fold, convert_to_failure(error, batch.timeout))
                    continue
                for fold, values in zip(block, quantiles, strict=True):
                    self._store_forecast(forecasts, fold, values)
        watchdog.stop()
        return forecasts

    def _forecast_block(self, pipeline: Any, inputs: list[ModelInput], horizon: int) -> FloatArray:
        # The network standardizes too, but in float32, which loses the variation of a large level.
        means, scales = np.array([(data.y.mean(), data.y.std()) for data in inputs]).T
        for data, mean, scale in zip(inputs, means, scales, strict=True):
            data.y = (data.y - mean) / (scale or 1)
        quantiles = np.sort(np.asarray(self.predict_quantiles(pipeline, inputs, horizon), float))
        restored: FloatArray = means[:, None, None] + scales[:, None, None] * quantiles
        return restored

    def _store_forecast(self, forecasts: ForecastBatch, fold: int, quantiles: FloatArray) -> None:
        """`quantiles` is (horizon, len(probabilities))."""
        columns = dict(zip(self.probabilities, quantiles.T, strict=True))
        fitted = forecasts.fitted[forecasts.get_slice(fold)]  # all NaN: there are no fitted values
        standard_error = (columns[0.9] - columns[0.1]) / _WIDTH_80
        form = Path(self.checkpoint).name
        forecasts.set_forecast(fold, Forecast(columns[0.5], fitted, standard_error, form))
        for probability, values in columns.items():
            forecasts.get_output(f"{QUANTILE_PREFIX}{probability}")[fold, : len(values)] = values


class ChronosBolt(PretrainedModel):
    """Chronos-Bolt, a small pretrained transformer. Needs the chronos extra."""

    name: str = "chronos_bolt"
    checkpoint: str = Field(
        default="amazon/chronos-bolt-tiny", min_length=1, description=_CHECKPOINT_DESCRIPTION
    )
    pipeline_class = "ChronosBoltPipeline"
    probabilities = (0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9)
    tags = ModelTags(
        point_statistic="median",
        max_history_length=2048,
        requires_variation=False,
        supports_transform=False,
        cost_ms=2,
    )


class Chronos2(PretrainedModel):
    """Chronos-2, a pretrained transformer that uses regressors. Needs the chronos extra."""

    name: str = "chronos2"
    checkpoint: str = Field(
        default="amazon/chronos-2", min_length=1, description=_CHECKPOINT_DESCRIPTION
    )
    pipeline_class = "Chronos2Pipeline"
    probabilities = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
    tags = ModelTags(
        point_statistic="median",
        max_history_length=8192,
        requires_variation=False,
        uses_regressors=True,
        supports_transform=False,
        cost_ms=40,
    )

    def predict_quantiles(self, pipeline: Any, inputs: list[ModelInput], horizon: int) -> Any:
        items: list[dict[str, Any]] = [{"target": data.y} for data in inputs]
        for item, data in zip(items, inputs, strict=True):
            if data.regressors is not None:
                past, future = np.split(data.regressors, [len(data.y)])
                item["past_covariates"] = dict(zip(data.regressor_names, past.T, strict=True))
                item["future_covariates"] = dict(zip(data.regressor_names, future.T, strict=True))
        # Without `cross_learning`, which would leak later folds of the batch into earlier ones.
        quantiles, _ = pipeline.predict_quantiles(
            items, horizon, list(self.probabilities), cross_learning=False
        )
        return np.concatenate(quantiles)


PRETRAINED_MODELS: dict[str, type[PretrainedModel]] = {
    "chronos2": Chronos2,
    "chronos_bolt": ChronosBolt,
}


@lru_cache
def _download_checkpoint(name: str, revision: str | None = None) -> Path:
    """Return the checkpoint's directory in the Hub's local cache, which also serves offline."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_CHECKPOINT_FILES))
    except Exception as error:  # of the Hub's client, or of its HTTP library
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        message = f"The checkpoint {name} is not a directory, and could not be downloaded. {cause}"
        raise InputError(message, "param", name) from error


@lru_cache(maxsize=2)
def _load_pipeline(class_name: str, checkpoint: str, revision: str, device: str) -> Any:
    import chronos
    import torch
    from transformers.utils import logging

    logging.disable_progress_bar()
    is_local = Path(checkpoint).is_absolute()
    directory = checkpoint if is_local else str(_download_checkpoint(checkpoint, revision))
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    return getattr(chronos, class_name).from_pretrained(
        directory, device_map=device, dtype=torch.float32, use_safetensors=True
    )
