import assert from "node:assert/strict";
import { test } from "node:test";

import { startExample, waitUntil } from "./example.ts";

function requestCompletion(url: string, prompt: string, tokens: number, signal?: AbortSignal) {
  return fetch(`${url}/completions`, { method: "POST", body: JSON.stringify({ prompt, tokens }), signal });
}

function formatEventStream(tokens: string[]): string {
  const events = tokens.map((text) => `data: ${JSON.stringify(text)}\n\n`);
  return `${events.join("")}event: done\ndata: {}\n\n`;
}

/** At this rate 250 tokens exceed the test timeout, so a test passes only if their generation is cancelled. */
const slowEnvironment = { TOKEN_MS: "500", QUEUE: "1" };

test("tokens arrive as events, with special characters escaped", async (t) => {
  const { url, fetchMetric } = await startExample(t, "lastcall-tokens", { TOKEN_MS: "0", ADMIN_PORT: "0" });
  const response = await requestCompletion(url, 'a\n\ndata: "é\0"', 4);
  assert.match(response.headers.get("content-type") ?? "", /^text\/event-stream/);
  assert.equal(await response.text(), formatEventStream(["a", "data:", '"é\0"', "a"]));
  assert.equal(await fetchMetric("tokens_produced_total"), 4);
});

test("a request gets 503 if the queue is full, and a disconnect frees the engine", async (t) => {
  const { url, beginStop, waitForReport } = await startExample(t, "lastcall-tokens", slowEnvironment);
  const activeController = new AbortController();
  await requestCompletion(url, "long", 250, activeController.signal);

  const pendingResponses = [requestCompletion(url, "next", 1), requestCompletion(url, "next", 1)];
  const rejected = await Promise.race(pendingResponses);
  assert.deepEqual([rejected.status, rejected.headers.get("retry-after")], [503, "1"]);
  for (const [prompt, tokens] of [
    [" \n", 1],
    ["a", 0],
    ["a", 251],
  ] as const) {
    assert.equal(
      (await requestCompletion(url, prompt, tokens)).status,
      400,
      "an invalid request must not need a queue slot",
    );
  }

  activeController.abort();
  const served = (await Promise.all(pendingResponses)).find((response) => response !== rejected);
  assert.equal(await served?.text(), formatEventStream(["next"]));
  await beginStop();
  assert.equal((await waitForReport()).total_failed, 0);
});

test("a queued client that disconnects releases its queue slot", async (t) => {
  const { url } = await startExample(t, "lastcall-tokens", slowEnvironment);
  const [activeController, queuedController] = [new AbortController(), new AbortController()];
  await requestCompletion(url, "long", 250, activeController.signal);
  const sendQueued = () => requestCompletion(url, "long", 250, queuedController.signal).catch(() => undefined);
  const pendingResponses = [sendQueued(), sendQueued()];
  assert.equal((await Promise.race(pendingResponses))?.status, 503);
  queuedController.abort();
  // An admitted request waits in the queue, so only a rejected one gets an immediate response.
  const isAdmitted = () =>
    requestCompletion(url, "a", 1, AbortSignal.timeout(1000)).then(
      () => false,
      () => true,
    );
  await waitUntil(isAdmitted);
  activeController.abort();
});

test("a stream that has started completes during a drain", async (t) => {
  const { url, beginStop, waitForReport } = await startExample(t, "lastcall-tokens", slowEnvironment);
  const response = await requestCompletion(url, "to the end", 3);
  await beginStop();
  assert.equal(await response.text(), formatEventStream(["to", "the", "end"]));
  assert.equal((await waitForReport()).finished, 1);
});
