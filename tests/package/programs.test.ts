// Runs the packaged command, and the programs that run.sh has built in the working directory.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { spawnProgram, type OutputBuffer } from "../interop/program.ts";

const command = process.env.LASTCALL_COMMAND ?? assert.fail("run.sh sets LASTCALL_COMMAND");
// Without its cache, the loader searches only the default directories, which lack the runtime of a separately
// installed compiler.
const loaderArguments = ["--inhibit-cache", command];

const waitForOrigin = (log: OutputBuffer) => log.waitForMatch(/http:\/\/127\.0\.0\.1:\d+(?=")/);
const fetchText = async (url: string) => (await fetch(url, { headers: { Connection: "close" } })).text();

test("the command is stripped, and names neither a run path nor a C++ runtime", () => {
  const elfHeaders = execFileSync("readelf", ["--dynamic", "--section-headers", command], { encoding: "utf8" });
  assert.match(elfHeaders, /libc\.so/);
  assert.doesNotMatch(elfHeaders, /\.symtab|\.debug_|RPATH|RUNPATH|libstdc\+\+/);
});

test("the command's shared libraries use its C++ runtime, and bind no symbol to the system's", () => {
  const { status, stderr } = spawnSync("ld.so", [...loaderArguments, "--version"], {
    env: { PATH: process.env.PATH, LD_DEBUG: "bindings", LD_BIND_NOW: "1" },
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  assert.equal(status, 0, stderr.slice(-500));
  const bindings = stderr.split("\n").filter((line) => !/binding file \S*libstdc\+\+/.test(line));
  assert(bindings.some((line) => /libprometheus.* to \S*bin\/lastcall .*__cxa_throw/.test(line)));
  assert.deepEqual(
    bindings.filter((line) => / to \S*libstdc\+\+/.test(line)),
    [],
  );
});

test("the command proxies, restarts and stops without the compiler's runtime", async (t) => {
  const server = join(import.meta.dirname, "../../examples/node/server.ts");
  const runArguments = ["run", "--proxy", "--", process.execPath, server];
  const { child, exitCode, stderr } = spawnProgram(t, "ld.so", [...loaderArguments, ...runArguments], { PORT: "0" });
  const origin = await waitForOrigin(stderr);
  const firstPid = await fetchText(`${origin}/pid`);
  assert.match(firstPid, /^\d+$/);

  child.kill("SIGHUP");
  await stderr.waitForMatch(/generation 1 exited/);
  const secondPid = await fetchText(`${origin}/pid`);
  assert.match(secondPid, /^\d+$/);
  assert.notEqual(secondPid, firstPid);

  child.kill("SIGTERM");
  assert.equal(await exitCode, 0, stderr.text);
});

for (const method of ["find_package", "pkg-config"]) {
  test(`the README's example, built by ${method}, responds and stops`, async (t) => {
    const { child, exitCode, stderr } = spawnProgram(t, `./${method}/hello`, [], { PORT: "0" });
    await stderr.waitForMatch(/"message":"ready"/);
    assert.equal(await fetchText(`${await waitForOrigin(stderr)}/hello/you`), "Hello, you");
    child.kill("SIGTERM");
    assert.equal(await exitCode, 0, stderr.text);
  });
}

for (const method of ["pkg-config", "FetchContent"]) {
  test(`a program that links only the lifecycle, built by ${method}, runs`, async (t) => {
    assert.equal(await spawnProgram(t, `./${method}/consumer`, []).exitCode, 0);
  });
}
