// The fan chart of a series or a group: history, forecast, intervals and annotations.

const EMPTY_HISTORY = { ds: [], y: [], imputed: [] };

const getLevels = (forecast) => intervalLevels.filter((level) => forecast?.[`lo_${level}`]);
const sliceColumns = (columns, start) =>
  Object.fromEntries(Object.entries(columns).map(([name, list]) => [name, list.slice(start)]));

// `content` has any of these:
//   history: {ds, y, imputed}. `y` is null where there is no actual; `imputed` is the value with
//     imputation, and null where nothing is imputed.
//   forecast: {ds, forecast, median, lo_80, ...}
//   backtests, earlierForecasts: [{ds, forecast}]
//   events: [{ds, kind, name}]; anomalies: [{ds, y, expected, kind, action}]
//   seriesCount: the size of a group
function drawForecastChart(container, height, label, content, { isRecent, isPreview } = {}) {
  const { forecast } = content;
  let history = content.history ?? EMPTY_HISTORY;
  if (!history.ds.length && !forecast) return container.replaceChildren();
  if (isRecent) {
    const horizon = forecast?.ds.length ?? 0;
    const firstBacktest = content.backtests?.[0]?.ds[0] ?? Infinity;
    const backtestLength = history.ds.filter((time) => time >= firstBacktest).length;
    history = sliceColumns(history, -Math.max(24, 4 * horizon, backtestLength + 2 * horizon));
  }
  const [start, end] = getExtent([...history.ds, ...(forecast?.ds ?? [])]);
  const isVisible = (time) => time >= start && time <= end;
  const clipLines = (lines) =>
    (lines ?? [])
      .map((line) => ({
        ...line,
        forecast: line.forecast.map((value, i) => (isVisible(line.ds[i]) ? value : null)),
      }))
      .filter((line) => line.ds.some(isVisible));
  const visible = {
    ...content,
    history,
    backtests: clipLines(content.backtests),
    earlierForecasts: clipLines(content.earlierForecasts),
    events: (content.events ?? []).filter((event) => isVisible(event.ds)),
    anomalies: (content.anomalies ?? []).filter((anomaly) => isVisible(anomaly.ds)),
  };
  const { backtests, earlierForecasts, events, anomalies } = visible;
  const levels = getLevels(forecast);
  const yAxis = createLinearAxis([
    ...history.y,
    ...history.imputed,
    ...levels.flatMap((level) => [...forecast[`lo_${level}`], ...forecast[`hi_${level}`]]),
    ...[forecast, ...backtests, ...earlierForecasts].flatMap((line) => line?.forecast ?? []),
    ...anomalies.map((anomaly) => anomaly.y),
  ]);
  const eventKinds = Object.keys(run.eventColors).filter((kind) =>
    events.some((event) => event.kind === kind),
  );
  yAxis.low -= (((yAxis.high - yAxis.low) * 8) / height) * eventKinds.length; // room for the rugs
  const chartElement = createHtml("div", { class: "chart" });
  container.replaceChildren(chartElement);
  const chart = new Chart(chartElement, height, createDateAxis([start, end]), yAxis, {
    label: `History and forecast of ${label}`,
  });

  if (forecast) drawFan(chart, history, forecast);
  const hasImputed = drawHistory(chart, history);
  for (const line of earlierForecasts) {
    chart.drawLine(line.ds, line.forecast, "var(--purple)", 1.5, { class: "earlier-forecast" });
  }
  for (const line of backtests) {
    chart.drawLine(line.ds, line.forecast, "var(--orange)", 1.5, { class: "backtest" });
  }
  eventKinds.forEach((kind, row) => {
    const ticks = events
      .filter((event) => event.kind === kind)
      .map((event) => `M${chart.toX(event.ds).toFixed(1)},${chart.bottom - 1 - 8 * row}v-7`);
    const style = { stroke: run.eventColors[kind], "stroke-width": 2 };
    chart.addElement("path", { d: ticks.join(""), class: `event-${kind}`, ...style });
  });
  for (const { ds, y, expected } of anomalies) {
    const style = { class: "anomaly", fill: "none", stroke: "var(--magenta)", "stroke-width": 1.5 };
    if (y != null || expected != null) chart.drawCircle(ds, y ?? expected, 4.5, style);
  }
  if (isPreview) return;

  chart.addTooltip(listTooltipItems(visible), (item) => [formatPeriod(item.x), ...item.lines]);
  const imputedLabel = content.seriesCount ? "With imputed values" : "Imputed";
  container.append(
    createLegend([
      history.ds.length && ["Actual", "var(--text)"],
      hasImputed && [imputedLabel, "var(--dark-gray)", "dotted"],
      backtests.length && ["Backtests", "var(--orange)"],
      earlierForecasts.length && ["Earlier runs", "var(--purple)"],
      forecast && ["Forecast", "var(--blue)"],
      ...levels.map((level) => [`${level}% interval`, run.levels[level], "area"]),
      ...eventKinds.map((kind) => [formatCode(kind), run.eventColors[kind], "tick"]),
      anomalies.length && ["Anomaly", "var(--magenta)", "ring"],
    ]),
  );
}

