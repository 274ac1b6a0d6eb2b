"""One definition per result table. The pandera schemas and the reference follow from these."""

from schemas.columns import ColumnSpec, Kind, TableSpec
from schemas.metrics import DISTRIBUTION_METRICS, METRICS
from schemas.total_tables import TOTAL_TABLES


def _make_nullable_column(name: str, description: str, kind: Kind = "number") -> ColumnSpec:
    return ColumnSpec(name, kind, description, nullable=True)


def _make_split_column(*values: str) -> ColumnSpec:
    return ColumnSpec("split", "text", "Which part of the data", values=values)


def _make_interval_columns(nullable: bool) -> tuple[ColumnSpec, ...]:
    return tuple(
        ColumnSpec(f"{side}_{level}", "number", f"{word} bound of the {level}% interval", nullable)
        for level in (80, 95)
        for side, word in (("lo", "Lower"), ("hi", "Upper"))
    )


ID = ColumnSpec("unique_id", "text", "The series")
MODEL = ColumnSpec("model", "text", "The model that made this row")
DS = ColumnSpec("ds", "date", "The period's date")
CUTOFF = ColumnSpec("cutoff", "date", "Last period of the training data")
STEP = ColumnSpec("step", "integer", "Periods after the cutoff, from 1")
FORECAST = ColumnSpec("forecast", "number", "The mean of the predictive distribution")
MEDIAN = ColumnSpec("median", "number", "Its median; medians do not add up")
ACTUAL = _make_nullable_column("y", "Actual value; null in the future and in a gap")
METRIC_COLUMNS = tuple(
    _make_nullable_column(name, metric.__doc__ or "")
    for name, metric in (METRICS | DISTRIBUTION_METRICS).items()
)
COVERAGE = tuple(
    _make_nullable_column(f"coverage_{level}", f"Percent of actuals inside the {level}% interval")
    for level in (80, 95)
)

