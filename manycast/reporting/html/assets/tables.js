// Table construction and sorting.

const TABLE_PAGE_SIZE = 600;
// By table body: a function that sorts all its rows, including those that are not shown.
const pagedTableSorters = new WeakMap();

// A cell is a string, a number, null, an element, or {text, sortKey}. The first `textColumnCount`
// columns are text and the rest are numeric. Rows beyond TABLE_PAGE_SIZE are added on request.
// A row is an array of cells, or a function that returns one when the row is first shown.
function createTable(label, headers, rows, textColumnCount = 1) {
  const getAttributes = (i) => (i < textColumnCount ? {} : { class: "numeric" });
  const createHeader = (text, i) =>
    createHtml("th", { scope: "col", ...getAttributes(i) }, [
      createHtml("button", { type: "button" }, [text]),
    ]);
  const createCell = (value, i) => {
    if (value?.sortKey) return createHtml("td", { "data-sort-key": value.sortKey }, [value.text]);
    const content = value == null || typeof value === "number" ? formatNumber(value) : value;
    return createHtml("td", getAttributes(i), [content]);
  };
  const body = createHtml("tbody");
  const head = createHtml("thead", {}, [createHtml("tr", {}, headers.map(createHeader))]);
  const attributes = { class: "scroll tall", tabindex: 0, role: "region", "aria-label": label };
  const region = createHtml("div", attributes, [createHtml("table", {}, [head, body])]);
  const moreButton = createHtml("button", { type: "button", class: "action" });
  const createRow = (row) =>
    row instanceof Element
      ? row
      : createHtml("tr", {}, (typeof row === "function" ? row() : row).map(createCell));
  const showRows = (count) => {
    rows = [...rows.slice(0, count).map(createRow), ...rows.slice(count)];
    body.replaceChildren(...rows.slice(0, count));
    const remainingCount = rows.length - body.rows.length;
    moreButton.textContent = `Show more (${formatNumber(remainingCount)} rows remain)`;
    moreButton.hidden = !remainingCount;
    enableArrowNavigation(body);
  };
  pagedTableSorters.set(body, (compareRows) => {
    rows = rows.map(createRow).sort(compareRows);
    showRows(body.rows.length);
  });
  moreButton.onclick = () => showRows(body.rows.length + TABLE_PAGE_SIZE);
  showRows(TABLE_PAGE_SIZE);
  return createHtml("div", {}, [region, moreButton]);
}

const createDateCell = (seconds, text = formatPeriod(seconds)) => ({
  text,
  sortKey: new Date(seconds * 1000).toISOString(),
});

function sortTable(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const cell of header.parentNode.cells) cell.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const getText = (row) => {
    const cell = row.cells[header.cellIndex];
    return cell.dataset.sortKey ?? cell.textContent;
  };
  // "< 0.001" sorts as 0. A missing value parses as NaN, and sorts last in both directions.
  const getNumber = (row) =>
    parseFloat(getText(row).replace(/^<.*/, "0").replaceAll(",", "").replace("−", "-"));
  const compareRows = header.classList.contains("numeric")
    ? (a, b) => {
        const [left, right] = [getNumber(a), getNumber(b)];
        return isNaN(left) - isNaN(right) || sign * (left - right) || 0;
      }
    : (a, b) => sign * compareText(getText(a), getText(b));
  if (pagedTableSorters.has(body)) return pagedTableSorters.get(body)(compareRows);
  body.append(...[...body.rows].sort(compareRows));
  enableArrowNavigation(body);
}

// Activates the tables that the template rendered.
function initializeTables() {
  for (const link of document.querySelectorAll("td a[data-series]")) {
    link.href = getSeriesUrl(+link.dataset.series);
  }
  document.querySelectorAll("tbody").forEach(enableArrowNavigation);
  addEventListener("click", (event) => {
    const header = event.target.closest("th");
    if (header) sortTable(header);
  });
}