function drawFan(chart, history, forecast) {
  // Connect the forecast to the last value of the history, if there is one.
  const origin = history.ds.length ? [history.imputed.at(-1) ?? history.y.at(-1)] : [];
  const times = [...history.ds.slice(-1), ...forecast.ds];
  const getValues = (column) => [...origin, ...forecast[column]];
  for (const level of getLevels(forecast).toReversed()) {
    const [lower, upper] = [getValues(`lo_${level}`), getValues(`hi_${level}`)];
    chart.drawInterval(times, lower, upper, run.levels[level]);
  }
  chart.drawLine(times, getValues("forecast"), "var(--blue)", 2, { class: "forecast" });
}

// Returns whether any value is imputed.
function drawHistory(chart, { ds, y, imputed }) {
  const width = ds.length < 400 ? 1.5 : 0.7;
  // The dotted line extends to the actuals on either side of a gap.
  const dotted = imputed.map(
    (value, i) => value ?? ((imputed[i - 1] ?? imputed[i + 1]) != null ? y[i] : null),
  );
  const style = { class: "imputed", "stroke-dasharray": "1 3.5" };
  chart.drawLine(ds, dotted, "var(--dark-gray)", Math.max(1, width), style);
  chart.drawLine(ds, y, "var(--text)", width, { class: "history" });
  return imputed.some((value) => value != null);
}

function listTooltipItems(content) {
  const { history, forecast, seriesCount } = content;
  const linesByTime = new Map();
  const addLine = (time, line) => linesByTime.set(time, [...(linesByTime.get(time) ?? []), line]);
  const addValues = (times, values, getLabel) =>
    values?.forEach((value, i) => {
      if (value != null) addLine(times[i], `${getLabel(i)} ${formatNumber(value)}`);
    });
  addValues(history.ds, history.y, () => "Actual");
  addValues(history.ds, history.imputed, () => (seriesCount ? "With imputed values" : "Imputed"));
  for (const line of content.backtests) {
    addValues(line.ds, line.forecast, (i) => `Backtest (${line.split}, ${i + 1} ahead)`);
  }
  addValues(forecast?.ds, forecast?.forecast, () => "Forecast");
  addValues(forecast?.ds, forecast?.median, () => "Median");
  for (const level of getLevels(forecast)) {
    forecast.ds.forEach((time, i) => {
      const bounds = ["lo", "hi"].map((side) => formatNumber(forecast[`${side}_${level}`][i]));
      addLine(time, `${level}%: ${bounds.join(" to ")}`);
    });
  }
  for (const line of content.earlierForecasts) {
    addValues(line.ds, line.forecast, () => `Run ${line.run_id}:`);
  }
  for (const part of [history, forecast]) {
    part?.series_count?.forEach((count, i) => {
      if (count < seriesCount) addLine(part.ds[i], `Sum of ${formatNumber(count)} series`);
    });
  }
  for (const { ds, kind, name } of content.events) {
    addLine(ds, `${formatCode(kind)}: ${truncateText(name ?? "")}`);
  }
  for (const { ds, y, expected, kind, action } of content.anomalies) {
    const values = `${formatNumber(y)}, expected ${formatNumber(expected)}`;
    addLine(
      ds,
      `${formatCode(kind)}: ${values}${action ? ` (${action.replaceAll("_", " ")})` : ""}`,
    );
  }
  return [...linesByTime].map(([x, lines]) => ({ x, lines }));
}
