import assert from "node:assert/strict";
import { once } from "node:events";

import { testWithDemo } from "./demo.ts";

testWithDemo("a WebSocket echoes a message, and closes cleanly with code 1001 at a stop", async (demo) => {
  const socket = new WebSocket(`${demo.url}/ws`);
  await once(socket, "open");
  const closed = once(socket, "close");
  const message = "última ronda ".repeat(10_000);
  socket.send(message);
  const [{ data }] = await once(socket, "message");
  assert.equal(data, message);

  await demo.beginStop();
  const [{ code, wasClean }] = await closed;
  assert.deepEqual({ code, wasClean }, { code: 1001, wasClean: true });
  await demo.waitForReport();
});
