// The tests of `./dev test apps --workers`, which run each app as four workers.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { OrderLoad } from "./order_load.ts";
import { assertMessagesRecorded, startApp, startSocketClient, stopApp, type RunningApp } from "./running_app.ts";

/** Inserts the flags for four workers, and `flags`, after the recipe's "run". */
function addWorkerFlags(recipe: string[], ...flags: string[]): string[] {
  return recipe.toSpliced(1, 0, "--workers=4", "--trusted-proxies=loopback", ...flags);
}

async function getRecycleCount(app: RunningApp): Promise<number> {
  return JSON.parse(await app.runCommand("status", "--json")).replacements.recycle;
}

/** Alternates between a restart of all workers and at least one recycle, `count` times. */
export async function testWorkers(t: TestContext, name: string, recipe: string[], count: number): Promise<void> {
  const isSticky = name === "socketio";
  const app = await startApp(t, name, addWorkerFlags(recipe, "--max-requests=150", ...(isSticky ? ["--sticky"] : [])));
  const load = new OrderLoad(app.port, t.signal, true);
  const acknowledgements = isSticky ? startSocketClient(t, app) : undefined;

  for (let restartCount = 0; restartCount < count; ++restartCount) {
    const previousCount = await getRecycleCount(app);
    while (load.errors.length === 0 && (await getRecycleCount(app)) === previousCount) await sleep(200);
    assert.deepEqual(load.errors, []);
    await app.runCommand("restart", "--wait");
  }
  const recycleCount = await getRecycleCount(app);
  await stopApp(app, load);
  assertMessagesRecorded(app, acknowledgements);
  t.diagnostic(`${load.confirmedIds.length} orders in ${count} restarts and ${recycleCount} recycles, none lost`);
}

/** Socket.IO's Node.js client keeps no cookies, and all of these clients have one address. */
export async function testStickySessions(t: TestContext, recipe: string[]): Promise<void> {
  const app = await startApp(t, "socketio", addWorkerFlags(recipe, "--sticky"));
  const outputs = Array.from({ length: 6 }, () => startSocketClient(t, app, "polling"));
  await Promise.all(outputs.map((output) => output.waitForMatch(/^50 /m)));
  const usedPorts = new Set<string>();
  for (const { text } of outputs) {
    assert.doesNotMatch(text, /disconnected/);
    const ports = new Set(text.match(/\d+(?= polling)/g));
    assert.equal(ports.size, 1);
    for (const port of ports) usedPorts.add(port);
  }
  assert.ok(usedPorts.size > 1, "all sessions are on one worker");
  app.child.kill("SIGINT");
  await app.exitCode;
}
