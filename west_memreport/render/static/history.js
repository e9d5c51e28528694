// The history page: a click on a commit, in a chart or in the table, shows its changes.

const images = JSON.parse(document.getElementById("data").textContent);
const sections = [...document.querySelectorAll("section")];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function changeTable(changes) {
  const row = (tag, cells) =>
    element("tr", "", ...cells.map((text, n) => element(tag, n === 1 ? "num" : "words", text)));
  const head = element("thead", "", row("th", ["Region", "Change", "Symbol", "Source", "How"]));
  const body = element("tbody", "", ...changes.map((cells) => row("td", cells)));
  return element("table", "", head, body);
}

function show(number, index) {
  const section = sections[number];
  const { title, about, changes, more } = images[number][index];
  const details = section.querySelector(".details");
  details.replaceChildren(element("h3", "", title), element("p", "muted", about));
  details.append(changes.length ? changeTable(changes) : element("p", "", "No changes to show."));
  if (more) details.append(element("p", "muted", `${more} smaller changes are left out.`));
  details.hidden = false;
  details.scrollTop = 0;
  for (const band of section.querySelectorAll(".chosen")) {
    band.setAttribute("x", index);
    band.setAttribute("width", 1);
  }
  section.querySelector("[aria-current]")?.removeAttribute("aria-current");
  section.querySelector(`[data-index="${index}"]`).setAttribute("aria-current", "true");
}

/** What the address asks for: `#IMAGE-COMMIT` or `#COMMIT`, where the commit can be short. */
function addressed() {
  const text = location.hash.slice(1);
  const [, image, commit] = /^(?:(\d+)-)?(.*)$/s.exec(text);
  const isMeant = (one) => commit !== "" && one.commit.startsWith(commit.toLowerCase());
  const number = image ? Number(image) : images.findIndex((commits) => commits.some(isMeant));
  const found = (images[number] ?? []).flatMap((one, index) => (isMeant(one) ? [index] : []));
  return { text, commit, number, found };
}

/** The address is the only copy of the choice, so Back restores it. */
function showAddressed() {
  const { text, commit, number, found } = addressed();
  const [index] = found.length === 1 ? found : [];
  const chosen = images.map((commits, n) =>
    n === number && index >= 0 ? index : commits.length - 1,
  );
  const kept = history.state?.chosen;
  chosen.forEach((usual, n) => show(n, n === number ? usual : (kept?.[n] ?? usual)));
  const trouble = found.length ? "is the start of several commits" : "is not in this history";
  notice.textContent = `The commit “${commit}” ${trouble}, so this shows the newest.`;
  notice.hidden = !text || found.length === 1;
  return notice.hidden ? sections[number] : notice;
}

function choose(number, index) {
  const chosen = sections.map((section) => section.querySelector("[aria-current]").dataset.index);
  const hash = `#${number}-${images[number][index].commit}`;
  if (hash === location.hash) return;
  try {
    history.pushState({ chosen }, "", hash);
    showAddressed();
  } catch {
    location.hash = hash; // Browsers refuse the first way in a sandboxed frame.
  }
}

/** A click on a region's Change sorts by growth, then by shrinking, and then by date again. */
function makeSortable(table) {
  const [body] = table.tBodies;
  const byDate = [...body.rows];
  for (const heading of table.querySelectorAll("th[data-sorts]")) {
    const button = element("button", "", heading.textContent);
    button.type = "button";
    button.setAttribute("aria-label", `Change of ${heading.dataset.sorts}`);
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const order = was ? was === "descending" && "ascending" : "descending";
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      if (order) heading.setAttribute("aria-sort", order);
      const sign = { descending: -1, ascending: 1 }[order] ?? 0;
      const growth = (row) => Number(row.cells[heading.cellIndex].dataset.delta ?? 0);
      body.append(...[...byDate].sort((a, b) => sign * (growth(a) - growth(b))));
    });
  }
}

const notice = element("p", "warning");
notice.setAttribute("role", "status");
document.querySelector("h1").after(notice);
sections.forEach((section, number) => {
  const commits = images[number];
  for (const chart of section.querySelectorAll("svg")) {
    const under = (event) => {
      const box = chart.getBoundingClientRect();
      const index = Math.floor(((event.clientX - box.left) / box.width) * commits.length);
      return Math.max(0, Math.min(commits.length - 1, index));
    };
    chart.addEventListener("click", (event) => choose(number, under(event)));
    chart.addEventListener("pointermove", (event) => {
      const { title, about } = commits[under(event)];
      chart.parentElement.title = `${title}\n${about}`;
    });
  }
  section.querySelector(".commits tbody").addEventListener("click", (event) => {
    const row = event.target.closest("tr");
    if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(number, row.dataset.index);
  });
  makeSortable(section.querySelector(".commits table"));
});
addEventListener("popstate", showAddressed);
showAddressed()?.scrollIntoView({ block: "nearest" });
