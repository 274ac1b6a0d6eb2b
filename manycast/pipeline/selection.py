"""Select each series' forecast, and write the `forecasts` and `series` tables."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from manycast.core.arrays import FloatArray, IntArray
from manycast.core.errors import RunFailedError
from manycast.pipeline.candidates import CandidateForecasts, PartitionCandidates
from manycast.pipeline.plan import BASELINES
from manycast.pipeline.problem import ForecastProblem
from manycast.pipeline.tables.columns import concatenate_frames
from manycast.pipeline.tables.contributions import build_contributions
from manycast.pipeline.tables.writer import ValidatingWriter
from manycast.pipeline.windows import WindowAssembler
from manycast.reconciliation.window import Window

_STATUSES = ("ok", "fallback", "stale", "failed", "new")
_OK, _FALLBACK, _STALE, _FAILED, _NEW = range(5)


def rank_candidates(problem: ForecastProblem, leaderboard: pl.DataFrame) -> list[str]:
    """Return the selected model, then the fallbacks in order of preference."""
    plan = problem.plan
    ranking = [*leaderboard.filter(split="validation")["model"], *plan.reported_models]
    selected = plan.selected_model or next(n for n in ranking if n in plan.requested_models)
    # A fallback is a base model, so that its name says what made the forecast.
    fallbacks = [name for name in ranking if name in plan.base_models]
    return list(dict.fromkeys([selected, *fallbacks, *BASELINES]))


class ForecastSelector:
    """Holds every model's final forecasts, on disk once they exceed 100 MB."""

    def __init__(self, problem: ForecastProblem) -> None:
        self._problem, self._partition_count = problem, 0
        self._spool = tempfile.SpooledTemporaryFile(max_size=100 * 2**20)  # noqa: SIM115

    def add_partition(self, candidates: PartitionCandidates, predictions: pl.DataFrame) -> None:
        """`predictions` are rows of that table that reconciliation may replace."""
        pickle.dump((candidates, predictions), self._spool, protocol=5)
        self._partition_count += 1

    def collect_windows(self, preference: list[str]) -> list[Window]:
        """Return the backtests of `preference[0]`, then each series' selected final forecast."""
        assembler = WindowAssembler(self._problem)
        for candidates, _, models, choice in self._iterate_partitions(preference):
            arrays = [model.columns | {"deviation": model.deviation} for model in models.values()]
            backtest_columns = models[preference[0]].backtest_columns
            assembler.add_partition(candidates, _gather_choices(arrays, choice), backtest_columns)
        return assembler.build_windows()

    def write_tables(
        self, writer: ValidatingWriter, preference: list[str], reconciled: Window | None
    ) -> dict[str, int]:
        """For each series, write the forecast of the first model in `preference` that has one.

        A forecast in `reconciled` replaces it.
        Returns the count of each status. Raises RunFailedError if too many series have none.
        """
        counts, max_failed = Counter(dict.fromkeys(_STATUSES, 0)), self._problem.settings.max_failed
        failures: list[tuple[str, ...]] = []
        for frame in self._write_forecasts(writer, preference, reconciled):
            frame = writer.write("series", frame)
            counts.update(dict(frame["status"].value_counts().iter_rows()))
            flagged = frame.filter(pl.col("status") != "ok")
            writer.write("issues", flagged.select("unique_id", kind="status", message="reason"))
            failures += flagged.filter(status="failed").select("unique_id", "reason").head(1).rows()
        failed, total = counts["failed"], counts.total()
        if failed > max_failed * total or failed == total:
            raise RunFailedError(
                f"{failed:,} of {total:,} series got no forecast, and --max-failed allows "
                f"{max_failed:.0%}. For example {failures[0][0]!r}: {failures[0][1]}"
            )
        return dict(counts)

    def _iterate_partitions(
        self, preference: list[str]
    ) -> Iterator[
        tuple[PartitionCandidates, pl.DataFrame, dict[str, CandidateForecasts], IntArray]
    ]:
        """Also yields the models by preference, and each series' index among them, or -1."""
        self._spool.seek(0)
        for _ in range(self._partition_count):
            candidates, predictions = pickle.load(self._spool)
            models = {name: candidates.models[name] for name in preference}
            is_fitted = np.array([model.is_fitted for model in models.values()])
            choice = np.where(is_fitted.any(axis=0), is_fitted.argmax(axis=0), -1)
            yield candidates, predictions, models, choice

    def _write_forecasts(
        self, writer: ValidatingWriter, preference: list[str], reconciled: Window | None
    ) -> Iterator[pl.DataFrame]:
        """Yields the rows of `series`."""
        problem = self._problem
        with self._spool:
            for candidates, predictions, models, choice in self._iterate_partitions(preference):
                series = candidates.source_series
                if reconciled:
                    for index in np.unique(choice[choice >= 0]).tolist():
                        name = preference[index]
                        models[name] = _apply_reconciliation(models[name], series, reconciled)
                forecasts = self._build_forecasts(series, choice, models)
                is_stale = np.repeat(problem.is_stale[series[choice >= 0]], problem.horizon)
                is_dropped = is_stale & (problem.settings.stale == "drop")
                writer.write("forecasts", forecasts.filter(~is_dropped))
                writer.write("contributions", self._build_contributions(series, choice, models))
                writer.write("predictions", self._complete_predictions(predictions, forecasts))
                yield self._build_series(series, choice, models).with_columns(
                    filled=candidates.imputed_counts, size=candidates.mean_magnitudes
                )
        rejected = problem.dataset.rejected_series
        yield rejected.with_columns(status=pl.lit("failed"), length=0, filled=0)

    def _complete_predictions(
        self, withheld: pl.DataFrame, forecasts: pl.DataFrame
    ) -> pl.DataFrame:
        """Return the future rows that `predictions` still lacks, in agreement with `forecasts`."""
        forecasts = forecasts.with_columns(split=pl.lit("future"))
        if withheld.is_empty():  # only those of baselines that were not requested
            return forecasts.filter(~pl.col("model").is_in(self._problem.plan.reported_models))
        others = withheld.join(forecasts, ["unique_id", "model"], "anti", maintain_order="left")
        return concatenate_frames([forecasts, others])

    def _build_forecasts(
        self, series: IntArray, choice: IntArray, models: dict[str, CandidateForecasts]
    ) -> pl.DataFrame:
        panel, horizon = self._problem.panel, self._problem.horizon
        columns = _gather_choices([model.columns for model in models.values()], choice)
        has_forecast = choice >= 0
        rows = np.repeat(series[has_forecast], horizon)
        steps = np.tile(np.arange(1, horizon + 1), has_forecast.sum())
        origins = self._problem.origins[rows]
        return panel.keys[rows].with_columns(
            *(pl.Series(name, values[has_forecast].ravel()) for name, values in columns.items()),
            ds=panel.to_dates(rows, origins + steps),
            cutoff=panel.to_dates(rows, origins),
            step=steps,
            model=pl.Series(list(models)).gather(np.repeat(choice[has_forecast], horizon)),
        )

    def _build_contributions(
        self, series: IntArray, choice: IntArray, models: dict[str, CandidateForecasts]
    ) -> pl.DataFrame:
        problem = self._problem
        is_kept = (choice >= 0) & ~(problem.is_stale[series] & (problem.settings.stale == "drop"))
        arrays = [{"": model.columns["forecast"]} | model.effects for model in models.values()]
        effects = {
            name: values[is_kept] for name, values in _gather_choices(arrays, choice).items()
        }
        return build_contributions(problem, series[is_kept], effects.pop(""), effects)

    def _build_series(
        self, series: IntArray, choice: IntArray, models: dict[str, CandidateForecasts]
    ) -> pl.DataFrame:
        panel, is_stale = self._problem.panel, self._problem.is_stale[series]
        is_new = panel.get_new_flags()[series]
        conditions = [choice < 0, is_new, is_stale, choice > 0]
        status = np.select(conditions, [_FAILED, _NEW, _STALE, _FALLBACK], _OK)
        reasons: list[str | None] = [None] * len(series)
        for row in np.flatnonzero(status != _OK).tolist():
            causes = [self._describe_staleness(int(series[row]))] if status[row] == _STALE else []
            causes += ["it has no history, and is forecast from similar series"] * int(is_new[row])
            causes += [_describe_choice(row, int(choice[row]), models)] if choice[row] else []
            reasons[row] = "; ".join(causes)
        mase = np.array([model.validation_mase for model in models.values()])
        return panel.keys[series].with_columns(
            status=pl.Series(_STATUSES).gather(status),
            reason=pl.Series(reasons, dtype=pl.String),
            first_ds=panel.to_dates(series, panel.first_period[series]).set(
                pl.Series(is_new), None
            ),
            last_ds=panel.to_dates(series, panel.last_period[series]).set(pl.Series(is_new), None),
            length=panel.lengths[series] * ~is_new,
            model=pl.Series([*models, None]).gather(choice),
            validation_mase=np.where(choice >= 0, mase[choice, np.arange(len(series))], np.nan),
        )

    def _describe_staleness(self, series: int) -> str:
        problem = self._problem
        lag = problem.common_origin - problem.origins[series]
        table = "forecasts" if problem.settings.stale == "keep" else "predictions only"
        return f"it ended {lag} periods before the rest; its forecast from there is in {table}"


