// Memory map: partitions, regions, sections and gaps by address.

import { csvButton } from "./csv.js";
import { addressOf, chosenImage, hasItems, imageMenu, itemsOf, kindNames, report } from "./data.js";
import { bar, card, el, legend, put, svg, tipped } from "./dom.js";
import { bytes, hex, percent } from "./format.js";
import { href } from "./state.js";
import { compare, withTable } from "./table.js";
import { heaviest } from "./tree.js";

const FIXED_HEIGHTS = { gap: 16, free: 40, overflow: 23 };

/** `blocks` by address, with a block of the type `gap` in each hole after `start`. */
function withGaps(blocks, start) {
  const all = [];
  let end = start;
  for (const block of [...blocks].sort((a, b) => compare(a.address, b.address))) {
    if (end !== null && block.address > end) {
      all.push({ type: "gap", name: "gap", address: end, size: Number(block.address - end) });
    }
    all.push(block);
    const next = block.address + BigInt(block.size);
    if (end === null || next > end) end = next;
  }
  return { all, end };
}

/** The places that a section has in a region: where it runs, and where it is stored. */
function placesIn(region, section) {
  const place = (type, address) => ({ type, section, address: BigInt(address) });
  return [
    section.region === region.name && place("section", section.address),
    section.load_region === region.name && place("load copy", section.load_address),
  ].filter(Boolean);
}

/** The region's items in runs of one section. They tile what is used, which sections do not. */
function sectionRuns(image, region) {
  const runs = [];
  let last = null;
  for (const item of itemsOf(image)) {
    if (item.region !== region.name) continue;
    if (!last || last.section !== item.section || last.base !== item.base) {
      runs.push({ name: item.section, address: addressOf(item), size: 0 });
    }
    runs.at(-1).size += item.size;
    last = item;
  }
  return runs;
}

/** The rows of a region, which add up to it, and the sections that its figure does not count. */
function regionBlocks(image, region) {
  const places = image.sections.filter(({ size }) => size).flatMap((one) => placesIn(region, one));
  const drawn = new Set();
  const runs = sectionRuns(image, region).map((run) => {
    const end = run.address + BigInt(run.size);
    const within = places.filter(
      ({ section, address }) =>
        section.name === run.name && address < end && run.address < address + BigInt(section.size),
    );
    for (const place of within) drawn.add(place);
    return { type: "gap", ...within[0], ...run, name: run.name ?? "gap" };
  });
  const uncounted = places.filter((place) => !drawn.has(place));
  // An inferred region's sections need not be next to each other.
  const { all, end } = withGaps(runs, null);
  if (region.origin === null || region.size === null || !places.length) {
    return { blocks: all, uncounted };
  }
  const [origin, { free }] = [BigInt(region.origin), region];
  const limit = origin + BigInt(region.limit ?? region.size);
  for (const block of all) block.beyond = block.address + BigInt(block.size) > limit;
  if (free > 0) all.push({ type: "free", name: "free", address: end ?? origin, size: free });
  const beyond = region.limited_by ? `in the partition ${region.limited_by}` : "beyond the end";
  if (free < 0) all.push({ type: "overflow", name: beyond, address: limit, size: -free });
  return { blocks: all, uncounted };
}

function uncountedNote({ section, address }) {
  const why = section.name.includes("tbss")
    ? "takes no room here: each thread has its own copy"
    : "is not counted in the linker's figure";
  return el("p.hint", {}, `${section.name} (`, bytes(section.size), ` at ${hex(address)}) ${why}.`);
}

/** For each section, the kind that has most of its bytes. */
function sectionKinds(image) {
  const tallies = new Map();
  for (const { section, kind, size } of itemsOf(image)) {
    if (!tallies.has(section)) tallies.set(section, {});
    tallies.get(section)[kind] = (tallies.get(section)[kind] ?? 0) + size;
  }

  return new Map([...tallies].map(([section, tally]) => [section, heaviest(tally)]));
}

function blockRow(image, region, block, largest) {
  const { section, type } = block;
  const height = FIXED_HEIGHTS[type] ?? 23 + 64 * (block.size / largest) ** 0.75;
  const target = { view: "explore", image: image.name, region: region.name, group: "section" };
  const linked = section && hasItems(image);
  let note = null;
  if (type === "load copy") note = `runs at ${hex(section.address)}`;
  else if (section?.load_region) note = `stored at ${hex(section.load_address)}`;
  block.element = el(
    linked ? "a.block" : "div.block",
    {
      href: linked ? href({ ...target, zoom: block.name }) : null,
      "data-type": type,
      "data-beyond": block.beyond ? "" : null,
      style: `min-height:${Math.round(height)}px`,
    },
    el("code", {}, hex(block.address)),
    el(
      `span.body.k-${block.colour}`,
      {},
      el("span.name", {}, block.name, note && el("small", {}, note)),
      bytes(block.size),
    ),
  );
  return block.element;
}

