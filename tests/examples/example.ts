// Helpers for the tests of the example programs.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import { listenOnFreePort } from "../interop/loopback.ts";
import type { Environment } from "../interop/program.ts";
import { spawnService, startService } from "../interop/service.ts";

export function getProgramPath(name: string): string {
  const path = join(process.env.LASTCALL_PROGRAMS ?? "build/release/bin", name);
  assert.ok(existsSync(path), `${path} was not built; the examples need libpq and cpp-httplib`);
  return path;
}

/** Spawns the program called `name`, and does not wait for it to become ready. */
export function spawnExample(t: TestContext, name: string, env: Environment, args: string[] = []) {
  return spawnService(t, getProgramPath(name), env, args);
}

/** Spawns the program called `name`, and resolves once it is ready. */
export function startExample(t: TestContext, name: string, env: Environment = {}, args: string[] = []) {
  return startService(t, getProgramPath(name), env, args);
}

/** Polls `predicate` for up to 30 s. Use it only for a condition that causes no event. */
export async function waitUntil(predicate: () => unknown): Promise<void> {
  const deadline = performance.now() + 30_000;
  while (!(await predicate())) {
    assert.ok(performance.now() < deadline, `timed out after 30 s waiting for: ${predicate}`);
    await setTimeout(20);
  }
}

/** Reads the whole response, and returns its status. */
export async function fetchStatus(url: string, options?: RequestInit): Promise<number> {
  const response = await fetch(url, options);
  await response.arrayBuffer();
  return response.status;
}

export const fetchJson = async (url: string) => (await fetch(url)).json();

/** Starts a server that accepts connections and never writes to them. */
export async function startUnresponsiveServer(): Promise<{ server: Server; port: number }> {
  const server = createServer((socket) => socket.unref().on("error", () => {}));
  return { server, port: await listenOnFreePort(server) };
}

/** Returns "name: outcome" for each hook or resource of a stop report. */
export const formatOutcomes = (steps: { name: string; outcome: string }[]): string[] =>
  steps.map(({ name, outcome }) => `${name}: ${outcome}`);
