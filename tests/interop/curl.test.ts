import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";

import { certificatePath } from "./certificate.ts";
import { assertDrained, downloadPath, largeBodySize, countBytes } from "./demo.ts";
import { type Demo, slowPath, slowResponseBody, testWithDemo } from "./demo.ts";
import { spawnProgram } from "./program.ts";

for (const version of ["1.1", "2"]) {
  const spawnCurl = (t: TestContext, demo: Demo, path: string) => {
    const http2Flag = demo.usesTls ? "--http2" : "--http2-prior-knowledge";
    const flags = ["--disable", "--silent", "--verbose", "--cacert", certificatePath];
    const program = spawnProgram(t, "curl", [...flags, version === "2" ? http2Flag : "--http1.1", demo.url + path]);
    const assertSuccess = async () => {
      assert.equal(await program.exitCode, 0, program.stderr.text);
      assert.ok(program.stderr.text.includes(`< HTTP/${version} 200`), program.stderr.text);
    };
    return { ...program, assertSuccess };
  };

  testWithDemo(`a slow HTTP/${version} request from curl gets its response during a stop`, async (demo, t) => {
    const { stdout, stderr, assertSuccess } = spawnCurl(t, demo, slowPath);
    const body = text(stdout);
    await stderr.waitForMatch(/^> GET /m);
    await demo.beginStop();
    await assertSuccess();
    assert.equal(await body, slowResponseBody);
    await assertDrained(demo, 1);
  });

  testWithDemo(`an HTTP/${version} download by curl completes during a stop`, async (demo, t) => {
    const { stdout, assertSuccess } = spawnCurl(t, demo, downloadPath);
    await once(stdout, "readable");
    await demo.beginStop();
    assert.equal(await countBytes(stdout), largeBodySize);
    await assertSuccess();
    await assertDrained(demo, 1);
  });
}
