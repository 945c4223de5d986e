// gvisor.test.ts runs these tests inside gVisor, which has its own network stack.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import type { Environment } from "./program.ts";
import { getDemoPath, spawnService, startService } from "./service.ts";

/** This size exceeds gVisor's receive buffer, but fits in its send and receive buffers together. */
const bodySize = 1_500_000;

async function requestFromDemo(t: TestContext, path: string, env: Environment) {
  const demo = await startService(t, getDemoPath(), { THREADS: "1", ...env });
  const socket = connect(demo.port, "127.0.0.1").on("error", () => {});
  t.after(() => socket.destroy());
  socket.write(`GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`);
  await once(socket, "readable");
  return { ...demo, socket };
}

test("an idle connection expires, and the missing features are logged once", async (t) => {
  const { socket, log } = await requestFromDemo(t, "/plaintext", { KEEP_ALIVE_MS: "100" });
  assert.match((await buffer(socket)).toString(), /Hello, World!$/);
  assert.equal(log.text.match(/SIOCOUTQ.*SO_BINDTOIFINDEX/g)?.length, 1, log.text);
});

test("a response that is read during the stop is not reported as lost", async (t) => {
  const { socket, log, child, exitCode } = await requestFromDemo(t, `/bytes?n=${bodySize}`, {});
  child.kill("SIGTERM");
  await log.waitForMatch(/"message":"waiting for/);
  assert.ok((await buffer(socket)).length > bodySize);
  assert.equal(await exitCode, 0, log.text);
});

test("a response that is never read is reported as undelivered", async (t) => {
  const { log, child, exitCode } = await requestFromDemo(t, `/bytes?n=${bodySize}`, { GRACE_MS: "2s" });
  child.kill("SIGTERM");
  assert.equal(await exitCode, 1, log.text);
  assert.match(log.text, /undelivered answer to GET \/bytes/);
});

test("the listener is fenced, and stays open for handshakes in progress", async (t) => {
  const { log, beginStop, waitForReport } = await startService(t, getDemoPath(), { THREADS: "1", HOST: "0.0.0.0" });
  assert.match(log.text, /a second listener on each interface refuses new clients/);
  await beginStop();
  const report = await waitForReport();
  assert.ok(report.last_call_ms >= 1000, log.text);
});

for (const [mode, flags] of Object.entries({ socket: [], proxy: ["--proxy"] })) {
  test(`lastcall run restarts a service in ${mode} mode`, async (t) => {
    const commandPath = join(dirname(getDemoPath()), "lastcall");
    const args = ["run", ...flags, "--", getDemoPath()];
    const { log, child, exitCode, waitForLogRecord } = spawnService(t, commandPath, { THREADS: "1" }, args);
    const { address } = await waitForLogRecord("supervising");
    await waitForLogRecord("took over");
    child.kill("SIGHUP");
    await log.waitForMatch(/"took over".*"generation":2/);
    const response = await fetch(`http://${address}/bytes?n=${bodySize}`, { headers: { connection: "close" } });
    assert.equal((await response.arrayBuffer()).byteLength, bodySize);
    child.kill("SIGTERM");
    assert.equal(await exitCode, 0, log.text);
  });
}
