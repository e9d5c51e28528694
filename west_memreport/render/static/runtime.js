// Run time: what a run used of what was reserved, and how long its spans took.

import { report } from "./data.js";
import { bar, card, el, legend } from "./dom.js";
import { bytes, count, delta, estimate, exactBytes, percent, unknown } from "./format.js";
import { withTable } from "./table.js";

const NEARLY_FULL = 0.9;

/** Negative if more must be reserved. */
function toSave({ reserved, suggested, bound, path }) {
  const deepest = path.length ? (bound ?? path.reduce((sum, { frame }) => sum + frame, 0)) : 0;
  return suggested === null ? null : reserved - Math.max(suggested, deepest);
}

/** A caution stands under the name, where no window is too narrow to show it. */
function cautioned(name, { caution, overflowed, incomplete, unknown: why }) {
  if (overflowed) return [name, el("p.caution.bad", {}, "It has overflowed.")];
  const text = why ?? incomplete ?? caution;
  return [name, text && el("p.caution.muted", {}, text)];
}

const optionColumn = { key: "option", title: "Set by", show: (option) => el("code", {}, option) };

/** Without a peak, the most that was seen is all that is known of it. */
function peakColumn(show) {
  const atLeast = ({ most_seen }) => (most_seen ? ["at least ", show(most_seen)] : unknown());
  return { key: "peak", title: "Peak", style: "num", show: (peak) => show(peak), unknown: atLeast };
}

/** In address order. Neighbours in use differ in colour, so that each can be made out. */
function drawnBlocks(blocks) {
  let colour = "free";
  const parts = blocks.map(({ size, used }) => {
    if (used) colour = colour === "code" ? "data" : "code";
    else colour = "free";
    return [colour, size];
  });
  return bar(
    parts,
    blocks.reduce((sum, { size }) => sum + size, 0),
  );
}

function heapsCard(heaps) {
  const size = (key, title) => ({ key, title, style: "num", show: exactBytes });
  const columns = [
    { key: "symbol", title: "Heap", value: ({ name, symbol }) => name ?? symbol, show: cautioned },
    {
      key: "blocks",
      title: "Blocks",
      style: "gauged",
      drawnOnly: true,
      value: ({ blocks }) => blocks.length || null,
      show: (_, { blocks }) => drawnBlocks(blocks),
    },
    size("size", "Size"),
    size("used", "Used"),
    peakColumn(exactBytes),
    size("extent", "Extent"),
    size("largest_free", "Largest free"),
    { key: "fragmentation", title: "Fragmented", style: "num", show: (share) => percent(share) },
    optionColumn,
    { key: "most_seen", savedOnly: true },
    { key: "unknown", savedOnly: true },
  ];
  const note =
    "As the latest snapshot found them. A peak needs CONFIG_SYS_HEAP_RUNTIME_STATS. Extent" +
    " is how far into the heap its blocks have ever reached. Fragmented" +
    " is the share of the free bytes that lies outside the largest free block.";
  const section = withTable(card("Heaps", note), "heaps", columns, heaps);
  const key = [
    ["code", "In use"],
    ["data", "In use, beside another"],
    ["free", "Free"],
  ];
  section.append(legend(key));
  return section;
}

function poolsCard(pools) {
  const number = (key, title) => ({ key, title, style: "num", show: (value) => count(value) });
  const columns = [
    { key: "symbol", title: "Pool", show: cautioned },
    { key: "kind", title: "Kind" },
    number("count", "Count"),
    number("used", "Used"),
    peakColumn(count),
    { key: "suggested", title: "Suggested", style: "num", show: (n) => estimate(count(n)) },
    optionColumn,
    { key: "most_seen", savedOnly: true },
    { key: "unknown", savedOnly: true },
  ];
  const note = "In elements. A suggested count holds only for the load that was measured.";
  return withTable(card("Pools", note), "pools", columns, pools);
}

