// An axis is {low, high, getTicks}. getTicks(maxCount) returns [value, label] pairs.

function getExtent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 1];
}

function listMultiples(step, low, high) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function createLinearAxis(values, { unit = "", integerTicks = false } = {}) {
  let [low, high] = getExtent(values);
  const isConstant = high - low <= 1e-11 * Math.abs(high);
  const padding = 0.05 * (isConstant ? Math.abs(high) : high - low) || 1;
  [low, high] = [low === 0 && high > 0 ? 0 : low - padding, high + padding];
  const getTicks = (maxCount) => {
    const minStep = Math.max((high - low) / maxCount, integerTicks ? 1 : 0);
    const power = 10 ** Math.floor(Math.log10(minStep));
    const step = power * [1, 2, 5, 10].find((mantissa) => power * mantissa >= minStep);
    const format = step >= 10000 ? numberFormats.compact : numberFormats.precise;
    return listMultiples(step, low, high).map((tick) => [tick, formatNumber(tick, format) + unit]);
  };
  return { low, high, getTicks };
}

// For values plotted as their base-10 logarithm. `low` and `high` are logarithms.
function createLogAxis(low, high, unit) {
  const decades = listMultiples(1, low - 1, high);
  const candidates = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map((mantissas) =>
    decades
      .flatMap((decade) => mantissas.map((mantissa) => mantissa * 10 ** decade))
      .filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high),
  );
  const getTicks = (maxCount) =>
    (candidates.find((ticks) => ticks.length <= maxCount + 1) ?? candidates.at(-1)).map((tick) => [
      Math.log10(tick),
      formatNumber(tick, numberFormats.compact) + unit,
    ]);
  return { low, high, getTicks };
}

const DAY_STEPS = [1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 7, 14];
const MONTH_STEPS = [1, 2, 3, 6, ...[1, 2, 5, 10, 20, 50, 100, 500, 5000].map((n) => 12 * n)];

// `paddingRatio` is the margin on each side, as a fraction of the range of `times`.
function createDateAxis(times, paddingRatio = 0.02) {
  const [start, end] = getExtent(times);
  const padding = paddingRatio * (end - start) || SECONDS_PER_DAY;
  const [low, high] = [start - padding, end + padding];
  const getTicks = (maxCount) => {
    const periodDays = run.hasTime ? 0 : 365 / run.periodsPerYear;
    const minDays = Math.max((high - low) / maxCount / SECONDS_PER_DAY, periodDays);
    const dayStep = DAY_STEPS.find((days) => days >= minDays);
    if (dayStep) {
      return listMultiples(Math.round(dayStep * SECONDS_PER_DAY), low, high).map((tick) => {
        const { day, month, time } = getDateParts(tick);
        return [tick, time === "00:00" ? `${day} ${month}` : time];
      });
    }
    const monthStep = MONTH_STEPS.find((months) => months * 30.44 >= minDays);
    const toMonths = (time) => 12 * getDateParts(time).year + getDateParts(time).monthIndex;
    return listMultiples(monthStep, toMonths(low) + 1, toMonths(high)).map((months) => {
      const tick = new Date(0).setUTCFullYear(0, months) / 1000;
      const { month, year } = getDateParts(tick);
      return [tick, monthStep < 12 ? `${month} ${year}` : `${year}`];
    });
  };
  return { low, high, getTicks };
}
