// The frame: tabs, search, unit and theme.

import { changesView } from "./changes.js";
import { el, keepingFocus, put, tip } from "./dom.js";
import { exploreView } from "./explore.js";
import { refreshSizes, theme, unit } from "./format.js";
import { mapView } from "./map.js";
import { modelView } from "./model.js";
import { enhanceOverview } from "./overview.js";
import { runtimeView } from "./runtime.js";
import { setUpSearch } from "./search.js";
import { stacksView } from "./stacks.js";
import { href, state, watchState } from "./state.js";

// A view is either `{element, update(), searching(), enter()}`, or `{content()}` for a sheet of
// cards.
const viewMakers = {
  explore: exploreView,
  map: mapView,
  changes: changesView,
  models: modelView,
  stacks: stacksView,
  runtime: runtimeView,
};
const views = { overview: {} };
const tabs = new Map([...document.querySelectorAll("[data-view]")].map((a) => [a.dataset.view, a]));
const search = document.getElementById("search");
const stage = document.getElementById("view");
let current = null;
// A link in the details is drawn anew when it is followed, and so would lose the focus.
let followsDetail = false;

function render() {
  const wanted = state.view || document.body.dataset.start;
  const name = tabs.has(wanted) ? wanted : [...tabs.keys()][0];
  const view = (views[name] ??= viewMakers[name]());
  const entering = view !== current;
  current = view;
  tip();
  for (const [target, tab] of tabs) {
    tab.href = href({ view: target, image: state.image });
    tab.setAttribute("aria-current", target === name ? "page" : "false");
  }
  if (search.value !== state.q) search.value = state.q;
  document.getElementById("overview").hidden = name !== "overview";
  stage.hidden = name === "overview";
  if (view.content) keepingFocus(() => put(stage, el("div.sheet", {}, view.content())));
  else if (entering) put(stage, view.element);
  if (entering) scrollTo(0, 0);
  view.update?.();
  if (entering) refreshSizes();
  if (followsDetail) stage.querySelector(".details")?.focus({ preventScroll: true });
  followsDetail = false;
}

function setUpUnits() {
  const buttons = document.querySelectorAll("#units button");
  const apply = () => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === unit.get());
    refreshSizes();
  };
  for (const button of buttons) {
    button.addEventListener("click", () => {
      unit.set(button.value);
      apply();
    });
  }
  apply();
}

function setUpTheme() {
  const button = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (theme.get() ? theme.get() === "dark" : system.matches);
  const apply = () => {
    document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
    button.setAttribute("aria-pressed", isDark());
  };
  button.addEventListener("click", () => {
    theme.set(isDark() ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

document.documentElement.classList.add("live");
setUpTheme();
setUpUnits();
search.hidden = !tabs.has("explore");
setUpSearch(search, () => current);
stage.addEventListener("click", (event) => {
  followsDetail = Boolean(event.target.closest(".details a")) && !(event.ctrlKey || event.metaKey);
});
enhanceOverview();
watchState(render);
