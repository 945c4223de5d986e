// Terminates TLS in front of PostgreSQL, as a connection pooler or a cloud provider's proxy does.
import { readFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { TLSSocket } from "node:tls";

import { certificatePath, keyPath } from "../interop/certificate.ts";
import { listenOnFreePort } from "../interop/loopback.ts";

const credentials = { cert: readFileSync(certificatePath), key: readFileSync(keyPath) };
const readyForQuery = Buffer.from("Z\0\0\0\x05", "latin1");

/** Buffers each response and writes it at once, which produces TLS records of 16 KiB. PostgreSQL's have 8 KiB. */
function relayConnection(client: Socket, server: Socket): void {
  let response = Buffer.alloc(0);
  client.on("error", () => server.destroy()).pipe(server);
  server.on("error", () => client.destroy());
  server.on("data", (chunk: Buffer) => {
    response = Buffer.concat([response, chunk]);
    const isAuthenticating = response.toString("latin1", 0, 1) === "R";
    if (!isAuthenticating && !response.subarray(-6, -1).equals(readyForQuery)) return;
    client.write(response);
    response = Buffer.alloc(0);
  });
}

/** Returns a URL that reaches the database at `databaseUrl` over verified TLS. */
export async function startTlsRelay(databaseUrl: string): Promise<string> {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const relayServer = createServer((socket) => {
    socket.once("data", () => {
      socket.write("S");
      relayConnection(new TLSSocket(socket, { isServer: true, ...credentials }), connect(port, "127.0.0.1"));
    });
  });
  url.port = `${await listenOnFreePort(relayServer)}`;
  const parameters = { sslmode: "verify-ca", sslrootcert: certificatePath, gssencmode: "disable" };
  url.search = `${new URLSearchParams(parameters)}`;
  return url.href;
}
