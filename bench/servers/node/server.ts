// The benchmark's routes, as a Node.js programmer would write them with node:http and ws.
import { createServer, get, type IncomingMessage, type ServerResponse } from "node:http";

import { WebSocketServer } from "ws";

const greeting = "Hello, World!";
const upstreamUrl = new URL("/json", process.env.UPSTREAM_URL ?? "http://127.0.0.1");
const subscribers = new Set<ServerResponse>();

function send(response: ServerResponse, type: string, body: string): void {
  response.writeHead(200, { "Content-Type": type, "Content-Length": Buffer.byteLength(body) }).end(body);
}

function subscribe(response: ServerResponse): void {
  response.writeHead(200, { "Content-Type": "text/event-stream", "Cache-Control": "no-cache" }).flushHeaders();
  subscribers.add(response.on("close", () => subscribers.delete(response)));
}

function publish(request: IncomingMessage, response: ServerResponse): void {
  let data = "";
  request.setEncoding("utf8").on("data", (chunk: string) => (data += chunk));
  request.on("end", () => {
    const event = `data: ${data}\n\n`;
    for (const subscriber of subscribers) subscriber.write(event);
    send(response, "application/json", JSON.stringify(subscribers.size));
  });
}

// The client of node:http keeps its connections alive, and takes less CPU time than fetch.
function callUpstream(response: ServerResponse): void {
  get(upstreamUrl, (reply) => {
    let data = "";
    reply.setEncoding("utf8").on("data", (chunk: string) => (data += chunk));
    reply.on("end", () => send(response, "application/json", JSON.stringify(JSON.parse(data))));
  }).on("error", () => response.writeHead(502).end());
}

function relayBytes(target: string, response: ServerResponse): void {
  get(new URL(target, upstreamUrl), (reply) => {
    const headers = { "Content-Type": "application/octet-stream", "Content-Length": reply.headers["content-length"] };
    reply.pipe(response.writeHead(200, headers));
  }).on("error", () => response.writeHead(502).end());
}

function route(request: IncomingMessage, response: ServerResponse): void {
  switch (request.url) {
    case "/plaintext":
      return send(response, "text/plain; charset=utf-8", greeting);
    case "/json":
      return send(response, "application/json", JSON.stringify({ message: greeting }));
    case "/call":
      return callUpstream(response);
    case "/news":
      return request.method === "POST" ? publish(request, response) : subscribe(response);
    case "/readyz":
      return send(response, "text/plain; charset=utf-8", "ready");
    default:
      if (request.url?.startsWith("/bytes?")) return relayBytes(request.url, response);
      response.writeHead(404).end();
  }
}

// The default timeout could close idle connections while their memory is being measured.
const server = createServer({ keepAliveTimeout: 75_000 }, route).listen(Number(process.env.PORT), "127.0.0.1");

new WebSocketServer({ server, path: "/ws" }).on("connection", (socket) => {
  socket.on("message", (data, binary) => socket.send(data, { binary })).on("error", console.error);
});
