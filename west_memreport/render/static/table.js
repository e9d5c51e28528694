// A plain table in a card: sortable, and saved as CSV in the order shown.

import { csvButton } from "./csv.js";
import { el, keepingFocus, put } from "./dom.js";
import { unknown } from "./format.js";

/** Ascending, with what is unknown first. */
export function compare(a, b) {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? -1 : 1;
  return a < b ? -1 : 1;
}

/**
 * Adds a table to the card `section`, and returns the card. A column is `{title, key, value, show,
 * style}`: `value(row)` defaults to `row[key]`, `show(value, row)` draws it, and `key` heads the
 * CSV's column. A column in which no row has a value is left out.
 */
export function withTable(section, name, allColumns, rows, rowAttributes = () => ({})) {
  const valueOf = (column, row) => (column.value ? column.value(row) : row[column.key]) ?? null;
  const columns = allColumns.filter((column) => rows.some((row) => valueOf(column, row) !== null));
  const table = el("table.data", { "data-table": name });
  let order = { column: null, sign: 1 };
  let sorted = rows;

  function sortBy(column) {
    const first = column.style === "num" ? -1 : 1;
    order = { column, sign: order.column === column ? -order.sign : first };
    sorted = [...rows].sort((a, b) => order.sign * compare(valueOf(column, a), valueOf(column, b)));
    keepingFocus(draw);
  }

  function heading(column) {
    const sort = order.column === column ? (order.sign > 0 ? "ascending" : "descending") : null;
    const attributes = { type: "button", name: `${name} ${column.key}` };
    const button = el("button", { ...attributes, onclick: () => sortBy(column) }, column.title);
    return el("th", { class: column.style, "aria-sort": sort }, button);
  }

  function cell(column, row) {
    const value = valueOf(column, row);
    const content = value === null ? unknown() : (column.show?.(value, row) ?? value);
    const title = column.style === "long" ? value : null;
    return el("td", { class: column.style, "data-key": column.key, title }, content);
  }

  function draw() {
    const line = (row) =>
      el(
        "tr",
        rowAttributes(row),
        columns.map((column) => cell(column, row)),
      );
    const head = el("thead", {}, el("tr", {}, columns.map(heading)));
    put(table, head, el("tbody", {}, sorted.map(line)));
  }

  draw();
  const lines = () => [
    columns.map((column) => column.key),
    ...sorted.map((row) => columns.map((column) => valueOf(column, row))),
  ];
  section.querySelector("header").append(csvButton(name, lines));
  section.append(el("div.scroller", {}, table));
  return section;
}
