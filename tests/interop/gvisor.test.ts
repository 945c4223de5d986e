import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

function runInSandbox(...command: string[]) {
  const rootlessFlags = process.getuid?.() === 0 ? [] : ["--rootless"];
  const env = { PATH: process.env.PATH, LASTCALL_DEMO: process.env.LASTCALL_DEMO };
  const args = [...rootlessFlags, "--network=none", "--ignore-cgroups", "do", ...command];
  return spawnSync("runsc", args, { env, encoding: "utf8", timeout: 60_000 });
}

const skip = runInSandbox("true").status !== 0 && "runsc cannot start a sandbox on this machine";

test("the drain works under gVisor", { skip, timeout: 90_000 }, () => {
  const scenariosPath = join(import.meta.dirname, "gvisor_scenarios.ts");
  const { status, stdout, stderr } = runInSandbox(process.execPath, "--test-reporter=tap", scenariosPath);
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /^# pass 6$/m);
});
