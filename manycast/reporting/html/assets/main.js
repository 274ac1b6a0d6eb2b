// Routing and start-up. The URL fragment names the open series, group or filter, so that links
// can be shared and the browser's Back button works.

const defaultSeries = detailRows[0]?.index ?? 0;

function focusView(scrollTargetId, focusTargetId) {
  getElement(scrollTargetId).scrollIntoView();
  getElement(focusTargetId).focus({ preventScroll: true });
}

function applyRoute() {
  const fragment = location.hash.slice(1);
  const parameters = new URLSearchParams(fragment.includes("=") ? fragment : "");
  if (parameters.has("series")) {
    const series = seriesIndex.unique_id.indexOf(parameters.get("series"));
    if (series < 0) showUnknownSeries(parameters.get("series"));
    else showSeries(series, parameters.get("model"));
    focusView(isNarrowScreen() ? "series-view" : "series", "series-name");
  } else if (Object.hasOwn(run.flags, parameters.get("filter"))) {
    getElement("search").value = "";
    getElement("search-filter").value = parameters.get("filter");
    updateSearchResults();
    showSeries(search.results[0] ?? defaultSeries);
    focusView("series", seriesCount > 1 ? "search-filter" : "series-name");
  } else if (getElement("group-view") && (parameters.has("key") || fragment === "total")) {
    const values = parameters.getAll("value");
    const toColumn = (name) => keyColumns[run.keyNames.indexOf(name)];
    showGroup(parameters.getAll("key").map((name, i) => [toColumn(name), values[i] ?? ""]));
    focusView("group-view", "group-name");
  } else if (["", "summary", "series"].includes(fragment)) {
    if (fragment !== "series" && groupView.selection.length) showGroup([]);
    if (!fragment && seriesView.series !== defaultSeries) showSeries(defaultSeries);
  }
}

// Assigning the current fragment fires no hashchange event, so the route is applied directly.
function navigateTo(url) {
  if (location.hash === url) applyRoute();
  else location.hash = url;
}

addEventListener("hashchange", applyRoute);
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === location.hash) applyRoute();
});
addEventListener("scroll", hideTooltip, { passive: true });

let layoutWidth = innerWidth;
addEventListener("resize", () => {
  // A phone's address bar changes the height during scrolling, which requires no redraw.
  if (innerWidth === layoutWidth) return;
  layoutWidth = innerWidth;
  drawLargestSeries();
  drawGroup();
  redrawSeries();
  drawAccuracy();
});
getElement("download")?.addEventListener("click", (event) =>
  downloadForecasts(event.target, allSeries),
);

initializeTables();
initializeGroupView();
initializeSearch();
initializeSeriesView();
initializeAccuracy();
drawLargestSeries();
if (seriesCount) showSeries(defaultSeries);
applyRoute();
// The charts have changed the layout since the browser scrolled to a section's fragment.
if (location.hash) getElement(location.hash.slice(1))?.scrollIntoView();
document.body.ariaBusy = null;
