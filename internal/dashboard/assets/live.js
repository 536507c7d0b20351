// Keeps the page current and adds its keys. The server makes all markup; the page works without this.

const page = document.getElementById("page");
const failure = document.getElementById("failure");
const filter = document.getElementById("q");

// Updating

let timer, request;

// refresh resolves to false if a later call has taken over.
async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const { signal } = (request = new AbortController());
  const began = performance.now();
  let problem = "";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.any([signal, AbortSignal.timeout(30_000)]) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) show(fresh);
    else problem = fresh.getElementById("failure")?.textContent || `the answer was ${response.status}`;
  } catch {
    if (signal.aborted) return false;
    problem = "cked does not answer";
  }
  // What was last known stays up, dimmed.
  if (failure.textContent !== problem) failure.textContent = problem;
  // A page that is costly to make is asked for less often, and one that nobody sees not at all.
  const pause = Math.min(Math.max(1000, 10 * (performance.now() - began)), 10_000);
  timer = setTimeout(() => document.hidden || refresh(), pause);
  return true;
}

function show(fresh) {
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(page, fresh.getElementById("page"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// patch makes old like fresh. It keeps the elements that stay, and so focus, selection and scrolling.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = Array.from(fresh.childNodes, (child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const children of spare.values()) for (const child of children) child.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

function keyOf(node) {
  return `${node.nodeName} ${node.id || node.dataset?.key || node.getAttribute?.("href") || ""}`;
}

// Navigating

// opener is the link that the detail was opened from.
let opener;

// go changes the parameters that it is given, and keeps the others. An empty one is dropped.
async function go(changes, method = "pushState") {
  const url = new URL(location.href);
  for (const [name, value] of changes) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history[method](null, "", url);
  filter.value = url.searchParams.get("q") ?? "";
  if ((await refresh()) && changes.has("node")) (document.getElementById("detail") ?? opener)?.focus();
}

function search(event) {
  event.preventDefault();
  go(new URLSearchParams({ q: filter.value }), "replaceState");
}

page.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!link.closest("#detail")) opener = link;
  go(new URLSearchParams(link.search));
});
filter.addEventListener("input", search);
filter.form.addEventListener("submit", search);
addEventListener("popstate", () => go(new URLSearchParams(), "replaceState"));
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// Keys

// across returns the node that is nearest to from, in the first other row among the candidates.
function across(from, candidates) {
  const start = candidates.findIndex((node) => node.offsetTop !== from.offsetTop);
  const row = candidates.filter((node) => node.offsetTop === candidates[start]?.offsetTop);
  const distance = (node) => Math.abs(node.offsetLeft - from.offsetLeft);
  return row.sort((a, b) => distance(a) - distance(b))[0];
}

const moves = {
  ArrowLeft: (nodes, i) => nodes[i - 1],
  ArrowRight: (nodes, i) => nodes[i + 1],
  ArrowUp: (nodes, i) => across(nodes[i], nodes.slice(0, i).reverse()),
  ArrowDown: (nodes, i) => across(nodes[i], nodes.slice(i)),
  Home: (nodes) => nodes[0],
  End: (nodes) => nodes.at(-1),
};

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "/" && target !== filter) {
    filter.focus();
    filter.select();
  } else if (key === "Escape" && document.getElementById("detail")) {
    go(new URLSearchParams({ node: "" }));
  } else if (key in moves && target.matches(".nodes a")) {
    const nodes = [...page.querySelectorAll(".nodes a")];
    moves[key](nodes, nodes.indexOf(target))?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

timer = setTimeout(() => document.hidden || refresh(), 1000);
