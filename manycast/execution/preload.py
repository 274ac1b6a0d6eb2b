"""Imported by the fork server alone: everything that workers need, loaded once for them all."""

import gc
import importlib
import os
import signal
import sys
import warnings

_MODULES = (
    "statsforecast.models",
    "manycast.pipeline.score_job",
    "manycast.fitting.fit_job",
    "manycast.reporting.plots.style",
)

signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C during the imports would print a traceback
# The processes fill the cores already, and one thread sums in one order on any machine.
for _name in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{_name}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"
# StatsForecast loads Dask if it is installed, which takes a second and is of no use in a worker.
sys.modules["dask"] = None  # type: ignore[assignment]
gc.disable()
for _name in _MODULES:
    importlib.import_module(_name)
importlib.import_module("manycast.execution.compilation").prepare_compilation()
gc.freeze()
gc.enable()
warnings.simplefilter("ignore")  # a bad fit is detected from its result
