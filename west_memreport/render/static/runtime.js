// Run time: what a run used of what was reserved, and how long its spans took.

import { report } from "./data.js";
import { bar, card, el } from "./dom.js";
import { bytes, count, delta, estimate, exactBytes, percent } from "./format.js";
import { withTable } from "./table.js";

const NEARLY_FULL = 0.9;

/** Negative if more must be reserved. */
function toSave({ reserved, suggested, bound, path }) {
  const deepest = path.length ? (bound ?? path.reduce((sum, { frame }) => sum + frame, 0)) : 0;
  return suggested === null ? null : reserved - Math.max(suggested, deepest);
}

/** A caution stands under the name, where no window is too narrow to show it. */
function cautioned(name, { caution, path }) {
  return [name, caution && el(path.length ? "p.caution.bad" : "p.caution.muted", {}, caution)];
}

function usageCard(usage) {
  const suggestion = (size, { path }) =>
    el(path.length ? "span.bad" : "span", {}, estimate(exactBytes(size)));
  const saving = (size) =>
    size < 0 ? el("span.bad", {}, exactBytes(-size), " short") : estimate(exactBytes(size));
  const gauge = (fraction) => [
    bar([[fraction >= NEARLY_FULL ? "over" : "code", Math.min(1, fraction)]], 1),
    el(fraction >= NEARLY_FULL ? "span.bad" : "span", {}, percent(fraction)),
  ];
  const fraction = (row) => (row.reserved && row.used !== null ? row.used / row.reserved : null);
  const columns = [
    { key: "name", title: "Name", show: cautioned },
    { key: "kind", title: "Kind" },
    { key: "full", title: "Full", style: "gauged", value: fraction, show: gauge },
    { key: "used", title: "Used", style: "num", show: bytes },
    { key: "reserved", title: "Reserved", style: "num", show: bytes },
    { key: "suggested", title: "Suggested", style: "num", show: suggestion },
    { key: "bound", title: "Bound", style: "num", show: exactBytes },
    { key: "to_save", title: "To save", style: "num", value: toSave, show: saving },
    { key: "option", title: "Set by", show: (option) => el("code", {}, option) },
    { key: "caution", savedOnly: true },
  ];
  const note =
    "A suggested size adds a margin, and holds only for what this run did. What there is to" +
    " save stops at a stack's bound, where that is known.";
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
        !profile.complete && el("p", {}, "The run did not finish, so these figures are partial."),
      ),
      profile.warnings.length > 0 &&
        card("Warnings", null, el("ul.notices", {}, profile.warnings.map(warning))),
      profile.usage.length > 0 && usageCard(profile.usage),
      profile.cases.length > 0 && latencyCard(profile),
      profile.figures.length > 0 && figuresCard(profile.figures),
      notes.length > 0 && el("ul.notes", {}, notes),
    ],
  };
}
