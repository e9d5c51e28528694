// A treemap, a tree table and a detail panel on one tree: the body of Explore and of Changes.

import { csvButton } from "./csv.js";
import { el, keepingFocus, legend, menu, put } from "./dom.js";
import { count, plural } from "./format.js";
import { go, href, state } from "./state.js";
import { ancestors, buildTree, heaviest, ownerOf, underRegions } from "./tree.js";
import { createTreeTable } from "./tree_table.js";
import { createTreemap } from "./treemap.js";

export const ALL_REGIONS = "*";

/** The leaves in which every word of `query` occurs, in any case. */
export function matching(leaves, query) {
  let found = leaves;
  for (const word of query.split(/\s+/).filter(Boolean)) {
    const pattern = new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const inOwner = new Map();
    found = found.filter(({ name, symbol, source, object, rare }) => {
      if (pattern.test(name) || (symbol && symbol !== name && pattern.test(symbol))) return true;
      if (rare && pattern.test([rare.aliases, rare.text].flat().join("\n"))) return true;
      const owner = source ?? object ?? "";
      if (!inOwner.has(owner)) inOwner.set(owner, pattern.test(owner));
      return inOwner.get(owner);
    });
  }
  return found;
}

/**
 * A view that browses `subject()`, which gives, for the image in the URL:
 *
 * - `leaves`, `noun`, `groupings` and `defaultGroup`; `regions` as `{name, figure()}`; `defaultRegion`
 * - `colour(leaf)`, `colourNames`, `figure(node)`, `columns(root, flat)` and `weightKey` to draw them
 * - optionally `coloursFor(group)`, the colours that a closed group may take
 * - `keyOf(leaf)` and `find(key)` for the URL, and `search(query)`
 * - `tools()`, `details(node, root)`, `empty()`, `csvHeader` and `csvRow(leaf)`
 */
