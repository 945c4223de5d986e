// Starts PgBouncer on loopback for one test. Only the pool's mode and size differ from its defaults.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";

import { findFreePort } from "../interop/loopback.ts";
import { OutputBuffer } from "../interop/program.ts";
import { databaseSpawnOptions } from "./postgres.ts";

/** Returns `databaseUrl` with the port of a new PgBouncer that forwards to it. */
export async function startPgBouncer(t: TestContext, databaseUrl: string, poolMode: string, poolSize: number) {
  const url = new URL(databaseUrl);
  const port = await findFreePort();
  const configuration = `[databases]
* = host=${url.hostname} port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = pgbouncer-users.txt
pool_mode = ${poolMode}
default_pool_size = ${poolSize}
`;
  const directory = databaseSpawnOptions.cwd;
  writeFileSync(join(directory, "pgbouncer.ini"), configuration, { mode: 0o644 });
  writeFileSync(join(directory, "pgbouncer-users.txt"), `"${url.username}" "${url.password}"\n`, { mode: 0o644 });

  const child = spawn("setpriv", ["--pdeathsig", "KILL", "pgbouncer", "pgbouncer.ini"], {
    ...databaseSpawnOptions,
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(async () => {
    if (child.kill("SIGKILL")) await once(child, "close");
  });
  await new OutputBuffer(child.stderr).waitForMatch(/process up/);
  url.port = `${port}`;
  return url.href;
}