function usageCard(usage) {
  const suggestion = (size) => estimate(exactBytes(size));
  const alone = (size, { path }) => el(path.length ? "span.bad" : "span", {}, suggestion(size));
  const saving = (size) =>
    size < 0 ? el("span.bad", {}, exactBytes(-size), " short") : estimate(exactBytes(size));
  const used = (size, { incomplete }) => (incomplete ? ["at least ", bytes(size)] : bytes(size));
  const gauge = (fraction) => [
    bar([[fraction >= NEARLY_FULL ? "over" : "code", Math.min(1, fraction)]], 1),
    el(fraction >= NEARLY_FULL ? "span.bad" : "span", {}, percent(fraction)),
  ];
  const fraction = (row) => (row.reserved && row.used !== null ? row.used / row.reserved : null);
  const columns = [
    { key: "name", title: "Name", show: cautioned },
    { key: "kind", title: "Kind" },
    { key: "full", title: "Full", style: "gauged", value: fraction, show: gauge },
    { key: "used", title: "Used", style: "num", show: used },
    { key: "reserved", title: "Reserved", style: "num", show: bytes },
    { key: "suggested", title: "Suggested", style: "num", show: suggestion },
    { key: "bound", title: "Bound", style: "num", show: exactBytes },
    { key: "measured_only", title: "By mark alone", style: "num", show: alone },
    { key: "to_save", title: "To save", style: "num", value: toSave, show: saving },
    optionColumn,
    { key: "caution", savedOnly: true },
    { key: "incomplete", savedOnly: true },
  ];
  const note =
    "A suggested size covers a stack's bound, or a heap's extent, with a margin. The size by the" +
    " mark alone leaves out the paths that did not run, and a heap's fragmentation.";
  return withTable(card("Reserved against used", note), "usage", columns, usage);
}

function latencyCard({ cases, emulated, source }) {
  const show = (value) => `${count(value, value > 0 && value < 0.01 ? 4 : 3)} ms`;
  const time = (key, title) => ({ key, title, style: "num", show });
  const size = (key, title) => ({ key, title, style: "num", show: bytes });
  const columns = [
    { key: "function", title: "Function" },
    { key: "backend", title: "Backend" },
    { key: "model", title: "Model" },
    { key: "calls", title: "Calls", style: "num", show: (calls) => count(calls) },
    time("latency_mean_ms", "Mean"),
    time("latency_min_ms", "Min"),
    time("latency_max_ms", "Max"),
    size("memory_used", "Memory"),
    size("memory_peak", source === "host" ? "Resident peak" : "Heap peak"),
    { key: "memory_change", title: "Change", style: "num", show: delta },
    size("stack_used", "Stack"),
    size("stack_high_water", "Stack mark"),
    { key: "device", title: "Device" },
    { key: "error", title: "Failure", show: (error) => el("span.bad", {}, error) },
  ];
  let note = null;
  if (emulated) note = "These times are an emulator's, not the hardware's.";
  else if (emulated === null) note = "The log does not say whether an emulator gave these times.";
  return withTable(card("Latency", note), "latency", columns, cases);
}

function figuresCard(figures) {
  const columns = [
    { key: "name", title: "Name" },
    { key: "value", title: "Value", style: "num", show: (value) => count(value) },
  ];
  return withTable(card("The application's figures"), "figures", columns, figures);
}

export function runtimeView() {
  const { profile } = report;
  const place = profile.source === "host" ? "the host" : (profile.board ?? "the target");
  const warning = ({ code, message }) => {
    const badge = code === "mark-above-bound" ? "span.badge.failed" : "span.badge.warned";
    return el("li", {}, el(badge, {}, code), el("span", {}, message));
  };
  const notes = profile.notes.map((note) => el("li", {}, note));
  return {
    content: () => [
      el(
        "div.verdict",
        {},
        el("h2", {}, `Measured on ${place}`),
        profile.snapshots > 1 &&
          el("p", {}, `These are the highest figures of ${count(profile.snapshots)} snapshots.`),
        !profile.complete && el("p", {}, "The run did not finish, so these figures are partial."),
      ),
      profile.warnings.length > 0 &&
        card("Warnings", null, el("ul.notices", {}, profile.warnings.map(warning))),
      profile.usage.length > 0 && usageCard(profile.usage),
      profile.heaps.length > 0 && heapsCard(profile.heaps),
      profile.pools.length > 0 && poolsCard(profile.pools),
      profile.cases.length > 0 && latencyCard(profile),
      profile.figures.length > 0 && figuresCard(profile.figures),
      notes.length > 0 && el("ul.notes", {}, notes),
    ],
  };
}
