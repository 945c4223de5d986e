// An ordinary Node.js server with no signal handling at all: SIGTERM ends it immediately. It still loses no request in
//   lastcall run --proxy -- node examples/node/server.ts
import { appendFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { echoWebSocket } from "./websocket.ts";

const greeting = "Hello, World!";
const maxBytes = 64 << 20;

function appendToJournal(line: string): void {
  if (process.env.JOURNAL) appendFileSync(process.env.JOURNAL, `${line}\n`);
}

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.statusCode = status;
  response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));
}

function sendEvents(request: IncomingMessage, response: ServerResponse): void {
  response.writeHead(200, { "Content-Type": "text/event-stream", "Cache-Control": "no-cache" });
  // An id tells the proxy that the client can resume, so it may end the stream at a restart.
  let count = Number(request.headers["last-event-id"]) || 0;
  const timer = setInterval(() => response.write(`id: ${++count}\ndata: ${count}\n\n`), 100);
  response.on("close", () => clearInterval(timer));
}

async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const url = URL.parse(request.url ?? "", "http://localhost");
  const number = (name: string, maximum: number) =>
    Math.min(Math.max(Math.trunc(Number(url?.searchParams.get(name))) || 0, 0), maximum);
  const pause = async () => number("delay", 30_000) > 0 && (await sleep(number("delay", 30_000)));

  switch (`${request.method === "HEAD" ? "GET" : request.method} ${url?.pathname}`) {
    case "GET /plaintext":
      return response.end(greeting);
    case "GET /json":
      return sendJson(response, 200, { message: greeting });
    case "GET /pid":
      return response.end(String(process.pid));
    case "GET /bytes":
      return response.end(Buffer.alloc(number("n", maxBytes), "x"));
    case "GET /events":
      return sendEvents(request, response);
    case "POST /echo":
      return request.pipe(response);
    case "GET /work":
      await pause();
      return sendJson(response, 200, { ok: true });
    case "POST /orders":
      await pause();
      appendToJournal("order");
      return sendJson(response, 200, { ok: true });
    case "POST /jobs":
      // The proxy cannot see work that outlives its request. --stop-delay gives it time.
      sendJson(response, 202, { ok: true });
      await pause();
      return appendToJournal("job");
    default:
      return sendJson(response, 404, { error: "not found" });
  }
}

createServer(route)
  .on("upgrade", echoWebSocket)
  .listen(Number(process.env.PORT ?? 3000), process.env.HOST ?? "127.0.0.1");
