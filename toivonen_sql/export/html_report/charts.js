// charts.py defines each chart with all its points. This selects those that match the filters.

const NETWORK_ROW_PIXELS = 54;
const getChartElement = (name) => document.getElementById(`chart-${name}`);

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
  drawChart(segment, "items", bars, bars.customdata.length);

  const points = selectPoints(getTrace("rules"), getIndexes(rules));
  drawChart(segment, "rules", points, points.customdata.length);

  const rulesByItems = Map.groupBy(rules, (rule) => getNames(rule.items).join("\n"));
  const networkRules = [...rulesByItems.values()].slice(0, report.maxNetworkRules).map(([first]) => first);
  const link = selectPoints(getTrace("network").link, getIndexes(networkRules));
  const itemCounts = SIDES.map((side) => new Set(networkRules.flatMap((rule) => rule[side])).size);
  const rowCount = Math.max(networkRules.length, ...itemCounts);
  getChartElement("network").style.height = `${(rowCount + 1) * NETWORK_ROW_PIXELS}px`;
  drawChart(segment, "network", { ...getTrace("network"), link }, link.customdata.length);
}

function drawChart(segment, name, trace, pointCount) {
  const element = getChartElement(name);
  element.closest("section").hidden = !pointCount;
  Plotly.purge(element);
  if (!pointCount) return;
  // Plotly writes axis ranges into its layout. Without a drag mode, a swipe scrolls the page.
  const layout = { ...structuredClone(segment.charts[name].layout), height: undefined, dragmode: false };
  Plotly.newPlot(element, [trace], layout, { responsive: true, displayModeBar: false, doubleClick: false });
  element.on("plotly_click", ({ points: [point] }) => {
    const [key] = [point.customdata].flat();
    if (typeof key === "string") filterByItem(key);
    else revealRule(key);
  });
}
