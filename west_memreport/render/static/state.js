// What is on show. The URL's fragment is the only copy, so Back and shared links just work.

export const state = {};
let onChange = () => {};

function readState(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  for (const key of ["view", "image", "region", "group", "zoom", "q", "select", "sort"]) {
    state[key] = parameters.get(key) ?? "";
  }
}

/** The link to a state. */
export function href(target) {
  const pairs = Object.entries(target).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs).toString().replaceAll("%2F", "/")}`;
}

/** Changes some of the state. Small steps `replace` the history's entry, so Back skips them. */
export function go(changes, { replace = false } = {}) {
  const target = href({ ...state, ...changes });
  if (target === href(state)) return;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", target);
  } catch {
    // Browsers refuse in a sandboxed frame, and when a held key changes the URL too fast.
  }
  readState(target);
  onChange();
}

export function watchState(listener) {
  onChange = listener;
  const follow = () => {
    readState(location.hash);
    listener();
  };
  addEventListener("popstate", follow);
  follow();
}
