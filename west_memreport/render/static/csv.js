// Saving a table as CSV. Sizes are bare bytes, and what is unknown is an empty cell.

import { el } from "./dom.js";

/** As `printable` in document.py: a character that could steer a terminal is spelt out. */
function printable(text) {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060-\u206f\ufeff]/gu,
    (found) => {
      const code = found.codePointAt(0).toString(16);
      return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
    },
  );
}

function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  // A spreadsheet runs a cell that starts like a formula, and may start one at each semicolon.
  const text = printable(cell).replace(/(^|;)(?=[ "]*[=+@-])/g, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** A button that saves `rows()`, whose first row is the header. */
export function csvButton(name, rows, label = "CSV", title = "Save this table as CSV") {
  const save = () => {
    const lines = rows().map((row) => `${row.map(csvCell).join(",")}\n`);
    const url = URL.createObjectURL(new Blob(lines, { type: "text/csv;charset=utf-8" }));
    el("a", { href: url, download: `memreport-${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  };
  const attributes = { type: "button", title, onclick: save };
  const spoken = label === "CSV" ? `Save ${name} as CSV` : `${label}: save ${name} as CSV`;
  return el("button.csv", { ...attributes, "aria-label": spoken }, label);
}
