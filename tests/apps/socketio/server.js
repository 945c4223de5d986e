import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { Server } from "socket.io";

const { HOST, PORT, JOURNAL } = process.env;

const server = createServer(async (request, response) => {
  if (request.method !== "POST") return response.end("Socket.IO");
  const { id } = await json(request);
  await sleep(20);
  appendFileSync(JOURNAL, `order ${id}\n`);
  return response.end(JSON.stringify({ id, port: PORT }));
});
const io = new Server(server);
io.on("connection", (socket) => {
  socket.on("message", (id, acknowledge) => {
    appendFileSync(JOURNAL, `message ${id}\n`);
    acknowledge(PORT);
  });
});

server.listen(PORT, HOST);
process.once("SIGTERM", async () => {
  await io.close();
  await sleep(300);
  appendFileSync(JOURNAL, `shutdown ${PORT}\n`);
});