function regionColumn(image, { region, blocks, uncounted }, largest) {
  const room = region.limit ?? region.size;
  const fill = room ? [" of ", bytes(room), ` · ${percent(region.used / room, 2)}`] : null;
  const parts = blocks.filter(({ type }) => type !== "overflow" && type !== "free");
  const whole = Math.max(room ?? 0, region.used ?? 0);
  const gauge = bar(
    parts.map((block) => [block.colour, block.size]),
    whole,
  );
  if (region.overflowed_by)
    gauge.append(el("b.beyond", { style: `left:${(100 * room) / whole}%` }));
  return el(
    "div.region",
    {},
    el("header", {}, el("h3", {}, region.name), el("p", {}, bytes(region.used), fill)),
    region.size !== null && gauge,
    blocks.map((block) => blockRow(image, region, block, largest)),
    region.limited_by &&
      el("p.hint", {}, `The partition ${region.limited_by} is in use, so the room ends there.`),
    uncounted.map(uncountedNote),
  );
}

/** Ribbons across the gutter, from each load copy to where it runs. */
function drawTies(canvas, blocks) {
  const frame = canvas.getBoundingClientRect();
  const ribbons = blocks
    .filter(({ type }) => type === "load copy")
    .map((copy) => {
      const twin = blocks.find((block) => block !== copy && block.section === copy.section);
      if (!twin) return null;
      const [from, to] = [copy, twin].map((block) => block.element.getBoundingClientRect());
      if (from.right > to.left) return null;
      const [x, middle] = [frame.width, frame.width / 2];
      const [a, b, c, d] = [from.top, to.top, to.bottom, from.bottom].map((y) => y - frame.top);
      const path = `M0 ${a}C${middle} ${a} ${middle} ${b} ${x} ${b}V${c}C${middle} ${c} ${middle} ${d} 0 ${d}Z`;
      const ribbon = svg("path", { d: path, class: `k-${copy.colour}` });
      const ends = [ribbon, copy.element, twin.element];
      const light = (on) => () => ends.forEach((end) => end.classList.toggle("lit", on));
      for (const end of ends) {
        end.onpointerenter = end.onfocus = light(true);
        end.onpointerleave = end.onblur = light(false);
      }
      return ribbon;
    });
  put(canvas, ribbons);
}

function sectionsCard(image) {
  const kinds = sectionKinds(image);
  const regions = image.regions
    .map((region) => ({ region, ...regionBlocks(image, region) }))
    .filter(({ blocks }) => blocks.length)
    .sort((a, b) => compare(a.blocks[0].address, b.blocks[0].address));
  if (!regions.length) return null;
  const blocks = regions.flatMap((column) => column.blocks);
  for (const block of blocks) {
    block.colour = block.section ? (kinds.get(block.name) ?? "group") : "none";
  }
  const largest = image.sections.reduce((most, { size }) => Math.max(most, size), 0);
  const shown = [...kindNames].filter(([kind]) => blocks.some(({ colour }) => colour === kind));
  // Memories that store the image go on the left, and those that it fills at run time on the right.
  const isFilled = ({ blocks }) =>
    !blocks.some(({ type }) => type === "load copy") &&
    blocks.some((block) => block.section?.load_region || ["bss", "data"].includes(block.colour));
  const sides = [regions.filter((column) => !isFilled(column)), regions.filter(isFilled)];
  const [left, right] = sides
    .filter((side) => side.length)
    .map((side) =>
      el(
        "div.side",
        {},
        side.map((column) => regionColumn(image, column, largest)),
      ),
    );
  const ties = svg("svg", { class: "ties", "aria-hidden": true });
  const diagram = el("div.diagram", {}, left, right && [ties, right]);
  new ResizeObserver(() => drawTies(ties, blocks)).observe(diagram);
  const section = card(
    "Sections",
    "The bars are to scale; the rows give small sections room.",
    diagram,
    legend(shown),
  );
  const rows = () => [
    ["region", "address", "size", "type", "name"],
    ...regions.flatMap(({ region, blocks }) =>
      blocks.map((block) => [region.name, hex(block.address), block.size, block.type, block.name]),
    ),
  ];
  section.querySelector("header").append(csvButton("sections", rows));
  return section;
}

