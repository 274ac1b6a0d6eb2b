"""Whole commands against their rivals, start-up included. Run it on an idle machine.

python -m benchmarks.speed [JOB ...] [--repeats N] [--scale FACTOR] [--panels DIRECTORY]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe

import httpx
import numpy as np
import polars as pl
import psutil

import flows  # noqa: F401 - turns Prefect's telemetry off, for the rivals too
from benchmarks.datasets import load_split, make_synthetic_frame
from benchmarks.harness import Harness, print_row
from benchmarks.measure import MANYCAST, measure_command, measure_usage
from manycast.pipeline.model_lookup import get_builtin_models
from manycast.studies import STUDIES

BASELINES = ("--models", "mean,naive,seasonal_naive,drift")
ROSSMANN_REGRESSORS = ("Promo", "StateHoliday", "SchoolHoliday", "Open")
PYTHON_SCRIPT = """
import sys, time
from manycast import forecast
import polars as pl
frame = pl.read_parquet(sys.argv[1])
for _ in range(2):
    started = time.perf_counter()
    forecast(frame)
    print(f"{time.perf_counter() - started:.1f} s")
"""


def measure_studies(harness: Harness) -> None:
    median, run, rival = harness.measure_median, harness.measure_manycast, harness.measure_rival
    trivial = median(rival, "trivial_flow")
    local = ("--models", ",".join(STUDIES["tourism"].default_settings["models"][:8]))
    print_row("tourism, local models, with plots", median(run, "tourism", *local), trivial)
    print_row("tourism", median(run, "tourism"), trivial)
    print_row("beer", median(run, "beer"), trivial)
    plain = median(rival, "plain_prefect", STUDIES["tourism"].file, harness.rival_directory)
    for label, options in (("", ()), (", a task per series", ("--batch-size", 1))):
        usage = median(run, "tourism", *local, "--no-report", *options)
        print_row(f"tourism, local models, no plots{label}", usage, plain)


def _compare_with_statsforecast(
    harness: Harness, label: str, frame: pl.DataFrame, family: str, horizon: int, *options: str
) -> None:
    file, directory = harness.write_input(frame), harness.rival_directory
    usage = harness.measure_manycast("run", file, "--horizon", horizon, "--windows", 1, *options)
    print_row(
        label, usage, harness.measure_rival("plain_statsforecast", file, family, horizon, directory)
    )


def measure_baselines(harness: Harness) -> None:
    count = harness.scale_count(100_000)
    label, frame = f"{count:,} × 60, baselines", make_synthetic_frame(count, 60)
    _compare_with_statsforecast(harness, label, frame, "baselines", 12, *BASELINES)


def measure_smoothing(harness: Harness) -> None:
    label, frame = "M3 monthly, ets and theta", load_split("M3 monthly").to_frame()
    _compare_with_statsforecast(harness, label, frame, "smoothing", 18, "--models", "ets,theta")


def measure_autoets(harness: Harness) -> None:
    count = harness.scale_count(20_000)
    file = harness.write_input(make_synthetic_frame(count, 60))
    print_row(
        f"{count:,} × 60, auto, against one pass of AutoETS",
        harness.measure_manycast("run", file, "--horizon", 12),
        harness.measure_rival("single_autoets", file, 12, harness.rival_directory),
    )


def measure_rossmann(harness: Harness) -> None:
    """The last 48 days are withheld from both sides, and score their forecasts."""
    frame = harness.read_panel("rossmann_daily", "Store")
    frame = frame.select("unique_id", "ds", "y", *ROSSMANN_REGRESSORS)
    is_past = pl.col("ds") <= pl.col("ds").max() - pl.duration(days=48)
    file = harness.write_input(frame.with_columns(y=pl.when(is_past).then("y")))
    options = [part for name in ROSSMANN_REGRESSORS for part in ("--regressor", name)]
    print_row(
        f"Rossmann daily, {frame['unique_id'].n_unique():,} stores, against mlforecast",
        harness.measure_manycast("run", file, "--horizon", 48, "--windows", 3, *options),
        harness.measure_rival("plain_mlforecast", file, 48, harness.rival_directory),
    )
    errors = []
    for directory in (harness.output_directory, harness.rival_directory):
        forecasts = pl.read_parquet(next(directory.rglob("forecasts.parquet")))
        joined = frame.join(forecasts, ["unique_id", "ds"])
        errors.append(joined.select((pl.col("y") - pl.col("forecast")).abs().mean()).item())
    error, rival_error = errors
    print(f"| its MAE | {error:.0f} | {rival_error:.0f} | {error / rival_error:.2f} of its error |")


def measure_m4(harness: Harness) -> None:
    for name, frequency, horizon, season_lengths in (
        ("hourly", "1h", 48, (24, 168)),
        ("weekly", "1w", 13, (52,)),
    ):
        file = harness.write_input(frame := harness.read_panel(f"m4_{name}"))
        arguments = (file, frequency, horizon, harness.rival_directory, *season_lengths)
        print_row(
            f"M4 {name}, {frame['unique_id'].n_unique()} series, auto, against MSTL",
            harness.measure_manycast("run", file, "--horizon", horizon, "--windows", 3),
            harness.measure_rival("plain_mstl", *arguments),
        )


def measure_rerun(harness: Harness) -> None:
    count = harness.scale_count(20_000)
    frame, run = make_synthetic_frame(count, 61), harness.measure_manycast
    file = harness.write_input(frame.filter(pl.col("ds") < pl.col("ds").max()))
    command = ("run", file, "--horizon", 12)
    cold = run(*command)
    print_row(
        f"{count:,} × 60, auto, unchanged, against an empty flow",
        harness.measure_median(run, *command, is_cold=False),
        harness.measure_median(harness.measure_rival, "trivial_flow"),
    )
    harness.write_input(frame)
    label = f"{count:,} × 60, auto, a month appended, against the cold run"
    print_row(label, run(*command, is_cold=False), cold)


def _compare_with_tenth(harness: Harness, label: str, series_count: int, *options: object) -> None:
    counts = harness.scale_count(series_count // 10), harness.scale_count(series_count)
    files = (harness.write_input(make_synthetic_frame(count, 60)) for count in counts)
    small, large = (harness.measure_manycast("run", f, "--horizon", 12, *options) for f in files)
    print_row(f"{counts[1]:,} × 60, {label}, against a tenth", large, small)


def measure_million(harness: Harness) -> None:
    _compare_with_tenth(harness, "baselines", 1_000_000, "--windows", 1, *BASELINES)


def measure_auto_at_scale(harness: Harness) -> None:
    _compare_with_tenth(harness, "auto", 200_000)


def measure_dask(harness: Harness) -> None:
    """The driver is the command's own process: the part that more workers cannot speed up."""
    from distributed import LocalCluster

    count = harness.scale_count(200_000)
    file = harness.write_input(make_synthetic_frame(count, 60))
    harness.clear_output()
    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        options = ("--horizon", 12, "--out", harness.output_directory, "--dask")
        command = list(map(str, (MANYCAST, "run", file, *options, cluster.scheduler_address)))
        driver_seconds = 0.0
        with measure_usage() as usage, psutil.Popen(command, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                with suppress(psutil.Error):
                    driver_seconds = sum(driver.cpu_times()[:2])
                time.sleep(0.1)
    if driver.returncode:
        raise RuntimeError(f"{command} exited with status {driver.returncode}.")
    share = f"driver {driver_seconds:.1f} s CPU | {driver_seconds / usage.cpu:.1%} of all CPU time"
    print(f"| {count:,} × 60, auto, on Dask | {usage} | {share} |", flush=True)


def _make_cyclic_frame(unit: str, length: int, series_count: int) -> pl.DataFrame:
    offsets = np.arange(length).astype(f"m8[{unit}]").astype("m8[h]")
    hours, rng = offsets.astype(int), np.random.default_rng(0)
    cycles = 100 + 20 * np.sin(hours * np.pi / 12) + 10 * (hours // 24 % 7 > 4)
    times = (np.datetime64("2020-01-06T00") + offsets).astype("M8[us]")
    return pl.DataFrame(
        {"ds": times} | {f"s{i}": rng.normal(cycles, 3) for i in range(series_count)}
    )


def measure_shapes(harness: Harness) -> None:
    run, file = harness.measure_manycast, harness.write_input(_make_cyclic_frame("h", 5 * 8760, 10))
    print_row("10 hourly series of five years, auto", run("run", file))
    file, models = harness.write_input(make_synthetic_frame(5, 120)), get_builtin_models()
    print_row("5 monthly series, every model", run("run", file, "--models", ",".join(models)))
    print_row("5 monthly series, auto", run("run", file))
    script = f"import manycast; manycast.forecast({str(file)!r})"
    print_row("5 monthly series, auto, from Python", measure_command(sys.executable, "-c", script))


def measure_python(harness: Harness) -> None:
    """The first and the second call of `manycast.forecast` in a process, after its import."""
    for label, frame in (
        ("5 monthly series", make_synthetic_frame(5, 120)),
        ("20 daily series of five years", _make_cyclic_frame("D", 1826, 20)),
    ):
        command = [sys.executable, "-c", PYTHON_SCRIPT, str(harness.write_input(frame))]
        first, second = subprocess.check_output(command, text=True).splitlines()
        print(f"| {label}, from Python | first call {first} | second call {second} |", flush=True)


def measure_deployment(harness: Harness) -> None:
    """From the request for a run until it has completed."""
    command = [str(MANYCAST), "serve", "--port", "0"]
    env = os.environ | {"PREFECT_SERVER_API_AUTH_STRING": f"bench:{(password := token_urlsafe())}"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[-1]
            api = httpx.Client(base_url=f"{address}/api", auth=("bench", password), timeout=60)
            deployment_id = api.get("/deployments/name/manycast-run/any-file").json()["id"]
            for count in (5, harness.scale_count(1000)):
                harness.clear_output()
                file = harness.write_input(make_synthetic_frame(count, 120))
                body = {"parameters": {"file": str(file), "out": str(harness.output_directory)}}
                with measure_usage(with_self=False) as usage:
                    path = f"/deployments/{deployment_id}/create_flow_run"
                    flow_run = api.post(path, json=body).json()
                    while flow_run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING"):
                        time.sleep(0.2)
                        flow_run = api.get(f"/flow_runs/{flow_run['id']}").json()
                assert flow_run["state_type"] == "COMPLETED", flow_run["state"]["message"]
                label = f"{count:,} monthly series, auto, as a deployment"
                print_row(label, usage, harness.measure_manycast("run", file))
        finally:
            server.terminate()


JOBS = {
    job.__name__.removeprefix("measure_"): job
    for job in (
        *(measure_studies, measure_baselines, measure_smoothing, measure_autoets, measure_rossmann),
        *(measure_m4, measure_rerun, measure_million, measure_auto_at_scale, measure_dask),
        *(measure_shapes, measure_python, measure_deployment),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=list(JOBS), help="all by default")
    parser.add_argument("--repeats", type=int, default=3, help="for the median of short commands")
    parser.add_argument("--scale", type=float, default=1, help="multiplies large series counts")
    parser.add_argument("--panels", type=Path, help="the Parquet files of `rossmann` and `m4`")
    arguments = parser.parse_args()
    jobs = arguments.jobs or [
        job for job in JOBS if arguments.panels or job not in ("rossmann", "m4")
    ]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PREFECT_HOME"] = f"{directory}/prefect"
        os.environ.pop("PREFECT_API_URL", None)
        harness = Harness(Path(directory), arguments.repeats, arguments.scale, arguments.panels)
        if jobs != ["python"]:  # neither side should pay for creating Prefect's database
            harness.measure_manycast("beer", "--models", "naive")
        for job in jobs:
            JOBS[job](harness)


if __name__ == "__main__":
    main()
