// The scatter plots, error by horizon, and coverage by horizon.

const scoredModels = run.models.filter((model) => Object.hasOwn(run.stepScores, model));
const visibleModels = new Set(scoredModels.slice(0, seriesCount > 1 ? 3 : 2));
const getModelColor = (model) =>
  run.categoricalColors[run.models.indexOf(model) % run.categoricalColors.length];

// Returns the row indices of `model` in run.pairs.
const getPairRows = (model) =>
  Array.from(run.pairs.model.keys()).filter((row) => run.pairs.model[row] === model);

function drawScatter(model, metric, unit) {
  const [container, metricName] = [getElement(`scatter-${metric}`), metric.toUpperCase()];
  const points = getPairRows(model)
    .map((row) => ({
      series: run.pairs.index[row],
      train: run.pairs[`train_${metric}`][row],
      validation: run.pairs[`validation_${metric}`][row],
    }))
    .filter((point) => point.train !== null && point.validation !== null);
  if (!points.length) {
    const message = `No series has both a training and a validation ${metricName} for ${model}.`;
    return container.replaceChildren(createNote(message));
  }
  const logs = points
    .flatMap((point) => [point.train, point.validation])
    .filter((error) => error > 0)
    .map(Math.log10)
    .sort((a, b) => a - b);
  const getQuantile = (probability) => logs[Math.round(probability * (logs.length - 1))] ?? 0;
  const low = Math.max(getQuantile(0), getQuantile(run.axisQuantiles[0]) + run.axisMargins[0]);
  const high = Math.min(getQuantile(1), getQuantile(run.axisQuantiles[1]) + run.axisMargins[1]);
  const padding = 0.07 * (high - low) + 0.05;
  const toCoordinate = (error) => Math.min(high, Math.max(low, Math.log10(error)));
  const isConstant = points.length > 1 && points.every((point) => point.train === points[0].train);
  points.forEach((point, i) => {
    // Multiples of the golden ratio spread evenly over the unit interval.
    const jitter = isConstant ? (((i * 0.618034) % 1) - 0.5) * padding : 0;
    point.x = toCoordinate(point.train) + jitter;
    point.y = toCoordinate(point.validation);
  });

  const axis = createLogAxis(low - padding, high + padding, unit);
  const jitterNote = isConstant ? ` (all ${formatNumber(points[0].train)}${unit}; jittered)` : "";
  const chart = new Chart(container, Math.min(400, container.clientWidth), axis, axis, {
    label: `Training against validation ${metricName} of ${model}`,
    xTitle: `Training ${metricName}${jitterNote}`,
    yTitle: `Last-window validation ${metricName}`,
  });
  const diagonal = [axis.low, axis.high];
  chart.drawLine(diagonal, diagonal, "var(--dark-gray)", 1, DASHED);
  for (const { x, y, series, train, validation } of points) {
    const isClipped = [train, validation].some(
      (error) => toCoordinate(error) !== Math.log10(error),
    );
    const style = isClipped
      ? { fill: "none", stroke: "var(--blue)" }
      : { fill: "var(--blue)", opacity: 0.45 };
    chart.drawCircle(x, y, 3.2, { ...style, "data-series": series });
  }
  chart.addTooltip(
    points,
    ({ series, train, validation }) => [
      formatSeriesLabel(series),
      `Training ${metricName} ${formatNumber(train)}${unit}`,
      `Last-window validation ${metricName} ${formatNumber(validation)}${unit}`,
    ],
    ({ series }) => navigateTo(getSeriesUrl(series, model)),
  );
}

function drawScatters() {
  const model = getElement("scatter-model").value;
  drawScatter(model, "mape", "%");
  drawScatter(model, "mase", "");
  if (!getElement("pairs").open) return;
  const headersByColumn = {
    train_mape: "Training MAPE",
    validation_mape: "Last-window MAPE",
    train_mase: "Training MASE",
    validation_mase: "Last-window MASE",
  };
  const rows = getPairRows(model)
    .map((row) => {
      const series = run.pairs.index[row];
      const link = createHtml("a", { href: getSeriesUrl(series, model) }, [
        formatSeriesLabel(series),
      ]);
      return [link, ...Object.keys(headersByColumn).map((column) => run.pairs[column][row])];
    })
    .sort(([a], [b]) => compareText(a.textContent, b.textContent));
  const headers = ["Series", ...Object.values(headersByColumn)];
  getElement("pairs-table").replaceChildren(createTable("Pairs", headers, rows));
}

