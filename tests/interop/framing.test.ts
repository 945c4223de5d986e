// Sends the same bytes to the demo and to node:http. Either may reject a request, but one that both accept must have
// the same body, and so end at the same byte. FRAMING_CASES sets the number of inputs, and FRAMING_SEED the first seed.
import assert from "node:assert/strict";
import { createServer, type Server } from "node:http";
import { connect } from "node:net";
import { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { generatePipeline, SeededRandom } from "./framing_inputs.ts";
import { getDemoPath, startService } from "./service.ts";

const caseCount = Number(process.env.FRAMING_CASES ?? 2000);
const firstSeed = Number(process.env.FRAMING_SEED ?? 1);

interface ParseResult {
  /** For each accepted request, the body that /echo would return, or null if it has another route. */
  bodies: (string | null)[];
  /** The reason why parsing stopped before the end of the input, if it did. */
  stopReason?: string;
}

async function parseWithDemo(port: number, bytes: Buffer): Promise<ParseResult> {
  let output = (await buffer(connect(port, "127.0.0.1").end(bytes))).toString("latin1");
  const result: ParseResult = { bodies: [] };
  while (output !== "") {
    const [head, status] =
      /^HTTP\/1\.1 (\d+).*?\r\n\r\n/s.exec(output) ?? assert.fail(`not an HTTP response: ${output}`);
    const end = head.length + Number(/^Content-Length: (\d+)/m.exec(head)?.[1] ?? 0);
    if (status === "200") result.bodies.push(output.slice(head.length, end));
    else if (status === "404" || status === "405") result.bodies.push(null);
    else if (status !== "100") result.stopReason = status;
    if (head.includes("Connection: close")) result.stopReason ??= "close";
    output = output.slice(end);
  }
  return result;
}

/** Node.js accepts any duplex stream as a connection, and parses all of its input within one event loop iteration. */
async function parseWithNode(server: Server, bytes: Buffer): Promise<ParseResult> {
  const requests: { body: string; message: { complete: boolean } }[] = [];
  let stopReason: string | undefined;
  server.removeAllListeners("request").removeAllListeners("clientError");
  server.on("clientError", (error: Error & { reason?: string }) => (stopReason ??= error.reason ?? error.message));
  server.on("request", (message) => {
    const request = { body: "", message };
    requests.push(request);
    message.setEncoding("latin1").on("data", (chunk: string) => (request.body += chunk));
  });
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, callback) => callback() });
  server.emit("connection", socket);
  socket.push(bytes);
  await setImmediate();
  const bodies = requests.filter(({ message }) => message.complete).map(({ body }) => body);
  socket.destroy();
  return { bodies, stopReason };
}

const timeout = 30_000 + caseCount * 40;

test("the demo and node:http frame every accepted request identically", { timeout }, async (t) => {
  const { port } = await startService(t, getDemoPath(), { THREADS: "1" });
  const server = createServer({ requireHostHeader: false });

  let comparedCount = 0;
  let acceptedCount = 0;
  const nodeRejections = new Map<string, { count: number; seed: number }>();
  for (let seed = firstSeed; seed < firstSeed + caseCount; ++seed) {
    const text = generatePipeline(new SeededRandom(seed));
    const bytes = Buffer.from(text, "latin1");
    // oxlint-disable-next-line no-await-in-loop -- The Node.js server is shared, and parses one input at a time.
    const [demoResult, nodeResult] = await Promise.all([parseWithDemo(port, bytes), parseWithNode(server, bytes)]);
    const context = JSON.stringify({ seed, text, demoResult, nodeResult });

    const commonCount = Math.min(demoResult.bodies.length, nodeResult.bodies.length);
    for (const [index, body] of demoResult.bodies.slice(0, commonCount).entries()) {
      if (body !== null) assert.equal(body, nodeResult.bodies[index], context);
    }
    if (nodeResult.bodies.length > commonCount) {
      assert.ok(demoResult.stopReason, `the demo skipped a request: ${context}`);
    }
    if (demoResult.bodies.length > commonCount) {
      assert.ok(nodeResult.stopReason, `the demo parsed a request that Node.js did not: ${context}`);
      const rejection = nodeRejections.get(nodeResult.stopReason) ?? { count: 0, seed };
      nodeRejections.set(nodeResult.stopReason, { ...rejection, count: rejection.count + 1 });
    }
    comparedCount += commonCount;
    if (!demoResult.stopReason && !nodeResult.stopReason) ++acceptedCount;
  }

  t.diagnostic(`${caseCount} pipelines, ${acceptedCount} fully accepted by both; ${comparedCount} requests compared`);
  for (const [reason, { count, seed }] of nodeRejections) {
    t.diagnostic(`only Node.js rejected ${count}, first with seed ${seed}: ${reason}`);
  }
  assert.ok(acceptedCount >= caseCount / 5, "both servers must accept at least a fifth of the inputs");
});
