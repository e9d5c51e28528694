// A nested, squarified treemap (Bruls, Huizing and van Wijk, 2000).

import { el, put, tip } from "./dom.js";
import { count } from "./format.js";

const TITLE_HEIGHT = 19;
const INSET = 2;
const LABELLED_AREA = 1700;
const MOST_TILES = 2800;

/** Boxes for `nodes`, largest first, that fill `box` and are as square as they can be. */
function squarify(nodes, box) {
  let { x, y, w, h } = box;
  const scale = (w * h) / nodes.reduce((sum, node) => sum + node.weight, 0);
  const areas = nodes.map((node) => node.weight * scale);
  const boxes = [];
  while (boxes.length < nodes.length) {
    const side = Math.min(w, h);
    let [end, sum, least, most, best] = [boxes.length, 0, Infinity, 0, Infinity];
    for (; end < nodes.length; end++) {
      [least, most] = [Math.min(least, areas[end]), Math.max(most, areas[end])];
      const square = ((sum + areas[end]) / side) ** 2;
      const worst = Math.max(most / square, square / least);
      if (worst > best) break;
      [best, sum] = [worst, sum + areas[end]];
    }
    const depth = sum / side;
    let along = 0;
    for (const area of areas.slice(boxes.length, end)) {
      const length = area / depth;
      const across = { x: x + along, y, w: length, h: depth };
      boxes.push(w < h ? across : { x, y: y + along, w: depth, h: length });
      along += length;
    }
    if (w < h) [y, h] = [y + depth, h - depth];
    else [x, w] = [x + depth, w - depth];
  }
  return boxes;
}

function snap({ x, y, w, h }) {
  const [left, top] = [Math.round(x), Math.round(y)];
  return { x: left, y: top, w: Math.round(x + w) - left - 1, h: Math.round(y + h) - top - 1 };
}

/** A group that would open into nothing but nameless specks says more as one tile. */
function isWorthOpening(node, { w, h }) {
  if (!node.children || w < 64 || h < 50) return false;
  const largest = node.children.reduce((most, child) => Math.max(most, child.weight), 0);
  return (w * (h - TITLE_HEIGHT) * largest) / node.weight >= LABELLED_AREA;
}

/** Stripes at the foot of a closed group, in proportion, for its colours other than `main`. */
function bands(group, main, height) {
  let bottom = 0;
  return Object.keys(group.colours)
    .sort()
    .flatMap((colour) => {
      const share = Math.round((height * group.colours[colour]) / group.weight);
      if (colour === main || share < 4) return [];
      bottom += share;
      return el(`i.k-${colour}`, { style: `bottom:${bottom - share}px;height:${share}px` });
    });
}

function placed({ x, y, w, h }) {
  return `left:${x}px;top:${y}px;width:${w}px;height:${h}px`;
}

/** `options` are `colour(node)`, `figure(node)`, `describe(node)`, `choose(node)`, `hover(node)`. */
export function createTreemap(options) {
  const layer = el("div");
  const rings = { hover: el("div.ring.hover"), selection: el("div.ring.selection") };
  const nodeAt = (event) => nodes.get(event.target.closest(".tile, .frame"));
  const element = el(
    "div.treemap",
    {
      role: "img",
      "aria-label": "Treemap. The table has the same figures.",
      onclick(event) {
        const node = nodeAt(event);
        tip();
        if (node) options.choose(node.restOf ?? node);
      },
      onpointermove(event) {
        const node = nodeAt(event);
        if (!node || event.pointerType === "touch") return;
        tip(event, options.describe(node));
        options.hover(node);
      },
      onpointerleave() {
        tip();
        options.hover(null);
      },
    },
    layer,
    Object.values(rings),
  );
  let nodes = new Map();
  let boxes = new Map();
  let root = null;
  let drawnAs = null;
  let leastArea = 0;
  const marked = { hover: [], selection: [] };

  function addTile(node, box, depth) {
    if (box.w < 1 || box.h < 1) return;
    const opens = isWorthOpening(node, box);
    // A small tile would otherwise show nothing but the prefix.
    const name = node.children ? node.name.replace(/^CONFIG_/, "") : node.name;
    const tile = el(opens ? `div.frame.depth-${depth % 2}` : `div.tile.k-${options.colour(node)}`, {
      style: placed(box),
    });
    if (node.restOf) tile.classList.add("rest");
    else if (node.children) tile.classList.add("closed");
    if (!opens && box.w >= 180 && box.h >= 110) tile.classList.add("large");
    if (box.w >= 17 && box.w < 58 && box.h >= 2 * box.w + 20) {
      put(tile, el("b.upright", {}, name));
    } else if (box.w >= 38 && box.h >= 17) {
      const roomy = opens ? box.w >= 7 * name.length + 76 : box.h >= 34 && box.w >= 58;
      put(tile, el("b", {}, name), roomy && el("small", {}, options.figure(node)));
    }
    if (node.children && !opens) tile.prepend(...bands(node, options.colour(node), box.h));
    nodes.set(tile, node);
    boxes.set(node, box);
    if (!opens) return;
    const [w, h] = [box.w - 2 * INSET + 1, box.h - TITLE_HEIGHT - INSET + 1];
    addChildren(node, { x: box.x + INSET, y: box.y + TITLE_HEIGHT, w, h }, depth + 1);
  }

  function addChildren(group, box, depth) {
    const least = (leastArea * group.weight) / (box.w * box.h);
    const shown = group.children.filter((child) => child.weight >= least);
    const small = group.children.filter((child) => child.weight > 0 && child.weight < least);
    shown.sort((a, b) => b.weight - a.weight);
    shown.push(...(small.length > 1 ? [remainder(group, small)] : small));
    squarify(shown, box).forEach((part, index) => addTile(shown[index], snap(part), depth));
  }

  /** One tile for the children that are too small to see. */
  function remainder(group, small) {
    const sum = (field) => small.reduce((total, child) => total + child[field], 0);
    const name = `${count(small.length)} smaller`;
    return { name, size: sum("size"), weight: sum("weight"), restOf: group };
  }

  function draw() {
    const { clientWidth: w, clientHeight: h } = element;
    if (!root || !w || drawnAs === `${w} ${h}`) return;
    drawnAs = `${w} ${h}`;
    [nodes, boxes] = [new Map(), new Map()];
    leastArea = Math.max(90, (w * h) / MOST_TILES);
    if (root.weight) addChildren(root, { x: 0, y: 0, w: w + 1, h: h + 1 }, 0);
    put(layer, [...nodes.keys()]);
    for (const ring of Object.keys(rings)) mark(ring, marked[ring]);
  }

  /** Rings the last node of `path` that is large enough to have a tile. */
  function mark(ring, path) {
    marked[ring] = path;
    const box = boxes.get(path.findLast((node) => boxes.has(node)));
    rings[ring].hidden = !box;
    if (box) rings[ring].style.cssText = placed(box);
  }

  new ResizeObserver(draw).observe(element);
  return {
    element,
    mark,
    show(group) {
      [root, drawnAs] = [group, null];
      draw();
    },
  };
}
