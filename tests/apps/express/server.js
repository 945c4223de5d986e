import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import express from "express";
import { rateLimit } from "express-rate-limit";

const { HOST, PORT, JOURNAL } = process.env;
const windowMs = 15 * 60 * 1000;

const app = express();
app.set("trust proxy", 1);
// oxlint-disable-next-line no-async-endpoint-handlers -- Express 5 handles a rejected promise.
app.post("/orders", rateLimit({ windowMs, limit: 100_000 }), express.json(), async (request, response) => {
  await sleep(20);
  appendFileSync(JOURNAL, `order ${request.body.id}\n`);
  response.json({ id: request.body.id, port: PORT });
});
// Readiness probes and the test's client share 127.0.0.1, so frequent probes would exhaust this limit.
app.use(rateLimit({ windowMs, limit: 4 }));
app.get("/", (_request, response) => response.send("Express"));

const server = app.listen(PORT, HOST);
// With `once`, a duplicate signal kills the process before the journal has its line.
process.once("SIGTERM", () => {
  server.close(async () => {
    await sleep(300);
    appendFileSync(JOURNAL, `shutdown ${PORT}\n`);
  });
});
