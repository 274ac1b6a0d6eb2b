// The tables under a forecast chart. Each function returns an array of elements.

// Returns [column, header] pairs for the columns of `forecast` that have values.
function listForecastColumns(forecast) {
  const bounds = intervalLevels.flatMap((level) => [
    [`lo_${level}`, `${level}% low`],
    [`hi_${level}`, `${level}% high`],
  ]);
  return [["forecast", "Forecast"], ["median", "Median"], ...bounds].filter(([column]) =>
    forecast[column]?.some((value) => value != null),
  );
}

// `columns` is an array of [header, values]. Columns without any value are omitted.
function createTimeTable(title, times, columns, { isOpen = false, isReversed = false } = {}) {
  if (!times.length) return [];
  columns = columns.filter(([, values]) => values?.some((value) => value != null));
  const rows = times.map((time, i) => () => [
    createDateCell(time),
    ...columns.map(([, values]) => values[i]),
  ]);
  const headers = ["Period", ...columns.map(([header]) => header)];
  const table = createTable(title, headers, isReversed ? rows.toReversed() : rows);
  const summary = createHtml("summary", {}, [title]);
  return [createHtml("details", isOpen ? { open: "" } : {}, [summary, table])];
}

// Returns the values of `lines` at `times`. Where lines overlap, the last takes precedence.
function alignLines(lines, times, column = "forecast") {
  const values = new Map(
    lines.flatMap((line) => line.ds.map((time, i) => [time, line[column][i]])),
  );
  return times.map((time) => values.get(time) ?? null);
}

// `content` is as for drawForecastChart.
function createValueTables(content, { isOpen }) {
  const { forecast, seriesCount } = content;
  const history = content.history ?? EMPTY_HISTORY;
  const earlierForecasts = content.earlierForecasts ?? [];
  const getCounts = (part) =>
    part.series_count?.some((count) => count < seriesCount) ? part.series_count : null;
  const forecastColumns = forecast && [
    ...listForecastColumns(forecast).map(([column, header]) => [header, forecast[column]]),
    ["Previous forecast", alignLines(earlierForecasts.slice(-1), forecast.ds)],
    ["Series", getCounts(forecast)],
  ];
  const historyColumns = [
    ["Actual", history.y],
    [seriesCount ? "With imputed values" : "Imputed", history.imputed],
    ["Backtest", alignLines(content.backtests ?? [], history.ds)],
    ["Earlier run's forecast", alignLines(earlierForecasts, history.ds)],
    ["Series", getCounts(history)],
  ];
  return [
    ...createTimeTable("Forecast values", forecast?.ds ?? [], forecastColumns, { isOpen }),
    ...createTimeTable("History values", history.ds, historyColumns, { isReversed: true }),
  ];
}

function createPeriodTotalTable(periodTotals) {
  if (!periodTotals?.length) return [];
  const values = Object.fromEntries(
    Object.keys(periodTotals[0]).map((column) => [column, periodTotals.map((row) => row[column])]),
  );
  const [forecastColumn, ...quantileColumns] = listForecastColumns(values);
  const columns = [
    forecastColumn,
    ["actual", "Actual so far"],
    ["last_year", "Last year"],
    ...quantileColumns,
  ].filter(([column]) => values[column]?.some((value) => value != null));
  const rows = periodTotals.map((row) => [
    formatCode(row.span),
    createDateCell(row.start, formatDateRange(row.start, row.end)),
    ...columns.map(([column]) => row[column]),
  ]);
  const headers = ["Span", "Periods", ...columns.map(([, header]) => header)];
  return [
    createHtml("h3", {}, ["Totals over time"]),
    createNote("Each forecast includes the actuals so far."),
    createTable("Totals over time", headers, rows, 2),
  ];
}
