// The URL fragment is the only state. An event changes it, and everything is drawn from it.

const filterForm = getElement("filters");
const getField = (key) => filterForm.elements.namedItem(key);
const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
// Derived from the state by drawPage.
let view = {};
let drawnFilterKey, chartTimer;
const TYPING_DEBOUNCE_MS = 200;
// The state of each history entry that has been drawn. That of a newly opened link is null.
const VISITED = "visited";

/** Apply `changes` to the state. An empty value removes its key. */
function updateState(changes, { addsHistoryEntry = true, isTyping = false } = {}) {
  const entries = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value !== "");
  const url = Object.assign(new URL(location.href), { hash: new URLSearchParams(entries) });
  history[addsHistoryEntry ? "pushState" : "replaceState"](VISITED, "", url);
  drawPage({ isTyping });
}

function deriveView(state) {
  const segment = report.segments.find(({ name }) => name === state.segment) ?? report.segments[0];
  const rules = filterRules(segment.rules, state);
  const isSortKey = headerCells.some((cell) => cell.dataset.key === state.sort);
  const order = { key: isSortKey ? state.sort : "lift", isAscending: state.order === "ascending" };
  const sortedRules = sortRules(rules, order);
  const selectedIndex = Math.max(0, sortedRules.findIndex(({ index }) => String(index) === state.rule));
  const filterKey = JSON.stringify([segment.name, ...FILTER_KEYS.map((key) => state[key])]);
  return { state, segment, rules, order, sortedRules, selectedIndex, filterKey };
}

function drawPage({ isTyping = false } = {}) {
  const previousView = view;
  view = deriveView(readState());
  drawSegment(view.segment);
  drawWarnings(view);
  drawTable(view);
  if (view.filterKey !== previousView.filterKey) drawFilters(view);
  // Thousands of points take longer to draw than the interval between keystrokes.
  clearTimeout(chartTimer);
  if (isTyping) chartTimer = setTimeout(updateCharts, TYPING_DEBOUNCE_MS);
  else updateCharts();
}

function updateCharts() {
  if (drawnFilterKey === view.filterKey) return;
  drawnFilterKey = view.filterKey;
  drawCharts(view.segment, view.rules, view.segment.ruleCount > 0 && hasFilters(view.state));
}

function drawSegment(segment) {
  const segmentIndex = String(report.segments.indexOf(segment));
  getElement("segment").value = segmentIndex;
  getElement("basket-count").textContent = formatInteger(segment.basketCount);
  getElement("itemset-count").textContent = formatInteger(segment.itemsetCount);
  getElement("rule-count").textContent = formatInteger(segment.ruleCount);
  getElement("item-count").textContent = formatInteger(segment.ruleItems.length);
  for (const notice of document.querySelectorAll(".no-rules")) notice.hidden = notice.dataset.segment !== segmentIndex;
  for (const element of document.querySelectorAll(".needs-rules")) element.hidden = !segment.ruleCount;
}

/** Name each value of the state that cannot be applied. */
function drawWarnings({ state, segment }) {
  const warnings = Object.keys(THRESHOLD_SCALES)
    .filter((key) => Number.isNaN(parseThreshold(key, state[key])))
    .map((key) => `The minimum “${state[key]}” is ignored: it is not a ${key === "count" ? "whole " : ""}number.`);
  getElement("invalid-filters").textContent = warnings.join(" ");
  getElement("unknown-segment").textContent =
    state.segment && state.segment !== segment.name
      ? `This report has no segment “${state.segment}”. It shows ${segment.name ? `“${segment.name}”` : "all baskets"}.`
      : "";
}

function drawFilters({ state, segment, rules }) {
  for (const [key, placeholder] of [["item", "Any"], ["exclude", "None"]]) {
    // A filter stays in force in a segment that lacks its item.
    const names = [...new Set([...getNames(segment.ruleItems), state[key]])].filter(Boolean).sort(collator.compare);
    getField(key).replaceChildren(new Option(placeholder, ""), ...names.map((name) => new Option(name, name)));
  }
  for (const key of FILTER_KEYS) {
    const field = getField(key);
    if (field.type === "checkbox") field.checked = Boolean(state[key]);
    // Assigning the same text would move the caret.
    else if (field.value !== (state[key] ?? "")) field.value = state[key] ?? "";
  }

  const isFiltered = hasFilters(state);
  const ruleCount = formatCount(segment.rules.length, "rule");
  const omittedCount = segment.ruleCount - segment.rules.length;
  getElement("match-count").textContent =
    (isFiltered ? `${formatInteger(rules.length)} of ${ruleCount}` : ruleCount) +
    (state.item ? `, with “${state.item}”` : "") +
    (omittedCount ? ` (${formatInteger(omittedCount)} more are left out)` : "");
  getElement("clear").ariaDisabled = !isFiltered;
  getElement("download").disabled = !rules.length;
  getElement("items-caption").textContent = !segment.ruleCount
    ? "The share of baskets with each."
    : isFiltered
      ? "Of those in the matching rules. Click one to filter by it."
      : "Click one to filter by it. Grey bars have no rules.";

  // Omitted rules can match only if their items do.
  const mayMatchOmitted = omittedCount > 0 && buildItemFilter(state)(segment.ruleItems);
  getElement("no-match").hidden = rules.length > 0 || !segment.ruleCount;
  getElement("no-match").textContent = mayMatchOmitted
    ? `Any rules that match are among the ${formatInteger(omittedCount)} that are left out for size.`
    : "No rule matches.";
}

