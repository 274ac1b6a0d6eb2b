// Download of the selected model's forecasts as a workbook.

function* generateForecastRows(seriesList, columns) {
  for (const series of seriesList) {
    const forecast = getForecast(series);
    const labels = ["unique_id", ...keyColumns].map((column) => seriesIndex[column][series]);
    for (const [i, time] of forecast?.ds.entries() ?? []) {
      const values = columns.map((column) => forecast[column][i]);
      yield [...labels, new Date(time * 1000), seriesIndex.model[series], ...values];
    }
  }
}

async function downloadForecasts(button, seriesList) {
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Preparing the workbook…" });
  try {
    // A single series may have its intervals embedded even if the whole run does not.
    const source = seriesList.length === 1 ? getForecast(seriesList[0]) : allForecasts;
    const columns = Object.keys(source).filter((column) => !["ds", "model"].includes(column));
    const headers = ["unique_id", ...run.keyNames, "ds", "model", ...columns];
    // A stale series has a forecast to show, which the `forecasts` table leaves out.
    const current = seriesList.filter((series) => source !== allForecasts || source.ds[series]);
    const rows = generateForecastRows(current, columns);
    const url = URL.createObjectURL(await createWorkbook("forecasts", headers, rows));
    createHtml("a", { href: url, download: `forecasts-${run.runId}.xlsx` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  } finally {
    Object.assign(button, { disabled: false, textContent: label });
    button.focus({ preventScroll: true });
  }
}
