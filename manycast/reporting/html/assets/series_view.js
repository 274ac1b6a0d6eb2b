// The view of one series, and the summary's previews of the largest series.

const seriesView = { series: null, model: null };

// Returns the `content` argument of drawForecastChart.
function getSeriesContent(series, model) {
  const details = seriesDetails.get(series) ?? {};
  const ownEvents = (details.events ?? []).flatMap((event) =>
    event.ds.map((ds) => ({ ...event, ds })),
  );
  return {
    history: details.history,
    forecast: getForecast(series, model),
    backtests: details.backtests?.filter((backtest) => backtest.model === model),
    earlierForecasts: details.earlier_forecasts,
    events: [...run.events, ...ownEvents],
    anomalies: details.anomalies,
  };
}

function describeSeries(series, model) {
  const details = seriesDetails.get(series);
  const selectedModel = seriesIndex.model[series];
  const length = getSeriesValue("length", series);
  const embeddedLength = details?.history?.ds.length ?? 0;
  const meanMase = getSeriesValue("validation_mase", series);
  const pair = details?.pairs?.find((pair) => pair.model === model);
  const lastWindowScores = [
    pair?.validation_mape != null && `MAPE ${formatNumber(pair.validation_mape)}%`,
    pair?.validation_mase != null && `MASE ${formatNumber(pair.validation_mase)}`,
  ].filter(Boolean);
  const forecastSum = getSeriesValue("forecast_sum", series);
  const parts = [
    keyColumns.length > 1 && `Id ${truncateText(seriesIndex.unique_id[series])}`,
    length != null && (length ? `${formatNumber(length)} periods` : "no history"),
    embeddedLength && embeddedLength < length && `the last ${formatNumber(embeddedLength)} shown`,
    !selectedModel && "no forecast",
    selectedModel &&
      `selected model ${selectedModel}` +
        (meanMase == null ? "" : `, mean validation MASE ${formatNumber(meanMase)}`),
    lastWindowScores.length && `${model} on the last window: ${lastWindowScores.join(", ")}`,
    !getForecast(series) && forecastSum != null && `forecast sum ${formatNumber(forecastSum)}`,
    !details && length !== 0 && "history not embedded: name the series in --plot to include it",
  ];
  return parts.filter(Boolean).join(" · ");
}

function showSeries(series, requestedModel) {
  const details = seriesDetails.get(series) ?? {};
  const selectedModel = seriesIndex.model[series];
  const lines = [...(details.forecasts ?? []), ...(details.backtests ?? [])];
  const models = [...new Set([selectedModel, ...lines.map((line) => line.model)])].filter(Boolean);
  const model = models.includes(requestedModel) ? requestedModel : models[0];
  Object.assign(seriesView, { series, model });
  const [label, content] = [formatSeriesLabel(series), getSeriesContent(series, model)];
  setOptions(getElement("series-model"), models.sort(compareText), model);
  setSeriesHeader(label, describeSeries(series, model), getSeriesValue("reason", series));
  getElement("series-controls").hidden = !lines.length;
  getElement("series-download").hidden = model !== selectedModel || !content.forecast;

  const isRecent = getElement("series-range").value === "recent";
  const height = isNarrowScreen() ? 250 : 330;
  drawForecastChart(getElement("series-chart"), height, label, content, { isRecent });
  // Contributions and period totals describe the selected model only.
  const explanations = model === selectedModel ? details : {};
  drawContributions(getElement("series-contributions"), explanations.contributions);
  const periodTotals = createPeriodTotalTable(explanations.period_totals);
  getElement("series-period-totals").replaceChildren(...periodTotals);
  getElement("series-tables").replaceChildren(...createValueTables(content, { isOpen: true }));
  markOpenSeries();
}

function showUnknownSeries(id) {
  Object.assign(seriesView, { series: null, model: null });
  setSeriesHeader(
    "Series not found",
    "",
    `This run has no series with the id ${truncateText(id)}.`,
  );
  getElement("series-controls").hidden = getElement("series-download").hidden = true;
  for (const part of ["chart", "contributions", "period-totals", "tables"]) {
    getElement(`series-${part}`).replaceChildren();
  }
  markOpenSeries();
}

function setSeriesHeader(name, description, reason) {
  getElement("series-name").textContent = name;
  getElement("series-description").textContent = description;
  getElement("series-reason").textContent = reason;
  getElement("series-reason").hidden = !reason;
}

function redrawSeries() {
  if (seriesView.series !== null) showSeries(seriesView.series, seriesView.model);
}

function drawLargestSeries() {
  const container = getElement("largest-series");
  if (!container) return;
  const getSize = (series) => getSeriesValue("size", series);
  const largest = [...seriesDetails.keys()]
    .filter((series) => getForecast(series))
    .sort((a, b) => getSize(b) - getSize(a))
    .slice(0, 4);
  const cards = largest.map((series, i) => {
    const rank = seriesCount > 1 ? ["Largest", "2nd largest", "3rd largest", "4th largest"][i] : "";
    const header = createHtml("div", { class: "toolbar" }, [
      createHtml("strong", {}, [formatSeriesLabel(series)]),
      createHtml("span", { class: "note" }, [rank]),
    ]);
    const attributes = { href: getSeriesUrl(series), class: "card" };
    return createHtml("a", attributes, [header, createHtml("div")]);
  });
  container.replaceChildren(...cards);
  cards.forEach((card, i) => {
    if (!card.clientWidth) return; // hidden on a narrow screen
    const { history, forecast } = getSeriesContent(largest[i]);
    const height = cards.length > 1 || isNarrowScreen() ? 190 : 320;
    const options = { isRecent: true, isPreview: true };
    const label = formatSeriesLabel(largest[i]);
    drawForecastChart(card.lastChild, height, label, { history, forecast }, options);
  });
}

function initializeSeriesView() {
  getElement("series-range").addEventListener("change", redrawSeries);
  getElement("series-model").addEventListener("change", (event) => {
    showSeries(seriesView.series, event.target.value);
    history.replaceState(null, "", getSeriesUrl(seriesView.series, seriesView.model));
  });
  getElement("series-download").addEventListener("click", (event) =>
    downloadForecasts(event.target, [seriesView.series]),
  );
}
