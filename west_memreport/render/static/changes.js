// Changes: what grew and what shrank.

import { createBrowser } from "./browser.js";
import {
  chosenImage,
  foundElsewhere,
  hasItems,
  imageMenu,
  kindNames,
  recordsOf,
  report,
} from "./data.js";
import { el, facts } from "./dom.js";
import { bytes, delta, estimate, knownBytes, plural } from "./format.js";
import { matching } from "./matching.js";
import { href, state } from "./state.js";
import { bySource, groupedBy, ungrouped } from "./tree.js";

// So few read best as a plain list.
const FEW_CHANGES = 20;
const NAMED_CHANGES = 3;

const changeNames = new Map([
  ["added", "Added"],
  ["grown", "Grown"],
  ["shrunk", "Shrunk"],
  ["removed", "Removed"],
  ["moved", "Moved"],
]);

/** A move that changes the size takes the colour of that change. */
function changeColour({ change, delta: size }) {
  return change !== "moved" || !size ? change : size > 0 ? "grown" : "shrunk";
}

const gained = (node) => (node.weight + node.size) / 2;
const lost = (node) => (node.weight - node.size) / 2;

/** A group's size before and after is not known here, as it has only the symbols that changed. */
function changeColumns(root, flat) {
  const side = (key, title, value) => ({
    key,
    title,
    value,
    show: (node) => (flat || value(node) > 0) && bytes(value(node)),
  });
  const sides = flat
    ? [
        side("old", "Before", (node) => node.old_size),
        side("new", "After", (node) => node.new_size),
      ]
    : [side("gained", "Gained", gained), side("lost", "Lost", lost)];
  const show = (node) => (node.estimated ? estimate(delta(node.size)) : delta(node.size));
  return [
    { key: "name", title: "Name", ascends: true, value: (node) => node.name.toLowerCase() },
    ...sides,
    { key: "delta", title: "Change", signed: true, value: (node) => node.size, show },
  ];
}

function fromTo(before, after) {
  return [knownBytes(before) ?? "none", " → ", knownBytes(after) ?? "none"];
}

function regionFacts(diff, only) {
  const regions = diff.regions.filter(({ name }) => only === "*" || name === only);
  const used = regions.filter((region) => region.change !== "unchanged" || region.new_used);
  const lines = used.map((region) => {
    const { old_size: before, new_size: after } = region;
    const resized = before !== null && after !== null && before !== after;
    const notes = [
      region.delta !== null && [" · ", delta(region.delta)],
      ["added", "removed"].includes(region.change) && ` · region ${region.change}`,
      region.renamed_from && ` · renamed from ${region.renamed_from}`,
      resized && [" · resized from ", bytes(before), " to ", bytes(after)],
    ];
    return [region.name, [fromTo(region.old_used, region.new_used), notes]];
  });
  const { old_status: was, new_status: is } = diff;
  return [["Status", was !== is && `${was ?? "absent"} → ${is ?? "absent"}`], ...lines];
}

/** All that grew and all that shrank, each with its largest few. A net figure hides one of them. */
function bothWays(diff, only) {
  const changes = diff.subject.leaves.filter(({ region }) => only === "*" || region === only);
  const side = (title, sign) => {
    const found = changes.filter(({ size }) => sign * size > 0).sort((a, b) => b.weight - a.weight);
    const total = found.reduce((sum, { size }) => sum + size, 0);
    const largest = found.slice(0, NAMED_CHANGES).map((change, index) => {
      const target = href({ ...state, q: "", select: `@${change.index}` });
      return [index ? ", " : ": ", el("a", { href: target }, change.name), " ", delta(change.size)];
    });
    const amount = [delta(total), ` in ${plural(found.length, "change")}`, largest];
    return [title, found.length > 0 && amount];
  };
  return [side("Grew", 1), side("Shrank", -1)];
}

function changeDetails(diff, change) {
  const image = report.images.find(({ name }) => name === diff.name);
  const target = { view: "explore", image: diff.name, region: change.region, q: change.name };
  const present = change.new_size > 0 && change.symbol && image && hasItems(image);
  return [
    el("h2", {}, el(`i.swatch.k-${changeColour(change)}`), change.name),
    facts([
      [changeNames.get(change.change), [delta(change.delta), ` in ${change.region}`]],
      ["Size", [fromTo(change.old_size, change.new_size), change.estimated && ", an estimate"]],
      ["Kind", kindNames.get(change.kind)],
      ["Source", change.source],
      ["Moved from", change.moved_from],
      ["Moved to", change.moved_to],
      ["Symbol", change.symbol !== change.name && change.symbol],
    ]),
    present && el("p.hint", {}, el("a", { href: href(target) }, "Show in Explore")),
  ];
}

