// Tests the drill's options, error messages and HTML report, and the cleanup of its processes.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { describe, test } from "node:test";

import { certificatePath, keyPath } from "./certificate.ts";
import { assertAllPassed, demoPath, executeDrill, lastcallPath, runDrill, suiteOptions } from "./drill.ts";
import { makeFaultyServer, makeShellCommand } from "./drill.ts";
import { listenOnFreePort } from "./loopback.ts";
import { OutputBuffer, spawnProgram } from "./program.ts";
import { getTemporaryPath } from "./temporary_directory.ts";

describe("lastcall drill", suiteOptions, () => {
  test("docs/drill.md covers every option and check in the help", async (t) => {
    const { exitCode, stdout } = await executeDrill(t, ["--help"]);
    const manual = readFileSync(new URL("../../docs/drill.md", import.meta.url), "utf8");
    const names = [...stdout.split("\nThe drill")[0].matchAll(/^ {2}([\w-]+)/gm)].map((match) => match[1]);
    assert.ok(names.includes("--html") && names.includes("restart"));
    assert.deepEqual(
      names.filter((name) => !manual.includes(`\`${name}`)),
      [],
    );
    assert.equal(exitCode, 0);
  });

  const errorCases: [string[], RegExp][] = [
    [["node", "server.js"], /name the service after --/],
    [["--pth=/", "--", "true"], /"--pth" is not an option/],
    [["--path", "http://localhost/", "--", "true"], /--path must be a path such as/],
    [["--path", "--", "true"], /--path needs a value/],
    [["--body", "--json", "--", "true"], /--body needs a value: --body TEXT/],
    [["--repeats=0", "--port=x", "--", "true"], /--repeats must be from 1 to 1000, not "0"\n.*--port must be/],
    [["--slow-method=GET", "--", "true"], /--slow-method needs --slow-path/],
    [["--header", "A: b\r\nC: d", "--", "true"], /--header must be one line/],
    [["--header", "Content-Length: 1", "--", "true"], /does not set itself/],
    [["--deadline", "30", "--", "true"], /--deadline must be a time from 1s/],
    [["--think-time", "3s-1s", "--", "true"], /--think-time must be .*ascending range.*not "3s-1s"/],
    [["--think-time", "1-3s", "--", "true"], /a unit on each bound, not "1-3s"/],
    [["--think-time", "1s-", "--", "true"], /--think-time must be .*not "1s-"/],
    [["--stop-signal", "STOPIT", "--", "true"], /a signal such as TERM/],
    [["--only", "idle,idel", "--", "true"], /not "idel"/],
    [["--only=idle", "--skip=idle", "--", "true"], /no check to run/],
    [["--body-file", import.meta.dirname, "--", "true"], /a readable file/],
    [["--html", getTemporaryPath("none/page.html"), "--", "true"], /cannot write .* No such file/],
    [["--", getTemporaryPath("missing")], /cannot run .* No such file/],
    [
      ["--", ...makeShellCommand("echo no database; exit 4")],
      /exited with code 4 before its first response\n.*\n {2}no database/,
    ],
    [["--", demoPath, "--tls-cert", certificatePath, "--tls-key", keyPath], /GET \/ returns 400.*turn TLS off/],
    [["--", "true"], /must stay in the foreground/],
    [["--start-timeout=500ms", "--", "sleep", "60"], /nothing listened on 127.0.0.1:\d+ within 500 ms.*PORT/],
    [["--start-timeout=2s", "--", demoPath, "--port=0"], /but on 127.0.0.1:(\d+)\..*read the PORT.*pass --port \1/],
    [["--start-timeout=2s", "--ready-path=/none", "--", demoPath], /GET \/none got no successful response.*status 404/],
  ];
  for (const [args, expectedError] of errorCases) {
    test(`the drill exits with code 2 and prints ${expectedError}`, async (t) => {
      const { exitCode, stderr } = await executeDrill(t, args);
      assert.match(stderr, expectedError);
      assert.equal(exitCode, 2);
    });
  }

  test("the drill does not connect to a port that is in use, and uses the port once it is free", async (t) => {
    const otherServer = createServer(() => assert.fail("the drill connected"));
    const port = await listenOnFreePort(otherServer);
    const flags = `--only=exit --port=${port}`;
    const errorReport = await runDrill(t, flags, [demoPath]).finally(() => otherServer.close());
    assert.match(errorReport.error ?? "", /cannot use port \d+: Address already in use/);
    assertAllPassed(await runDrill(t, flags, [demoPath, `--port=${port}`]));
  });

  test("the drill sends the request that its flags describe, and ignores the environment", async (t) => {
    const bodyPath = getTemporaryPath("body");
    writeFileSync(bodyPath, "order");
    const headerFlags = ["X-One:1", "X-Two: a: b ", "host: shop.test"].flatMap((line) => ["--header", line]);
    const requestFlags = ["--path=/strict", "--method=put", "--body-file", bodyPath, ...headerFlags];
    const command = makeShellCommand('PORT={port} exec "$@"', ...makeFaultyServer("none"));
    const env = { PORT: "tcp://db", HOST: "db", DEADLINE: "soon", JSON: "1" };
    const { exitCode, stdout } = await executeDrill(t, [...requestFlags, "--only=half-sent", "--", ...command], env);
    assert.match(stdout, /half-sent +passed +1 +0 +0\n/);
    assert.equal(exitCode, 0);
  });

  test("the drill skips the other checks if the service ignores the stop signal", async (t) => {
    const { checks } = await runDrill(t, "--only=idle --deadline=1s", makeFaultyServer("ignores-the-signal"));
    assert.deepEqual(
      checks.map((check) => check.result),
      ["failed", "not exercised"],
    );
  });

  test("the drill applies --stop-signal and --exit-code", async (t) => {
    assertAllPassed(await runDrill(t, "--only=exit --stop-signal=sigint", [demoPath]));
    assertAllPassed(await runDrill(t, "--only=exit --exit-code=143", makeFaultyServer("has-no-handler")));
  });

  const wrappedDemoCommand = makeShellCommand('"$@"; exit $?', demoPath);

  test("the drill signals the service behind a shell, and adds a note", async (t) => {
    const report = await runDrill(t, "--only=exit,in-flight", wrappedDemoCommand);
    assertAllPassed(report);
    assert.match(report.notes[0], /signals "lastcall-demo", not its wrapper "sh"/);
  });

  test("the drill waits for the service if a signal to its process group kills the shell", async (t) => {
    assertAllPassed(await runDrill(t, "--only=exit,in-flight --signal-to=group", wrappedDemoCommand));
  });

  test("the drill reports the loss if only the shell gets the signal", async (t) => {
    const { checks, notes } = await runDrill(t, "--only=exit,in-flight --signal-to=command", wrappedDemoCommand);
    assert.match(notes[0], /may not forward signals to "lastcall-demo"/);
    assert.match(checks[0].detail, /killed by SIGTERM/);
    assert.equal(checks[1].requests.lost, 1);
  });

  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    test(`the drill leaves no process running after ${signal}`, async (t) => {
      // The pipe reaches EOF when its last writer exits. One of the writers has left the process group.
      const fifoPath = getTemporaryPath(signal);
      execFileSync("mkfifo", [fifoPath]);
      const script = 'exec >"$1"; sleep 60 & setsid sh -c "echo up; exec sleep 60" & wait';
      const { child, exitCode, stdout, stderr } = spawnProgram(t, lastcallPath, [
        "drill",
        "--",
        ...makeShellCommand(script, fifoPath),
      ]);
      stdout.resume();
      const pipe = createReadStream(fifoPath);
      const pipeEnded = once(pipe, "end");
      await new OutputBuffer(pipe).waitForMatch(/up/);
      child.kill(signal);
      await pipeEnded;
      assert.equal(await exitCode, signal === "SIGINT" ? 2 : null);
      assert.match(stderr.text, /interrupted by SIG/);
    });
  }

  test("the HTML report escapes the command and the service's output, and marks each loss", async (t) => {
    const markup = `</pre><script>alert("x")</script><img src=x>`;
    const htmlPath = getTemporaryPath("page.html");
    const command = [...makeFaultyServer("resets-the-queue"), markup, "\x1b[31mred\x1b]0;title\x07"];
    const flags = ["--only=accept-queue", "--connections=5", "--repeats=2", "--path=/<b>", "--html", htmlPath];
    const { exitCode, stdout, stderr } = await executeDrill(t, [...flags, "--", ...command]);
    assert.equal(exitCode, 1);
    assert.match(stdout, /accept-queue +FAILED +0 +0 +10\n[^]*Lost in 2 runs: 10 reset with no answer.\n {2}Remedy: /);
    assert.ok(!(stdout + stderr).includes("\x1b"));

    const page = readFileSync(htmlPath, "utf8");
    assert.doesNotMatch(page, /<script|<img|\/<b>/);
    const text = page.replaceAll(/&#(\d+);/g, (_, codePoint) => String.fromCharCode(Number(codePoint)));
    assert.equal(text.split(markup).length - 1, 2, "expected once in the command and once in the output");
    assert.match(page, /<h1 class="failed">10 requests lost/);
    assert.equal(page.match(/<circle/g)?.length, 5);
  });

  test("the HTML report stays below 150 kB under heavy load", async (t) => {
    const htmlPath = getTemporaryPath("heavy.html");
    const flags = `--only=keep-alive --connections=500 --delay=0 --path=/plaintext --html=${htmlPath}`;
    const { requests } = await runDrill(t, flags, [demoPath]);
    assert.ok(requests.answered >= 1000);
    assert.ok(readFileSync(htmlPath).length < 150_000);
  });
});
