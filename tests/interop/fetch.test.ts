import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";

import { assertDrained, assertCleanEventStream, downloadPath, largeBodySize, countBytes } from "./demo.ts";
import { slowResponseBody, slowPath, testWithDemo } from "./demo.ts";

/** Resolves when a request has been written. fetch itself reports nothing until the response arrives. */
async function waitForRequestSent(): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  subscribe("undici:request:bodySent", resolve);
  await promise;
  unsubscribe("undici:request:bodySent", resolve);
}

testWithDemo("a slow fetch gets its response during a stop", async (demo) => {
  const [, response] = await Promise.all([
    waitForRequestSent().then(() => demo.beginStop()),
    fetch(demo.url + slowPath),
  ]);
  assert.equal(await response.text(), slowResponseBody);
  await assertDrained(demo, 1);
});

testWithDemo("a download by fetch completes during a stop", async (demo) => {
  const response = await fetch(demo.url + downloadPath);
  await demo.beginStop();
  assert.equal(await countBytes(response.body!), largeBodySize);
  await assertDrained(demo, 1);
});

testWithDemo("a half-sent upload completes during a stop", async (demo) => {
  async function* generateBody() {
    const chunk = new Uint8Array(1 << 16);
    for (let sentSize = 0; sentSize < largeBodySize; sentSize += chunk.length) {
      if (sentSize === largeBodySize / 2) await demo.beginStop();
      yield chunk;
    }
  }
  const upload = { method: "POST", body: generateBody(), duplex: "half" };
  // The DOM's RequestInit type, which the demo page needs, does not allow a streamed body.
  const response = await fetch(`${demo.url}/upload`, upload as unknown as RequestInit);
  assert.equal(await response.json(), largeBodySize);
  await assertDrained(demo, 1);
});

testWithDemo("an event stream read by fetch ends cleanly with a retry field", async (demo) => {
  const response = await fetch(`${demo.url}/events`);
  let receivedText = "";
  for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
    if (!receivedText) await demo.beginStop();
    receivedText += chunk;
  }
  assertCleanEventStream(receivedText);
  await demo.waitForReport();
});