function filterByItem(name) {
  updateState({ item: name === view.state.item ? "" : name, rule: "" });
}

function revealRule(ruleIndex) {
  updateState({ rule: ruleIndex });
  focusSelectedRow("center");
}

/** Draw the state of the URL. A new link scrolls to its rule; after Back or reload, the browser restores the scroll. */
function openUrl() {
  drawPage();
  const isRuleSelected = view.state.rule && view.state.rule === getSelectedRow()?.dataset.rule;
  // The notice about an unknown segment is at the top.
  if (history.state !== VISITED && isRuleSelected && !getElement("unknown-segment").textContent) {
    focusSelectedRow("center");
  }
  history.replaceState(VISITED, "");
}

function selectRow(rowIndex) {
  const rule = view.sortedRules[Math.max(0, Math.min(rowIndex, view.sortedRules.length - 1))];
  updateState({ rule: rule.index }, { addsHistoryEntry: false });
  scrollToSelectedRow();
}

function downloadCsv(event) {
  event.preventDefault();
  const rules = view.sortedRules.slice(0, getElement("top").valueAsNumber || Infinity);
  const suffix = rules.length < view.sortedRules.length ? `top ${rules.length}` : "";
  const stem = `rules ${view.segment.name.slice(0, 60)} ${suffix}`.match(/[\p{L}\p{M}\p{N}]+/gu).join("-");
  const file = new Blob([formatCsv(view.segment, rules)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  Object.assign(createElement("a"), { href, download: `${stem}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** These buttons disable themselves with aria-disabled, because a `disabled` button loses the focus. */
function handleClick(id, handler) {
  getElement(id).onclick = () => getElement(id).ariaDisabled === "true" || handler();
}

getElement("segment").onchange = ({ target }) => updateState({ segment: report.segments[target.value].name, rule: "" });
getElement("toolbar").onsubmit = downloadCsv;
handleClick("clear", () => updateState(Object.fromEntries([...FILTER_KEYS, "rule"].map((key) => [key, ""]))));
handleClick("previous", () => selectRow(getPageStart(view.selectedIndex) - ROWS_PER_PAGE));
handleClick("next", () => selectRow(getPageStart(view.selectedIndex) + ROWS_PER_PAGE));
filterForm.onsubmit = (event) => event.preventDefault();
filterForm.oninput = ({ target: field }) => {
  const value = field.type === "checkbox" && !field.checked ? "" : field.value;
  const isTyping = field.matches("input:not([type=checkbox])");
  // Only the first keystroke in a field adds a history entry.
  const addsHistoryEntry = !isTyping || !(field.name in view.state);
  updateState({ [field.name]: value, rule: "" }, { addsHistoryEntry, isTyping });
};
for (const cell of headerCells) {
  cell.onclick = () => {
    const { key } = cell.dataset;
    const isAscending = key === view.order.key ? !view.order.isAscending : SIDES.includes(key);
    updateState({ sort: key, order: isAscending ? "ascending" : "", rule: "" });
    scrollToSelectedRow();
  };
}
tableBody.onclick = ({ target }) => {
  const row = target.closest("tr[data-rule]:not([aria-current])");
  if (!row) return;
  const { top } = row.getBoundingClientRect();
  updateState({ rule: row.dataset.rule }, { addsHistoryEntry: false });
  // Moving the explanation must not move the row from under the pointer.
  scrollBy(0, getSelectedRow().getBoundingClientRect().top - top);
  focusSelectedRow();
};
tableBody.onkeydown = (event) => {
  const steps = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -ROWS_PER_PAGE, ArrowRight: ROWS_PER_PAGE };
  const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  selectRow(view.selectedIndex + step);
};
// The sticky elements below the toolbar need its height, which grows with the count line.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--toolbar-height", `${target.offsetHeight}px`);
}).observe(getElement("toolbar"));
addEventListener("hashchange", openUrl);
// After Back, a browser restores form fields to values that the state may no longer have.
addEventListener("pageshow", () => {
  drawSegment(view.segment);
  drawFilters(view);
});
openUrl();
