// Model: the network's memory against what is left, and its layers.

import { chosenImage, imageMenu, report } from "./data.js";
import { bar, card, el, facts, legend, tipped } from "./dom.js";
import { bytes, count, delta, estimate, hex, knownBytes, percent, plural } from "./format.js";
import { withTable } from "./table.js";

const SHARES = [
  ["model", "Model", "string"],
  ["arena", "Arena", "bss"],
  ["runtime", "Runtime", "code"],
  ["rest", "Rest", "group"],
];

function splitCard({ regions, runtimes }) {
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
  const sizes = (runtime) =>
    Object.entries(runtime.regions).map(([name, size], index) => [
      index ? ", " : "",
      bytes(size),
      ` in ${name}`,
    ]);
  if (runtimes.length) section.append(facts(runtimes.map((one) => [one.name, sizes(one)])));
  return section;
}

function arenaVerdict(arena) {
  if (arena.verdict === "too-small") {
    return el("b.bad", {}, estimate(bytes(arena.estimate - arena.reserved)), " too small");
  }
  if (arena.reclaimable) return [estimate(bytes(arena.reclaimable)), " could be given back"];
  return arena.verdict && "large enough, by estimate";
}

function headlineFigures({ file_bytes: size, region, address, arena, macs, npu, layers }) {
  const place = region && `in ${region}${address === null ? "" : ` at ${hex(address)}`}`;
  const time =
    npu?.inference_seconds && `${count(1000 * npu.inference_seconds, 3)} ms, by Vela's estimate`;
  const figures = [
    ["Model", knownBytes(size), place],
    ["Arena reserved", knownBytes(arena.reserved), arenaVerdict(arena) ?? arena.symbol],
    [
      "Arena needed",
      arena.estimate !== null && estimate(bytes(arena.estimate)),
      arena.kernels && `with ${arena.kernels} kernels`,
    ],
    [
      "MACs",
      macs !== null && count(macs),
      layers.length > 0 && `in ${plural(layers.length, "layer")}`,
    ],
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

function comparisons({ weights, arena, npu }) {
  const ratio = weights.ratio && `Encoded weights are ${percent(weights.ratio)} of the original.`;
  const system =
    npu && [npu.accelerator, npu.system_config, npu.memory_mode].filter(Boolean).join(" · ");
  return el(
    "div.comparisons",
    {},
    comparison(
      "Weights",
      [
        ["All constants", "group", weights.constant_bytes],
        ["Original", "string", weights.original_bytes],
        ["Encoded", "rodata", weights.encoded_bytes],
      ],
      ratio || null,
    ),
    comparison(
      "Arena",
      [
        ["Reserved", "group", arena.reserved],
        ["Estimated need", "bss", arena.estimate],
        ["Activations", "data", arena.activations],
        ["Scratch", "data", arena.scratch],
        ["Persistent", "data", arena.persistent],
      ],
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
  const marked = key === "live_bytes" && layers.find((layer) => layer.is_peak);
  const peak = marked || layers.find((layer) => layer[key] === most);
  const step = Math.ceil(layers.length / 16);
  const column = (layer) => {
    const about = () => [
      el("b", {}, `${layer.number} ${layer.operator}`),
      el("span", {}, layer.name),
      layer[key] === null ? "unknown" : show(layer[key]),
    ];
    return el(
      layer === peak ? "div.column.peak" : "div.column",
      { ...tipped(about), onclick: () => choose(layer) },
      el(`i.k-${layer.target === "cpu" ? "group" : colour}`, {
        style: `height:${(100 * layer[key]) / most}%`,
      }),
      layer.number % step === 0 && el("small", {}, layer.number),
    );
  };
  const caption = [
    "Peak: ",
    el("b", {}, show(peak[key])),
    ` at layer ${peak.number}, ${peak.operator}`,
  ];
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

function layerColumns(layers) {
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
  const operator = (name, row) => [name, row.is_peak && el("span.badge.peak", {}, "peak")];
  const renamed = (row) => (row.npu_operator === row.operator ? null : row.npu_operator);
  return [
    number("number", "#"),
    ...(layers.some((layer) => layer.subgraph) ? [number("subgraph", "Subgraph")] : []),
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
    "Layers",
    model.name,
    el(
      "div.charts",
      {},
      charts.map((chart) => layerChart(layers, chart, choose)),
    ),
    layers.some((layer) => layer.target === "cpu") && legend([["group", "Falls back to the CPU"]]),
  );
  const marks = (layer) => ({ "data-layer": layer.number });
  return withTable(section, "layers", layerColumns(layers), layers, marks);
}

function fitCard({ fit }) {
  if (!fit) return null;
  const verdict =
    fit.fits === null
      ? "Whether it fits is unknown"
      : `By estimate, it ${fit.fits ? "fits" : "does not fit"}`;
  const place = fit.replaces
    ? `In ${fit.image}, in place of ${fit.replaces}`
    : `Added to ${fit.image}`;
  const free = (size) => (size < 0 ? el("b.bad", {}, bytes(size)) : bytes(size));
  const columns = [
    { key: "name", title: "Region" },
    { key: "size", title: "Size", style: "num", show: bytes },
    { key: "used", title: "Used now", style: "num", show: bytes },
    { key: "delta", title: "Change", style: "num", show: delta },
    { key: "free", title: "Free afterwards", style: "num", show: free },
  ];
  const section = withTable(card(verdict, place), "fit", columns, fit.regions);
  const operators = fit.new_operators.join(", ");
  const notes = facts([
    ["Change of arena", fit.arena_growth && delta(fit.arena_growth)],
    ["Not counted", operators && `the kernels' code for ${operators}`],
  ]);
  if (notes.children.length) section.append(notes);
  return section;
}

function modelCards(model) {
  const ports =
    model.outputs.length > 0 && `${model.inputs.join(", ")} → ${model.outputs.join(", ")}`;
  const { assumptions } = model.arena;
  const assumed = assumptions.length
    ? [`The arena's estimate assumes: ${assumptions.join("; ")}.`]
    : [];
  const notes = [...assumed, ...model.notes].map((note) => el("li", {}, note));
  return [
    fitCard(model),
    card(
      model.name,
      ports,
      headlineFigures(model),
      comparisons(model),
      notes.length > 0 && el("ul.notes", {}, notes),
    ),
    layersCard(model),
  ];
}

export function modelView() {
  const images = report.images.filter((image) => image.models.length || image.inference);
  return {
    content() {
      const image = chosenImage(images);
      const split = image.inference?.regions.length > 0 && splitCard(image.inference);
      return [imageMenu(images, image), split, image.models.map(modelCards)];
    },
  };
}
