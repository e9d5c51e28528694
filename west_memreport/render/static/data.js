// The report, as html_data.py packs it.

import { el, menu } from "./dom.js";
import { count } from "./format.js";
import { go, href, state, UNZOOMED } from "./state.js";

export const report = JSON.parse(document.getElementById("data").textContent);
export const kindNames = new Map(JSON.parse(document.getElementById("kinds").textContent));

/** An image's items, unpacked on first use. */
export function itemsOf(image) {
  if (image.unpacked) return image.unpacked;
  const { name, size, symbol, region, section, object, source, kind, starts, rare } = image.items;
  let base = 0n;
  let offset = 0;
  image.unpacked = name.map((text, index) => {
    if (index in starts) [base, offset] = [BigInt(starts[index]), 0];
    const item = {
      index,
      name: text,
      size: size[index],
      weight: size[index],
      symbol: symbol[index] === 0 ? text : symbol[index],
      region: region.values[region.rows[index]],
      section: section.values[section.rows[index]],
      object: object.values[object.rows[index]],
      source: source.values[source.rows[index]],
      kind: kind.values[kind.rows[index]],
      base,
      offset,
      rare: rare[index],
    };
    offset += item.size;
    return item;
  });
  return image.unpacked;
}

/** The records of a table that was packed by column. */
export function recordsOf(table) {
  const columns = Object.entries(table);
  return (columns[0]?.[1].rows ?? []).map((_, index) => {
    const record = { index };
    for (const [field, { values, rows }] of columns) record[field] = values[rows[index]];
    return record;
  });
}

export function addressOf(item) {
  return item.base + BigInt(item.offset);
}

/** An item's name in a URL. */
export function itemKey(item) {
  return `${item.region}@${addressOf(item).toString(16)}`;
}

export function itemAt(image, region, address) {
  return itemsOf(image).find((item) => item.region === region && addressOf(item) === address);
}

export function hasItems(image) {
  return image.items.name.length > 0;
}

/** The one of `images` that the URL names, else `fallback`. */
export function chosenImage(images, fallback) {
  return images.find((image) => image.name === state.image) ?? fallback ?? images[0];
}

/** A link to each image but `chosen` in which `search(image)` finds something. */
export function foundElsewhere(view, images, chosen, search) {
  return images.flatMap((other) => {
    const found = other === chosen ? 0 : search(other).length;
    const target = href({ view, image: other.name, region: "*", q: state.q });
    return found ? [el("a", { href: target }, `${count(found)} more in ${other.name}`)] : [];
  });
}

/** With a word of warning if the URL names an image that this view lacks. */
export function imageMenu(images, chosen) {
  const missing =
    Boolean(state.image) &&
    state.image !== chosen.name &&
    el("p.notice", {}, `This view has no image “${state.image}”, so it shows ${chosen.name}.`);
  if (images.length < 2 && report.images.length < 2) return missing;
  const choices = images.map(({ name, change }) => [name, change ? `${name} (${change})` : name]);
  const choose = (image) => go({ image, region: "", ...UNZOOMED });
  return [menu("Image", choices, chosen.name, choose), missing];
}