function changedGroupDetails(diff, group, { region, whole, title }) {
  if (!title) {
    const hint = "A tile's area is the size of its change, whether it grew or shrank.";
    const summary = facts([...regionFacts(diff, region), ...bothWays(diff, region)]);
    return [el("h2", {}, diff.name), summary, el("p.hint", {}, hint)];
  }
  const net = (node) => [delta(node.size), ` in ${plural(node.count, "change")}`];
  const file = recordsOf(diff.files).find((one) =>
    region === "*"
      ? `${one.region}/${one.source}` === group.id
      : one.region === region && one.source === group.id,
  );
  return [
    el("h2", {}, title),
    facts([
      ["Net change", net(whole)],
      ["Gained", bytes(gained(whole))],
      ["Lost", bytes(lost(whole))],
      ["Matching", whole.count !== group.count && net(group)],
      ["Whole file", file && fromTo(file.old_size, file.new_size)],
    ]),
  ];
}

function noChanges(diff, leaves) {
  let title = "No symbol changed here";
  if (diff.change === "unchanged") title = "Nothing changed";
  else if (diff.regions.every((region) => region.delta === null)) title = "Nothing to compare";
  else if (!leaves.length && diff.regions.some((region) => region.delta)) {
    title = "This page has only the totals of these changes";
  }
  return [el("h2", {}, title), facts(regionFacts(diff, "*"))];
}

/** A symbol that moved to another file leaves one and joins the other, as with regions. */
function byFile(change) {
  const { moved_from: from, source, old_size: before, new_size: after } = change;
  if (!from || !before) return change;
  return [
    { ...change, source: from, new_size: 0, delta: -before, moved_from: null, moved_to: source },
    { ...change, old_size: 0, delta: after },
  ];
}

function changeSubject(diff) {
  const leaves = recordsOf(diff.changes)
    .flatMap(byFile)
    .map((change, index) =>
      Object.assign(change, { index, size: change.delta, weight: Math.abs(change.delta) }),
    );
  const touched = new Set(leaves.map((change) => change.region));
  const regions = diff.regions.filter((region) => touched.has(region.name) || region.new_used);
  return {
    imageName: diff.name,
    elsewhere: () =>
      foundElsewhere("changes", report.changes, diff, (other) =>
        matching(recordsOf(other.changes), state.q),
      ),
    leaves,
    noun: "change",
    groupings: {
      source: bySource,
      kind: groupedBy("Kind", (change) => kindNames.get(change.kind) ?? change.kind),
      change: groupedBy("Type of change", (change) => changeNames.get(change.change)),
      none: ungrouped,
    },
    defaultGroup: leaves.length > FEW_CHANGES ? "source" : "none",
    regions: regions.map((region) => ({ name: region.name, figure: () => delta(region.delta) })),
    defaultRegion: regions.length === 1 ? regions[0].name : "*",
    colour: changeColour,
    coloursFor: ({ size }) =>
      size > 0 ? ["grown", "added"] : size ? ["shrunk", "removed"] : ["moved"],
    colourNames: changeNames,
    figure: (node) => delta(node.size),
    columns: changeColumns,
    weightKey: "delta",
    keyOf: (change) => `@${change.index}`,
    find: (key) => /^@\d+$/.test(key) && leaves[key.slice(1)],
    search: (query) => matching(leaves, query),
    tools: () => [imageMenu(report.changes, diff)],
    details: (node, context) =>
      node.children ? changedGroupDetails(diff, node, context) : changeDetails(diff, node),
    empty: () => noChanges(diff, leaves),
    rowHeader: "changes gained lost delta region source change old_size new_size".split(" "),
    rowCells: (node) => [
      ...[node.count ?? 1, gained(node), lost(node), node.size],
      ...[node.region, node.source, node.change, node.old_size, node.new_size],
    ],
    csvHeader: "region name source change old_size new_size delta estimated".split(" "),
    csvRow: (change) => [
      ...[change.region, change.name, change.source, change.change],
      ...[change.old_size, change.new_size, change.delta, change.estimated],
    ],
  };
}

export function changesView() {
  const firstChanged = report.changes.find((diff) => diff.change !== "unchanged");
  return createBrowser("changes", () => {
    const diff = chosenImage(report.changes, firstChanged);
    return (diff.subject ??= changeSubject(diff));
  });
}
