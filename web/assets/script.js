// The pages work without this; it adds copy buttons and live updates.

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const source = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // There is no clipboard API on plain http, or in a frame that was not granted it.
    getSelection().selectAllChildren(source);
    if (!document.execCommand("copy")) return;
  }
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// A notice is shown once, and not again on reload.
const address = new URL(location);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// An element with data-live="n" is fetched again every n seconds. Comparing with what the
// server last sent leaves alone whatever the reader has unfolded.
const regions = () => [...document.querySelectorAll("[data-live]")];
const received = new Map(regions().map((region) => [region.id, region.outerHTML]));

function inUse(region) {
  const selection = getSelection();
  return region.querySelector(":focus-visible, :active") || (!selection.isCollapsed && selection.containsNode(region, true));
}

async function refresh() {
  const response = await fetch(address, { signal: AbortSignal.timeout(20000) });
  if (response.redirected || response.status === 401) return location.assign(address.pathname + address.search);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of regions()) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === received.get(region.id) || inUse(region)) continue;
    received.set(region.id, fresh.outerHTML);
    region.replaceWith(fresh);
  }
}

function schedule() {
  const seconds = regions()[0]?.dataset.live;
  if (!seconds) return;
  setTimeout(async () => {
    if (!document.hidden && document.getElementById("live")?.checked !== false) {
      document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
    }
    schedule();
  }, seconds * 1000);
}

if (!document.querySelector(".notice[role=alert]")) schedule();
