// The search over every series of the run.

const SEARCH_PAGE_SIZE = 100;
// Index column: the option's label, the header of the figure beside each result, and its format.
const SEARCH_ORDERS = {
  size: ["Largest first", "Mean absolute value", formatNumber],
  validation_mase: ["Highest error first", "Mean validation MASE", formatNumber],
  revision: ["Most revised first", "Forecast revision", (v) => formatPercent(v, { signed: true })],
  unique_id: ["By name", "", () => ""],
};
// Letters that Unicode normalization does not decompose.
const LETTER_FOLDS = { ß: "ss", ø: "o", æ: "ae", œ: "oe", ł: "l", đ: "d", ı: "i", ς: "σ" };
const search = { texts: null, sortedSeries: new Map(), results: [] };

function normalizeText(text) {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[ßøæœłđıς]/g, (letter) => LETTER_FOLDS[letter]);
}
const splitWords = (text) => text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

// Returns, per series, its label with the unescaped key values, a newline, and its id.
function getSearchTexts() {
  search.texts ??= allSeries.map((series) => {
    const keys = keyColumns.map(
      (column, i) => `${run.keyNames[i]}: ${seriesIndex[column][series]}`,
    );
    return normalizeText(`${keys.join(", ")}\n${seriesIndex.unique_id[series]}`);
  });
  return search.texts;
}

function getSortedSeries(column) {
  if (!search.sortedSeries.has(column)) {
    const values = seriesIndex[column];
    const getMagnitude = (series) => (values[series] == null ? -1 : Math.abs(values[series]));
    const compareSeries =
      column === "unique_id"
        ? (a, b) => compareText(values[a], values[b])
        : (a, b) => getMagnitude(b) - getMagnitude(a);
    search.sortedSeries.set(column, allSeries.toSorted(compareSeries));
  }
  return search.sortedSeries.get(column);
}

// Returns the `candidates` that contain every term of `query`, the most relevant first: an exact
// id, then an exact key value, then the most whole words and pairs of adjacent words.
function findSeries(query, candidates) {
  const normalizedQuery = normalizeText(query).trim();
  if (!normalizedQuery) return candidates;
  const terms = normalizedQuery.split(/[\s,]+/);
  const words = splitWords(normalizedQuery);
  const phrases = [...words, ...words.slice(1).map((word, i) => `${words[i]} ${word}`)];
  const texts = getSearchTexts();
  const computeRelevance = (series) => {
    const text = texts[series];
    const spacedWords = ` ${splitWords(text).join(" ")} `;
    const isValue = [",", "\n"].some((end) => text.includes(`: ${normalizedQuery}${end}`));
    return (
      4000 * (seriesIndex.unique_id[series] === query.trim()) +
      2000 * text.endsWith(`\n${normalizedQuery}`) +
      1000 * isValue +
      phrases.filter((phrase) => spacedWords.includes(` ${phrase} `)).length
    );
  };
  return candidates
    .filter((series) => terms.every((term) => texts[series].includes(term)))
    .map((series) => [series, computeRelevance(series)])
    .sort((a, b) => b[1] - a[1])
    .map(([series]) => series);
}

function updateSearchResults() {
  const order = getElement("search-order").value;
  const flagName = getElement("search-filter").value;
  const flagged = flagName && new Set(run.flags[flagName]);
  const candidates = getSortedSeries(order).filter((series) => !flagged || flagged.has(series));
  search.results = findSeries(getElement("search").value, candidates);
  const count = search.results.length;
  getElement("search-status").textContent = count ? `${formatNumber(count)} series` : "No match";
  getElement("search-measure").textContent = count ? SEARCH_ORDERS[order][1] : "";
  getElement("search-results").replaceChildren();
  appendSearchResults();
}

function appendSearchResults() {
  const list = getElement("search-results");
  const order = getElement("search-order").value;
  const [, , formatMeasure] = SEARCH_ORDERS[order];
  const start = list.children.length;
  for (const series of search.results.slice(start, start + SEARCH_PAGE_SIZE)) {
    const status = seriesIndex.status[series];
    const measure = status === "ok" ? formatMeasure(seriesIndex[order][series]) : status;
    const link = createHtml("a", { href: getSeriesUrl(series), "data-series": series }, [
      createHtml("span", {}, [formatSeriesLabel(series)]),
      createHtml("span", { class: "note" }, [measure]),
    ]);
    list.append(createHtml("li", {}, [link]));
  }
  getElement("search-more").hidden = list.children.length === search.results.length;
  enableArrowNavigation(list);
  markOpenSeries();
}

function markOpenSeries() {
  for (const link of getElement("search-results").querySelectorAll("a")) {
    link.ariaCurrent = +link.dataset.series === seriesView.series ? "true" : null;
  }
}

function initializeSearch() {
  const orders = Object.keys(SEARCH_ORDERS).filter((column) =>
    seriesIndex[column]?.some((value) => value != null),
  );
  setOptions(getElement("search-order"), orders, orders[0], (column) => SEARCH_ORDERS[column][0]);
  getElement("search").addEventListener("input", updateSearchResults);
  getElement("search-order").addEventListener("change", updateSearchResults);
  getElement("search-filter").addEventListener("change", updateSearchResults);
  getElement("search-more").addEventListener("click", appendSearchResults);
  getElement("search").addEventListener("keydown", (event) => {
    const firstLink = getElement("search-results").querySelector("a");
    if (!firstLink || event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") firstLink.click();
    else firstLink.focus();
  });
  updateSearchResults();
}