def _apply_reconciliation(
    model: CandidateForecasts, series: IntArray, reconciled: Window
) -> CandidateForecasts:
    """Replace the forecasts of the panel's `series` (N,). The change becomes a driver's effect."""
    columns = {
        name: np.where(np.isnan(values[series]), model.columns[name], values[series])
        for name, values in ({"forecast": reconciled.mean} | reconciled.quantiles).items()
    }
    effect = columns["forecast"] - model.columns["forecast"]
    effect += np.nan_to_num(model.effects.get("reconciliation", 0))  # a regressor of that name
    return replace(model, columns=columns, effects=model.effects | {"reconciliation": effect})


def _gather_choices(arrays: list[dict[str, FloatArray]], choice: IntArray) -> dict[str, FloatArray]:
    """Take each row from the named `arrays` of the model that `choice` (N,) indexes; else NaN."""
    gathered: dict[str, FloatArray] = {}
    for index in np.union1d(choice[choice > 0], [0]).tolist():
        for name, values in arrays[index].items():
            target = gathered.setdefault(name, np.full_like(values, np.nan))
            target[choice == index] = values[choice == index]
    return gathered


def _describe_choice(row: int, choice: int, models: dict[str, CandidateForecasts]) -> str:
    names = list(models)
    if choice < 0:
        name = next(name for name in reversed(names) if row in models[name].failure_messages)
        return f"no model could forecast it: {name} {models[name].failure_messages[row]}"
    cause = models[names[0]].failure_messages.get(row, "does not apply to it")
    return f"{names[0]} {cause}, so {names[choice]} is the fallback"
