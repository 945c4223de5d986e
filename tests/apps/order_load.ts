// Generates POST load from clients that never retry.
import { EventEmitter, once } from "node:events";
import { Agent, request, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const CLIENT_COUNT = 8;

interface RequestOptions {
  agent?: Agent;
  body?: string;
  chunked?: boolean;
  /** The value of X-Forwarded-For. */
  clientAddress?: string;
}

/** Sends a GET, or a POST if there is a `body`. */
export async function sendRequest(port: number, path: string, options: RequestOptions = {}) {
  const { agent = false, body, chunked, clientAddress } = options;
  const headers = {
    host: "shop.example",
    ...(body && { "content-type": "application/json" }),
    ...(clientAddress && { "x-forwarded-for": clientAddress }),
  };
  const outgoing = request({ host: "127.0.0.1", port, path, method: body ? "POST" : "GET", headers, agent });
  if (chunked) outgoing.write(body);
  outgoing.end(chunked ? undefined : body);
  const [response] = (await once(outgoing, "response")) as [IncomingMessage];
  return { status: response.statusCode, body: await text(response) };
}

export class OrderLoad {
  readonly confirmedIds: number[] = [];
  readonly errors: string[] = [];
  /** After this is set, a refused connection or a 503 is not an error, and ends its client. */
  isStopping = false;
  readonly #responseCounts = new Map<string, number>();
  readonly #progress = new EventEmitter();
  readonly #clients: Promise<void>[];
  readonly #isBehindProxy: boolean;
  #nextId = 0;

  /** With `isBehindProxy`, each order comes from one of 200 addresses in X-Forwarded-For. */
  constructor(port: number, signal: AbortSignal, isBehindProxy = false) {
    this.#isBehindProxy = isBehindProxy;
    this.#clients = Array.from({ length: CLIENT_COUNT }, (_, index) =>
      this.#runClient(port, new Agent({ keepAlive: index % 2 === 0 }), index % 4 < 2, signal),
    );
  }

  /** Waits until an app process that is not in `knownPorts` has sent `count` responses. Returns its PORT. */
  async waitForNewProcess(knownPorts: string[], count: number): Promise<string> {
    while (this.errors.length === 0) {
      for (const [appPort, responseCount] of this.#responseCounts) {
        if (!knownPorts.includes(appPort) && responseCount >= count) return appPort;
      }
      await once(this.#progress, "change");
    }
    throw new Error(`requests were lost:\n${this.errors.join("\n")}`);
  }

  async waitForClients(): Promise<void> {
    await Promise.all(this.#clients);
  }

  async #runClient(port: number, agent: Agent, chunked: boolean, signal: AbortSignal): Promise<void> {
    for (let isRunning = true; isRunning && !signal.aborted; await sleep(Math.random() * 20)) {
      const id = this.#nextId++;
      isRunning = await this.#sendOrder(port, id, agent, chunked).catch((error: NodeJS.ErrnoException) => {
        if (!(this.isStopping && error.code === "ECONNREFUSED")) this.errors.push(`order ${id}: ${error.message}`);
        return false;
      });
      this.#progress.emit("change");
    }
    agent.destroy();
  }

  /** Returns false if the order was rejected during the stop. */
  async #sendOrder(port: number, id: number, agent: Agent, chunked: boolean): Promise<boolean> {
    const clientAddress = this.#isBehindProxy ? `192.0.2.${id % 200}` : undefined;
    const options = { agent, body: JSON.stringify({ id }), chunked, clientAddress };
    const { status, body } = await sendRequest(port, "/orders", options);
    if (status === 503 && this.isStopping) return false;
    const confirmation: { id: number; port: string } | undefined = status === 200 ? JSON.parse(body) : undefined;
    if (confirmation?.id !== id) throw new Error(`status ${status}, body ${body.slice(0, 200)}`);
    this.confirmedIds.push(id);
    this.#responseCounts.set(confirmation.port, (this.#responseCounts.get(confirmation.port) ?? 0) + 1);
    return true;
  }
}
