// Starts the notes service on an empty database, to which the test has its own connection.
import { after, type TestContext } from "node:test";

import { Client } from "pg";

import type { Environment } from "../interop/program.ts";
import { startExample, waitUntil } from "./example.ts";
import { Postgres } from "./postgres.ts";

export const postgres = await Postgres.create();
after(() => postgres.stop());

export const apiToken = "let-me-in";
export const notesEnvironment = { DATABASE_URL: postgres.url, API_TOKEN: apiToken, THREADS: "2" };

/** Opens a session that lasts until the test ends. Returns a function that runs SQL and yields the first column. */
export async function openSession(t: TestContext, url = postgres.url) {
  const client = new Client(url).on("error", () => {});
  await client.connect();
  t.after(() => client.end());
  return async (sql: string) => (await client.query({ text: sql, rowMode: "array" })).rows?.map(([first]) => first);
}
export type SqlRunner = Awaited<ReturnType<typeof openSession>>;

export async function startNotes(t: TestContext, env: Environment = {}) {
  const runSql = await openSession(t);
  await runSql("drop schema public cascade; create schema public");
  return { ...(await startExample(t, "lastcall-notes", { ...notesEnvironment, ...env })), runSql };
}

export function postNote(url: string, body: BodyInit, authorization = `Bearer ${apiToken}`): Promise<Response> {
  return fetch(`${url}/notes`, { method: "POST", body, headers: { authorization } });
}

export const createNote = (url: string, text: string): Promise<Response> => postNote(url, JSON.stringify({ text }));

/** Installs a trigger that runs the PL/pgSQL `statement` inside the transaction of each job. */
export function createJobTrigger(runSql: SqlRunner, statement: string): Promise<unknown> {
  return runSql(`create function on_job() returns trigger language plpgsql as $$ begin ${statement}; return new; end $$;
                 create trigger on_job before update on notes for each row execute function on_job()`);
}

export const waitForEmptyJobQueue = (runSql: SqlRunner): Promise<void> =>
  waitUntil(async () => (await runSql("select id from jobs")).length === 0);

/** Locks the notes table from a new session. Returns a function that releases the lock. */
export async function lockNotesTable(t: TestContext) {
  const runSql = await openSession(t);
  await runSql("begin; lock table notes");
  return () => runSql("rollback");
}

/** A LIKE pattern for the statement of GET /notes/{id}. */
export const readStatementPattern = "select id, text, words from notes where id%";

/** Counts the service's statements that match the LIKE `pattern` and are waiting for a lock. */
export async function countBlockedStatements(runSql: SqlRunner, pattern = "%"): Promise<number> {
  const rows = await runSql(`select query from pg_stat_activity
                             where application_name = 'notes' and wait_event_type = 'Lock'
                               and query like '${pattern}'`);
  return rows.length;
}

export const waitForBlockedStatements = (runSql: SqlRunner, expectedCount: number, pattern = "%"): Promise<void> =>
  waitUntil(async () => (await countBlockedStatements(runSql, pattern)) === expectedCount);
