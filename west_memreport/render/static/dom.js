// Building elements. Text from a report only ever becomes text nodes and attribute values.

/** `el("td.num", {title}, ...children)`. Attributes named `on...` are listeners. */
export function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.className = classes.join(" ");
  return fill(node, attributes, children);
}

export function svg(tag, attributes) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, []);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  if (!node.className) node.removeAttribute("class");
  return put(node, children);
}

/** Replaces a node's children. Lists nest; null, undefined and false are left out. */
export function put(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) fragment.append(child);
  }
  node.replaceChildren(fragment);
  return node;
}

export function card(title, note, ...children) {
  const header = el("header", {}, el("h2", {}, title), note ? el("p", {}, note) : null);
  return el("section.card", {}, header, children);
}

/** A list of `[name, value]`, without those that have no value. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el(
    "dl.facts",
    {},
    known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))),
  );
}

/** A bar of `[colour, size]` parts out of `whole`. */
export function bar(parts, whole) {
  const drawn = parts.filter(([, size]) => size > 0);
  return el(
    "div.bar",
    { "aria-hidden": true },
    drawn.map(([colour, size]) => el(`i.k-${colour}`, { style: `width:${(100 * size) / whole}%` })),
  );
}

/** A key of `[colour, label]`. */
export function legend(entries) {
  return el(
    "p.legend",
    {},
    entries.map(([colour, label]) => el("span", {}, el(`i.k-${colour}`), label)),
  );
}

/** A labelled menu of `[value, label]`. */
export function menu(label, choices, chosen, choose) {
  const select = el(
    "select",
    { name: label.toLowerCase(), onchange: () => choose(select.value) },
    choices.map(([value, text]) => el("option", { value }, text)),
  );
  select.value = chosen;
  return el("label.menu", {}, el("span", {}, label), select);
}

/** Runs `redraw`, then gives the focus back to the control of the same name. */
export function keepingFocus(redraw) {
  const name = document.activeElement?.getAttribute("name");
  redraw();
  if (name && document.activeElement === document.body) {
    document.getElementsByName(name)[0]?.focus({ preventScroll: true });
  }
}

const tooltip = el("div.tooltip", { "aria-hidden": true, hidden: "" });

/** Shows `children` beside the pointer; with none, hides the tip. */
export function tip(event, ...children) {
  tooltip.hidden = !children.length;
  if (tooltip.hidden) return;
  if (!tooltip.isConnected) document.body.append(tooltip);
  put(tooltip, children);
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.max(4, Math.min(event.clientX + 14, innerWidth - width - 20));
  const below = event.clientY + 18;
  const top = below + height > innerHeight ? event.clientY - height - 10 : below;
  tooltip.style.transform = `translate(${left}px,${top}px)`;
}

/** The listeners that give an element a tip. */
export function tipped(content) {
  return { onpointermove: (event) => tip(event, content()), onpointerleave: () => tip() };
}
