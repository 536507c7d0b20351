// Adds links that need no reload, buttons that copy, and keys. The page works without this.

import { reachable, refresh } from "./live.js";

const page = document.getElementById("page");
const filter = document.getElementById("q");

// Navigating

// opener is what the detail was opened from.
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
  const node = url.searchParams.get("node");
  if (!node) closeDetail();
  else if (changes.has("node") && !reachable()) showUnreachable(node);
  const result = await refresh();
  if (node && changes.has("node") && result === "failed") showUnreachable(node);
  if (node && changes.has("node") && result === "shown") document.getElementById("detail")?.focus();
  return result;
}

// closeDetail does not wait for cked, which may be down.
function closeDetail() {
  const detail = document.getElementById("detail");
  if (!detail) return;
  detail.remove();
  (opener?.isConnected ? opener : (page.querySelector(".nodes a") ?? filter)).focus({ preventScroll: true });
}

function showUnreachable(node) {
  const detail = document.getElementById("unreachable").content.firstElementChild.cloneNode(true);
  detail.querySelector("h2").textContent = node;
  document.getElementById("detail")?.remove();
  page.append(detail);
  detail.focus();
}

function search() {
  return go(new URLSearchParams({ q: filter.value }), "replaceState");
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  let copied = true;
  try {
    await navigator.clipboard.writeText(command.textContent);
  } catch {
    // A page that is served by plain HTTP from another host has no navigator.clipboard.
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  button.classList.add("copied");
  button.focus();
}

page.addEventListener("focusout", ({ target }) => {
  if (!target.matches(".copied")) return;
  target.textContent = "Copy";
  target.classList.remove("copied");
});

page.addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!link.closest("#detail")) opener = link;
  go(new URLSearchParams(link.search));
});
filter.addEventListener("input", search);
filter.form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if ((await search()) === "shown") document.getElementById("match")?.click();
});
addEventListener("popstate", () => go(new URLSearchParams(), "replaceState"));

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
