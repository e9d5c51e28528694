// A treemap, a tree table and a detail panel on one tree: the body of Explore and of Changes.

import { csvButton } from "./csv.js";
import { el, keepingFocus, legend, menu, put } from "./dom.js";
import { count, plural } from "./format.js";
import { exactMatch } from "./matching.js";
import { leavesWithin, regrouped, scopesOf, scopeText } from "./scope.js";
import { go, href, state, UNZOOMED } from "./state.js";
import { ancestors, buildTree, heaviest, ownerOf, totalOf, underRegions } from "./tree.js";
import { createTreeTable } from "./tree_table.js";
import { createTreemap } from "./treemap.js";

export const ALL_REGIONS = "*";
const SELECTION_MARGIN = 8;

/**
 * A view that browses `subject()`, which gives, for the image in the URL:
 *
 * - `leaves`, `noun`, `groupings` and `defaultGroup`; `regions` as `{name, figure()}`; `defaultRegion`
 * - `colour(leaf)`, `colourNames`, `figure(node)`, `columns(root, flat)` and `weightKey` to draw them
 * - optionally `coloursFor(group)`, the colours that a closed group may take
 * - optionally `hasParts`, if the details need more room
 * - `keyOf(leaf)` and `find(key)` for the URL, and `search(query)`
 * - optionally `locate(query)`, which gives the `{leaf, region, note}` of an address
 * - `elsewhere()`, the links to other images in which the search finds something, and `imageName`
 * - `tools(hasRows)`, `details(node, {region, group, whole, title})` and `empty()`
 * - `rowHeader` and `rowCells(node)` to save the rows, and `csvHeader` and `csvRow(leaf)` the leaves
 */
