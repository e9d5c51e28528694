// Explore's detail panel.

import { addressOf, itemKey, itemsOf, kindNames } from "./data.js";
import { bar, el, facts, legend } from "./dom.js";
import { bytes, count, estimate, hex, percent, plural } from "./format.js";
import { howToSeeParts, partsOf } from "./parts.js";
import { href, state, UNZOOMED } from "./state.js";

const ROOT = -1;
const MOST_REFERRERS = 30;

function code(text) {
  return text && el("code", {}, text);
}

function itemLink(item) {
  const region = state.region === "*" ? "*" : item.region;
  const target = href({ ...state, ...UNZOOMED, region, q: "", select: itemKey(item) });
  return el("a", { href: target, title: item.source }, item.name);
}

function joined(nodes) {
  return nodes.length ? nodes.flatMap((node) => [", ", node]).slice(1) : null;
}

function costsByRegion(costs) {
  return joined(Object.entries(costs ?? {}).map(([name, size]) => [bytes(size), ` in ${name}`]));
}

function shareOf(image, regionName, size) {
  const region = image.regions.find(({ name }) => name === regionName);
  return region?.used ? ` · ${percent(size / region.used, 2)} of what ${region.name} holds` : null;
}

/** The tie between a load image and the place where it runs, seen from either end. */
function copyFacts(image, item) {
  const items = itemsOf(image);
  if (item.rare?.run_address) {
    const address = BigInt(item.rare.run_address);
    const copy = items.find((other) => !other.rare?.run_address && addressOf(other) === address);
    return [["Runs at", [code(hex(address)), copy && [` in ${copy.region}: `, itemLink(copy)]]]];
  }
  const address = String(addressOf(item));
  const stored = items.find((other) => other.rare?.run_address === address);
  const place = stored && [code(hex(addressOf(stored))), ` in ${stored.region}: `];
  return [["Stored at", place && [place, itemLink(stored)]]];
}

function howToSeeWhy(image, item) {
  const setting = image.board ? "CONFIG_MEMREPORT_REFERENCES=y" : "-DMEMREPORT_REFERENCES=ON";
  return el(
    "span.muted",
    {},
    ["Not in this report. Run ", code(`memreport why ${item.symbol}`), ". For this page, build"],
    [" with ", code(setting), " or run ", code("memreport report --references"), "."],
  );
}

/** Zephyr keeps what IRQ_CONNECT() names through notes that its last link discards. */
function rootReason(image, reason, root) {
  const isConnected = reason === "KEEP in section /DISCARD/" && image.board;
  if (!isConnected && reason !== "interrupt handler") return reason ?? "kept by the linker";
  return root.kind === "code" ? "interrupt handler" : "argument of an interrupt handler";
}

function referenceFacts(image, item) {
  const { references } = image;
  if (!references) return [["Why linked", item.symbol && howToSeeWhy(image, item)]];
  const items = itemsOf(image);
  const chain = new Set();
  let index = item.index;
  for (; index >= 0 && !chain.has(index); index = references.parent[index]) chain.add(index);
  const steps = [...chain].reverse();
  const [reason] = Object.entries(references.roots).find(([, all]) => all.includes(steps[0])) ?? [];
  const links = steps.map((step) => (step === item.index ? item.name : itemLink(items[step])));
  const why = el(
    "ol.chain",
    {},
    [rootReason(image, reason, items[steps[0]]), ...links].map((step) => el("li", {}, step)),
  );
  const referrers = references.referrers[item.index];
  const named = referrers.slice(0, MOST_REFERRERS).map((other) => itemLink(items[other]));
  const more = referrers.length - named.length;
  // A report of the first release has only the item's own region.
  const columns = { [item.region]: references.retained, ...references.retained_by_region };
  const sizes = Object.entries(columns).map(([region, column]) => [region, column[item.index]]);
  const retained = costsByRegion(Object.fromEntries(sizes.filter(([, size]) => size > 0)));
  return [
    ["Why linked", index === ROOT && why],
    ["Referred to by", joined(more ? [...named, `${count(more)} more`] : named)],
    ["Would free", retained && [estimate(retained), ", with what only it needs"]],
    ["Note", !references.complete && "LTO or missing object files hide some references."],
  ];
}

export function itemDetails(image, item, option) {
  const { aliases, estimated, text } = item.rare ?? {};
  const size = estimated
    ? [estimate(bytes(item.size)), ", a share of a merged pool"]
    : [bytes(item.size), shareOf(image, item.region, item.size)];
  const sizing = image.options.filter(({ sizes }) =>
    sizes.some(({ symbol, source }) => symbol === item.symbol && source === item.source),
  );
  const parts = partsOf(image, item);
  const section = item.section ? `, section ${item.section}` : "";
  return [
    el("h2", {}, el(`i.swatch.k-${item.kind}`), item.name),
    parts && [facts([["Size", size]]), parts],
    facts([
      ["Size", !parts && size],
      ["Address", [code(hex(addressOf(item))), ` in ${item.region}${section}`]],
      ["Kind", kindNames.get(item.kind)],
      ["Source", item.source],
      ["Text", code(text)],
      ["Symbol", item.symbol !== item.name && code(item.symbol)],
      ["Aliases", joined((aliases ?? []).map(code))],
      ...copyFacts(image, item),
      ["Option", code(option?.name)],
      ["Sized by", joined(sizing.map(({ name, value }) => code(`${name}=${value}`)))],
      ...referenceFacts(image, item),
      ["Object", item.object],
    ]),
    howToSeeParts(image, item),
  ];
}

function optionFacts(option) {
  const retained = costsByRegion(option.retained);
  const rough = option.rough ? `. Rough: ${option.rough_because ?? "other code needs it"}` : "";
  const unknown = option.unknown_because && `unknown: ${option.unknown_because}`;
  return [
    ["Setting", [code(`${option.name}=${option.value}`), option.prompt && ` · ${option.prompt}`]],
    ["Own files", costsByRegion(option.own)],
    ["Would free", retained ? [estimate(retained), rough] : unknown],
    ...Object.entries(option.lowered)
      .reverse()
      .map(([level, saves]) => [
        `Level ${level} frees`,
        saves ? estimate(costsByRegion(saves) ?? "nothing") : "unknown",
      ]),
  ];
}

/** During a search `group` has only what matches, and `whole` is all of it. */
export function groupDetails(image, group, { region, whole, title }, option, note) {
  const kinds = [...kindNames].filter(([kind]) => whole.colours[kind]);
  const amount = (node) => [bytes(node.size), ` in ${plural(node.count, "item")}`];
  return [
    el("h2", {}, title || (region === "*" ? "All regions" : region)),
    facts([
      ["Size", [amount(whole), title && shareOf(image, region, whole.size)]],
      ["Matching", whole.count !== group.count && amount(group)],
      ...(option ? optionFacts(option) : []),
    ]),
    bar(
      kinds.map(([kind]) => [kind, whole.colours[kind]]),
      whole.size,
    ),
    legend(kinds.map(([kind, name]) => [kind, [name, el("b", {}, bytes(whole.colours[kind]))]])),
    note && el("p.hint", {}, note),
  ];
}
