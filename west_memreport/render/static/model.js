// Model: the network's memory against what is left, and its layers.

import { chosenImage, imageMenu, report } from "./data.js";
import { bar, card, el, facts, legend, tipped } from "./dom.js";
import {
  bytes,
  count,
  delta,
  direction,
  estimate,
  hex,
  knownBytes,
  percent,
  plural,
} from "./format.js";
import { withTable } from "./table.js";

const SHARES = [
  ["model", "Model", "string"],
  ["arena", "Arena", "bss"],
  ["runtime", "Runtime", "code"],
  ["rest", "Rest", "group"],
];

const ARENA_PARTS = ["Activations", "Scratch", "Persistent", "Set-up and margin"];
const PROGRAM_PARTS = ["Planned", "NPU's scratch", "At load", "Inputs and margin"];

function byRegion(regions) {
  return Object.entries(regions).map(([name, size], index) => [
    index ? ", " : "",
    bytes(size),
    ` in ${name}`,
  ]);
}

function yesOrNo(value) {
  return value ? "yes" : el("b.bad", {}, "no");
}

function bytesColumn(key, title) {
  return { key, title, style: "num", show: bytes };
}

/** The arena of a model that Vela has only measured is not the one that the NPU would use. */
function arenaTitle({ npu, compiled }) {
  return npu && !compiled ? "Arena on the CPU alone" : "Arena";
}

/** Vela breaks layers up, so its rows are not the model's layers. */
function layerCount({ layers, layer_count: inFile, compiled }) {
  if (!layers.some((layer) => layer.npu_operator)) {
    return layers.length > 0 && `in ${plural(layers.length, "layer")}`;
  }
  const steps = `${plural(layers.length, "operation")} of Vela`;
  return inFile && !compiled ? `in ${plural(inFile, "layer")}, run as ${steps}` : `in ${steps}`;
}

function splitCard({ regions, runtimes, unseen_models: unseen }) {
  const used = (row) => SHARES.reduce((sum, [key]) => sum + row[key], 0);
  const gauge = (name, row) => [
    el("b", {}, name),
    bar(
      SHARES.map(([key, , colour]) => [colour, row[key]]),
      used(row) + Math.max(0, row.free ?? 0),
    ),
  ];
  const columns = [
    { key: "name", title: "Region", style: "gauged", show: gauge },
    ...SHARES.map(([key, title, colour]) => ({
      key,
      title: [el(`i.swatch.k-${colour}`), title],
      style: "num",
      show: bytes,
    })),
    { key: "free", title: "Free", style: "num", show: bytes },
  ];
  const section = withTable(card("Share of the firmware"), "shares", columns, regions);
  const sizes = runtimes.map((runtime) => [runtime.name, byRegion(runtime.regions)]);
  if (sizes.length) section.append(facts(sizes));
  const doubt = (cause) =>
    `The firmware may load other models, so no kernel or arena is called spare: ${cause}.`;
  if (unseen.length) section.append(noteList(unseen.map(doubt)));
  return section;
}

function kernelsCard({ kernels, unused_kernel_bytes: saving }) {
  if (!kernels?.length) return null;
  const regions = [...new Set(kernels.flatMap((kernel) => Object.keys(kernel.regions ?? {})))];
  const name = (operator, { only_for: types }) =>
    types.length ? `${operator} (${types.join(", ")} only)` : operator;
  const columns = [
    { key: "operator", title: "Operator", show: name },
    { key: "used", title: "Used", show: yesOrNo, unknown: () => "unknown" },
    ...regions.map((region) => ({
      key: region,
      title: region,
      style: "num",
      value: (kernel) => kernel.regions && (kernel.regions[region] ?? 0),
      show: bytes,
    })),
  ];
  const note = regions.length > 0 && "An estimate of the bytes that each alone keeps";
  const total = (kernel) => Object.values(kernel.regions ?? {}).reduce((a, b) => a + b, 0);
  const rows = [...kernels].sort((a, b) => total(b) - total(a));
  const section = withTable(card("Kernels", note), "kernels", columns, rows);
  if (saving) section.append(facts([["Removing the unused saves", estimate(byRegion(saving))]]));
  return section;
}

