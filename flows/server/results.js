// Runs in Prefect's UI, where it links a finished run's results, and in the loader page of such a
// link. See results.py.

const POLL_INTERVAL_MS = 300;
const RETRY_INTERVAL_MS = 3000;

const fetchWithPassword = (path, method = "GET") =>
  fetch(path, {
    method,
    headers: { Authorization: `Basic ${localStorage.getItem("prefect-password")}` },
  });

async function redirectToSignedUrl() {
  const status = document.getElementById("status");
  const response = await fetchWithPassword(location.pathname, "POST");
  if (!response.ok) {
    const link = Object.assign(document.createElement("a"), { href: "/", textContent: "Log in" });
    return status.replaceChildren(link, " to Prefect's UI, then open this link again.");
  }
  if (!location.pathname.endsWith(".html")) status.textContent = "The download starts shortly.";
  location.replace(location.pathname + (await response.json()) + location.hash);
}

function createLink(path, title) {
  const link = Object.assign(document.createElement("a"), { href: path, textContent: title });
  link.style.cssText = "padding:8px 14px;border-radius:6px;background:#1839c9;color:#fff";
  if (path.endsWith(".html")) link.target = "_blank";
  else
    link.addEventListener("click", async (event) => {
      event.preventDefault(); // a download stays on this page
      const response = await fetchWithPassword(path, "POST");
      location.assign(path + (response.ok ? await response.json() : ""));
    });
  return link;
}

function showResultLinks() {
  const bar = document.body.appendChild(document.createElement("nav"));
  bar.ariaLabel = "Results";
  bar.style.cssText =
    "position:fixed;right:24px;bottom:16px;z-index:40;display:flex;flex-wrap:wrap;gap:8px;" +
    "font-size:14px;font-weight:500";
  let shownRunId;
  let nextRequestTime = 0;
  // The UI navigates without loading a page, and a run can finish while its page is open.
  setInterval(async () => {
    const runId = location.pathname.match(/\/runs\/flow-run\/([\da-f-]{36})/)?.[1];
    if (runId !== shownRunId) {
      [shownRunId, nextRequestTime] = [runId, 0];
      bar.replaceChildren();
    }
    if (!runId || bar.hasChildNodes() || Date.now() < nextRequestTime) return;
    nextRequestTime = Date.now() + RETRY_INTERVAL_MS;
    const response = await fetchWithPassword(`/results/${runId}/`).catch(() => null);
    const titles = response?.ok ? await response.json() : {};
    if (runId !== shownRunId) return;
    bar.replaceChildren(
      ...Object.entries(titles).map(([name, title]) => createLink(`/results/${runId}/${name}`, title)),
    );
  }, POLL_INTERVAL_MS);
}

if (location.pathname.startsWith("/results/")) redirectToSignedUrl();
else showResultLinks();