export function createBrowser(title, subject) {
  let [data, tree, wholeTree, root, hits, region, group] = [];
  const shown = {};
  const pathTo = (node) => (node ? [...ancestors(tree, node.restOf ?? node), node] : []);
  const select = (node) =>
    go({ select: node.children ? node.id : data.keyOf(node) }, { replace: true });
  const zoom = (node) => go({ zoom: node.id, select: "" });
  const colour = (node) => {
    const { colours } = node.restOf ?? node;
    return colours ? heaviest(colours, data.coloursFor?.(node)) : data.colour(node);
  };

  function hover(node) {
    treemap.mark("hover", pathTo(node));
    table.mark(pathTo(node));
  }

  const treemap = createTreemap({
    colour,
    hover,
    figure: (node) => data.figure(node),
    choose: (node) => (node.children ? zoom(node) : select(node)),
    describe(node) {
      const inside = node.restOf ?? (node.children && node);
      const place = inside ? inside.id : ownerOf(node);
      const share = `${((100 * node.weight) / root.weight).toFixed(1)}% of this view`;
      return [
        el("b", {}, node.name),
        place !== node.name && el("span", {}, place),
        el("div", {}, data.figure(node), ` · ${share}`),
      ];
    },
  });
  const table = createTreeTable({
    select,
    zoom,
    hover,
    zoomOut: () => root.parent && go({ zoom: root.parent.id, select: root.id }),
    sort: (sort) => go({ sort }, { replace: true }),
    label: (node, flat) => [
      !node.children && el(`i.swatch.k-${colour(node)}`),
      el(node.children ? "span.group" : "span", {}, node.name),
      flat && el("small", {}, whereabouts(node)),
    ],
  });
  const toolbar = el("div.toolbar");
  const crumbs = el("nav.crumbs", { "aria-label": "Zoom" });
  const status = el("p.status", { role: "status" });
  const key = el("div.key");
  const details = el("section.details", { "aria-label": "Details", tabindex: 0 });
  const empty = el("div.empty");
  const csv = csvButton(title, () => [data.csvHeader, ...table.leaves().map(data.csvRow)]);
  const panes = el(
    "div.panes",
    {},
    el("div.pane.left", {}, el("header", {}, crumbs), treemap.element, key),
    el("div.pane.right", {}, el("header", {}, status, csv), table.element),
    details,
  );

  function whereabouts(leaf) {
    const file = (leaf.source ?? leaf.object ?? "").split("/").at(-1);
    return [region === ALL_REGIONS && leaf.region, file].filter(Boolean).join(" · ");
  }

  function regionLinks() {
    const counts = new Map([[ALL_REGIONS, hits.length]]);
    for (const leaf of hits) counts.set(leaf.region, (counts.get(leaf.region) ?? 0) + 1);
    const all = data.regions.length > 1 ? [{ name: ALL_REGIONS, figure: () => null }] : [];
    const links = [...all, ...data.regions].map(({ name, figure }) => {
      const target = href({ ...state, region: name, zoom: "", select: "" });
      const note = state.q ? `${count(counts.get(name) ?? 0)} found` : figure();
      return el(
        "a",
        { href: target, name: `region ${name}`, "aria-current": name === region },
        name === ALL_REGIONS ? "All" : name,
        note && el("small", {}, note),
      );
    });
    return el("nav.switch", { "aria-label": "Region" }, links);
  }

  function drawTree() {
    hits = data.search(state.q);
    const grouping = data.groupings[group];
    const everywhere = region === ALL_REGIONS;
    const leaves = everywhere ? hits : hits.filter((leaf) => leaf.region === region);
    const build = () =>
      buildTree(leaves, everywhere ? underRegions(grouping) : grouping, data.colour);
    // A search's first letter often matches everything, and clearing it always does.
    if (changed("whole tree", data, region, group)) wholeTree = null;
    tree = hits.length === data.leaves.length ? (wholeTree ??= build()) : build();
    panes.hidden = !leaves.length;
    empty.hidden = !panes.hidden;
    const elsewhere = el(
      "a",
      { href: href({ ...state, region: ALL_REGIONS, zoom: "" }) },
      `Show ${count(hits.length)} in other regions`,
    );
    const place = everywhere ? "" : ` in ${region}`;
    const nothing = state.q ? el("h2", {}, `Nothing${place} matches “${state.q}”`) : data.empty();
    put(empty, nothing, hits.length > 0 && elsewhere);
  }

  function drawToolbar() {
    const choices = Object.entries(data.groupings).map(([name, { title }]) => [name, title]);
    const regroup = (name) =>
      go({ group: name, zoom: "", select: data.find(state.select) ? state.select : "" });
    const grouper = data.leaves.length > 0 && menu("Group by", choices, group, regroup);
    const [before, after] = data.tools();
    keepingFocus(() => put(toolbar, before, regionLinks(), grouper, after));
  }

  function drawZoom() {
    const links = pathTo(root).map((node) => {
      const name = node.parent ? node.name : region === ALL_REGIONS ? "All regions" : region;
      if (node === root) return el("b", {}, name);
      return el("a", { href: href({ ...state, zoom: node.id, select: "" }) }, name);
    });
    if (crumbs.contains(document.activeElement)) table.element.focus({ preventScroll: true });
    put(crumbs, links);
    const matches = state.q ? ` matching “${state.q}”` : "";
    put(status, el("b", {}, data.figure(root)), ` in ${plural(root.count, data.noun)}${matches}`);
    put(key, legend([...data.colourNames].filter(([name]) => root.colours[name])));
  }

  function drawTable() {
    const flat = Boolean(state.q.trim() || data.groupings[group].flat);
    const columns = data.columns(root, flat);
    const named = columns.find((column) => column.key === state.sort.replace(/^-/, ""));
    const column = named ?? columns.find((column) => column.key === data.weightKey);
    const sign = named && !state.sort.startsWith("-") ? 1 : -1;
    table.show({ root, flat, columns, order: { column, sign } });
  }

  function drawSelection() {
    const node = state.select && (tree.groups.get(state.select) ?? data.find(state.select));
    const path = pathTo(node);
    const inside = path.includes(root) ? path.slice(path.indexOf(root) + 1) : [];
    table.select(inside);
    treemap.mark("selection", inside);
    put(details, data.details(node || root, region, group));
    details.scrollTop = 0;
  }

  /** True once for each new value of `parts`, so that a step redraws only what it changed. */
  function changed(step, ...parts) {
    const same = shown[step]?.every((part, index) => part === parts[index]);
    shown[step] = parts;
    return !same;
  }

  function update() {
    data = subject();
    const names = data.regions.map(({ name }) => name);
    region = names.includes(state.region) ? state.region : data.defaultRegion;
    if (state.region === ALL_REGIONS && names.length > 1) region = ALL_REGIONS;
    group = Object.hasOwn(data.groupings, state.group) ? state.group : data.defaultGroup;
    if (changed("tree", data, region, group, state.q)) drawTree();
    root = tree.groups.get(state.zoom) ?? tree.root;
    if (changed("toolbar", tree, state.q, state.sort)) drawToolbar();
    if (panes.hidden) return;
    if (changed("zoom", root, state.q, state.sort)) drawZoom();
    if (changed("treemap", root)) treemap.show(root);
    if (changed("table", root, state.q, state.sort)) drawTable();
    drawSelection();
  }

  return { element: el("div.browser", {}, toolbar, empty, panes), update, searches: true };
}
