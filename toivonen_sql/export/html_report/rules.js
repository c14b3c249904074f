// The data of the report, and how rules are filtered, sorted and exported.
// report.html concatenates the scripts into one module. Item names reach the document only as text nodes.

const report = JSON.parse(document.querySelector("#data").textContent);
const SIDES = ["antecedent", "consequent"];
// The factor from each measure to the unit of its filter.
const THRESHOLD_SCALES = { confidence: 100, lift: 1, support: 100, count: 1 };
const FILTER_KEYS = ["search", "item", "side", "exclude", "single", ...Object.keys(THRESHOLD_SCALES)];
const collator = new Intl.Collator(undefined, { numeric: true });

const decodeItem = (id) => ({
  name: report.itemNames[id],
  value: report.itemValues[id],
  searchText: `${report.itemNames[id]}\n${report.itemValues[id]}`.toLowerCase(),
});
const itemsById = new Map(Object.keys(report.itemNames).map((id) => [Number(id), decodeItem(id)]));
const getItems = (ids) => ids.map((id) => itemsById.get(id));
const getNames = (items) => items.map((item) => item.name);
const keyByMeasure = (values) => Object.fromEntries(report.measures.map((name, index) => [name, values[index]]));

for (const segment of report.segments) {
  segment.ruleItems = getItems(segment.ruleItems);
  segment.rules = segment.rules.map(([antecedent, consequent, measures, texts], index) => ({
    index,
    antecedent: getItems(antecedent),
    consequent: getItems(consequent),
    items: getItems([...antecedent, ...consequent].sort()),
    measures: keyByMeasure(measures),
    texts: keyByMeasure(texts),
  }));
}

const hasFilters = (state) => FILTER_KEYS.some((key) => state[key]);

/** Return a predicate on a list of items. A search needs all words of any comma-separated alternative. */
function buildItemFilter({ search = "", item }) {
  const alternatives = search.toLowerCase().split(",").map((text) => text.match(/\S+/g)).filter(Boolean);
  return (items) => {
    const containsWord = (word) => items.some(({ searchText }) => searchText.includes(word));
    return (
      (!item || items.some(({ name }) => name === item)) &&
      (!alternatives.length || alternatives.some((words) => words.every(containsWord)))
    );
  };
}

/** A measure also passes by its rounded text, so that typing a displayed number keeps that rule. */
function reachesThreshold(rule, key, threshold) {
  const displayedValue = parseFloat(rule.texts[key].replaceAll(",", ""));
  return rule.measures[key] * THRESHOLD_SCALES[key] >= threshold || displayedValue >= threshold;
}

/** Return NaN if `text` is not a number. A comma is a decimal separator, except as in 1,234.50 or a count. */
function parseThreshold(key, text = "") {
  if (key === "count") return /^(\d+(,\d{3})*)?$/.test(text.trim()) ? Number(text.replaceAll(",", "")) : NaN;
  return Number(text.replace(/,(?=\d{3}[,.])|%\s*$/g, "").replace(",", "."));
}

function filterRules(rules, state) {
  const matchesItems = buildItemFilter(state);
  const side = SIDES.includes(state.side) ? state.side : "items";
  const thresholds = Object.keys(THRESHOLD_SCALES)
    .map((key) => [key, parseThreshold(key, state[key])])
    .filter(([, threshold]) => threshold);
  return rules.filter(
    (rule) =>
      matchesItems(rule[side]) &&
      !rule.items.some(({ name }) => name === state.exclude) &&
      (!state.single || rule.consequent.length === 1) &&
      thresholds.every(([key, threshold]) => reachesThreshold(rule, key, threshold)),
  );
}

function sortRules(rules, { key, isAscending }) {
  const compareRules = SIDES.includes(key)
    ? (a, b) => collator.compare(getNames(a[key]).join(), getNames(b[key]).join())
    : (a, b) => (a.measures[key] ?? 0) - (b.measures[key] ?? 0);
  return rules.toSorted(isAscending ? compareRules : (a, b) => compareRules(b, a));
}

/** An apostrophe stops a spreadsheet from running text as a formula, or altering it as in 007, 1E5 or 3-4. */
function quoteCsvText(text) {
  const isFormula = /^(\s*[-=+@]|[\t\r])/.test(text);
  const isAltered = /^[\d.,:/%-]+(e[+-]?\d+)?$/i.test(text) && !/^(0|[1-9]\d{0,10})$/.test(text);
  return `"${isFormula || isAltered ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function formatCsv(segment, rules) {
  const quoteItem = (text) => (text.includes(",") ? `"${text}"` : text);
  const joinTexts = (items, key) => quoteCsvText(items.map((item) => quoteItem(item[key])).join(", "));
  const hasLabels = segment.ruleItems.some(({ name, value }) => name !== value);
  const columns = [
    report.segmentHeader && [quoteCsvText(report.segmentHeader), () => quoteCsvText(segment.name)],
    ...SIDES.flatMap((side) => [
      [side, (rule) => joinTexts(rule[side], "value")],
      hasLabels && [`${side}_labels`, (rule) => joinTexts(rule[side], "name")],
    ]),
    ...report.measures.map((key) => [key, (rule) => rule.measures[key]]),
  ].filter(Boolean);
  const rows = rules.map((rule) => columns.map(([, getCell]) => getCell(rule)));
  // Excel needs the byte order mark to read UTF-8.
  return "\ufeff" + [columns.map(([header]) => header), ...rows].map((cells) => `${cells.join()}\r\n`).join("");
}
