// Starts an app under `lastcall run`, and checks its journal after the stop.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

import { OutputBuffer, spawnProgram } from "../interop/program.ts";
import { getTemporaryPath } from "../interop/temporary_directory.ts";
import type { OrderLoad } from "./order_load.ts";

const lastcallPath = process.env.LASTCALL_PATH ?? join(import.meta.dirname, "../../build/release/bin/lastcall");

export type RunningApp = Awaited<ReturnType<typeof startApp>>;

/** Starts the recipe in the app's directory, on a free loopback port instead of 8080. */
export async function startApp(t: TestContext, name: string, recipe: string[]) {
  const journalPath = getTemporaryPath(`${name}-${crypto.randomUUID()}.journal`);
  const env = {
    HOME: getTemporaryPath(""),
    HOST: "127.0.0.1",
    JOURNAL: journalPath,
    NEXT_TELEMETRY_DISABLED: "1",
    npm_config_update_notifier: "false",
  };
  const args = recipe.map((argument) => (argument === "8080" ? "0" : argument));
  const appDirectory = join(import.meta.dirname, name);
  const { child, exitCode, stdout, stderr: log } = spawnProgram(t, lastcallPath, args, env, appDirectory);
  stdout.resume();
  t.after(() => {
    if (!t.passed) t.diagnostic(log.text.split("\n").slice(-40).join("\n"));
  });
  const port = Number(await log.waitForMatch(/(?<="supervising".*"address":"127\.0\.0\.1:)\d+(?=")/));
  await log.waitForMatch(/"took over"/);
  const readJournal = (kind: string) =>
    readFileSync(journalPath, "utf8").match(new RegExp(`(?<=^${kind} ).*`, "gm")) ?? [];
  const runCommand = async (...command: string[]) =>
    (await promisify(execFile)(lastcallPath, [...command, `--port=${port}`], { env: {}, signal: t.signal })).stdout;
  return { child, exitCode, log, port, readJournal, runCommand };
}

/** Starts socketio/client.js, whose output has one line for each acknowledged message. */
export function startSocketClient(t: TestContext, app: RunningApp, ...transports: string[]): OutputBuffer {
  const args = [join(import.meta.dirname, "socketio/client.js"), `http://127.0.0.1:${app.port}`, ...transports];
  return new OutputBuffer(spawnProgram(t, "node", args).stdout);
}

export function assertMessagesRecorded(app: RunningApp, acknowledgements: OutputBuffer | undefined): void {
  const recordedMessages = new Set(app.readJournal("message"));
  for (const id of acknowledgements?.text.match(/^\d+(?= )/gm) ?? []) {
    assert.ok(recordedMessages.has(id), `message ${id} was acknowledged, but is not in the journal`);
  }
}

function sortNumerically(values: (string | number)[]): number[] {
  return values.map(Number).toSorted((left, right) => left - right);
}

/** Stops `app` under `load`, and asserts that no order was lost and that Lastcall logged no warning. */
export async function stopApp(app: RunningApp, load: OrderLoad): Promise<void> {
  load.isStopping = true;
  app.child.kill("SIGTERM");
  const exitCode = await app.exitCode;
  await load.waitForClients();
  assert.deepEqual(load.errors, []);
  assert.deepEqual(sortNumerically(app.readJournal("order")), sortNumerically(load.confirmedIds));
  assert.deepEqual(app.log.text.match(/^.*"level":"(warning|error)".*$/gm) ?? [], []);
  assert.equal(exitCode, 0);
}
