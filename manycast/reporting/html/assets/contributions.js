// The chart of a forecast's additive drivers.

// `contributions` is an array of {driver, ds, value}. The bars stack up and down from the level,
// which would otherwise dwarf the other drivers.
function drawContributions(container, contributions) {
  if (!contributions?.length) return container.replaceChildren();
  const times = [...new Set(contributions.flatMap((line) => line.ds))].sort((a, b) => a - b);
  const columns = contributions.map((line) => [
    truncateText(line.driver),
    alignLines([line], times, "value"),
  ]);
  const levels = columns.find(([name]) => name === "level")?.[1] ?? times.map(() => 0);
  const drivers = columns.filter(([name, values]) => name !== "level" && values.some(Boolean));
  const totals = times.map((_, i) => columns.reduce((sum, [, values]) => sum + values[i], 0));
  const [tops, bottoms] = [[...levels], [...levels]];
  const bars = drivers.map(([, values]) =>
    values.map((value, i) => {
      const edges = value > 0 ? tops : bottoms;
      return [edges[i], (edges[i] += value)];
    }),
  );

  const chartElement = createHtml("div", { class: "chart" });
  container.replaceChildren(
    createHtml("h3", {}, ["What drives the forecast"]),
    createNote("Each bar adds to the level or subtracts from it. Their sum is the forecast."),
    chartElement,
  );
  const xAxis = createDateAxis(times, 0.6 / Math.max(1, times.length - 1));
  const chart = new Chart(chartElement, 220, xAxis, createLinearAxis([...tops, ...bottoms]), {
    label: "Contribution of each driver to the forecast",
  });
  const barWidth = Math.min(40, (0.7 * (chart.right - chart.left)) / times.length);
  const palette = run.categoricalColors.slice(1); // the first color is the forecast's
  const getColor = (driverIndex) => palette[driverIndex % palette.length];
  bars.forEach((segments, driverIndex) => {
    const commands = segments.map(
      ([from, to], i) => `M${chart.formatPoint(times[i], from)}V${chart.toY(to).toFixed(1)}`,
    );
    const style = { stroke: getColor(driverIndex), "stroke-width": barWidth, opacity: 0.7 };
    chart.addElement("path", { d: commands.join(""), class: "contribution", ...style });
  });
  chart.drawLine(times, levels, "var(--text)", 1.5);
  chart.drawLine(times, totals, "var(--blue)", 2);
  const tableColumns = [...columns, ["Forecast", totals]];
  chart.addTooltip(
    times.map((x, i) => ({ x, i })),
    ({ x, i }) => [
      formatPeriod(x),
      ...tableColumns.map(([name, values]) => `${name} ${formatNumber(values[i])}`),
    ],
  );
  container.append(
    createLegend([
      ["level", "var(--text)"],
      ...drivers.map(([name], i) => [name, getColor(i), "area"]),
      ["Forecast", "var(--blue)"],
    ]),
    ...createTimeTable("Contribution values", times, tableColumns),
  );
}
