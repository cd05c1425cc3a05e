// Keeps a live page up to date by fetching it again and changing only what
// differs, so that focus, scrolling, open rows and half-typed text all stay.

const pauseMs = 1000;

/** Makes `shown` look like `fresh`. */
function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.isEqualNode(fresh)) return;
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

/** Pairs children by id or else, in order, by tag. A node with an id never turns into another. */
function patchChildren(shown, fresh) {
  const kind = (node) => (node.id ? `#${node.id}` : node.nodeName);
  const spare = Map.groupBy(shown.childNodes, kind);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) retire(node);

  let next = shown.firstChild;
  for (const [old, node] of pairs) {
    while (next?.inert && next !== old) next = next.nextSibling;
    if (old) patch(old, node);
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
  }
}

/** A request that closed keeps its place, so that another one's Approve never slides under the pointer. */
function retire(node) {
  if (node.classList?.contains("request")) node.inert = true;
  else node.remove();
}

async function refresh() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (response.status === 401) location.reload();
  if (!response.ok) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = fresh.title;
  patch(document.body, fresh.body);
  return true;
}

async function follow() {
  for (let took = 0; "live" in document.body.dataset; ) {
    // A page that is slow to make is asked for less often.
    await new Promise((resume) => setTimeout(resume, Math.max(pauseMs, 5 * took)));
    if (document.hidden) continue;
    const began = performance.now();
    document.getElementById("offline").hidden = await refresh().catch(() => false);
    took = Math.min(performance.now() - began, 2 * pauseMs);
  }
}

function revealSelected() {
  for (const box of document.querySelectorAll("[data-scrolls]")) {
    const inner = box.querySelector("[aria-current]")?.getBoundingClientRect();
    const outer = box.getBoundingClientRect();
    if (inner) box.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 2);
  }
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

revealSelected();
follow();
