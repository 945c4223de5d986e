// The app behind the proxy in the tests. It logs events to standard output, and has routes that crash or hang.
import { existsSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { echoWebSocket } from "../../examples/node/websocket.ts";

const pendingResponses: ServerResponse[] = [];
process.on("SIGUSR2", () => {
  for (const response of pendingResponses.splice(0)) response.end("released");
});

createServer(async (request, response) => {
  const url = new URL(request.url ?? "", "http://localhost");
  switch (url.pathname) {
    case "/pid":
      return response.end(String(process.pid));
    case "/healthz":
      return response.writeHead(existsSync(`${process.env.JOURNAL}.unhealthy`) ? 500 : 200).end();
    case "/headers":
      return response.end(JSON.stringify(request.headers));
    case "/socket":
      return response.end(String(request.socket.remotePort));
    case "/echo":
      return request.pipe(response);
    case "/greet":
      response.write("hello");
      return request.pipe(response);
    case "/raw":
      return request.socket.end(await text(request));
    case "/events":
      response.writeHead(200, { "Content-Type": "text/event-stream" }).write("data: 1\n\n");
      if (url.search === "?flood") response.write(`data: ${"x".repeat(32 << 20)}\n\n`);
      return pendingResponses.push(response);
    case "/wait":
      if (process.env.NO_WAIT) return response.end();
      pendingResponses.push(response);
      response.on("close", () => response.writableEnded || console.log("app: abandoned"));
      return console.log("app: waiting");
    case "/crash":
      console.log("app: crashing");
      return process.exit(3);
    case "/spin":
      for (;;);
    default:
      return response.writeHead(404).end();
  }
})
  .on("upgrade", echoWebSocket)
  .listen(Number(process.env.PORT), process.env.HOST);
