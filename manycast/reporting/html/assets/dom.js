// Element construction. Text enters the page only as text nodes, so no id can become markup.

const getElement = (id) => document.getElementById(id);
const isNarrowScreen = () => innerWidth <= 760;

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const createHtml = (tag, attributes = {}, children = []) =>
  populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes = {}, children = []) =>
  populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
const createNote = (text) => createHtml("p", { class: "note" }, [text]);

function setOptions(select, values, selectedValue, getLabel = String) {
  select.replaceChildren(
    ...values.map((value) => new Option(getLabel(value), value, false, value === selectedValue)),
  );
}

// Each entry is [label, color, shape], where shape is a CSS class; falsy entries are skipped.
function createLegend(entries) {
  const items = entries.filter(Boolean).map(([label, color, shape = "line"]) => {
    const swatch = createHtml("i", { class: shape, style: `color: ${color}` });
    return createHtml("span", {}, [swatch, label]);
  });
  return createHtml("div", { class: "legend" }, items);
}

function getSeriesUrl(series, model) {
  const parameters = { series: seriesIndex.unique_id[series], ...(model && { model }) };
  return `#${new URLSearchParams(parameters)}`;
}

// Roving tabindex: the links of `container` share one Tab stop, and arrow keys move among them.
function enableArrowNavigation(container) {
  const getLinks = () => [...container.querySelectorAll("a")];
  getLinks().forEach((link, i) => (link.tabIndex = i ? -1 : 0));
  container.onkeydown = (event) => {
    const links = getLinks();
    const current = links.indexOf(event.target);
    const targets = {
      ArrowDown: current + 1,
      ArrowUp: current - 1,
      Home: 0,
      End: links.length - 1,
    };
    const target = current >= 0 && links[targets[event.key]];
    if (!target) return;
    event.preventDefault();
    for (const link of links) link.tabIndex = link === target ? 0 : -1;
    target.focus();
  };
}
