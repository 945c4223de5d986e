// Tests `--think-time` with keep-alive clients that pause for longer than a server's idle grace period.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { assertAllPassed, makeFaultyServer, runDrill, suiteOptions, supervisedDemoCommand } from "./drill.ts";

// Each request is in transit for 200 ms, so about a fifth of the 100 clients cross a close that comes after 0.5 s.
const sparseFlags = "--think-time=400ms-1s --delay=100ms --connections=100";

describe("lastcall drill --think-time", suiteOptions, () => {
  test("a server loses requests if its idle grace period is shorter than the think time", async (t) => {
    const report = await runDrill(t, `--only=keep-alive ${sparseFlags}`, makeFaultyServer("none"));
    assert.equal(report.checks[0].result, "failed");
    assert.ok(report.checks[0].losses["closed while the request was on its way"] > 0);
    assert.deepEqual([report.min_think_time_ms, report.max_think_time_ms], [400, 1000]);
  });

  test("a server passes if its idle grace period is longer than the think time", async (t) => {
    assertAllPassed(
      await runDrill(t, `--only=keep-alive ${sparseFlags}`, makeFaultyServer("none"), { IDLE_GRACE: "5" }),
    );
  });

  test("the demo passes a stop and a restart with default settings", async (t) => {
    assertAllPassed(await runDrill(t, `--only=keep-alive,restart ${sparseFlags}`, supervisedDemoCommand));
  });

  test("a single --think-time duration limits the request rate", async (t) => {
    const startTime = performance.now();
    const report = await runDrill(t, "--only=keep-alive --think-time=1s", makeFaultyServer("none"), {
      IDLE_GRACE: "5",
    });
    const elapsedSeconds = (performance.now() - startTime) / 1000;
    assertAllPassed(report);
    assert.deepEqual([report.min_think_time_ms, report.max_think_time_ms], [1000, 1000]);
    const responseCount = report.checks[0].requests.answered;
    assert.ok(responseCount >= 8 * 2 && responseCount <= 8 * (elapsedSeconds + 1), `${responseCount} responses`);
  });
});
