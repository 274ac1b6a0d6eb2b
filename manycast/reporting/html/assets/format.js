// Formatting of numbers, dates and series labels.

const SECONDS_PER_DAY = 86400;
const MAX_KEY_LENGTH = 60;
const numberFormats = {
  integer: new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }),
  rounded: new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 }),
  precise: new Intl.NumberFormat("en-US", { maximumSignificantDigits: 12 }),
  compact: new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 8 }),
};
const compareText = new Intl.Collator("en", { numeric: true }).compare;

function formatNumber(value, format) {
  if (value == null) return "–";
  const magnitude = Math.abs(value);
  format ??= magnitude >= 1000 ? numberFormats.integer : numberFormats.rounded;
  const isExponential = value !== 0 && (magnitude >= 1e15 || magnitude < 1e-4);
  // Adding 0 turns -0 into 0.
  return (isExponential ? value.toExponential(2) : format.format(value + 0)).replace("-", "−");
}

function formatPercent(value, { signed = false } = {}) {
  if (!Number.isFinite(value)) return "–";
  const rounded = Math.round(10 * value) / 10;
  const text = rounded.toLocaleString("en-US", {
    minimumFractionDigits: 1,
    signDisplay: signed ? "exceptZero" : "negative",
  });
  return `${text.replace("-", "−")}%`;
}

// `seconds` is wall-clock time, so it is always read as UTC.
function getDateParts(seconds) {
  const date = new Date(seconds * 1000);
  const [, day, month, , time] = date.toUTCString().split(" ");
  const [year, monthIndex] = [date.getUTCFullYear(), date.getUTCMonth()];
  return { day: +day, month, year, monthIndex, time: time.slice(0, 5) };
}

function formatPeriod(seconds) {
  const { day, month, year, monthIndex, time } = getDateParts(seconds);
  if (run.hasTime) return `${day} ${month} ${year} ${time}`;
  if (run.periodsPerYear <= 1) return `${year}`;
  if (run.periodsPerYear === 4) return `${year} Q${Math.floor(monthIndex / 3) + 1}`;
  return run.periodsPerYear <= 12 ? `${month} ${year}` : `${day} ${month} ${year}`;
}

const formatDateRange = (start, end) => [...new Set([start, end].map(formatPeriod))].join(" to ");
const formatCode = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

// Elides the middle, since ids tend to differ at either end.
function truncateText(text, maxLength = MAX_KEY_LENGTH) {
  const characters = text.length > maxLength ? [...text] : [];
  if (characters.length <= maxLength) return text;
  const half = Math.floor((maxLength - 1) / 2);
  return [...characters.slice(0, half), "…", ...characters.slice(-half)].join("");
}

const formatKeyValue = (value) => truncateText(value || "(blank)");
const formatKey = (column, value) => truncateText(`${getKeyName(column)}: ${value || "(blank)"}`);

// Returns, for example, "product: 7, store: 3", or the id if the run has no key columns.
function formatSeriesLabel(series) {
  const keys = keyColumns.map((column) => formatKey(column, seriesIndex[column][series]));
  return keys.join(", ") || truncateText(seriesIndex.unique_id[series]);
}
