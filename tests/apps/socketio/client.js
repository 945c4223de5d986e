// Emits messages until it is killed, and prints "ID PORT TRANSPORT" for each acknowledgement. The arguments
// are the URL and, optionally, the transports to use.
import { setTimeout as sleep } from "node:timers/promises";

import { io } from "socket.io-client";

const [url, ...transports] = process.argv.slice(2);
// `retries` is Socket.IO's option for at-least-once delivery across a reconnection.
const options = { retries: 10, ackTimeout: 5000, reconnectionDelay: 100 };
const socket = io(url, transports.length > 0 ? { ...options, transports } : options);
socket.on("disconnect", (reason) => console.log(`disconnected: ${reason}`));
socket.on("connect_error", (error) => console.log(`disconnected: ${error.message}`));
for (let id = 0; ; ++id) {
  const port = await socket.emitWithAck("message", id);
  console.log(id, port, socket.io.engine.transport.name);
  await sleep(10);
}
