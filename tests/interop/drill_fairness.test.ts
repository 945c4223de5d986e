// Tests that a correct service passes, that an unexercised check does not, and that the request counts are exact.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { describe, test } from "node:test";

import { assertAllPassed, makeFaultyServer, runDrill, suiteOptions, supervisedDemoCommand } from "./drill.ts";
import type { Environment } from "./program.ts";
import { getTemporaryPath } from "./temporary_directory.ts";

const streamFlags = "--events-path=/events --websocket-path=/ws";

describe("lastcall drill", suiteOptions, () => {
  test("the demo passes every check", async (t) => {
    const flags = `--slow-path=/work?delay=1500 --ready-path=/readyz ${streamFlags}`;
    const report = await runDrill(t, flags, supervisedDemoCommand, { GRACE_MS: "3s", LAME_DUCK_MS: "400" });
    assertAllPassed(report);
    assert.equal(report.checks.length, 14);
  });

  test("the faulty server passes with no fault, and its response count matches the drill's", async (t) => {
    const RESPONSE_COUNT_FILE = getTemporaryPath("response-count");
    const report = await runDrill(t, `--skip=restart,readiness,deadline ${streamFlags}`, makeFaultyServer("none"), {
      RESPONSE_COUNT_FILE,
    });
    assertAllPassed(report);
    assert.equal(report.requests.answered, statSync(RESPONSE_COUNT_FILE).size);
  });

  test("the faulty server also passes the readiness and deadline checks with no fault", async (t) => {
    const flags = "--only=readiness,deadline --ready-path=/ready";
    assertAllPassed(await runDrill(t, flags, makeFaultyServer("none"), { LAME_DUCK: "0.5", DRAIN_TIMEOUT: "1" }));
  });

  test("the drill's response count equals the number of orders in the demo's journal", async (t) => {
    const JOURNAL = getTemporaryPath("journal");
    const flags = "--only=keep-alive,new-connections,accept-queue,http2,restart --path=/orders --body=x";
    const report = await runDrill(t, flags, supervisedDemoCommand, { JOURNAL });
    assertAllPassed(report);
    assert.equal(report.requests.answered, readFileSync(JOURNAL, "utf8").match(/order/g)?.length);
  });

  test("the drill counts a 503 as turned away", async (t) => {
    const report = await runDrill(t, "--only=in-flight --slow-path=/slow", makeFaultyServer("responds-503"));
    assertAllPassed(report);
    assert.deepEqual(report.checks[0].requests, { answered: 0, turned_away: 1, lost: 0 });
  });

  test("a client detects a close that arrived before its next request", async (t) => {
    // A client that did not check would write to each closed connection, and lose every second request.
    const { requests } = await runDrill(
      t,
      "--only=keep-alive --delay=50ms",
      makeFaultyServer("closes-after-each-response"),
    );
    assert.ok(requests.answered >= 16);
    assert.equal(requests.lost, 0);
  });

  const unexercisedCases: [string, string, RegExp, Environment?][] = [
    ["rejects-load", "keep-alive", /no successful response under load/],
    ["omits-content-length", "in-flight", /has no length/],
    ["none", "in-flight --slow-path=/slow", /kept listening/, { LAME_DUCK: "1.5" }],
  ];
  for (const [fault, flags, expectedReason, env] of unexercisedCases) {
    test(`a check is not exercised, with the reason ${expectedReason}`, async (t) => {
      const { checks } = await runDrill(t, `--only=${flags}`, makeFaultyServer(fault), env);
      assert.equal(checks[0].result, "not exercised");
      assert.match(checks[0].detail, expectedReason);
    });
  }

  test("the restart check ignores short-lived helper processes", async (t) => {
    const script = `require("http").createServer((_, response) => response.end()).listen(process.env.PORT);
      process.on("SIGHUP", () => {});
      (function runHelper() { require("child_process").execFile("sleep", ["0.02"], runHelper); })();`;
    const { checks } = await runDrill(t, "--only=restart --restart-signal=HUP --deadline=1s", ["node", "-e", script]);
    assert.equal(checks[0].result, "not exercised");
  });

  test("the drill explains each check that it could not exercise, and exits with code 2", async (t) => {
    const checkNames = "in-flight,readiness,event-stream,websocket,http2,restart";
    const flags = `--only=${checkNames} --events-path=/ --websocket-path=/`;
    const script = `require("http").createServer((_, response) => response.end())
      .listen(process.env.PORT, "localhost")`;
    const report = await runDrill(t, flags, ["node", "-e", script]);
    assert.deepEqual(
      report.checks.map((check) => `${check.result}: ${check.detail}`),
      [
        "not exercised: Give --slow-path: the service does not wait for the body.",
        "not exercised: Give --ready-path.",
        "not exercised: --events-path ended before the signal.",
        "not exercised: --websocket-path returned 200, not 101.",
        "not exercised: The service does not support cleartext HTTP/2 on this port.",
        "not exercised: Give --restart-signal.",
      ],
    );
    assert.equal(report.exit_code, 2);
  });
});
