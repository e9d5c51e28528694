// What a script adds to the overview, which is already in the page.

import { csvButton } from "./csv.js";
import { report } from "./data.js";
import { el } from "./dom.js";

function regionRows(images) {
  const rows = images.flatMap((image) => {
    const diff = report.changes.find(({ name }) => name === image.name);
    return (image.regions.length ? image.regions : [{}]).map(({ name, used, free, size }) => {
      const change = diff?.regions.find((region) => region.name === name);
      return [image.name, image.status, name, used, free, size, change?.delta];
    });
  });
  return [["image", "status", "region", "used", "free", "size", "delta"], ...rows];
}

function enhanceImageTable(section) {
  const rows = [...section.querySelectorAll("tbody tr")];
  const filter = el("input", {
    type: "search",
    placeholder: "Filter images",
    "aria-label": "Filter images",
    oninput() {
      const words = filter.value.toLowerCase().split(/\s+/);
      for (const row of rows) {
        const { name, board, status } = report.images[row.dataset.image];
        const text = [name, board, status].join(" ").toLowerCase();
        row.hidden = !words.every((word) => text.includes(word));
      }
    },
  });
  const shown = () =>
    rows.filter((row) => !row.hidden).map((row) => report.images[row.dataset.image]);
  section.querySelector("header").append(
    filter,
    csvButton("regions", () => regionRows(shown())),
  );
}

export function enhanceOverview() {
  const table = document.getElementById("images");
  if (table) enhanceImageTable(table);
  document.querySelectorAll(".card.image > header").forEach((header, index) => {
    const image = report.images[index];
    if (image.regions.length) header.append(csvButton("regions", () => regionRows([image])));
  });
}
