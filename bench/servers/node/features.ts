// The routes of features.cpp that have a request body, and its compressed documents in zstd.
// If TLS_CERT and TLS_KEY are set, it serves HTTPS.
import { readdirSync, readFileSync } from "node:fs";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import { zstdCompressSync } from "node:zlib";

const { DOCUMENT_ROOT, PORT, TLS_CERT, TLS_KEY } = process.env;

const documents = new Map<string | undefined, Buffer>();
for (const name of DOCUMENT_ROOT ? readdirSync(`${DOCUMENT_ROOT}/compressed`) : []) {
  documents.set(`/compressed/${name}`, readFileSync(`${DOCUMENT_ROOT}/compressed/${name}`));
}

function echoBody(request: IncomingMessage, response: ServerResponse): void {
  const chunks: Buffer[] = [];
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => {
    const body = Buffer.concat(chunks);
    const isJson = request.headers["content-type"] === "application/json";
    response.setHeader("Content-Type", isJson ? "application/json" : "application/octet-stream");
    response.end(isJson ? JSON.stringify(JSON.parse(body.toString())) : body);
  });
}

function route(request: IncomingMessage, response: ServerResponse): void {
  const document = documents.get(request.url);
  if (!document) return echoBody(request, response);
  // The default level is 3. The synchronous call takes less CPU time than the thread pool.
  response.setHeader("Content-Type", "application/json").setHeader("Content-Encoding", "zstd");
  response.end(zstdCompressSync(document));
}

const identity = TLS_CERT && TLS_KEY && { cert: readFileSync(TLS_CERT), key: readFileSync(TLS_KEY) };
const server = identity ? https.createServer(identity, route) : http.createServer(route);
server.listen(Number(PORT), "127.0.0.1");
