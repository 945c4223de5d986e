// Helpers for tests that stop the demo service while a client is using it.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import { certificatePath, keyPath } from "./certificate.ts";
import { getDemoPath, type Service, startService } from "./service.ts";

/** A request that is still running when a signal follows it, even on a busy machine. */
export const slowPath = "/work?delay=1000";
export const slowResponseBody = '{"ok":true}';

/** This size exceeds the socket buffers, so a transfer stays in flight while its receiver does not read. */
export const largeBodySize = 32 << 20;
export const downloadPath = `/download?n=${largeBodySize}`;

export type Demo = Service & { usesTls: boolean };

async function startDemo(t: TestContext, usesTls: boolean): Promise<Demo> {
  const env = { THREADS: "2", ...(usesTls && { TLS_CERT: certificatePath, TLS_KEY: keyPath }) };
  return { ...(await startService(t, getDemoPath(), env)), usesTls };
}

/** Declares a test twice: in cleartext and over TLS. */
export function testWithDemo(name: string, runTest: (demo: Demo, t: TestContext) => Promise<void>): void {
  test(`${name}, in cleartext`, async (t) => runTest(await startDemo(t, false), t));
  test(`${name}, over TLS`, async (t) => runTest(await startDemo(t, true), t));
}

/** Asserts a clean exit, and that `requestCount` requests were in flight at the signal and finished in the drain. */
export async function assertDrained(demo: Demo, requestCount: number): Promise<void> {
  assert.equal((await demo.waitForReport()).finished, requestCount);
}

/** Reads `body` to its end. */
export async function countBytes(body: AsyncIterable<Uint8Array>): Promise<number> {
  let byteCount = 0;
  for await (const chunk of body) byteCount += chunk.length;
  return byteCount;
}

/** Asserts that `eventStream` has complete events, numbered from 1 with no gap, and ends with a `retry` field. */
export function assertCleanEventStream(eventStream: string): void {
  const blocks = eventStream.split("\n\n");
  assert.equal(blocks.pop(), "");
  assert.match(blocks.pop() ?? "", /^retry: \d+$/);
  assert.notEqual(blocks.length, 0);
  assert.deepEqual(
    blocks,
    blocks.map((_, index) => `id: ${index + 1}\ndata: tick ${index + 1}`),
  );
}
