// The table of rules, and the sentence that explains the selected one.

const ROWS_PER_PAGE = 20;
const getElement = (id) => document.getElementById(id);
const formatInteger = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatNames = (items) => new Intl.ListFormat("en").format(items.map(({ name }) => `“${name}”`));
const tableBody = document.querySelector("tbody");
const getSelectedRow = () => tableBody.querySelector("[aria-current]");
const headerCells = [...document.querySelectorAll("th")];

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function explainRule({ antecedent, consequent, measures, texts }, segment) {
  if (measures.confidence === null) return `No basket here contains ${formatNames(antecedent)}.`;
  if (measures.lift === null) return `No basket here contains ${formatNames(consequent)}.`;
  return (
    `Of the baskets with ${formatNames(antecedent)}, ${texts.confidence} also have ${formatNames(consequent)}, ` +
    `against ${texts.consequent_support} of all baskets: ${texts.lift} times as often. ` +
    `That is based on ${texts.count} of ${formatCount(segment.basketCount, "basket")}.` +
    explainValue(consequent, texts)
  );
}

function explainValue(consequent, { matched_value: matchedValue, incremental_value: incrementalValue }) {
  if (!matchedValue || matchedValue === "n/a") return "";
  return (
    ` In those, the total ${report.valueName} of ${formatNames(consequent)} is ${matchedValue}, which is ` +
    `${incrementalValue.replace("-", "")} ${incrementalValue.startsWith("-") ? "less" : "more"} than chance gives.`
  );
}

function createRow(rule) {
  const createCell = ({ dataset: { key } }) =>
    SIDES.includes(key)
      ? createElement("td", ...rule[key].map(({ name }) => createElement("span", name)))
      : createElement("td", rule.texts[key]);
  const row = createElement("tr", ...headerCells.map(createCell));
  row.dataset.rule = rule.index;
  return row;
}

/** Draw the page of `sortedRules` that contains the selected rule. */
function drawTable({ segment, sortedRules, selectedIndex, order }) {
  getElement("rules").hidden = !sortedRules.length;
  const start = getPageStart(selectedIndex);
  const rows = sortedRules.slice(start, start + ROWS_PER_PAGE).map(createRow);
  const hadFocus = tableBody.contains(document.activeElement);
  tableBody.replaceChildren(...rows);
  if (!rows.length) return;

  const selectedRow = Object.assign(rows[selectedIndex - start], { ariaCurrent: "true", tabIndex: 0 });
  const explanation = createElement("td", explainRule(sortedRules[selectedIndex], segment));
  selectedRow.after(createElement("tr", Object.assign(explanation, { id: "explanation", colSpan: headerCells.length })));
  selectedRow.ariaDescribedByElements = [explanation];
  if (hadFocus) selectedRow.focus({ preventScroll: true });
  const range = `${formatInteger(start + 1)}–${formatInteger(start + rows.length)}`;
  getElement("status").textContent = `${range} of ${formatCount(sortedRules.length, "rule")}`;
  getElement("previous").ariaDisabled = start === 0;
  getElement("next").ariaDisabled = start + ROWS_PER_PAGE >= sortedRules.length;
  for (const cell of headerCells) {
    cell.ariaSort = cell.dataset.key !== order.key ? null : order.isAscending ? "ascending" : "descending";
  }
}

function getPageStart(rowIndex) {
  return rowIndex - (rowIndex % ROWS_PER_PAGE);
}

/** Scroll the selected row and its explanation into the area below the sticky header. */
function scrollToSelectedRow(block = "nearest") {
  const row = getSelectedRow();
  if (!row) return;
  row.style.scrollMarginTop = `${getElement("toolbar").offsetHeight + headerCells[0].parentNode.offsetHeight}px`;
  row.style.scrollMarginBottom = `${getElement("explanation").offsetHeight}px`;
  row.scrollIntoView({ block });
}

function focusSelectedRow(block) {
  getSelectedRow().focus({ preventScroll: true });
  scrollToSelectedRow(block);
}
