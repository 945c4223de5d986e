// Tests that each check detects a server that has only the corresponding fault.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { makeFaultyServer, runDrill, suiteOptions } from "./drill.ts";
import type { Environment } from "./program.ts";
import { getTemporaryPath } from "./temporary_directory.ts";

const slowFlag = "--slow-path=/slow";
const responseCountEnvironment = { RESPONSE_COUNT_FILE: getTemporaryPath("response-count") };

/** Each case has the fault, the check with its flags, the expected report, and the server's environment. */
const faultCases: [string, string, RegExp, Environment?][] = [
  ["exits-with-3", "exit", /exited with code 3 where 0 was expected/],
  ["has-no-handler", "exit", /killed by SIGTERM.*has no handler.*--exit-code 143/],
  ["ignores-the-signal", "exit --deadline=1s", /still running 1.0 s after SIGTERM.*--stop-signal/],
  ["abandons-requests", `in-flight ${slowFlag}`, /did not wait.*"closed with no answer":1/],
  ["abandons-requests", "in-flight", /did not wait.*"(closed|reset) with no answer":1/],
  ["exits-after-the-lame-duck", "in-flight", /did not wait/, { LAME_DUCK: "0.6" }],
  ["exits-after-the-lame-duck", "half-sent", /had begun to arrive/, { LAME_DUCK: "0.6" }],
  ["responds-502", `in-flight ${slowFlag}`, /"status 502":1/],
  ["truncates-responses", `in-flight ${slowFlag}`, /"cut off in the answer":1/],
  ["closes-idle-immediately", "keep-alive --delay=100ms", /looked idle.*closed while the request was on its way/],
  ["fails-after-work", "keep-alive", /exited with code 3, though with no client/, responseCountEnvironment],
  ["drops-new-connections", "new-connections", /dropped the connections.*"reset with no answer":\d+/],
  ["resets-the-queue", "accept-queue", /already accepted.*"reset with no answer":8/],
  ["drops-half-sent", "half-sent", /had begun to arrive.*"closed with no answer":1/],
  ["waits-for-idle", "idle", /Idle connections kept the service running/],
  ["stays-ready", "readiness --ready-path=/ready", /before any readiness probe failed/, { LAME_DUCK: "0.2" }],
  ["drops-streams", "event-stream --events-path=/events", /"cut off in the answer":1/],
  ["splits-an-event", "event-stream --events-path=/events", /"ended in the middle of an event":1/],
  ["never-ends-streams", "event-stream --events-path=/events --deadline=1s", /past the deadline.*unfinished at the/],
  ["drops-streams", "websocket --websocket-path=/ws", /"closed with no close frame":1/],
  ["closes-with-an-error", "websocket --websocket-path=/ws", /"closed with code 1011":1/],
  ["sends-no-goaway", "http2", /sent no GOAWAY/],
  ["overstates-last-stream-id", "http2", /had not excluded.*with no answer":1/],
  ["dies-on-second-signal", "repeated-signal", /after a second signal/],
  ["has-no-drain-timeout", "deadline --deadline=1500ms", /never finishes its request/, { DRAIN_TIMEOUT: "0.1" }],
  ["none", "restart --restart-signal=HUP", /turned requests away between the old process and the new/],
  ["none", "restart --restart-signal=USR2", /SIGUSR2 terminated the service/],
];

describe("lastcall drill", suiteOptions, () => {
  for (const [fault, flags, expected, env] of faultCases) {
    test(`the drill detects the fault ${fault} with --only ${flags}`, async (t) => {
      const { exit_code, checks } = await runDrill(t, `--only ${flags}`, makeFaultyServer(fault), env);
      assert.deepEqual(
        checks.map((check) => [check.name, check.result]),
        [[flags.split(" ")[0], "failed"]],
        JSON.stringify(checks),
      );
      assert.match(JSON.stringify(checks), expected);
      assert.equal(exit_code, 1);
    });
  }

  test("the restart check fails if the old process keeps running", async (t) => {
    const script = `const server = require("http").createServer((_, reply) => reply.end()).listen(process.env.PORT);
      const { spawn } = require("child_process");
      const startSuccessor = () => spawn("sleep", ["60"], { stdio: [0, 1, 2, server._handle.fd] });
      process.on("SIGHUP", startSuccessor);`;
    const { checks } = await runDrill(t, "--only=restart --restart-signal=HUP --deadline=1s", ["node", "-e", script]);
    assert.equal(checks[0].result, "failed");
    assert.match(checks[0].detail, /A new process listens, but no old process had exited/);
  });
});
