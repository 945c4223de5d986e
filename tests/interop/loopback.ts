// Ports on the loopback interface.
import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";

/** Makes `server` listen on a free port, which it returns. The listener does not keep this process alive. */
export async function listenOnFreePort(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return (server.address() as AddressInfo).port;
}

/** Returns a port on which nothing listens. */
export async function findFreePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnFreePort(server);
  await once(server.close(), "close");
  return port;
}