/** Of an arena or a pool, in the words of `render/arena_verdict.py`. */
function arenaVerdict({ verdict, worded }) {
  if (!worded) return null;
  const [words, size] = worded;
  const content = size ? [estimate(bytes(size)), ` ${words}`] : words;
  return verdict === "too-small" ? el("b.bad", {}, content) : content;
}

function headlineFigures(model) {
  const { file_bytes: size, region, address, arena, macs, npu, accelerator } = model;
  const place = region && `in ${region}${address === null ? "" : ` at ${hex(address)}`}`;
  const time =
    npu?.inference_seconds && `${count(1000 * npu.inference_seconds, 3)} ms, by Vela's estimate`;
  const figures = [
    ["Model", knownBytes(size), place],
    ["Arena reserved", knownBytes(arena.reserved), arenaVerdict(arena) ?? arena.symbol],
    [
      npu && !model.compiled ? arenaTitle(model) : "Arena needed",
      arena.estimate !== null && estimate(bytes(arena.estimate)),
      arena.kernels && `with ${arena.kernels} kernels`,
    ],
    ["MACs", macs !== null && count(macs), layerCount(model)],
    ["Compiled for", accelerator, null],
    ["NPU cycles", npu?.cycles > 0 && count(npu.cycles), time || null],
  ];
  const tile = ([name, value, note]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, el("b", {}, value), el("small", {}, note)));
  return el("dl.figures", {}, figures.filter(([, value]) => value).map(tile));
}

/** Bars on one scale, for rows of `[label, colour, size]`. */
function comparison(title, allRows, note) {
  const rows = allRows.filter(([, , size]) => size);
  if (!rows.length) return null;
  const most = Math.max(...rows.map(([, , size]) => size));
  const line = ([label, colour, size]) =>
    el("li", {}, el("span", {}, label), bar([[colour, size]], most), bytes(size));
  return el(
    "div.comparison",
    {},
    el("h3", {}, title),
    el("ul", {}, rows.map(line)),
    note && el("p.hint", {}, note),
  );
}

/** The parts add up to the estimate. */
function arenaRows({ arena, format }) {
  const sizes = [arena.activations, arena.scratch, arena.persistent];
  const known = arena.estimate !== null && arena.activations !== null;
  sizes.push(known ? sizes.reduce((rest, size) => rest - size, arena.estimate) : null);
  const names = format === "executorch" ? PROGRAM_PARTS : ARENA_PARTS;
  return [
    ["Reserved", "group", arena.reserved],
    ...names.map((name, index) => [name, "data", sizes[index]]),
    ["Estimated total", "bss", arena.estimate],
  ];
}

const NO_ORIGINAL =
  "The original weights are unknown: a compiled model has them only encoded, with the NPU's" +
  " commands. Give Vela's summary to --vela to see them.";

function comparisons(model) {
  const { weights, arena, npu } = model;
  const ratio = weights.ratio && `Encoded weights are ${percent(weights.ratio)} of the original.`;
  const system =
    npu && [npu.accelerator, npu.system_config, npu.memory_mode].filter(Boolean).join(" · ");
  return el(
    "div.comparisons",
    {},
    comparison(
      "Weights",
      [
        [model.compiled ? "As compiled" : "All constants", "group", weights.constant_bytes],
        ["Original", "string", weights.original_bytes],
        ["Encoded", "rodata", weights.encoded_bytes],
      ],
      ratio || (model.compiled && weights.original_bytes === null && NO_ORIGINAL) || null,
    ),
    comparison(
      arenaTitle(model),
      arenaRows(model),
      arena.symbol && `${arena.symbol} in ${arena.region}`,
    ),
    npu &&
      comparison(
        "NPU memory, by Vela",
        [
          ["SRAM", "bss", npu.sram_bytes],
          ["DRAM", "bss", npu.dram_bytes],
          ["On-chip flash", "rodata", npu.on_chip_flash_bytes],
          ["Off-chip flash", "rodata", npu.off_chip_flash_bytes],
        ],
        system,
      ),
  );
}

