// Lastcall services as child processes. The tests observe them through their JSON log.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";

import { type Environment, spawnProgram } from "./program.ts";

export function getDemoPath(): string {
  return process.env.LASTCALL_DEMO || assert.fail("LASTCALL_DEMO must be the path of lastcall-demo");
}

/** Spawns the program at `path` on a free port, and does not wait for it to become ready. */
export function spawnService(t: TestContext, path: string, env: Environment = {}, args: string[] = []) {
  const { child, exitCode, stdout, stderr: log } = spawnProgram(t, path, args, { PORT: "0", ...env });

  /** Resolves to the first log record with `message`. */
  async function waitForLogRecord(message: string) {
    return JSON.parse(await log.waitForMatch(new RegExp(`.*"message":"${message}".*\n`)));
  }

  /** Sends `signal`, and resolves once the stop has begun. */
  async function beginStop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    child.kill(signal);
    await waitForLogRecord("stopping");
  }

  /** Waits for the exit, asserts `expectedExitCode`, and resolves to the stop report. */
  async function waitForReport(expectedExitCode = 0) {
    assert.equal(await exitCode, expectedExitCode, log.text);
    return waitForLogRecord("stopped");
  }

  return { child, exitCode, stdout, log, waitForLogRecord, beginStop, waitForReport };
}

/** Like `spawnService`, but resolves once the service is ready. */
export async function startService(t: TestContext, path: string, env: Environment = {}, args: string[] = []) {
  const service = spawnService(t, path, env, args);
  const { url, admin: adminUrl }: { url: string; admin?: string } = await service.waitForLogRecord("listening");
  await service.waitForLogRecord("ready");

  /** Returns the value of the Prometheus `series`. It requires ADMIN_PORT in `env`. */
  async function fetchMetric(series: string): Promise<number> {
    const lines = (await (await fetch(`${adminUrl}/metrics`)).text()).split("\n");
    return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
  }

  return { ...service, url, port: Number(new URL(url).port), fetchMetric };
}

export type Service = Awaited<ReturnType<typeof startService>>;
