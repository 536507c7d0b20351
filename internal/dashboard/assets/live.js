// Keeps the page current, and says so when it is not.
//
// The banner is fetched apart from the page, and every second. The server waits at most four seconds for
// Kubernetes or etcd, so one that has been silent for longer than `patience` is itself what has stopped.

import { keepingFocus, patch } from "./patch.js";

const pollEvery = 1000;
const patience = 7000;
// A page that is older than this is said to be, even though cked answers.
const longestLag = 20_000;

const page = document.getElementById("page");
const banner = document.getElementById("failure");

async function load(url, signal) {
  const response = await fetch(url, { signal });
  return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
}

// The banner

// outages is the banner as the server last sent it.
let outages = banner.cloneNode(true);
// These are the times at which the page was fetched, and at which the oldest thing on it was current.
let fetchedAt = Date.now();
let currentAt = oldest(outages);
// silent says that cked does not answer, and refusal why it sends no page although it does.
let silent = false;
let refusal = "";
let watchdog, polling;

function oldest(lines) {
  return Date.now() - Math.max(0, ...Array.from(lines.children, (line) => line.dataset.age ?? 0));
}

function age(since) {
  const seconds = Math.floor((Date.now() - since) / 1000);
  if (seconds < 120) return `${seconds}s`;
  return seconds < 3 * 3600 ? `${Math.floor(seconds / 60)}m` : `${Math.floor(seconds / 3600)}h`;
}

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function showBanner() {
  const fresh = outages.cloneNode(!silent);
  if (silent || refusal) {
    const old = element("b", `${age(Math.min(currentAt, fetchedAt))} old`);
    old.ariaLive = "off";
    const headline = element("b", silent ? "cked does not answer." : "Updates have stopped.");
    fresh.append(element("p", headline, " The data on this page is ", old, ". ", element("small", silent ? "The page will recover by itself." : refusal)));
  }
  patch(banner, fresh);
  // A phone shows a node over the whole page, but not over this.
  document.documentElement.style.setProperty("--banner", `${banner.offsetHeight}px`);
}

// An answer vouches for the time at which it was asked for, however late it has come.
function expectAnswer(askedAt = Date.now()) {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    silent ||= !document.hidden;
    showBanner();
  }, askedAt + pollEvery + patience - Date.now());
}

async function poll() {
  polling = true;
  const askedAt = Date.now();
  try {
    const [, fresh] = await load("live", AbortSignal.timeout(patience));
    // A proxy in front of cked answers with a page of its own.
    const sent = fresh.getElementById("failure");
    silent = !sent;
    if (sent) [outages, currentAt] = [sent, oldest(sent)];
  } catch {
    silent = true;
  }
  expectAnswer(askedAt);
  showBanner();
  polling = false;
}

setInterval(() => {
  if (document.hidden) return;
  if (!polling) poll();
  if (request && Date.now() - fetchedAt > longestLag) refusal ||= "cked is slow to send the page.";
  showBanner();
}, pollEvery);

// The page

let timer, request;

// refresh resolves to "shown", to "failed", or to "overtaken" if a later call has taken over.
export async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const { signal } = (request = new AbortController());
  const began = Date.now();
  let result = "failed";
  try {
    const [response, fresh] = await load(location.href, AbortSignal.any([signal, AbortSignal.timeout(30_000)]));
    if (signal.aborted) return "overtaken";
    const reason = fresh.getElementById("nothing")?.textContent;
    // What was last known stays up, if there is any.
    if (response.ok || (reason && document.getElementById("nothing"))) {
      keepingFocus(() => patch(page, fresh.getElementById("page")));
      [document.title, fetchedAt, refusal, result] = [fresh.title, Date.now(), "", "shown"];
    } else {
      refusal = reason ?? `The answer was ${response.status}.`;
    }
  } catch {
    if (signal.aborted) return "overtaken";
    refusal = "The last request for the page failed.";
  }
  request = undefined;
  showBanner();
  // A page that is costly to make is asked for less often, and one that nobody sees not at all.
  refreshIn(result === "shown" ? Math.min(Math.max(1000, 10 * (Date.now() - began)), 5000) : 1000);
  return result;
}

function refreshIn(pause) {
  timer = setTimeout(() => document.hidden || refresh(), pause);
}

// reachable reports whether a refresh is likely to succeed.
export function reachable() {
  return !silent && !refusal;
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  expectAnswer();
  refresh();
});

expectAnswer();
showBanner();
refreshIn(1000);
