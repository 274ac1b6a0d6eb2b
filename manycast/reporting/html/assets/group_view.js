// The view of the grand total or of a group, with its breakdown by key down to series.
// A selection is an array of [key column, value] pairs; the empty selection is the grand total.

const groupView = { selection: [], members: allSeries };

function getGroupUrl(selection) {
  const parameters = selection.flatMap(([column, value]) => [
    ["key", getKeyName(column)],
    ["value", value],
  ]);
  return selection.length ? `#${new URLSearchParams(parameters)}` : "#total";
}

const formatSelection = (selection) =>
  selection.map(([column, value]) => formatKey(column, value)).join(", ") || "Total";
const hasOneValue = (members, column) =>
  members.every((series) => seriesIndex[column][series] === seriesIndex[column][members[0]]);

// Returns the embedded group whose series are exactly `members`. It may have other keys than the
// selection: a state and one of its regions select the same series as the region alone.
function findEmbeddedGroup(members) {
  const matches = groupings
    .filter(({ keys }) => keys.every((column) => hasOneValue(members, column)))
    .flatMap(({ keys, groups }) =>
      groups.filter(
        (group) =>
          group.series_count === members.length &&
          keys.every((column) => group[column] === seriesIndex[column][members[0]]),
      ),
    );
  return matches.find((group) => group.forecast?.lo_80) ?? matches[0];
}

// Sums the point forecasts of a group that is not embedded. Returns undefined if they are absent.
function sumForecasts(members) {
  if (!allForecasts) return undefined;
  const sums = new Map();
  for (const series of members) {
    allForecasts.ds[series]?.forEach((time, i) => {
      if (time < run.forecastRange[0] || time > run.forecastRange.at(-1)) return;
      sums.set(time, (sums.get(time) ?? 0) + allForecasts.forecast[series][i]);
    });
  }
  const ds = [...sums.keys()].sort((a, b) => a - b);
  return ds.length ? { ds, forecast: ds.map((time) => sums.get(time)) } : undefined;
}

function getForecastSum(members) {
  if (!seriesIndex.forecast_sum) return null;
  return members.reduce((sum, series) => sum + seriesIndex.forecast_sum[series], 0);
}

function showGroup(selection) {
  const members = allSeries.filter((series) =>
    selection.every(([column, value]) => seriesIndex[column]?.[series] === value),
  );
  Object.assign(groupView, { selection, members });
  getElement("group-name").textContent = members.length
    ? formatSelection(selection)
    : "Group not found";
  const parents = members.length ? selection.map((_, i) => selection.slice(0, i)) : [[]];
  getElement("group-breadcrumbs").replaceChildren(
    ...parents.map((parent) =>
      createHtml("a", { href: getGroupUrl(parent) }, [formatSelection(parent.slice(-1))]),
    ),
  );
  getElement("group-download").hidden = !allForecasts || !selection.length;
  getElement("group-breakdown").hidden = !members.length;

  // The keys that split the group, the one with the fewest values first.
  const countValues = (column) =>
    new Set(members.map((series) => seriesIndex[column][series])).size;
  const columns = keyColumns
    .map((column) => [column, countValues(column)])
    .filter(([, count]) => count > 1)
    .sort((a, b) => a[1] - b[1])
    .map(([column]) => column);
  if (columns.length !== 1) columns.push("unique_id");
  const getLabel = (column) => truncateText(getKeyName(column) ?? "series");
  setOptions(getElement("group-key"), columns, columns[0], getLabel);
  drawGroup();
  showBreakdown();
}

function drawGroup() {
  if (!getElement("group-view")) return;
  const { selection, members } = groupView;
  const group = members.length ? findEmbeddedGroup(members) : undefined;
  const content = {
    history: group?.history,
    forecast: group ? group.forecast : sumForecasts(members),
    events: run.events,
    seriesCount: members.length,
  };
  const total = content.forecast?.forecast.reduce((sum, value) => sum + value, 0);
  const [start, end] = getExtent(content.forecast?.ds ?? []);
  const [forecastCount] = getExtent([members.length, ...(content.forecast?.series_count ?? [])]);
  const parts = [
    `Sum of ${formatNumber(members.length)} series`,
    content.forecast && `forecast ${formatNumber(total)} for ${formatDateRange(start, end)}`,
    forecastCount < members.length &&
      `some periods sum only ${formatNumber(forecastCount)} forecasts`,
    !group && "history not embedded for this group",
  ];
  getElement("group-description").textContent = members.length
    ? parts.filter(Boolean).join(" · ")
    : "This run has no series with the keys in the URL.";
  const isRecent = getElement("group-range").value === "recent";
  const [label, height] = [formatSelection(selection), isNarrowScreen() ? 220 : 270];
  drawForecastChart(getElement("group-chart"), height, label, content, { isRecent });
  const periodTotals = createPeriodTotalTable(group?.period_totals);
  getElement("group-period-totals").replaceChildren(...periodTotals);
  getElement("group-tables").replaceChildren(...createValueTables(content, { isOpen: false }));
}

function showBreakdown() {
  const { selection, members } = groupView;
  const select = getElement("group-key");
  const column = select.value;
  const total = getForecastSum(members);
  const children = [...Map.groupBy(members, (series) => seriesIndex[column][series])]
    .map(([value, seriesList]) => ({ value, seriesList, sum: getForecastSum(seriesList) }))
    .sort((a, b) => b.sum - a.sum);
  const hasGroups = children.length < members.length;
  const rows = children.map(({ value, seriesList, sum }) => () => {
    const isSeries = seriesList.length === 1;
    const href = isSeries
      ? getSeriesUrl(seriesList[0])
      : getGroupUrl([...selection, [column, value]]);
    const label = column === "unique_id" ? formatSeriesLabel(seriesList[0]) : formatKeyValue(value);
    const link = createHtml("a", { href }, [label]);
    return [
      link,
      ...(hasGroups ? [seriesList.length] : []),
      sum,
      formatPercent((100 * sum) / total),
    ];
  });
  const keyLabel = select.selectedOptions[0].text;
  const headers = [keyLabel, ...(hasGroups ? ["Series"] : []), "Forecast sum", "Share"];
  getElement("group-children").replaceChildren(createTable("Breakdown", headers, rows));
}

function initializeGroupView() {
  if (!getElement("group-view")) return;
  getElement("group-range").addEventListener("change", drawGroup);
  getElement("group-key").addEventListener("change", showBreakdown);
  getElement("group-download").addEventListener("click", (event) =>
    downloadForecasts(event.target, groupView.members),
  );
  showGroup([]);
}
