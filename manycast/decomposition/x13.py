"""X-11 and SEATS, by running the US Census Bureau's X-13ARIMA-SEATS executable."""

import datetime
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from manycast.core.arrays import FloatArray
from manycast.decomposition.components import Components, DecompositionError

EXECUTABLE_NAMES = ("x13as_ascii", "x13as")
MIN_YEARS = 3
MAX_LENGTH = 780  # the size of the executable's static arrays
TIMEOUT_SECONDS = 60
MAX_STDERR_LENGTH = 400
# Each method's output tables: the seasonally adjusted series, then the trend.
OUTPUT_TABLES = {"x11": ("d11", "d12"), "seats": ("s11", "s12")}
# With noadmiss=yes, SEATS approximates a model that has no admissible decomposition.
METHOD_OPTIONS = {"x11": "", "seats": "noadmiss=yes"}
SPEC_TEMPLATE = """\
series{{start={year}.{start_period} period={period} data=(
{data}
)}}
{model}
{method}{{{options} save=({tables})}}
estimate{{save=(mdl)}}
"""
MODEL_SELECTION_SPEC = """\
transform{function=auto}
regression{aictest=(td easter)}
outlier{}
automdl{}"""


def find_executable() -> str | None:
    """Return the path of x13as from `X13PATH` (a file or its directory), else from `PATH`."""
    candidates = list(EXECUTABLE_NAMES)
    if x13_path := os.environ.get("X13PATH"):
        path = Path(x13_path).expanduser().absolute()
        candidates = [str(path), *(str(path / name) for name in EXECUTABLE_NAMES), *candidates]
    executable = next(filter(None, map(shutil.which, candidates)), None)
    return str(Path(executable).absolute()) if executable else None


def get_x13_period(periods_per_year: float, season_lengths: tuple[int, ...]) -> int | None:
    """Return 12 for seasonal monthly data, 4 for seasonal quarterly data, and None otherwise."""
    is_supported = periods_per_year in (4, 12) and periods_per_year in season_lengths
    return int(periods_per_year) if is_supported else None


def x13_note(periods_per_year: float, season_lengths: tuple[int, ...]) -> str | None:
    """Return installation instructions if x13as applies to this frequency but is missing."""
    if get_x13_period(periods_per_year, season_lengths) is None or find_executable():
        return None
    return (
        "Only STL decomposed the data: X-11 and SEATS require the executable x13as. Install it "
        "with `micromamba install -c conda-forge x13as`, and put it on PATH or set X13PATH."
    )


class X13Decomposer:
    """Decomposes one series. Model selection dominates the run time, so the methods share it."""

    def __init__(
        self, executable: str, y: FloatArray, period: int, start_date: datetime.date
    ) -> None:
        self._executable = executable
        self._y = y
        self._period = period
        self._start_date = start_date
        self._model_spec = MODEL_SELECTION_SPEC

    def decompose(self, method: str) -> Components:
        """Run `method`, "x11" or "seats". `seasonal` includes trading-day and Easter effects."""
        y, min_length = self._y, MIN_YEARS * self._period
        if not min_length <= len(y) <= MAX_LENGTH:
            raise DecompositionError(
                f"requires {min_length} to {MAX_LENGTH} observations; got {len(y)}"
            )
        if np.ptp(y) == 0:
            raise DecompositionError("the series is constant")
        with tempfile.TemporaryDirectory(prefix="manycast-x13-") as directory:
            spec_path = Path(directory) / "series.spc"
            spec_path.write_text(self._format_spec(method))
            process = _run_executable(self._executable, spec_path)
            adjusted, trend = (_read_table(spec_path, table) for table in OUTPUT_TABLES[method])
            # x13as exits with status 0 after most errors, so check its output instead.
            if not len(adjusted) == len(trend) == len(y):
                raise DecompositionError(_describe_failure(process, spec_path))
            is_multiplicative = "finmode: multiplicative" in _read_output(spec_path, "udg")
            if selected_model := _read_output(spec_path, "mdl"):
                transform = "log" if is_multiplicative else "none"
                self._model_spec = f"transform{{function={transform}}}\n{selected_model}"
        remove = np.divide if is_multiplicative else np.subtract
        return Components(
            method, trend, remove(y, adjusted), remove(adjusted, trend), is_multiplicative
        )

    def _format_spec(self, method: str) -> str:
        return SPEC_TEMPLATE.format(
            year=self._start_date.year,
            start_period=(self._start_date.month - 1) * self._period // 12 + 1,
            period=self._period,
            data="\n".join(f"{value:.15g}" for value in self._y),
            model=self._model_spec,
            method=method,
            options=METHOD_OPTIONS[method],
            tables=" ".join(OUTPUT_TABLES[method]),
        )


def _run_executable(executable: str, spec_path: Path) -> subprocess.CompletedProcess[bytes]:
    try:
        # -n omits the printed tables and -s saves the diagnostics. The spec name is relative
        # because x13as truncates long paths.
        return subprocess.run(
            [executable, spec_path.stem, "-n", "-s"],
            cwd=spec_path.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise DecompositionError(f"x13as timed out after {TIMEOUT_SECONDS} seconds") from None
    except OSError as error:
        raise DecompositionError(f"x13as could not be started ({error.strerror})") from None


def _describe_failure(process: subprocess.CompletedProcess[bytes], spec_path: Path) -> str:
    """Return the error that x13as logged, else its exit status and standard error."""
    error = re.search(r"ERROR:(.*?)(\n\s*\n|\Z)", _read_output(spec_path, "err"), re.DOTALL)
    if error:
        return f"x13as returned no result ({' '.join(error[1].split()).rstrip('.')})"
    if process.returncode == 0:
        return "x13as returned no result and logged no error"
    status = (
        f"exited with status {process.returncode}"
        if process.returncode > 0
        else f"was terminated by signal {-process.returncode}"
    )
    stderr = " ".join(process.stderr.decode(errors="replace").split())[:MAX_STDERR_LENGTH]
    return f"x13as {status}" + (f" ({stderr})" if stderr else "")


def _read_output(spec_path: Path, suffix: str) -> str:
    path = spec_path.with_suffix(f".{suffix}")
    return path.read_text(encoding="latin-1") if path.exists() else ""


def _read_table(spec_path: Path, table: str) -> FloatArray:
    rows = _read_output(spec_path, table).splitlines()[2:]
    return np.array([float(row.split()[1]) for row in rows])