// A curve is {name, color, steps, values}, and optionally a `nominalLevel` to mark.
function drawStepChart(container, curves, yAxis, unit, label) {
  const allSteps = [...new Set(curves.flatMap((curve) => curve.steps))];
  const xAxis = createLinearAxis(allSteps, { integerTicks: true });
  const chart = new Chart(container, 260, xAxis, yAxis, { label, xTitle: run.stepLabel });
  for (const { color, steps, values, nominalLevel } of curves) {
    if (nominalLevel) {
      chart.drawLine([xAxis.low, xAxis.high], [nominalLevel, nominalLevel], color, 1, DASHED);
    }
    chart.drawLine(steps, values, color, 1.8, { class: "curve" });
  }
  const formatScore = ({ name, steps, values }, step) =>
    `${name} ${formatNumber(values[steps.indexOf(step)])}${unit}`;
  chart.addTooltip(
    allSteps.map((x) => ({ x })),
    ({ x }) => [`${run.stepLabel}: ${x}`, ...curves.map((curve) => formatScore(curve, x))],
  );
}

function drawErrorByHorizon() {
  const curves = scoredModels
    .filter((model) => visibleModels.has(model))
    .map((model) => {
      const { step, mase } = run.stepScores[model];
      return { name: model, color: getModelColor(model), steps: step, values: mase };
    });
  const yAxis = createLinearAxis([0, ...curves.flatMap((curve) => curve.values)]);
  drawStepChart(getElement("horizon"), curves, yAxis, "", "Mean MASE by periods ahead");
}

function drawCoverage() {
  const scores = run.stepScores[getElement("coverage-model").value];
  if (!scores) return;
  const curves = [95, 80].map((level) => ({
    name: `In the ${level}% interval`,
    color: level === 95 ? "var(--blue)" : "var(--orange)",
    nominalLevel: level,
    steps: scores.step,
    values: scores[`coverage_${level}`],
  }));
  const values = [60, 100, ...curves.flatMap((curve) => curve.values)];
  const yAxis = createLinearAxis(values, { unit: "%" });
  drawStepChart(getElement("coverage"), curves, yAxis, "%", "Interval coverage by periods ahead");
}

function drawAccuracy() {
  if (!getElement("accuracy")) return;
  if (getElement("scatter")?.hidden === false) drawScatters();
  drawErrorByHorizon();
  drawCoverage();
}

function initializeAccuracy() {
  if (!getElement("accuracy")) return;
  if (getElement("scatter")) {
    const hasPoint = (row) => (run.pairs.train_mase[row] ?? run.pairs.train_mape[row]) !== null;
    const models = run.models.filter((model) => getPairRows(model).some(hasPoint));
    getElement("scatter").hidden = !models.length;
    setOptions(getElement("scatter-model"), models, run.selectedModel);
    getElement("scatter-model").addEventListener("change", drawScatters);
    getElement("pairs").addEventListener("toggle", drawScatters);
  }
  setOptions(getElement("coverage-model"), scoredModels, run.selectedModel);
  getElement("coverage-model").addEventListener("change", drawCoverage);
  for (const model of scoredModels) {
    const style = `accent-color: ${getModelColor(model)}`;
    const checkbox = createHtml("input", { type: "checkbox", style });
    checkbox.checked = visibleModels.has(model);
    checkbox.addEventListener("change", () => {
      visibleModels[checkbox.checked ? "add" : "delete"](model);
      drawErrorByHorizon();
    });
    getElement("horizon-models").append(createHtml("label", {}, [checkbox, model]));
  }
  drawAccuracy();
}
