// Explore: who owns each byte.

import { createBrowser } from "./browser.js";
import {
  addressOf,
  chosenImage,
  foundElsewhere,
  hasItems,
  imageMenu,
  itemAt,
  itemKey,
  itemsOf,
  kindNames,
  report,
} from "./data.js";
import { groupDetails, itemDetails } from "./details.js";
import { bar, el } from "./dom.js";
import { bytes, count, estimate, hex, percent } from "./format.js";
import { hasParts } from "./parts.js";
import { addressIn, addressNote, holdersOf, regionAt, searchItems } from "./places.js";
import { state } from "./state.js";
import { bySource, groupedBy, ungrouped } from "./tree.js";

const HINT = "Click a folder in the treemap to zoom in, or a symbol to see its details.";
const OPTION_HINT =
  "An option owns the files that it brings into the build. Code under #ifdef in a file that is" +
  " built anyway is not seen this way.";
const MOST_IMAGES_SEARCHED = 8;

/** For each path its file name, or all of it where two files have one name. */
function shortNames(paths) {
  const fileName = (path) => path.split("/").at(-1);
  const uses = new Map();
  for (const name of [...new Set(paths)].map(fileName)) uses.set(name, (uses.get(name) ?? 0) + 1);
  return (path) => (uses.get(fileName(path)) > 1 ? path : fileName(path));
}

function libraryGrouping(objects) {
  const split = (object) => /^(.+)\(([^()]*)\)$/s.exec(object)?.slice(1) ?? [object];
  const short = shortNames(objects.filter(Boolean).map((object) => split(object)[0]));
  return {
    title: "Library",
    key: (item) => item.object,
    path(item) {
      if (!item.object) return ["(no object)"];
      const [file, member] = split(item.object);
      return member ? [short(file), member] : ["(no library)", short(file)];
    },
  };
}

function optionGrouping(sources, options, optionOf) {
  const short = shortNames(sources.filter(Boolean));
  return {
    title: "Kconfig option",
    key: (item) => item.source,
    path(item) {
      const names = [];
      let option = optionOf.get(item.source);
      for (; option && !names.includes(option.name); option = options.get(option.parent)) {
        names.unshift(option.name);
      }
      const file = item.source ? short(item.source) : "(no source)";
      return [...(names.length ? names : ["(no option)"]), file];
    },
  };
}

function itemColumns(root, flat) {
  const share = (node) => {
    const parts = node.children
      ? [...kindNames.keys()].map((kind) => [kind, node.colours[kind]])
      : [[node.kind, node.size]];
    return [bar(parts, root.size), el("span", {}, percent(node.size / (root.size || 1)))];
  };
  const size = (node) => (node.rare?.estimated ? estimate(bytes(node.size)) : bytes(node.size));
  return [
    { key: "name", title: "Name", ascends: true, value: (node) => node.name.toLowerCase() },
    {
      key: "count",
      title: "Items",
      value: (node) => node.count ?? 1,
      show: (node) => node.children && count(node.count),
    },
    { key: "size", title: "Size", value: (node) => node.size, show: size },
    { key: "share", title: "Share", value: (node) => node.size, show: share },
  ].filter(({ key }) => !flat || key !== "count");
}

function itemSubject(images, image) {
  const options = new Map(image.options.map((option) => [option.name, option]));
  const optionOf = new Map(image.options.flatMap((one) => one.sources.map((file) => [file, one])));
  const regions = image.regions.filter(({ name }) => image.items.region.values.includes(name));
  const largest = regions.reduce((a, b) => (b.used > a.used ? b : a), regions[0]);
  const search = (one) => searchItems(one, state.q);
  const elsewhere = () => foundElsewhere("explore", images, image, search);
  // Searching many images on every key is slow, so that waits until this one has nothing.
  const isQuick = images.length <= MOST_IMAGES_SEARCHED;
  return {
    imageName: image.name,
    elsewhere,
    hasParts: hasParts(image),
    leaves: itemsOf(image),
    noun: "item",
    groupings: {
      source: bySource,
      library: libraryGrouping(image.items.object.values),
      section: groupedBy("Section", (item) => item.section ?? "(between sections)"),
      kind: groupedBy("Kind", (item) => kindNames.get(item.kind)),
      ...(optionOf.size && {
        option: optionGrouping(image.items.source.values, options, optionOf),
      }),
      none: ungrouped,
    },
    defaultGroup: "source",
    regions: regions.map(({ name, used }) => ({ name, figure: () => bytes(used) })),
    defaultRegion: (regions.find((region) => region.overflowed_by) ?? largest)?.name ?? "*",
    colour: (item) => item.kind,
    colourNames: kindNames,
    figure: (node) => bytes(node.size),
    columns: itemColumns,
    weightKey: "size",
    keyOf: itemKey,
    find(key) {
      const [, region, address] = /^(.*)@([\da-f]+)$/s.exec(key) ?? [];
      return address && itemAt(image, region, BigInt(`0x${address}`));
    },
    search: (query) => searchItems(image, query),
    locate(query) {
      const address = addressIn(query);
      if (address === null) return null;
      const [leaf] = holdersOf(image, address);
      const region = leaf?.region ?? regionAt(image, address)?.name;
      return { leaf, region, note: addressNote(image, address) };
    },
    tools: (hasRows) => [
      imageMenu(images, image),
      Boolean(state.q) && isQuick && hasRows && elsewhere(),
    ],
    details(node, context) {
      if (!node.children) return itemDetails(image, node, optionOf.get(node.source));
      const note = context.group === "option" ? OPTION_HINT : !node.parent && HINT;
      return groupDetails(image, node, context, options.get(node.name), note);
    },
    empty: () => el("h2", {}, "Nothing is here"),
    rowHeader: "items size region address kind section source option".split(" "),
    rowCells(node) {
      if (node.children) {
        const option = node.id.split("/").findLast((name) => options.has(name));
        return [node.count, node.size, null, null, null, null, null, option];
      }
      const { size, region, kind, section, source } = node;
      const option = optionOf.get(source)?.name;
      return [1, size, region, hex(addressOf(node)), kind, section, source, option];
    },
    csvHeader: "region address size name symbol kind section source object estimated option".split(
      " ",
    ),
    csvRow: (item) => [
      ...[item.region, hex(addressOf(item)), item.size, item.name, item.symbol, item.kind],
      ...[item.section, item.source, item.object, Boolean(item.rare?.estimated)],
      optionOf.get(item.source)?.name,
    ],
  };
}

export function exploreView() {
  const images = report.images.filter(hasItems);
  const overflowing = images.find((image) => image.status === "overflow");
  return createBrowser("items", () => {
    const image = chosenImage(images, overflowing);
    return (image.subject ??= itemSubject(images, image));
  });
}
