// Changes the page in place. The server makes all markup.

// patch makes old like fresh. It keeps the elements that stay, and so focus, selection, folds and scrolling.
export function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.(".copied")) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.open) fresh.open = true;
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

// keepingFocus makes a change. If that removes what has the focus, it goes to the next thing that is left.
export function keepingFocus(change) {
  const focused = document.activeElement;
  const stops = [...document.querySelectorAll("a, button, input, summary, #detail")];
  change();
  const i = stops.indexOf(focused);
  if (i < 0 || focused === document.activeElement) return;
  [...stops.slice(i), ...stops.slice(0, i).reverse()].find((stop) => stop.isConnected)?.focus({ preventScroll: true });
}