function layerChart(layers, { key, title, colour, show }, choose) {
  const most = layers.reduce((top, layer) => Math.max(top, layer[key] ?? 0), 0);
  if (!most) return null;
  // Where Vela's figures show that no layer sets the peak, none is marked.
  const hasPeak = key !== "live_bytes" || layers.some((layer) => layer.is_peak);
  const tied = layers.filter((layer) => layer[key] === most);
  const step = Math.ceil(layers.length / 16);
  const column = (layer) => {
    const about = () => [
      el("b", {}, `${layer.number} ${layer.operator}`),
      el("span", {}, layer.name),
      layer[key] === null ? "unknown" : show(layer[key]),
    ];
    return el(
      hasPeak && layer[key] === most ? "div.column.peak" : "div.column",
      { ...tipped(about), onclick: () => choose(layer) },
      el(`i.k-${layer.target === "cpu" ? "group" : colour}`, {
        style: `height:${(100 * layer[key]) / most}%`,
      }),
      layer.number % step === 0 && el("small", {}, layer.number),
    );
  };
  const numbers = tied.slice(0, 6).map((layer) => layer.number);
  const place = tied[1]
    ? `layers ${numbers.join(", ")}${tied[6] ? ` and ${count(tied.length - 6)} more` : ""}`
    : `layer ${tied[0].number}, ${tied[0].operator}`;
  const caption = [hasPeak ? "Peak: " : "Largest: ", el("b", {}, show(most)), ` at ${place}`];
  return el(
    "figure.chart",
    {},
    el("figcaption", {}, el("h3", {}, title), el("p", {}, caption)),
    el(
      layers.length > 80 ? "div.columns.dense" : "div.columns",
      { "aria-hidden": true },
      layers.map(column),
    ),
  );
}

function layerColumns(layers, format) {
  const number = (key, title, show = (value) => count(value)) => ({
    key,
    title,
    style: "num",
    show,
  });
  const share = (value) => percent(value);
  const shapes = (key, title) => ({
    key,
    title,
    style: "long",
    value: (row) => row[key].join(" ") || null,
  });
  const peak = layers.find((layer) => layer.is_peak)?.live_bytes;
  const badge = (row) => row.live_bytes === peak && el("span.badge.peak", {}, "peak");
  const operator = (name, row) => [name, badge(row)];
  const nested = format !== "executorch" && layers.some((layer) => layer.subgraph);
  const renamed = (row) => (row.npu_operator === row.operator ? null : row.npu_operator);
  return [
    number("number", "#"),
    ...(nested ? [number("subgraph", "Subgraph")] : []),
    { key: "operator", title: "Operator", show: operator },
    { key: "npu_operator", title: "NPU operator", value: renamed },
    { key: "target", title: "On", show: (target) => target.toUpperCase() },
    number("live_bytes", "Live", bytes),
    number("peak_share", "Of peak", share),
    number("weight_bytes", "Weights", bytes),
    number("macs", "MACs"),
    number("cycles", "Cycles"),
    number("utilisation", "Utilisation", share),
    shapes("inputs", "Input"),
    shapes("outputs", "Output"),
    number("npu_cycles", "NPU cycles"),
    number("sram_cycles", "SRAM cycles"),
    number("dram_cycles", "DRAM cycles"),
    number("on_chip_flash_cycles", "On-chip flash cycles"),
    number("off_chip_flash_cycles", "Off-chip flash cycles"),
    { key: "name", title: "Name", style: "long" },
  ];
}