export function createBrowser(title, subject) {
  let [data, region, group, scopes, tree, root, hits] = [];
  // What the region and scopes hold with no search, and its tree once that is needed.
  let [unsearched, wholeTree] = [];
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
        el("div", {}, data.figure(node), inside && state.q ? " matching" : "", ` · ${share}`),
      ];
    },
  });
  const table = createTreeTable({
    select,
    zoom,
    hover,
    zoomOut() {
      if (root.parent) go({ zoom: root.parent.id, select: root.id });
      else if (scopes.length) go({ ...UNZOOMED, within: scopeText(scopes.slice(0, -1)) });
    },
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
  const notices = el("div.findings", { role: "status" });
  const shownRow = ({ node, depth }) => [
    depth + 1,
    tree.parentOf(node).id,
    node.name,
    ...data.rowCells(node),
  ];
  const csv = [
    csvButton("rows", () => [
      ["level", "group", "name", ...data.rowHeader],
      ...table.rows().map(shownRow),
    ]),
    csvButton(
      title,
      () => [data.csvHeader, ...table.leaves().map(data.csvRow)],
      "All symbols",
      "Save every symbol within this zoom and search as CSV",
    ),
  ];
  const close = el("button.close", {
    type: "button",
    "aria-label": "Close the details",
    onclick: closeDetails,
  });
  const panes = el(
    "div.panes",
    {},
    el("div.pane.left", {}, el("header", {}, crumbs), treemap.element, key),
    el("div.pane.right", {}, el("header", {}, status, csv), table.element),
    details,
  );

  addEventListener("keydown", (event) => {
    const isOnShow = panes.isConnected && panes.offsetParent && state.select;
    if (event.key === "Escape" && isOnShow && !event.target.matches("input, select"))
      closeDetails();
  });

  function closeDetails() {
    if (details.contains(document.activeElement)) table.element.focus({ preventScroll: true });
    go({ select: "" }, { replace: true });
  }

  /** In a narrow window the details lie over the foot of the page, where the selection may be. */
  function uncoverSelection() {
    if (getComputedStyle(details).position !== "sticky") return;
    const inTreemap = treemap.element.matches(":hover") && document.activeElement !== table.element;
    const chosen = panes.querySelector(inTreemap ? ".ring.selection" : '[aria-selected="true"]');
    if (!chosen) return;
    const covered = chosen.getBoundingClientRect().bottom - details.getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, covered + SELECTION_MARGIN);
  }

  function whereabouts(leaf) {
    const file = (leaf.source ?? leaf.object ?? "").split("/").at(-1);
    return [region === ALL_REGIONS && leaf.region, file].filter(Boolean).join(" · ");
  }

  function regionLinks() {
    const counts = new Map([[ALL_REGIONS, hits.length]]);
    for (const leaf of hits) counts.set(leaf.region, (counts.get(leaf.region) ?? 0) + 1);
    const all = data.regions.length > 1 ? [{ name: ALL_REGIONS, figure: () => null }] : [];
    const links = [...all, ...data.regions].map(({ name, figure }) => {
      const target = href({ ...state, ...UNZOOMED, region: name });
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

  function groupingOf(name) {
    return region === ALL_REGIONS ? underRegions(data.groupings[name]) : data.groupings[name];
  }

  function inRegion(leaves) {
    return region === ALL_REGIONS ? leaves : leaves.filter((leaf) => leaf.region === region);
  }

  function whole() {
    return (wholeTree ??= buildTree(unsearched, groupingOf(group), data.colour));
  }

  /** A scope that holds nothing is from a link to another build, and is left out. */
  function findScopes() {
    [scopes, unsearched, wholeTree] = [[], inRegion(data.leaves), null];
    for (const scope of scopesOf(state.within)) {
      const known = Object.hasOwn(data.groupings, scope.group);
      const inside = known ? leavesWithin(unsearched, groupingOf(scope.group), scope.id) : [];
      if (inside.length) [scopes, unsearched] = [[...scopes, scope], inside];
    }
  }

  function inScopes(leaves, among = scopes) {
    const narrow = (left, scope) => leavesWithin(left, groupingOf(scope.group), scope.id);
    return among.reduce(narrow, inRegion(leaves));
  }

  function findTree() {
    hits = data.search(state.q);
    // A search's first letter often matches everything, and clearing it always does.
    if (hits.length === data.leaves.length) tree = whole();
    else tree = buildTree(inScopes(hits), groupingOf(group), data.colour);
  }

  /** The zoom, if this build has such a group, whether or not the search leaves anything in it. */
  function realZoom() {
    const exists = state.zoom && (tree.groups.has(state.zoom) || whole().groups.has(state.zoom));
    return exists ? state.zoom : "";
  }

  /** The name of what is on show, if that is less than a region. */
  function zoomTitle(id = realZoom()) {
    return [...scopes.map((scope) => scope.id), id].filter(Boolean).join(" › ");
  }

  /** What a link names and this build lacks. */
  function lacking() {
    const isThere = (key) => data.find(key) || tree.groups.has(key) || whole().groups.has(key);
    return [
      ![region, ALL_REGIONS].includes(state.region) && state.region,
      ...scopesOf(state.within).map(({ id }) => !scopes.some((one) => one.id === id) && id),
      !realZoom() && state.zoom,
      state.select && !isThere(state.select) && state.select,
    ].filter(Boolean);
  }

  function drawNotices() {
    const place = zoomTitle() || (region === ALL_REGIONS ? "" : region);
    const [missing, beyond] = [lacking(), hits.length - (root?.count ?? 0)];
    const located = data.locate?.(state.q);
    const everywhere = href({ ...state, ...UNZOOMED, region: ALL_REGIONS });
    const outside = zoomTitle() ? `outside ${place}` : "in other regions";
    const others = beyond > 0 && el("a", { href: everywhere }, `Show ${count(beyond)} ${outside}`);
    const names = missing.map((name) => `“${name}”`).join(" or ");
    put(
      notices,
      missing.length > 0 &&
        el("p.notice", {}, `There is no ${names} here, so this shows ${place || "all regions"}.`),
      // A name can look like an address.
      !panes.hidden && located?.region && el("p", {}, located.note),
      !panes.hidden && Boolean(state.q && zoomTitle()) && others,
    );
    notices.hidden = !notices.hasChildNodes();
    put(empty);
    if (!panes.hidden) return;
    const images = state.q ? data.elsewhere() : [];
    const searched = [place, images.length > 0 && data.imageName].filter(Boolean).join(" of ");
    const nothing = `Nothing${searched && ` in ${searched}`} matches “${state.q}”`;
    const isAnswer = located && (located.region || !hits.length);
    const title = state.q ? el("h2", {}, isAnswer ? located.note : nothing) : data.empty();
    put(empty, title, others, images);
  }

  function drawToolbar() {
    const choices = Object.entries(data.groupings).map(([name, { title }]) => [name, title]);
    const regroup = (name) =>
      go({
        ...regrouped(scopes, { group, id: realZoom() }, name),
        select: data.find(state.select) ? state.select : "",
      });
    const grouper = data.leaves.length > 0 && menu("Group by", choices, group, regroup);
    const [before, after] = data.tools(!panes.hidden);
    keepingFocus(() => put(toolbar, before, regionLinks(), grouper, after));
  }

  function drawZoom() {
    const tops = [region === ALL_REGIONS ? "All regions" : region, ...scopes.map(({ id }) => id)];
    const steps = [
      ...tops.map((name, depth) => [name, { within: scopeText(scopes.slice(0, depth)) }]),
      ...pathTo(root)
        .slice(1)
        .map((node) => [node.name, { within: state.within, zoom: node.id }]),
    ];
    const links = steps.map(([name, target], index) =>
      index === steps.length - 1
        ? el("b", {}, name)
        : el("a", { href: href({ ...state, ...UNZOOMED, ...target }) }, name),
    );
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
    let column = named ?? columns.find((column) => column.key === data.weightKey);
    if (column.signed && !named) column = { ...column, value: (node) => Math.abs(node.size) };
    const sign = named && !state.sort.startsWith("-") ? 1 : -1;
    table.show({ root, flat, columns, order: { column, sign } });
  }

  /** A group as it is with no search. */
  function wholeOf(node) {
    if (tree === wholeTree) return node;
    return node.parent ? whole().groups.get(node.id) : totalOf(unsearched, data.colour);
  }

  function drawSelection() {
    const node = state.select && (tree.groups.get(state.select) ?? data.find(state.select));
    const path = pathTo(node);
    const inside = path.includes(root) ? path.slice(path.indexOf(root) + 1) : [];
    treemap.mark("selection", inside);
    const about = node || root;
    const context = about.children && {
      region,
      group,
      whole: wholeOf(about),
      title: zoomTitle(about.id),
    };
    put(details, !context && close, data.details(about, context));
    details.classList.toggle("of-leaf", !context);
    details.scrollTop = 0;
    table.select(inside);
    uncoverSelection();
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
    region = [state.region, data.locate?.(state.q)?.region].find((name) => names.includes(name));
    region ??= data.defaultRegion;
    if (state.region === ALL_REGIONS && names.length > 1) region = ALL_REGIONS;
    group = Object.hasOwn(data.groupings, state.group) ? state.group : data.defaultGroup;
    if (changed("scopes", data, region, group, state.within)) findScopes();
    if (changed("tree", scopes, state.q)) findTree();
    root = tree.groups.get(realZoom());
    panes.hidden = !root?.count;
    empty.hidden = !panes.hidden;
    panes.classList.toggle("with-parts", Boolean(data.hasParts));
    drawNotices();
    if (changed("toolbar", tree, state.q, state.sort, panes.hidden)) drawToolbar();
    if (panes.hidden) return;
    if (changed("zoom", root, state.q, state.sort)) drawZoom();
    if (changed("treemap", root)) treemap.show(root);
    if (changed("table", root, state.q, state.sort)) drawTable();
    drawSelection();
  }

  /** The changes, if any, that bring a leaf or a region on show. */
  function reaching(leaf, name = leaf?.region) {
    const zoomed = realZoom() ? [...scopes, { group, id: realZoom() }] : scopes;
    if (leaf && inScopes([leaf], zoomed).length) return {};
    if (!data.regions.some((one) => one.name === name)) return {};
    return { ...UNZOOMED, region: region === ALL_REGIONS ? region : name };
  }

  return {
    element: el("div.browser", {}, toolbar, notices, empty, panes),
    update,
    /** What a search changes besides `q`: an address takes the view to where it is. */
    searching(query) {
      const located = data.locate?.(query);
      // The start of an address is an address too, and is not worth the zoom.
      const moves = located && (!zoomTitle() || /[\da-f]{8}/i.test(query));
      return moves ? reaching(located.leaf, located.region) : {};
    },
    /** Goes to the table. With `exactly`, to the very name or address that was searched for. */
    enter(exactly) {
      const best = exactly && (exactMatch(hits, state.q, region) ?? data.locate?.(state.q)?.leaf);
      if (best) {
        const move = reaching(best);
        go({ ...move, select: data.keyOf(best) }, { replace: !move.region });
      }
      table.element.focus();
      if (!best && !panes.hidden)
        table.element.dispatchEvent(new KeyboardEvent("keydown", { key: "Home" }));
    },
  };
}
