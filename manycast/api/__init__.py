"""The interface for a notebook or a script: a frame in, frames out, and no Prefect."""

from manycast.api.conformance import check_model
from manycast.api.forecasting import forecast, run_in_memory
from manycast.api.results import Results, load

__all__ = ["Results", "check_model", "forecast", "load", "run_in_memory"]
