// Stacks: what each has, what it can need, and what a run used. Sizes are always in bytes.

import { chosenImage, imageMenu, report } from "./data.js";
import { bar, card, el, facts, legend } from "./dom.js";
import { count, exactBytes, plural } from "./format.js";
import { go, href, state } from "./state.js";
import { withTable } from "./table.js";

/** Worst first, each with its badge's style and words. */
const VERDICTS = new Map([
  ["can overflow", ["failed", "can overflow"]],
  ["unknown", ["warned", "unknown"]],
  ["holds on these assumptions", ["passed", "holds on assumptions"]],
  ["holds", ["passed", "holds"]],
]);
const FEW_ASSUMPTIONS = 4;
const REACHED = {
  pointer: "through a pointer",
  member: "guessed by its member",
  signature: "guessed by its signature",
  any: "guessed: its address escaped",
  stated: "as stated",
};

function verdictBadge(verdict) {
  const [style, words] = VERDICTS.get(verdict);
  return el(`span.badge.${style}`, {}, words);
}

/** The stacks, worst first, each with its `spare` bytes, known `depth` and `key` in the URL. */
function stackRows({ stacks }) {
  const rank = (stack) => [...VERDICTS.keys()].indexOf(stack.verdict);
  return stacks
    .map((stack, index) => ({
      ...stack,
      key:
        stacks.findIndex(({ name }) => name === stack.name) < index
          ? `${stack.name}@${index}`
          : stack.name,
      spare: stack.size === null || stack.bound === null ? null : stack.size - stack.bound,
      depth: stack.path.reduce((sum, { frame }) => sum + frame, 0),
    }))
    .sort((a, b) => rank(a) - rank(b) || a.spare - b.spare);
}

function spareBytes(spare) {
  return el(spare < 0 ? "span.bad" : "span", {}, exactBytes(spare));
}

function atLeast({ depth }) {
  return el("span.muted", {}, depth ? ["≥ ", exactBytes(depth)] : "unknown");
}

/** The track is what is reserved, the bar the bound, and the line what a run used. */
function depthGauge({ size, verdict, depth, measured, guard }) {
  const colour = { "can overflow": "over", unknown: "unknown" }[verdict] ?? "code";
  const gauge = bar([[colour, Math.min(depth, size)]], size);
  const reached = Math.min(100, (100 * (measured + guard)) / size);
  if (measured !== null) gauge.append(el("b.mark", { style: `left:${reached}%` }));
  return gauge;
}

/** Brings the chosen stack's card into view, and the keyboard with it. */
function arrive() {
  const section = document.querySelector(".stack");
  section?.scrollIntoView({ block: "start" });
  section?.focus({ preventScroll: true });
}

function stacksCard(stacks, chosen) {
  const link = (name, { key }) =>
    el("a", { href: href({ ...state, select: key }), name: `stack ${key}`, title: name }, name);
  const choose = (event, { key }) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go({ select: key });
    arrive();
  };
  const columns = [
    { key: "name", title: "Stack", show: link },
    { key: "size", title: "Reserved", style: "num", show: exactBytes },
    { key: "firm", title: "Firm", style: "num", show: exactBytes },
    { key: "bound", title: "Bound", style: "num", show: exactBytes, unknown: atLeast },
    { key: "measured", title: "Measured", style: "num", show: exactBytes },
    { key: "spare", title: "Spare", style: "num", show: spareBytes },
    {
      key: "full",
      title: "Full at worst",
      style: "depth",
      drawnOnly: true,
      value: ({ size, depth }) => (size ? depth / size : null),
      show: (_, stack) => depthGauge(stack),
    },
    { key: "verdict", title: "Verdict", show: verdictBadge },
    { key: "option", title: "Set by", show: (option) => el("code", {}, option) },
  ];
  const attributes = (stack) => ({
    class: stack === chosen ? "chosen" : null,
    onclick: (event) => choose(event, stack),
  });
  const note =
    "The bound covers every path, and the firm figure those without a guess or recursion. " +
    "Click a stack for its path and its next step.";
  const section = withTable(
    card("Reserved, bound and measured", note),
    "stacks",
    columns,
    stacks,
    attributes,
  );
  const key = [
    ["code", "Bound", ({ spare }) => spare >= 0 && spare !== null],
    ["over", "Deeper than the stack", ({ verdict }) => verdict === "can overflow"],
    ["unknown", "Not known to fit", (s) => s.verdict === "unknown" && s.size && s.depth],
    ["mark", "Measured", ({ measured }) => measured !== null],
  ];
  section.append(legend(key.filter(([, , applies]) => stacks.some(applies))));
  if (stacks.every(({ measured }) => measured === null)) {
    const command = el("code", {}, "memreport snapshot");
    section.append(
      el("p.hint", {}, "Nothing is measured yet. ", command, " adds what a run uses."),
    );
  }
  return section;
}

