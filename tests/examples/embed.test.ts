import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import type { Environment } from "../interop/program.ts";
import { getTemporaryPath } from "../interop/temporary_directory.ts";
import { fetchJson, fetchStatus, formatOutcomes, getProgramPath, spawnExample, startExample } from "./example.ts";
import { startUnresponsiveServer, waitUntil } from "./example.ts";

async function startShop(t: TestContext, env: Environment = {}) {
  const JOURNAL = getTemporaryPath(t.name);
  const shop = await startExample(t, "lastcall-httplib", { JOURNAL, ...env });
  const readJournal = () => readFileSync(JOURNAL, "utf8").trim().split("\n");
  const postOrder = (delay: string) => fetchStatus(`${shop.url}/orders?delay=${delay}`, { method: "POST" });
  const waitForOrder = () => waitUntil(() => readJournal().includes("order begun"));
  return { ...shop, JOURNAL, readJournal, postOrder, waitForOrder };
}

function listSymbols(name: string): string {
  return execFileSync("nm", ["-C", getProgramPath(name)], { encoding: "utf8", maxBuffer: 1 << 28 });
}

test("the cpp-httplib example does not link Asio", () => {
  assert.match(listSymbols("lastcall-main-loop"), /asio::/);
  assert.match(listSymbols("lastcall-httplib"), /lastcall::lifecycle/);
  assert.ok(!listSymbols("lastcall-httplib").includes("asio::"));
});

test("the cpp-httplib example reports readiness from a check, in the format of a Lastcall service", async (t) => {
  const { url, JOURNAL } = await startShop(t);
  const reference = await startExample(t, "lastcall-main-loop");
  const referenceBody = await fetchJson(`${reference.url}/readyz`);
  assert.deepEqual(await fetchJson(`${url}/readyz`), { ...referenceBody, checks: { journal: "passing" } });
  rmSync(JOURNAL);
  await waitUntil(async () => (await fetchStatus(`${url}/readyz`)) === 503);
  assert.equal(await fetchStatus(`${url}/livez`), 200);
});

test("the cpp-httplib example finishes running requests, rejects late ones, and then closes resources", async (t) => {
  const { url, postOrder, waitForOrder, readJournal, beginStop, waitForReport } = await startShop(t);
  assert.equal(await postOrder("soon"), 400);
  const pendingStatus = postOrder("2s");
  await waitForOrder();
  await beginStop();
  assert.equal(await postOrder("0"), 503);
  assert.deepEqual([await fetchStatus(`${url}/readyz`), await fetchStatus(`${url}/livez`)], [503, 200]);
  assert.equal(await pendingStatus, 201);
  const { finished, rejected, hooks, resources } = await waitForReport();
  assert.deepEqual([finished, rejected], [1, 1]);
  assert.deepEqual(formatOutcomes(hooks), ["deregister: done", "final entry: done"]);
  assert.deepEqual(formatOutcomes(resources), ["journal: done", "server: done"]);
  assert.deepEqual(readJournal(), ["opened", "order begun", "draining", "order done", "drained"]);
});

test("the cpp-httplib example serves during the lame duck, and cuts work that exceeds the drain", async (t) => {
  const env = { GRACE_MS: "2m", LAME_DUCK_MS: "1m" };
  const { url, postOrder, waitForOrder, beginStop, child, waitForReport } = await startShop(t, env);
  const pendingStatus = postOrder("1m");
  await waitForOrder();
  await beginStop();
  assert.deepEqual([await fetchStatus(`${url}/readyz`), await postOrder("0")], [503, 201]);
  await waitUntil(() => !child.kill("SIGINT"));
  assert.equal(await pendingStatus, 500);
  assert.equal((await waitForReport(1)).cut[0].name, "POST /orders");
});

test("the cpp-httplib example runs no handler before it is ready, and exits by the deadline when stuck", async (t) => {
  const JOURNAL = getTemporaryPath("pipe");
  execFileSync("mkfifo", [JOURNAL]); // Opening a FIFO for writing blocks until it has a reader.
  const { waitForLogRecord, beginStop, exitCode, log } = spawnExample(t, "lastcall-httplib", {
    JOURNAL,
    GRACE_MS: "1500",
  });
  const { url } = await waitForLogRecord("listening");
  assert.equal(await fetchStatus(`${url}/orders`, { method: "POST" }), 503);
  assert.equal(await fetchStatus(`${url}/livez`), 200);
  await beginStop();
  assert.equal(await exitCode, 1);
  assert.match(log.text, /opening journal/);
});

for (const name of ["lastcall-httplib", "lastcall-main-loop"]) {
  test(`${name} exits with code 1 if PORT is in use, and with code 2 if PORT is invalid`, async (t) => {
    const JOURNAL = getTemporaryPath("unused");
    const { port: usedPort } = await startUnresponsiveServer();
    assert.equal(await spawnExample(t, name, { JOURNAL, PORT: `${usedPort}` }).exitCode, 1);
    const { exitCode, log } = spawnExample(t, name, { JOURNAL, PORT: "http" });
    assert.equal(await exitCode, 2);
    assert.match(log.text, /^PORT must be an integer/);
  });
}

test("the main-loop example handles its own signals, and keeps serving during the drain", async (t) => {
  const { url, child, stdout, beginStop, waitForReport } = await startExample(t, "lastcall-main-loop");
  const output = text(stdout);
  const fetchWorld = (after: number) => fetchJson(`${url}/world?after=${after}`);
  child.kill("SIGHUP");
  await waitUntil(async () => (await fetchWorld(1)).round === 2);

  const pendingWorld = fetchWorld(75);
  const { frame } = await fetchWorld(10);
  await beginStop();
  assert.ok((await pendingWorld).frame > frame);
  const { cause, finished, total_finished } = await waitForReport();
  assert.equal(cause, "the main loop got a signal");
  assert.ok(finished >= 1);
  assert.equal(await output, `requests finished: ${total_finished}\n`);
});
