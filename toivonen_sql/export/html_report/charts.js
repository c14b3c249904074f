// charts.py defines each chart with all its points. This selects those that match the filters.

const LINE_HEIGHT_PIXELS = 15;
const getChartElement = (name) => document.getElementById(`chart-${name}`);
const getMaxLineCount = (labels) => Math.max(1, ...labels.map((label) => label.split("<br>").length));
const hasRules = (segment, itemName) => segment.ruleItems.some(({ name }) => name === itemName);

// Plotly treats every touchend as a click, even after a swipe, and the browser's own click then follows it.
// Without touchstart, Plotly receives only the mouse events that the browser sends for a tap.
for (const chart of document.querySelectorAll(".chart")) {
  chart.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
}

/** Return a copy of the Plotly `attributes` with only the points whose customdata is in the set `keys`. */
function selectPoints(attributes, keys) {
  const isSelected = attributes.customdata.map((key) => keys.has(key));
  const filterArrays = (value) => {
    if (Array.isArray(value)) return value.filter((_, index) => isSelected[index]);
    if (typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, filterArrays(child)]));
  };
  return filterArrays(attributes);
}

/** Draw the charts of `rules`, which are in descending order of lift. */
function drawCharts(segment, rules, isFiltered) {
  const getTrace = (name) => segment.charts[name].data[0];
  const getIndexes = (rules) => new Set(rules.map((rule) => rule.index));

  const namesInRules = new Set(rules.flatMap((rule) => getNames(rule.items)));
  const barNames = getTrace("items").customdata.filter((name) => !isFiltered || namesInRules.has(name));
  const bars = selectPoints(getTrace("items"), new Set(barNames.slice(0, report.maxBars)));
  const barRowPixels = getMaxLineCount(bars.text) * LINE_HEIGHT_PIXELS + 8;
  getChartElement("items").style.height = `${report.maxBars * barRowPixels + 55}px`;
  drawChart(segment, "items", bars, bars.customdata.length);

  const points = selectPoints(getTrace("rules"), getIndexes(rules));
  drawChart(segment, "rules", points, points.customdata.length);

  const rulesByItems = Map.groupBy(rules, (rule) => getNames(rule.items).join("\n"));
  const networkRules = [...rulesByItems.values()].slice(0, report.maxNetworkRules).map(([first]) => first);
  const link = selectPoints(getTrace("network").link, getIndexes(networkRules));
  const itemCounts = SIDES.map((side) => new Set(networkRules.flatMap((rule) => rule[side])).size);
  const rowCount = Math.max(networkRules.length, ...itemCounts);
  const { node } = getTrace("network");
  const labels = [...link.source, ...link.target].map((index) => node.label[index]);
  const pad = Math.max(node.pad, (getMaxLineCount(labels) - 1) * LINE_HEIGHT_PIXELS);
  const margin = { ...segment.charts.network.layout.margin, t: 0.7 * pad, b: 0.7 * pad };
  // Plotly limits the padding between nodes to two thirds of the height.
  getChartElement("network").style.height = `${(rowCount + 1) * 1.5 * pad}px`;
  const network = { ...getTrace("network"), link, node: { ...node, pad } };
  drawChart(segment, "network", network, link.customdata.length, { margin });
}

function drawChart(segment, name, trace, pointCount, layoutOverrides = {}) {
  const element = getChartElement(name);
  element.closest("section").hidden = !pointCount;
  Plotly.purge(element);
  if (!pointCount) return;
  // Plotly writes axis ranges into its layout.
  const layout = { ...structuredClone(segment.charts[name].layout), ...layoutOverrides, height: undefined, dragmode: false };
  Plotly.newPlot(element, [trace], layout, { responsive: true, displayModeBar: false, doubleClick: false });
  const getKey = ({ points: [point] }) => [point.customdata].flat()[0];
  const isClickable = (key) => typeof key !== "string" || hasRules(segment, key);
  element.on("plotly_hover", (event) => element.classList.toggle("clickable", isClickable(getKey(event))));
  element.on("plotly_unhover", () => element.classList.remove("clickable"));
  element.on("plotly_click", (event) => {
    const key = getKey(event);
    if (typeof key !== "string") revealRule(key);
    else if (isClickable(key)) filterByItem(key);
  });
}
