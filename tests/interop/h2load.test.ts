import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { testWithDemo } from "./demo.ts";
import { spawnProgram, OutputBuffer } from "./program.ts";
import { getTemporaryPath } from "./temporary_directory.ts";

testWithDemo("every request that h2load sends during a stop succeeds", async (demo, t) => {
  const logPath = getTemporaryPath(`h2load-${crypto.randomUUID()}.tsv`);
  const flags = ["--requests=20000", "--clients=8", "--max-concurrent-streams=16", `--log-file=${logPath}`];
  const { stdout, exitCode } = spawnProgram(t, "h2load", [...flags, `${demo.url}/work?delay=20`]);
  const output = new OutputBuffer(stdout);
  await output.waitForMatch(/progress: 10% done/);
  await demo.beginStop();
  assert.equal(await exitCode, 0);

  const startedLines = (await readFile(logPath, "utf8")).trimEnd().split("\n");
  assert.match(output.text, new RegExp(` ${startedLines.length} started`));
  // h2load also counts a request as started if it queues it just before reading a GOAWAY, and so never sends it.
  // The send time, which is the first column of each line, is then zero.
  const sentLines = startedLines.filter((line) => !line.startsWith("0\t"));
  const lostLines = sentLines.filter((line) => !line.includes("\t200\t"));
  assert.deepEqual(lostLines, []);

  const report = await demo.waitForReport();
  assert.ok(report.finished > 0, "no request was in flight at the signal");
  assert.equal(report.total_finished, sentLines.length);
});
