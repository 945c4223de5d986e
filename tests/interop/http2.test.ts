import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, constants, type ClientHttp2Session } from "node:http2";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

import { assertDrained, assertCleanEventStream, downloadPath, largeBodySize, countBytes } from "./demo.ts";
import { slowResponseBody, slowPath, testWithDemo, type Demo } from "./demo.ts";

async function openSession(t: TestContext, demo: Demo): Promise<ClientHttp2Session> {
  const session = connect(demo.url);
  t.after(() => session.destroy());
  await once(session, "connect");
  return session;
}

testWithDemo("node:http2 gets a GOAWAY, and a response on every stream", async (demo, t) => {
  const session = await openSession(t, demo);
  const streams = Array.from({ length: 20 }, () => session.request({ ":path": slowPath }));
  const goaway = once(session, "goaway");
  // The first PING can overtake the requests. The second cannot, so its ack shows that they have arrived.
  const sendPing = promisify((callback: (error: Error | null) => void) => session.ping(callback));
  await sendPing();
  await sendPing();
  await demo.beginStop();

  assert.equal((await goaway)[0], constants.NGHTTP2_NO_ERROR);
  for (const body of await Promise.all(streams.map((stream) => text(stream)))) assert.equal(body, slowResponseBody);
  await assertDrained(demo, streams.length);
});

testWithDemo("a download that is blocked by flow control completes during a stop", async (demo, t) => {
  const stream = (await openSession(t, demo)).request({ ":path": downloadPath });
  await once(stream, "response");
  await demo.beginStop();
  assert.equal(await countBytes(stream), largeBodySize);
  await assertDrained(demo, 1);
});

testWithDemo("an HTTP/2 event stream ends cleanly with a retry field", async (demo, t) => {
  const stream = (await openSession(t, demo)).request({ ":path": "/events" });
  await once(stream, "readable");
  await demo.beginStop();
  assertCleanEventStream(await text(stream));
  await demo.waitForReport();
});
