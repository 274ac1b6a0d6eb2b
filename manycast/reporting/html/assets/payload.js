// The run's data, decoded from the script elements. html/payload/__init__.py lists the parts.
// A series is identified by its row index in `seriesIndex`. Times are wall-clock epoch seconds.

async function decodePayload(name) {
  const binary = atob(document.getElementById(`payload-${name}`).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// Replaces every `ds_deltas` under `node` with `ds`, its cumulative sum.
function decodeTimes(node) {
  const accumulate = (deltas) => {
    if (typeof deltas?.[0] !== "number") return deltas?.map(accumulate);
    let time = 0;
    return deltas.map((delta) => (time += delta));
  };
  if (node?.ds_deltas) {
    node.ds = accumulate(node.ds_deltas);
    delete node.ds_deltas;
  } else if (node && typeof node === "object") {
    Object.values(node).forEach(decodeTimes);
  }
}

const [run, seriesIndex, allForecasts, detailRows, groupings] = await Promise.all(
  ["run", "index", "forecasts", "details", "groups"].map(decodePayload),
);
[allForecasts, detailRows, groupings].forEach(decodeTimes);
const seriesCount = seriesIndex.unique_id.length;
const allSeries = Array.from(seriesIndex.unique_id.keys());
const seriesDetails = new Map(detailRows.map((details) => [details.index, details]));
const keyColumns = run.keyNames.map((_, i) => `key:${i}`);
const intervalLevels = Object.keys(run.levels).sort((a, b) => a - b);

// Returns null for a column that the index of a very large run omits.
const getSeriesValue = (column, series) => seriesIndex[column]?.[series] ?? null;
const getKeyName = (column) => run.keyNames[keyColumns.indexOf(column)];

// Returns {ds, forecast, ...bounds} of `model`, or undefined if it is not embedded.
function getForecast(series, model = seriesIndex.model[series]) {
  const forecast = seriesDetails.get(series)?.forecasts?.find((entry) => entry.model === model);
  if (forecast || model !== seriesIndex.model[series] || !allForecasts?.ds[series]) return forecast;
  return Object.fromEntries(
    Object.entries(allForecasts).map(([column, lists]) => [column, lists[series]]),
  );
}
