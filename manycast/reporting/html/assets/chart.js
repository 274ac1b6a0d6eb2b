// An SVG chart with two axes, drawing methods in data units, and a tooltip.

const HOVER_RADIUS = 30; // pixels
const DASHED = { "stroke-dasharray": "5 4" };

class Chart {
  // Replaces the content of `container`.
  constructor(container, height, xAxis, yAxis, { label, xTitle, yTitle }) {
    const width = container.clientWidth;
    const [top, bottom] = [8, height - (xTitle ? 40 : 24)];
    const yTicks = yAxis.getTicks(Math.max(5, (bottom - top) / 38));
    const labelLength = Math.max(2, ...yTicks.map(([, text]) => text.length));
    const [left, right] = [12 + 6.6 * labelLength + (yTitle ? 16 : 0), width - 12];
    Object.assign(this, { top, bottom, left, right });
    this.toX = (x) => left + ((x - xAxis.low) / (xAxis.high - xAxis.low)) * (right - left);
    this.toY = (y) => bottom - ((y - yAxis.low) / (yAxis.high - yAxis.low)) * (bottom - top);
    this.root = createSvg("svg", { width, height, role: "img", "aria-label": label });

    const addText = (text, x, y, anchor, attributes) =>
      this.addElement("text", { x, y, "text-anchor": anchor, ...attributes }, [text]);
    for (const [value, text] of yTicks) {
      this.addElement("path", { d: `M${left},${this.toY(value)}H${right}`, stroke: "var(--grid)" });
      addText(text, left - 6, this.toY(value) + 4, "end");
    }
    this.addElement("path", { d: `M${left},${bottom}H${right}`, stroke: "var(--light-gray)" });
    for (const [value, text] of xAxis.getTicks(Math.max(3, (right - left) / 68))) {
      const x = this.toX(value);
      this.addElement("path", { d: `M${x},${bottom}v4`, stroke: "var(--light-gray)" });
      addText(text, Math.min(x, width - 3.3 * text.length), bottom + 17, "middle");
    }
    if (xTitle) addText(xTitle, (left + right) / 2, height - 5, "middle");
    if (yTitle) addText(yTitle, -(top + bottom) / 2, 11, "middle", { transform: "rotate(-90)" });
    container.replaceChildren(this.root);
  }

  addElement(tag, attributes, children) {
    return this.root.appendChild(createSvg(tag, attributes, children));
  }

  formatPoint(x, y) {
    return `${this.toX(x).toFixed(1)},${this.toY(y).toFixed(1)}`;
  }

  drawCircle(x, y, radius, attributes) {
    this.addElement("circle", { cx: this.toX(x), cy: this.toY(y), r: radius, ...attributes });
  }

  // A null in `ys` breaks the line. Round caps draw an isolated point as a dot.
  drawLine(xs, ys, color, width = 1.5, attributes = {}) {
    const commands = xs.flatMap((x, i) => {
      if (ys[i] == null) return [];
      return ys[i - 1] == null
        ? `M${this.formatPoint(x, ys[i])}h0`
        : `L${this.formatPoint(x, ys[i])}`;
    });
    if (!commands.length) return;
    this.addElement("path", {
      d: commands.join(""),
      stroke: color,
      "stroke-width": commands.length > 1 ? width : 6,
      "stroke-linecap": "round",
      ...attributes,
    });
  }

  drawInterval(xs, lowerBounds, upperBounds, color) {
    const toPoints = (ys) =>
      xs.flatMap((x, i) => (ys[i] == null ? [] : this.formatPoint(x, ys[i])));
    const outline = [...toPoints(lowerBounds), ...toPoints(upperBounds).reverse()];
    // An interval of one period has no area, so it is drawn as a thick stroke.
    const style = xs.length > 1 ? `fill: ${color}` : `stroke: ${color}; stroke-width: 12`;
    this.addElement("path", { d: `M${outline.join("L")}Z`, class: "interval", style });
  }

  // Each item has `x`, and `y` unless it spans the chart's height. `getLines(item)` returns the
  // tooltip's text. The pointer selects the nearest item; arrow keys step through them by `x`.
  addTooltip(items, getLines, onOpen) {
    const { root } = this;
    items = items.toSorted((a, b) => a.x - b.x);
    const cursor = this.addElement("path", { stroke: "var(--text)", "pointer-events": "none" });
    let activeIndex = -1;
    const findNearest = (event) => {
      const box = root.getBoundingClientRect();
      let [nearestIndex, minDistance] = [-1, HOVER_RADIUS];
      items.forEach((item, i) => {
        const dy = "y" in item ? box.top + this.toY(item.y) - event.clientY : 0;
        const distance = Math.hypot(box.left + this.toX(item.x) - event.clientX, dy);
        if (distance < minDistance) [nearestIndex, minDistance] = [i, distance];
      });
      return nearestIndex;
    };
    const activate = (index, event) => {
      activeIndex = index;
      const item = items[index];
      root.style.cursor = item && onOpen ? "pointer" : "";
      if (!item) {
        cursor.removeAttribute("d");
        return hideTooltip();
      }
      const [x, y] = [this.toX(item.x), "y" in item ? this.toY(item.y) : null];
      const ring = `M${x - 6},${y}a6,6 0 1 0 12,0a6,6 0 1 0 -12,0`;
      cursor.setAttribute("d", y === null ? `M${x},${this.top}V${this.bottom}` : ring);
      const box = root.getBoundingClientRect();
      showTooltip(getLines(item), box.left + x, event?.clientY ?? box.top + (y ?? this.bottom / 2));
    };
    const openActive = () => {
      const item = items[activeIndex];
      if (!item || !onOpen) return;
      activate(-1);
      onOpen(item);
    };
    root.tabIndex = 0;
    root.onpointermove = root.onpointerdown = (event) => activate(findNearest(event), event);
    root.onpointerleave = (event) => {
      if (event.pointerType === "mouse") activate(-1);
    };
    root.onblur = () => activate(-1);
    root.onclick = openActive;
    root.onkeydown = (event) => {
      if (event.key === "Enter") openActive();
      const lastIndex = items.length - 1;
      const index = {
        ArrowRight: Math.min(activeIndex + 1, lastIndex),
        ArrowLeft: activeIndex < 0 ? lastIndex : Math.max(activeIndex - 1, 0),
        Home: 0,
        End: lastIndex,
        Escape: -1,
      }[event.key];
      if (index === undefined) return;
      event.preventDefault();
      activate(index);
    };
  }
}

function hideTooltip() {
  getElement("tooltip").hidden = true;
}

// `x` and `y` are viewport coordinates.
function showTooltip([title, ...lines], x, y) {
  const tooltip = getElement("tooltip");
  tooltip.hidden = false;
  tooltip.replaceChildren(
    createHtml("strong", {}, [title]),
    ...lines.map((line) => createHtml("div", {}, [line])),
  );
  tooltip.style.left = "0"; // measure the width without wrapping at the viewport's edge
  const left = Math.min(x + 14, document.body.clientWidth - tooltip.offsetWidth - 6);
  tooltip.style.left = `${Math.max(4, left)}px`;
  tooltip.style.top = `${Math.max(4, y - tooltip.offsetHeight - 12)}px`;
}
