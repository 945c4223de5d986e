// Helpers that run `lastcall drill`, and the commands of the services under test.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";

import { type Environment, OutputBuffer, spawnProgram } from "./program.ts";
import { getDemoPath } from "./service.ts";

export const demoPath = getDemoPath();
export const lastcallPath = join(dirname(demoPath), "lastcall");
export const supervisedDemoCommand = [lastcallPath, "run", "--", demoPath];

// The python3 on PATH can be a version manager's script, which is slow to start.
const pythonPath = execFileSync("python3", ["-c", "import sys; print(sys.executable)"]).toString().trim();

/** Returns the command of faulty_server.py with `fault`, or with no fault for "none". */
export function makeFaultyServer(fault: string): string[] {
  return [pythonPath, "-S", join(import.meta.dirname, "faulty_server.py"), fault];
}

/** Returns a command that runs `script` in a shell, with `args` as its positional parameters. */
export const makeShellCommand = (script: string, ...args: string[]): string[] => ["sh", "-c", script, "sh", ...args];

/** A drill mostly waits, so several run concurrently. The timeout covers a whole suite on a busy machine. */
export const suiteOptions = { concurrency: 3, timeout: 100_000 };

export interface RequestCounts {
  answered: number;
  turned_away: number;
  lost: number;
}

export interface CheckReport {
  name: string;
  result: string;
  detail: string;
  remedy: string;
  requests: RequestCounts;
  losses: Record<string, number>;
}

export interface DrillReport {
  exit_code: number;
  error: string | null;
  min_think_time_ms: number;
  max_think_time_ms: number;
  requests: RequestCounts;
  checks: CheckReport[];
  notes: string[];
}

/** Runs `lastcall drill` with exactly `args`, and resolves after its exit. */
export async function executeDrill(t: TestContext, args: string[], env: Environment = {}) {
  const { exitCode, stdout, stderr } = spawnProgram(t, lastcallPath, ["drill", ...args], env);
  const output = new OutputBuffer(stdout);
  return { exitCode: await exitCode, stdout: output.text, stderr: stderr.text };
}

/** Drills `command` with one run per check and 8 clients, and returns the JSON report. `flags` is split at spaces. */
export async function runDrill(t: TestContext, flags: string, command: string[], env: Environment = {}) {
  const args = ["--json", "--repeats=1", "--connections=8", ...flags.split(" "), "--", ...command];
  const { exitCode, stdout, stderr } = await executeDrill(t, args, env);
  assert.ok(stdout, stderr);
  const report: DrillReport = JSON.parse(stdout);
  assert.equal(exitCode, report.exit_code);
  return report;
}

export function assertAllPassed(report: DrillReport): void {
  assert.deepEqual(
    report.checks.filter((check) => check.result !== "passed"),
    [],
  );
  assert.equal(report.exit_code, 0, report.error ?? "");
}