/** Each partition, followed by those that lie in it. They get `inside`, its name, and a `depth`. */
function nested(partitions) {
  const start = (one) => BigInt(one.address);
  const end = (one) => start(one) + BigInt(one.size);
  const devices = partitions.map(({ device }) => device);
  const order = (a, b) =>
    devices.indexOf(a.device) - devices.indexOf(b.device) ||
    compare(start(a), start(b)) ||
    b.size - a.size ||
    (a.parent === b.name) - (b.parent === a.name);
  const around = [];
  return [...partitions].sort(order).map((one) => {
    const holds = (outer) => outer.device === one.device && end(one) <= end(outer);
    while (around.length && !holds(around.at(-1))) around.pop();
    const placed = { ...one, inside: around.at(-1)?.name ?? null, depth: around.length };
    around.push(one);
    return placed;
  });
}

function deviceStrip(image, device) {
  const partitions = nested(image.partitions)
    .filter((partition) => partition.device === device && !partition.depth)
    .map((partition) => ({ ...partition, address: BigInt(partition.address) }));
  const { all, end } = withGaps(partitions, null);
  const overrun = new Map(image.regions.map((region) => [region.limited_by, region.overflowed_by]));
  const cell = ({ type, name, address, size, used, image: owner }) => {
    const over = overrun.get(name);
    const colour = over ? "over" : owner === image.name ? "code" : "group";
    const width = Math.min(100, (100 * (over || used)) / size);
    const fill = width ? el(`i.k-${colour}`, { style: `width:${width}%` }) : null;
    const about = () => [el("b", {}, name), el("span", {}, hex(address)), bytes(size)];
    return el(
      type ? "div.partition.hole" : "div.partition",
      { style: `flex-grow:${size}`, ...tipped(about) },
      fill,
      !type && [el("b", {}, name), el("small", {}, owner ?? bytes(size))],
    );
  };
  const range = el("code", {}, `${hex(all[0].address)} to ${hex(end)}`);
  return [
    el("h3.device", {}, device, range),
    el("div.strip", { "aria-hidden": true }, all.map(cell)),
  ];
}

function slotParts({ slot, regions }) {
  const flash = regions.find(({ name, free }) => name === "FLASH" && free !== null);
  const tighter = [
    `The ${flash?.limited_by ? "limit" : "linker's region"} is tighter: FLASH has `,
    bytes(flash?.free ?? null),
    " free.",
  ];
  const parts = [
    ["linker", "Header", slot.header],
    ["code", "Image", slot.payload],
    ["string", "TLVs", slot.tlvs],
    ["data", "Trailer", slot.trailer],
  ].filter(([, , size]) => size);
  const last =
    slot.headroom < 0
      ? ["over", "Too large by", -slot.headroom]
      : ["free", "Headroom", slot.headroom];
  return el(
    "div.slot-parts",
    {},
    el("h3", {}, `This image in ${slot.partition}`),
    bar(
      parts.map(([colour, , size]) => [colour, size]),
      slot.size - Math.min(0, slot.headroom),
    ),
    legend(
      [...parts, last].map(([colour, name, size]) => [colour, [name, el("b", {}, bytes(size))]]),
    ),
    flash?.free < slot.headroom && el("p.remark", {}, tighter),
    slot.estimate && el("p.remark", {}, `The headroom is an estimate: ${slot.estimate}.`),
  );
}

function partitionsCard(image) {
  if (!image.partitions.length) return null;
  const devices = [...new Set(image.partitions.map((partition) => partition.device))];
  const note = image.slot ? null : "This image is not linked for any one of them.";
  const section = card(
    "Flash partitions",
    note,
    devices.map((device) => deviceStrip(image, device)),
  );
  const columns = [
    {
      key: "name",
      title: "Partition",
      show: (name, { depth }) => el("span", { style: `padding-left:${16 * depth}px` }, name),
    },
    { key: "inside", title: "Inside" },
    { key: "device", title: "Device" },
    { key: "image", title: "Image" },
    { key: "used_by", title: "Used by" },
    {
      key: "address",
      title: "Address",
      style: "num",
      value: (row) => hex(row.address),
      show: (text) => el("code", {}, text),
    },
    { key: "used", title: "Used", style: "num", show: bytes },
    {
      key: "size",
      title: "Size",
      style: "num",
      // Only the outermost add up to the device.
      show: (size, { depth }) =>
        depth ? el("span.muted", {}, "of which ", bytes(size)) : bytes(size),
    },
  ];
  withTable(section, "partitions", columns, nested(image.partitions));
  if (image.slot) section.append(slotParts(image));
  return section;
}

export function mapView() {
  const images = report.images.filter((image) => image.sections.length || image.partitions.length);
  return {
    content() {
      const image = chosenImage(images);
      const cards = [sectionsCard(image), partitionsCard(image)];
      return [imageMenu(images, image), image.slot ? cards.reverse() : cards];
    },
  };
}