function layersCard(model) {
  if (!model.layers.length) return null;
  const layers = model.layers.map((layer, number) => ({ ...layer, number }));
  const choose = (layer) => {
    section.querySelector("tr.chosen")?.classList.remove("chosen");
    const row = section.querySelector(`[data-layer="${layer.number}"]`);
    row.classList.add("chosen");
    // The table's header and the page's both stay in place, and would cover the row.
    const headers = [section.querySelector("thead"), document.querySelector(".top")];
    const covered = headers.reduce((sum, header) => sum + (header?.offsetHeight ?? 0), 0);
    row.style.scrollMarginTop = `${covered}px`;
    row.scrollIntoView({ block: "nearest" });
  };
  const work = layers.some((layer) => layer.cycles)
    ? { key: "cycles", title: "Cycles, by Vela's estimate" }
    : { key: "macs", title: "MACs" };
  const charts = [
    { key: "live_bytes", title: "Live memory", colour: "bss", show: bytes },
    { ...work, colour: "code", show: (value) => count(value) },
  ];
  const section = card(
    layers.some((layer) => layer.npu_operator) ? "Layers, as Vela breaks them up" : "Layers",
    model.name,
    el(
      "div.charts",
      {},
      charts.map((chart) => layerChart(layers, chart, choose)),
    ),
    layers.some((layer) => layer.target === "cpu") && legend([["group", "Falls back to the CPU"]]),
  );
  const marks = (layer) => ({ "data-layer": layer.number });
  return withTable(section, "layers", layerColumns(layers, model.format), layers, marks);
}

function fitCard({ fit }) {
  if (!fit) return null;
  const reached = fit.regions.find((row) => row.fits === false && row.limited_by);
  const limit = reached ? ` before the partition ${reached.limited_by}` : "";
  const verdict =
    fit.fits === null
      ? "Whether it fits is unknown"
      : `By estimate, it ${fit.fits ? "fits" : `does not fit${limit}`}`;
  const place = fit.replaces
    ? `In ${fit.image}, in place of ${fit.replaces}`
    : `Added to ${fit.image}`;
  const free = (size) => (size < 0 ? el("b.bad", {}, bytes(size)) : bytes(size));
  const columns = [
    { key: "name", title: "Region" },
    { key: "fits", title: "Fits", show: yesOrNo, unknown: () => "unknown" },
    { key: "delta", title: "Change", style: "num", show: delta },
    { key: "free", title: "Free afterwards", style: "num", show: free },
    { key: "used", title: "Used now", style: "num", show: bytes },
    { key: "size", title: "Size", style: "num", show: bytes },
  ];
  const reasons = fit.reasons.map((reason) => el("p", {}, reason));
  const section = withTable(card(verdict, place, reasons), "fit", columns, fit.regions);
  const lacking = [
    fit.adds_runtime && "the runtime",
    fit.new_operators.length > 0 && `kernels for ${fit.new_operators.join(", ")}`,
  ];
  const counted = fit.regions.filter((row) => row.code).map((row) => [row.name, row.code]);
  const code = fit.regions.some((row) => row.code === null)
    ? "cannot all be counted, so the change may be larger"
    : counted.length > 0 && [estimate(byRegion(Object.fromEntries(counted))), ", in the change"];
  const notes = facts([
    ["Change of arena", fit.arena_growth && delta(fit.arena_growth)],
    ["The build lacks", lacking.filter(Boolean).join(" and ")],
    ["That code", code],
  ]);
  if (notes.children.length) section.append(notes);
  return section;
}

function noteList(notes) {
  return el(
    "ul.notes",
    {},
    notes.map((note) => el("li", {}, note)),
  );
}

/** A card with a table, or nothing if there are no rows. */
function tableCard(title, note, name, columns, rows) {
  return rows.length > 0 && withTable(card(title, note), name, columns, rows);
}

