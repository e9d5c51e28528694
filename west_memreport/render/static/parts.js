// What is inside a symbol, in the detail panel.

import { addressOf } from "./data.js";
import { el, facts } from "./dom.js";
import { bytes, count, estimate, knownBytes } from "./format.js";

const LISTED_PARTS = 8;

function sizedBy(options) {
  return options && `, sized by ${options.join(" and ")}`;
}

/** A row of figures, and then words. */
function partRow(figures, ...words) {
  const cells = figures.map((figure) => el("span.num", {}, figure));
  return [cells, el("span.words", {}, words)];
}

function paddingRow(size) {
  return el("li.muted", {}, el("div", {}, partRow(["", bytes(size)], "(padding)")));
}

/** A member's own members are drawn when it is opened. */
function memberItem(member) {
  const { name, offset, size, type, bits, options, members, hole } = member;
  const about = el("small", {}, type, bits && ` : ${bits}`, sizedBy(options));
  const place = offset === undefined ? "" : `+${count(offset)}`;
  const row = partRow([place, bytes(size)], name ?? "(unnamed)", " ", about);
  const open = () => folded.children.length === 1 && folded.append(memberList(members));
  const folded = members && el("details", { ontoggle: open }, el("summary", {}, row));
  return [el("li", {}, folded ?? el("div", {}, row)), hole > 0 && paddingRow(hole)];
}

function memberList(members) {
  return el("ul.parts", {}, members.map(memberItem));
}

/** The first few rows, and the rest behind one that has their sum. */
function partList(title, parts, sizeOf, words) {
  const sorted = [...parts].sort((a, b) => sizeOf(b) - sizeOf(a));
  const item = (part) => el("li", {}, el("div", {}, partRow([bytes(sizeOf(part))], words(part))));
  const rest = sorted.slice(LISTED_PARTS);
  const sum = rest.reduce((total, part) => total + sizeOf(part), 0);
  const summary = el("summary", {}, partRow([bytes(sum)], `${count(rest.length)} more`));
  const folded = el("li", {}, el("details", {}, summary, el("ul.parts.flat", {}, rest.map(item))));
  const items = [sorted.slice(0, LISTED_PARTS).map(item), rest.length > 0 && folded];
  return [el("h3", {}, title), el("ul.parts", { "aria-label": title }, items)];
}

function inlinedList({ name, own, inlined }) {
  const words = (one) => [
    one.function,
    one.copies > 1 && el("small", {}, ` ${one.copies} copies`),
    one.size > one.own && el("small", {}, " ", bytes(one.size), " with what is inlined into it"),
  ];
  const parts = [{ function: `${name} itself`, own }, ...inlined];
  return partList("By inlined function", parts, (one) => one.own, words);
}

function lineList(lines) {
  const words = ({ source, call, literals }) => [
    source ?? "(no line)",
    call && el("small", {}, ` ${call}`),
    literals > 0 && el("small", {}, " ", bytes(literals), " of it is the function's constants"),
  ];
  return partList("By line", lines, (line) => line.size, words);
}

function listing(code) {
  const lines = code.map(({ offset, text, source, source_text: written }) => [
    written && el("b", {}, `${source.split("/").at(-1)}  ${written}\n`),
    `${offset.toString(16).padStart(6)}  ${text}\n`,
  ]);
  return el("details.listing", {}, el("summary", {}, "Code"), el("pre", {}, lines));
}

function adviceLine({ what, how, saves, source }) {
  const amounts = Object.entries(saves ?? {}).map(([region, size], index) => [
    index > 0 && " and ",
    estimate(bytes(size)),
    ` of ${region}`,
  ]);
  const saving = el("b", {}, "Saves ", saves ? amounts : "an unknown amount");
  return el("p.advice", {}, saving, `. ${source}: ${what}. ${how}`);
}

export function hasParts(image) {
  return (image.hasParts ??= Object.keys(image.details).length > 0);
}

export function howToSeeParts(image, item) {
  if (!item.symbol || hasParts(image)) return null;
  const setting = image.board ? "CONFIG_MEMREPORT_DETAILS=y" : "-DMEMREPORT_DETAILS=ON";
  const code = (text) => el("code", {}, text);
  return el(
    "p.hint",
    {},
    ["To see what is inside it, run ", code(`memreport show ${item.symbol}`), ". For this page,"],
    [" build with ", code(setting), " or run ", code("memreport report --details"), "."],
  );
}

/** A load image has the parts of what it is copied to. */
export function partsOf(image, item) {
  const match = item.symbol && image.details[item.rare?.run_address ?? addressOf(item)];
  if (!match) return null;
  const { size, type, options, members, padding, repacked_size: repacked, inlined, lines } = match;
  const smaller = repacked < size && [". Reordered, it takes ", estimate(bytes(repacked))];
  return el(
    "div.inside",
    {},
    match.advice?.map(adviceLine),
    facts([
      ["Defined at", match.source],
      ["Type", type && [type, sizedBy(options)]],
      ["Padding", members && [bytes(padding), smaller]],
      ["Log calls", match.logging > 0 && [bytes(match.logging), ", without their strings"]],
      ["Asserts", match.asserts > 0 && [bytes(match.asserts), ", without their strings"]],
      ["Frame", knownBytes(match.frame ?? null)],
    ]),
    match.notes?.map((note) => el("p.hint", {}, note)),
    members && el("h3", {}, match.count ? `Members of each of ${count(match.count)}` : "Members"),
    members && memberList(members),
    inlined && inlinedList(match),
    lines?.some((line) => line.source) && lineList(lines),
    match.code && listing(match.code),
  );
}
