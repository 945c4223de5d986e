// A Node.js service that stops as the documentation of node:http advises: close, and closeAllConnections at a timeout.
import { createServer } from "node:http";

const server = createServer((request, response) => {
  const delay = Number(URL.parse(request.url ?? "", "http://localhost")?.searchParams.get("delay"));
  const respond = () => response.end('{"ok":true}');
  if (delay > 0) setTimeout(respond, delay);
  else respond();
}).listen(Number(process.env.PORT), "127.0.0.1");

process.on("SIGTERM", () => {
  server.close();
  setTimeout(() => server.closeAllConnections(), 8000).unref();
});
