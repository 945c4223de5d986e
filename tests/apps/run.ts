// Takes each app through two restarts and a stop under POST load. `./dev test apps` installs the apps and runs this.
//
// Each app responds to POST /orders with the order's id and its own PORT, which identifies the process. It appends
// "order ID" to the file that JOURNAL names, and "shutdown PORT" at the end of a shutdown hook that takes 300 ms.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { OrderLoad, sendRequest } from "./order_load.ts";
import { readRecipes } from "./recipes.ts";
import { assertMessagesRecorded, startApp, startSocketClient, stopApp } from "./running_app.ts";
import { testStickySessions, testWorkers } from "./workers.ts";

const RESTART_COUNT = 2;
const RESPONSES_PER_PROCESS = 50;

/** These apps have no shutdown hook. They write "order ID" after the response, in code that a stop must wait for. */
const appsWithRequestHooks = new Set(["next", "php"]);

async function testApp(t: TestContext, name: string, recipe: string[]): Promise<void> {
  const app = await startApp(t, name, recipe);
  const load = new OrderLoad(app.port, t.signal);
  const acknowledgements = name === "socketio" ? startSocketClient(t, app) : undefined;

  const appPorts: string[] = [];
  const assertShutdownsFinished = () => {
    if (!appsWithRequestHooks.has(name)) assert.deepEqual(app.readJournal("shutdown"), appPorts);
  };
  for (let generation = 0; generation <= RESTART_COUNT; ++generation) {
    if (generation > 0) {
      await app.runCommand("restart", "--wait");
      assertShutdownsFinished();
    }
    appPorts.push(await load.waitForNewProcess(appPorts, RESPONSES_PER_PROCESS));
    await acknowledgements?.waitForMatch(new RegExp(` ${appPorts.at(-1)} websocket`));
  }
  // In this time, one probe a second would exhaust the app's rate limit.
  if (name === "express") await sleep(4500);
  assert.equal((await sendRequest(app.port, "/")).status, 200);

  await stopApp(app, load);
  assertShutdownsFinished();
  assertMessagesRecorded(app, acknowledgements);
  t.diagnostic(`${load.confirmedIds.length} orders from ${appPorts.length} processes, none lost`);
}

const recipes = readRecipes();
const { values: options, positionals: names } = parseArgs({
  options: { workers: { type: "boolean" }, restarts: { type: "string", default: "50" } },
  allowPositionals: true,
});

test("docs/apps.md has one recipe for each app", () => {
  const directories = readdirSync(import.meta.dirname, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  assert.deepEqual(new Set(recipes.keys()), new Set(directories.map((entry) => entry.name)));
});

for (const name of names.length > 0 ? names : recipes.keys()) {
  const recipe = recipes.get(name);
  assert.ok(recipe, `docs/apps.md has no recipe for ${name}`);
  if (!options.workers) {
    test(`${name} loses no request in two restarts and a stop`, { timeout: 180_000 }, (t) => testApp(t, name, recipe));
    continue;
  }
  const count = Number(options.restarts);
  test(`four workers of ${name} lose no request in ${count} restarts and recycles`, { timeout: 1_800_000 }, (t) =>
    testWorkers(t, name, recipe, count),
  );
  if (name === "socketio") {
    test("--sticky keeps each polling session on one worker", { timeout: 180_000 }, (t) =>
      testStickySessions(t, recipe),
    );
  }
}
