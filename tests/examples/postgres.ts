// A private PostgreSQL server on loopback.
// Run as a program, this file prints the server's URL and serves until standard input ends.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { findFreePort } from "../interop/loopback.ts";
import { OutputBuffer } from "../interop/program.ts";
import { getTemporaryPath } from "../interop/temporary_directory.ts";

export const password = "swordfish-4711";

function readOutput(command: string, ...args: string[]): string {
  return execFileSync(command, args, { encoding: "utf8" }).trim();
}

const binaryDirectory = readOutput("pg_config", "--bindir");

// PostgreSQL does not run as root, so root runs it as nobody.
const isRoot = process.getuid?.() === 0;
const user = isRoot && { uid: +readOutput("id", "-u", "nobody"), gid: +readOutput("id", "-g", "nobody") };
const workingDirectory = getTemporaryPath("postgres");
mkdirSync(workingDirectory, { mode: 0o700 });
if (user) {
  chmodSync(getTemporaryPath("."), 0o711);
  chownSync(workingDirectory, user.uid, user.gid);
}
export const databaseSpawnOptions = { ...user, cwd: workingDirectory, env: { PATH: process.env.PATH } };

export class Postgres {
  readonly url: string;
  log!: OutputBuffer;
  readonly #args: string[];
  #server?: ChildProcess;

  private constructor(dataDirectory: string, port: number) {
    this.url = `postgresql://notes:${password}@127.0.0.1:${port}/postgres`;
    this.#args = ["-D", dataDirectory, "-h", "127.0.0.1", "-p", `${port}`, "-k", "", "-c", "fsync=off"];
  }

  static async #createCluster(dataDirectory: string, tool: string, args: string[]): Promise<Postgres> {
    execFileSync(join(binaryDirectory, tool), ["-D", dataDirectory, "--no-sync", ...args], databaseSpawnOptions);
    const postgres = new Postgres(dataDirectory, await findFreePort());
    await postgres.start();
    return postgres;
  }

  static create(): Promise<Postgres> {
    writeFileSync(join(workingDirectory, "password"), password, { mode: 0o644 });
    const args = ["-U", "notes", "--pwfile=password", "--auth=scram-sha-256", "--no-locale", "-E", "UTF8"];
    return Postgres.#createCluster("primary", "initdb", args);
  }

  createStandby(): Promise<Postgres> {
    return Postgres.#createCluster("standby", "pg_basebackup", ["-d", this.url, "--write-recovery-conf", "-c", "fast"]);
  }

  async start(): Promise<void> {
    // The parent-death signal stops the server even if this process is killed.
    const command = ["--pdeathsig", "QUIT", join(binaryDirectory, "postgres"), ...this.#args];
    this.#server = spawn("setpriv", command, { ...databaseSpawnOptions, stdio: ["ignore", "ignore", "pipe"] });
    this.log = new OutputBuffer(this.#server.stderr!);
    await this.log.waitForMatch(/ready to accept/);
  }

  /** Performs a fast shutdown, which terminates every session. */
  async stop(): Promise<void> {
    if (!this.#server?.kill("SIGINT")) return;
    await once(this.#server, "close");
  }
}

if (import.meta.main) {
  const postgres = await Postgres.create();
  console.log(postgres.url);
  await text(process.stdin);
  await postgres.stop();
}