_TABLES = (
    TableSpec(
        "forecasts",
        "series and future date, for the selected model only",
        (ID, DS, STEP, MODEL, FORECAST, MEDIAN, *_make_interval_columns(nullable=False)),
        has_keys=True,
        has_levels=True,
    ),
    TableSpec(
        "predictions",
        "series, model, cutoff and date",
        (
            *(ID, MODEL, _make_split_column("validation", "test", "future"), CUTOFF, DS, STEP),
            *(ACTUAL, FORECAST, MEDIAN, *_make_interval_columns(nullable=False)),
        ),
        has_keys=True,
        has_levels=True,
    ),
    TableSpec(
        "metrics",
        "series, model, split and cutoff",
        (ID, MODEL, _make_split_column("train", "validation", "test"), CUTOFF, *METRIC_COLUMNS),
        has_keys=True,
    ),
    TableSpec(
        "pairs",
        "series and model, at the latest validation cutoff",
        (
            ID,
            MODEL,
            _make_nullable_column("train_mape", "MAPE of the one-step fitted values"),
            _make_nullable_column("validation_mape", "MAPE over the validation window"),
            _make_nullable_column("train_mase", "MASE of the one-step fitted values"),
            _make_nullable_column("validation_mase", "MASE over the validation window"),
        ),
    ),
    TableSpec(
        "leaderboard",
        "model and split, validation first and best first; metrics are means of `metrics`, "
        "except that `wape`, `bias`, `below_80` and `above_80` pool all points",
        (
            MODEL,
            _make_split_column("train", "validation", "test"),
            _make_nullable_column(
                "rank", "Place by `common_error`; null if not comparable", "integer"
            ),
            *METRIC_COLUMNS,
            ColumnSpec("series", "integer", "Series that the model was scored on"),
            ColumnSpec("undefined_mape", "integer", "Scores left out of `mape` because it is null"),
            ColumnSpec("undefined_mase", "integer", "Scores left out of `mase` because it is null"),
            _make_nullable_column(
                "common_error",
                "`rank_metric` over the folds that every ranked model has, with outliers capped",
            ),
            _make_nullable_column(
                "rank_metric",
                "`mase`, or `rmsse` for noisy or intermittent data; `mae` or `rmse` if no fold has "
                "a scale",
                "text",
            ),
            ColumnSpec("common_series", "integer", "Series behind `common_error`"),
            _make_nullable_column(
                "skill", "Percent less `rank_metric` than seasonal naive, on the same windows"
            ),
            *COVERAGE,
            ColumnSpec("seconds", "number", "Time this run spent fitting the model, all splits"),
            ColumnSpec("is_published", "flag", "Whether this is the model of `forecasts`"),
        ),
    ),
    TableSpec(
        "steps",
        "model, split and step",
        (
            MODEL,
            _make_split_column("validation", "test"),
            STEP,
            _make_nullable_column("mase", "Mean absolute scaled error at this step"),
            *COVERAGE,
            ColumnSpec("points", "integer", "Actuals scored"),
        ),
    ),
    TableSpec(
        "series",
        "input series, whether or not it could be forecast",
        (
            ID,
            ColumnSpec(
                "status",
                "text",
                "`fallback`: another model was used. `stale`: it ended well before the rest. "
                "`new`: it has no history",
                values=("ok", "fallback", "stale", "failed", "new"),
            ),
            _make_nullable_column("reason", "Why the status is not `ok`", "text"),
            _make_nullable_column("first_ds", "First date with a value", "date"),
            _make_nullable_column("last_ds", "Last date with a value", "date"),
            ColumnSpec("length", "integer", "Periods from first to last, filled ones included"),
            ColumnSpec("filled", "integer", "Gaps filled for fitting"),
            _make_nullable_column("model", "The model that made its forecast", "text"),
            _make_nullable_column("size", "Mean absolute value"),
            _make_nullable_column(
                "validation_mase", "That model's mean validation MASE on this series"
            ),
        ),
        has_keys=True,
    ),
    TableSpec(
        "observations",
        "series and date",
        (
            ID,
            DS,
            ColumnSpec("y", "number", "The value"),
            ColumnSpec(
                "is_filled", "flag", "Whether the value fills a gap; these are never scored"
            ),
        ),
    ),
    TableSpec(
        "contributions",
        "series, future date and driver; a date's values sum to its `forecast`",
        (
            ID,
            DS,
            ColumnSpec("driver", "text", "`level`, `season`, `holidays`, `events`, or a regressor"),
            ColumnSpec("value", "number", "The driver's additive effect"),
        ),
    ),
    TableSpec(
        "events",
        "date of a holiday, an event or a promotion flag",
        (
            _make_nullable_column(
                "unique_id", "The series (of the first 2,000); null for all", "text"
            ),
            DS,
            ColumnSpec("kind", "text", "`holiday`, `event` or `regressor`"),
            ColumnSpec("name", "text", "The name of the holiday, event or regressor"),
        ),
    ),
    TableSpec(
        "anomalies",
        "series and past date that was excluded, or found anomalous at the final cutoff",
        (
            ID,
            DS,
            ColumnSpec("y", "number", "The actual value"),
            _make_nullable_column("expected", "The value without the anomaly"),
            ColumnSpec(
                "kind",
                "text",
                "A `temporary_shift` ended, as a lockdown does. A `level_shift` is listed at its "
                "first date",
                values=("outlier", "temporary_shift", "level_shift", "excluded"),
            ),
            ColumnSpec(
                "action",
                "text",
                "`imputed`: replaced for fitting. `history_adjusted`: earlier values were moved to "
                "the new level",
                values=("imputed", "history_adjusted", "kept"),
            ),
        ),
    ),
    TableSpec(
        "issues",
        "thing that failed or was repaired",
        (
            _make_nullable_column(
                "unique_id", "The series; null if it concerns the whole run", "text"
            ),
            _make_nullable_column("model", "The model, if it concerns one", "text"),
            _make_nullable_column("cutoff", "The cutoff, if it concerns one", "date"),
            ColumnSpec(
                "kind", "text", "A short code to group by, such as `too_short` or `timeout`"
            ),
            ColumnSpec("message", "text", "What happened"),
        ),
    ),
    TableSpec(
        "fits",
        "series, model and cutoff",
        (
            ID,
            MODEL,
            CUTOFF,
            ColumnSpec("form", "text", "What was fitted, such as `ETS(M,A,M)`, and on which scale"),
            _make_nullable_column("aic", "Akaike's information criterion"),
            _make_nullable_column("aicc", "AIC corrected for small samples"),
            _make_nullable_column("bic", "Bayesian information criterion"),
            _make_nullable_column("r_squared", "Share of variance that a regression explains"),
            _make_nullable_column("p_value", "F test of a regression against its mean"),
        ),
    ),
    TableSpec(
        "coefficients",
        "fit and term",
        (
            ID,
            MODEL,
            CUTOFF,
            ColumnSpec("term", "text", "The coefficient's name, such as `alpha` or `slope`"),
            ColumnSpec("value", "number", "Its estimate"),
        ),
    ),
    TableSpec(
        "tuning",
        "fit and setting tried on the last stretch of its training data",
        (
            ID,
            MODEL,
            CUTOFF,
            ColumnSpec("setting", "text", "The setting, such as `cp=0.001`"),
            _make_nullable_column("rmse", "RMSE on that stretch"),
            _make_nullable_column("mape", "MAPE on that stretch"),
            ColumnSpec("is_chosen", "flag", "Whether the model was refitted with this setting"),
        ),
    ),
    TableSpec(
        "residuals",
        "series, model, cutoff and training date; for plotted series, or all with `--residuals`",
        (
            ID,
            MODEL,
            CUTOFF,
            DS,
            ColumnSpec("y", "number", "Actual value"),
            ColumnSpec("fitted", "number", "One-step fitted value"),
            ColumnSpec("residual", "number", "Actual minus fitted"),
        ),
    ),
    TableSpec(
        "diagnostics",
        "series and model, at the final cutoff and the test cutoff",
        (
            ID,
            MODEL,
            CUTOFF,
            ColumnSpec("points", "integer", "Residuals tested"),
            _make_nullable_column("mean", "Mean residual"),
            _make_nullable_column("mean_p", "t test; small if the mean is not zero"),
            ColumnSpec(
                "ljung_box_lags", "integer", "Two seasons, or 10; at most 48 and points / 5"
            ),
            _make_nullable_column("ljung_box", "Ljung-Box statistic"),
            _make_nullable_column("ljung_box_p", "Small if residuals are autocorrelated"),
            _make_nullable_column(
                "variance_p", "Breusch-Pagan test on time; small if variance drifts"
            ),
            _make_nullable_column(
                "normality_p", "Jarque-Bera test; small if residuals are not normal"
            ),
        ),
    ),
    TableSpec(
        "decomposition",
        "series, method and date",
        (
            ID,
            ColumnSpec("method", "text", "How it was decomposed", values=("stl", "x11", "seats")),
            DS,
            ColumnSpec("trend", "number", "Trend-cycle"),
            ColumnSpec("seasonal", "number", "Seasonal component"),
            ColumnSpec("irregular", "number", "What is left"),
            ColumnSpec("is_multiplicative", "flag", "Whether the components multiply, or add"),
        ),
    ),
    TableSpec(
        "weights",
        "ensemble, cutoff and member",
        (
            ColumnSpec("model", "text", "The ensemble: `auto` or `baker`"),
            CUTOFF,
            ColumnSpec("group", "text", "The kind of series that these weights are for"),
            ColumnSpec("member", "text", "A model in the ensemble"),
            ColumnSpec("weight", "number", "Its weight; a group's weights sum to 1"),
            ColumnSpec(
                "windows", "integer", "Backtests, up to this cutoff, that they were learned on"
            ),
        ),
    ),
    TableSpec(
        "trends",
        "series, at the validation cutoff; tourism study only",
        (
            ID,
            ColumnSpec("slope", "number", "Change per year of the least-squares line"),
            _make_nullable_column("r_squared", "Share of variance that the line explains"),
            _make_nullable_column("p_value", "Test of a zero slope"),
            _make_nullable_column("aicc", "AIC corrected for small samples"),
        ),
    ),
    TableSpec(
        "monthly_errors",
        "model and test month; beer study only",
        (
            MODEL,
            DS,
            ACTUAL,
            FORECAST,
            _make_nullable_column("error", "Actual minus forecast"),
            _make_nullable_column("percentage_error", "The error as a percentage of the actual"),
        ),
    ),
    TableSpec(
        "changes",
        "thing that differs from the previous run in the same directory",
        (
            ColumnSpec("previous_run_id", "text", "The run compared with"),
            ID,
            ColumnSpec(
                "kind",
                "text",
                "What changed",
                values=("new_series", "vanished_series", "restated_history", "revised_forecast"),
            ),
            _make_nullable_column("ds", "The date whose value changed", "date"),
            _make_nullable_column("previous", "The value in the previous run"),
            _make_nullable_column("current", "The value in this run"),
        ),
    ),
    TableSpec(
        "track_record",
        "forecast stored by an earlier run whose actual has since arrived",
        (
            ColumnSpec("forecast_run_id", "text", "The run that stored it"),
            *(ID, MODEL, DS, STEP),
            ColumnSpec("y", "number", "Actual value"),
            FORECAST,
            ColumnSpec("error", "number", "Actual minus forecast"),
            ColumnSpec("in_80", "flag", "Whether the actual fell inside the 80% interval"),
            ColumnSpec("in_95", "flag", "Whether the actual fell inside the 95% interval"),
        ),
    ),
)
TABLES = {table.name: table for table in (*_TABLES, *TOTAL_TABLES)}
