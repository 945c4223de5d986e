// The read route of examples/notes, as a Node.js programmer would write it with node:http and pg.
import { createServer, type ServerResponse } from "node:http";

import { Pool, types } from "pg";

types.setTypeParser(types.builtins.INT8, Number);
const pool = new Pool({ connectionString: process.env.DATABASE_URL, max: 8 }).on("error", console.error);

function send(response: ServerResponse, status: number, value: unknown): void {
  const body = JSON.stringify(value);
  response.writeHead(status, { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(body) });
  response.end(body);
}

createServer(async (request, response) => {
  if (request.url === "/readyz") return send(response, 200, { ready: true });
  const id = /^\/notes\/(\d+)$/.exec(request.url ?? "")?.[1];
  if (!id) return send(response, 404, { error: "not found" });
  try {
    // With a name, the statement is prepared once for each connection.
    const text = "select id, text, words from notes where id = $1";
    const [note] = (await pool.query({ name: "read", text, values: [id] })).rows;
    send(response, note ? 200 : 404, note ?? { error: "no such note" });
  } catch (error) {
    console.error(error);
    send(response, 500, { error: "internal error" });
  }
}).listen(Number(process.env.PORT), "127.0.0.1");
