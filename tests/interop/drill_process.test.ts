// Tests the wrapper check, the placeholders under the supervisor, and exit code 143.
import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { assertAllPassed, demoPath, lastcallPath, runDrill, suiteOptions } from "./drill.ts";
import { makeFaultyServer, makeShellCommand } from "./drill.ts";

const wrapInShell = (script: string) => makeShellCommand(script, ...makeFaultyServer("none"));
const proxyCommand = [lastcallPath, "run", "--proxy", "--"];

describe("the wrapper check", suiteOptions, () => {
  const failureCases: [string, RegExp][] = [
    ['"$@"; exit $?', /command exited while "python.*", behind "sh", was still running/],
    [`"$@" & trap 'kill $!; exit' TERM; wait`, /command exited while/],
    [`"$@" & trap 'kill -KILL $!' TERM; wait; wait`, /was killed before its handler could finish/],
    [`trap : TERM; "$@"; exit $?`, /does not forward SIGTERM/],
  ];
  for (const [script, expected] of failureCases) {
    test(`the wrapper check fails for the script ${script}`, async (t) => {
      const { checks, exit_code } = await runDrill(t, "--only=wrapper --deadline=2s", wrapInShell(script));
      assert.match(checks[0].detail, expected);
      assert.equal(exit_code, 1);
    });
  }

  test("a script that forwards the signal and waits passes the wrapper check", async (t) => {
    assertAllPassed(await runDrill(t, "--only=wrapper", wrapInShell(`"$@" & trap 'kill $!' TERM; wait; wait`)));
  });

  test("a plain shell passes the wrapper check if the process group gets the signal", async (t) => {
    assertAllPassed(await runDrill(t, "--only=wrapper --signal-to=group", wrapInShell('"$@"; exit $?')));
  });

  test("a plain shell passes the wrapper check under lastcall run --proxy", async (t) => {
    assertAllPassed(await runDrill(t, "--only=wrapper", [...proxyCommand, ...wrapInShell('"$@"; exit $?')]));
  });

  test("the wrapper check is not exercised if the shell execs the service", async (t) => {
    const { checks } = await runDrill(t, "--only=wrapper", wrapInShell('exec "$@"'));
    assert.deepEqual([checks[0].result, checks[0].detail], ["not exercised", "No shell or launcher runs the service."]);
  });
});

describe("placeholders", suiteOptions, () => {
  const appArguments = ["--host={host}", "--port={port}"];

  test("the drill replaces the placeholders of a bare service", async (t) => {
    assertAllPassed(await runDrill(t, "--only=exit", ["env", "-u", "HOST", "-u", "PORT", demoPath, ...appArguments]));
  });

  test("the drill keeps the placeholders after the supervisor's --", async (t) => {
    const command = [
      "env",
      "-u",
      "PORT",
      lastcallPath,
      "run",
      "--port={port}",
      "--proxy",
      "--",
      demoPath,
      ...appArguments,
    ];
    assertAllPassed(await runDrill(t, "--only=exit", command));
  });

  test("the drill keeps the supervisor's placeholders inside a shell script", async (t) => {
    const script = `unset PORT; exec "${lastcallPath}" run --proxy --port={port} -- "$0" ${appArguments.join(" ")}`;
    assertAllPassed(await runDrill(t, "--only=exit", ["sh", "-c", script, demoPath]));
  });
});

describe("exit code 143", suiteOptions, () => {
  const drainingServer = makeFaultyServer("raises-the-signal-again");

  test("exit code 143 passes with a note if in-flight requests were served", async (t) => {
    const report = await runDrill(t, "--only=exit,in-flight,keep-alive", drainingServer);
    assertAllPassed(report);
    assert.match(report.notes[0], /serves its in-flight requests on SIGTERM.*143/);
  });

  test("exit code 143 passes if --only names only the exit check", async (t) => {
    const report = await runDrill(t, "--only=exit", drainingServer);
    assertAllPassed(report);
    assert.equal(report.checks.length, 1);
  });

  test("exit code 143 fails as an unexpected code if --exit-code is 0", async (t) => {
    const { checks } = await runDrill(t, "--only=exit --exit-code=0", drainingServer);
    assert.equal(checks[0].result, "failed");
    assert.match(checks[0].detail, /serves its in-flight requests, but was killed by SIGTERM where 0 was expected/);
  });

  test("exit code 143 fails as inconclusive if the in-flight check is skipped", async (t) => {
    const { checks } = await runDrill(t, "--only=exit --skip=in-flight", drainingServer);
    assert.equal(checks[0].result, "failed");
    assert.match(checks[0].detail, /did not show whether it drains/);
  });
});
