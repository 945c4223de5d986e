// @ts-check

const slowMs = 5000;

/** @type {(id: string, tone: "good" | "busy" | "bad", headline: string, detail: string) => void} */
function updateCard(id, tone, headline, detail) {
  const card = /** @type {HTMLElement} */ (document.getElementById(id));
  card.className = tone;
  /** @type {HTMLElement} */ (card.querySelector("output")).textContent = headline;
  /** @type {HTMLElement} */ (card.querySelector("p")).textContent = detail;
}

/** @type {(ms: number) => Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let serving = false;
let slowIsRunning = false;

/** @returns {Promise<void>} */
async function refreshState() {
  /** @type {{state: string} | undefined} */
  const readiness = await fetch("/readyz").then((response) => response.json()).catch(() => undefined);
  serving = readiness?.state === "running";
  if (readiness) updateCard("state", serving ? "good" : "busy", readiness.state, "As /readyz reports it.");
  else if (slowIsRunning) updateCard("state", "busy", "last call", "New connections are refused. Running work goes on.");
  else updateCard("state", "good", "stopped", "The report is in the terminal.");
}

/** @returns {Promise<void>} */
async function watchState() {
  for (;;) {
    await refreshState();
    await sleep(200);
  }
}

/** Calls `run` repeatedly while the service is running.
 * @type {(run: () => Promise<void>) => Promise<void>} */
async function repeatWhileServing(run) {
  for (;;) {
    // `serving` may be stale after a stop, and a refused connection would then be shown as a lost request.
    if (serving) await refreshState();
    if (serving) await run();
    await sleep(serving ? 300 : 50);
  }
}

/** @returns {Promise<void>} */
async function runSlowRequest() {
  const bar = /** @type {HTMLProgressElement} */ (document.querySelector("progress"));
  const startTime = performance.now();
  const timer = setInterval(() => (bar.value = (performance.now() - startTime) / slowMs), 50);
  updateCard("slow", "busy", "waiting", `This request takes ${slowMs / 1000} s.`);
  slowIsRunning = true;
  const status = await fetch(`/work?delay=${slowMs}`, { cache: "no-store" }).then((response) => response.status, () => 0);
  slowIsRunning = false;
  clearInterval(timer);
  bar.value = 1;
  const detail = serving ? "Another follows." : "The stop waited for it.";
  if (status === 200) updateCard("slow", "good", "answered 200", detail);
  else updateCard("slow", "bad", status ? `cut with ${status}` : "lost", "The process ended before the request did.");
}

let lastEventId = "";

/** An EventSource would hide whether the stream ended or broke, so this parses the stream itself.
 * @returns {Promise<void>} */
async function readEventStream() {
  try {
    const response = await fetch("/events", { headers: { "Last-Event-ID": lastEventId } });
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    let recent = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      recent = (recent + chunk.value).slice(-200);
      lastEventId = [...recent.matchAll(/id: (\d+)\n/g)].at(-1)?.[1] ?? lastEventId;
      updateCard("events", "busy", `event ${lastEventId}`, "An endless subscription.");
    }
    const retry = /retry: (\d+)/.exec(recent)?.[1];
    updateCard("events", "good", "ended cleanly", `The client should reconnect in ${retry} ms, and resume after event ${lastEventId}.`);
  } catch {
    updateCard("events", "bad", "aborted", "The stream ended with an error.");
  }
}

/** @returns {Promise<void>} */
async function runWebSocket() {
  const socket = new WebSocket("/ws");
  let sent = 0;
  const timer = setInterval(() => socket.readyState === WebSocket.OPEN && socket.send(String(++sent)), 200);
  socket.addEventListener("message", ({ data }) => updateCard("socket", "busy", `echo ${data}`, "Open."));
  /** @type {CloseEvent} */
  const end = await new Promise((resolve) => socket.addEventListener("close", resolve));
  clearInterval(timer);
  if (end.wasClean) updateCard("socket", "good", `closed with ${end.code}`, "“Going away”, with a whole close handshake.");
  else updateCard("socket", "bad", `dropped with ${end.code}`, "There was no close handshake.");
}

await Promise.all([watchState(), repeatWhileServing(runSlowRequest), repeatWhileServing(readEventStream), repeatWhileServing(runWebSocket)]);