function stackFacts(stack) {
  const { size, bound, spare, measured, guard, suggested, depth } = stack;
  const margin =
    spare !== null &&
    (spare < 0
      ? [el("b.bad", {}, exactBytes(-spare), " more than its size")]
      : [exactBytes(spare), " to spare"]);
  const unbounded = ["unknown", depth > 0 && ["; ", exactBytes(depth), " or more"]];
  return facts([
    [
      "Reserved",
      [size === null ? "unknown" : exactBytes(size), stack.symbol && ` in ${stack.symbol}`],
    ],
    ["Set by", stack.option && el("code", {}, stack.option)],
    ["Runs", stack.entries.join(", ")],
    ["Firm", stack.firm !== null && exactBytes(stack.firm)],
    ["Bound", bound === null ? unbounded : [exactBytes(bound), margin && [" · ", margin]]],
    [
      "If fatal",
      bound !== null && (stack.fatal_bound === null ? "unknown" : exactBytes(stack.fatal_bound)),
    ],
    [
      "Measured",
      measured !== null && [
        exactBytes(measured),
        guard > 0 && `, without the guard's ${count(guard)} B`,
      ],
    ],
    ["Size needed", suggested !== null && [exactBytes(suggested), ", with no margin"]],
    ["Relies on", stack.stated.join(", ")],
  ]);
}

function settling(line) {
  return el("code.settle", {}, line);
}

function nextStep({ text, lines }) {
  const where = [" For ", el("code", {}, "stacks:"), " in memreport.yaml:"];
  return el(
    "div.next",
    {},
    el("p", {}, el("b", {}, "Next: "), `${text}.`, lines.length > 0 && where),
    lines.map(settling),
  );
}

function assumptionList({ assumptions, bound }) {
  const title = bound === null ? "Why there is no bound, and what is assumed" : "Assumptions";
  const entry = ({ text, settle }) => el("li", {}, `${text}.`, settle && settling(settle));
  return el(
    "details",
    { open: bound === null || assumptions.length <= FEW_ASSUMPTIONS ? "" : null },
    el("summary", {}, `${title} (${count(assumptions.length)})`),
    el(
      "p.muted",
      {},
      "To settle one, add its line under ",
      el("code", {}, "stacks:"),
      " in memreport.yaml.",
    ),
    el("ul.assumptions", {}, assumptions.map(entry)),
  );
}

function stackCard(stack) {
  const section = card(
    stack.name,
    verdictBadge(stack.verdict),
    stack.next_step && nextStep(stack.next_step),
    stackFacts(stack),
  );
  section.classList.add("stack");
  section.tabIndex = -1;
  if (stack.assumptions.length) section.append(assumptionList(stack));
  if (stack.firm_path.length) addPath(section, "firm", "The firm path", stack.firm_path, stack);
  const title = `The deepest path${stack.bound === null ? " that is known" : ""}`;
  if (stack.path.length) addPath(section, "path", title, stack.path, stack);
  if (stack.verdict === "can overflow") {
    const advice = "If the path cannot happen, say so under stacks: in memreport.yaml";
    section.append(el("h3", {}, advice), settling("- {in: CALLER, never: CALLEE}"));
  }
  return section;
}

function addPath(section, name, title, path, stack) {
  let total = 0;
  const steps = path.map((step) => ({ ...step, total: (total += step.frame) }));
  const isOver = (sum) => stack.size !== null && sum > stack.size;
  const columns = [
    { key: "frame", title: "Frame", style: "num", show: exactBytes },
    {
      key: "total",
      title: "Total",
      style: "num",
      show: (sum) => el(isOver(sum) ? "span.bad" : "span", {}, exactBytes(sum)),
    },
    { key: "function", title: "Function" },
    { key: "source", title: "Source", style: "muted", value: ({ source }) => source ?? "" },
    {
      key: "reached",
      title: "Called",
      style: "muted",
      value: ({ reached }) => REACHED[reached] ?? "",
    },
  ];
  section.append(el("h3", {}, title));
  withTable(section, name, columns, steps);
}

function stacksHeadline(stacks) {
  const having = (verdict) => stacks.filter((stack) => stack.verdict === verdict).length;
  const [over, open, assumed] = [...VERDICTS.keys()].map(having);
  const all = plural(stacks.length, "stack");
  const isWrong = (stack) => stack.assumptions.some(({ kind }) => kind === "measured");
  const wrong = stacks.filter(isWrong).map(({ name }) => name);
  let title = stacks.length > 1 ? `All ${all} hold` : "The stack holds";
  if (assumed) title += ", on assumptions";
  if (open) title = `${count(open)} of ${all} ${open > 1 ? "are" : "is"} unknown`;
  if (over) title = `${count(over)} of ${all} can overflow`;
  return el(
    over || wrong.length ? "div.verdict.bad" : "div.verdict",
    {},
    el("h2", {}, stacks.length ? title : "No stack was found"),
    !stacks.length && el("p", {}, "Name one, with its entry, under stacks: in memreport.yaml."),
    over > 0 &&
      el(
        "p",
        {},
        "A path without any guess is too deep. Whether your data can lead down it is not checked.",
      ),
    wrong.length > 0 &&
      el(
        "p",
        {},
        el(
          "b.bad",
          {},
          `A run went deeper than the bound of ${wrong.join(", ")}. Do not size by the analysis there.`,
        ),
      ),
  );
}

export function stacksView() {
  const images = report.images.filter((image) => image.stacks);
  let shown = "";
  return {
    update() {
      if (state.select && state.select !== shown) arrive();
      shown = state.select;
    },
    content() {
      const image = chosenImage(images);
      const stacks = stackRows(image);
      const chosen = stacks.find(({ key }) => key === state.select);
      return [
        imageMenu(images, image),
        stacksHeadline(stacks),
        Boolean(state.select) &&
          !chosen &&
          el("p.notice", {}, `There is no stack “${state.select}” here.`),
        stacks.length > 0 && stacksCard(stacks, chosen),
        chosen && stackCard(chosen),
      ];
    },
  };
}