function programCards({ name, arena, methods, delegates }) {
  const pools = [
    { key: "role", title: "Pool" },
    bytesColumn("minimum", "At least"),
    bytesColumn("estimate", "Estimate"),
    bytesColumn("reserved", "Reserved"),
    {
      key: "verdict",
      title: "Verdict",
      value: (pool) => (pool.reserved === null ? null : (pool.verdict ?? "unknown")),
      show: (_, pool) => arenaVerdict(pool),
    },
    { key: "symbol", title: "Symbol" },
    { key: "option", title: "Sized by" },
  ];
  const memories = methods.reduce((most, method) => Math.max(most, method.planned.length), 0);
  const entries = [
    { key: "name", title: "Method" },
    ...Array.from({ length: memories }, (_, index) => ({
      ...bytesColumn(`planned_${index + 1}`, `Planned in memory ${index + 1}`),
      value: (method) => method.planned[index],
    })),
    bytesColumn("load_bytes", "At load, estimated"),
    bytesColumn("constant_bytes", "Constants"),
  ];
  const compiled = [
    { key: "method", title: "Method" },
    { key: "backend", title: "Backend" },
    bytesColumn("size", "Size"),
    bytesColumn("command_bytes", "Commands"),
    bytesColumn("weight_bytes", "Weights"),
    bytesColumn("scratch_bytes", "Scratch"),
    { key: "accelerator", title: "For" },
    { key: "memory_mode", title: "Memory mode" },
  ];
  return [
    tableCard("Pools", name, "pools", pools, arena.pools),
    tableCard("Methods", name, "methods", entries, methods),
    tableCard("Delegates", name, "delegates", compiled, delegates),
  ];
}

function changesCards({ name, changes }) {
  if (!changes) return null;
  const note = `From ${changes.against} to ${name}`;
  const plain = (key, title) => ({ key, title, style: "num", show: (value) => count(value) });
  const signed = (key, title) => ({
    ...plain(key, title),
    show: (value) => el(`span.${direction(value)}`, {}, `${value > 0 ? "+" : ""}${count(value)}`),
  });
  const figures = (title) => [
    { key: "name", title },
    plain("old", "Old"),
    plain("new", "New"),
    signed("delta", "Change"),
  ];
  const shapes = (key, title) => ({ key, title, value: (row) => row[key].join(" ") || null });
  const layers = [
    plain("old", "Old #"),
    plain("new", "New #"),
    { key: "operator", title: "Operator" },
    shapes("old_outputs", "Old output"),
    shapes("new_outputs", "New output"),
    { ...plain("weight_bytes", "Weights"), show: delta },
    { ...plain("live_bytes", "Live"), show: delta },
    signed("macs", "MACs"),
    signed("cycles", "Cycles"),
  ];
  return [
    tableCard("Changes", note, "model-changes", figures("Figure"), changes.figures),
    tableCard("Operators", note, "operator-changes", figures("Operator"), changes.operators),
    tableCard("Layers that differ", note, "layer-changes", layers, changes.layers),
  ];
}

function modelCards(model) {
  const ports =
    model.outputs.length > 0 && `${model.inputs.join(", ")} → ${model.outputs.join(", ")}`;
  const { assumptions } = model.arena;
  const assumed = assumptions.length
    ? [`The arena's estimate assumes: ${assumptions.join("; ")}.`]
    : [];
  const doubts = model.arena.doubts.filter((doubt) => !model.fit?.reasons.includes(doubt));
  const notes = [...assumed, ...doubts, ...model.notes, ...(model.fit ? [] : model.obstacles)];
  const missing = model.missing_operators?.join(", ");
  return [
    fitCard(model),
    card(
      model.name,
      ports,
      missing
        ? el("p.bad", {}, `It would fail at start: no kernel is linked for ${missing}.`)
        : null,
      headlineFigures(model),
      comparisons(model),
      notes.length > 0 && noteList(notes),
    ),
    programCards(model),
    layersCard(model),
  ];
}

export function modelView() {
  const images = report.images.filter((image) => image.models.length || image.inference);
  return {
    content() {
      const image = chosenImage(images);
      const split = image.inference?.regions.length > 0 && splitCard(image.inference);
      return [
        imageMenu(images, image),
        image.models.map(changesCards),
        split,
        image.models.map(modelCards),
        image.inference && kernelsCard(image.inference),
      ];
    },
  };
}
