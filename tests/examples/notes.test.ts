import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { findFreePort } from "../interop/loopback.ts";
import type { Environment } from "../interop/program.ts";
import { fetchJson, fetchStatus, formatOutcomes, spawnExample, startExample } from "./example.ts";
import { startUnresponsiveServer, waitUntil } from "./example.ts";
import { apiToken, countBlockedStatements, createJobTrigger, createNote, lockNotesTable } from "./notes.ts";
import { notesEnvironment, openSession, postgres, postNote, readStatementPattern, startNotes } from "./notes.ts";
import { waitForBlockedStatements, waitForEmptyJobQueue } from "./notes.ts";
import { password } from "./postgres.ts";
import { startTlsRelay } from "./tls_relay.ts";

test("creating a note requires the token, and a job then stores its word count", async (t) => {
  const { url, runSql, beginStop, waitForReport } = await startNotes(t, { API_TOKEN: `"${apiToken}"\n` });
  for (const authorization of [
    "",
    "Bearer",
    `Bearer ${apiToken}x`,
    `Bearer ${apiToken.toUpperCase()}`,
    `Digest ${apiToken}`,
  ]) {
    assert.equal((await postNote(url, '{"text":"no"}', authorization)).status, 401, authorization);
  }
  const created = await postNote(url, '{"text":"one two three"}', `bearer ${apiToken}`);
  assert.equal(created.status, 201);
  await waitForEmptyJobQueue(runSql);
  assert.deepEqual(await fetchJson(url + created.headers.get("location")), { id: 1, text: "one two three", words: 3 });
  assert.equal(await fetchStatus(`${url}/notes/2`), 404);
  assert.equal(await fetchStatus(`${url}/notes/1;drop`), 400);
  await beginStop();
  assert.deepEqual(formatOutcomes((await waitForReport()).resources), ["db (loop 1): done", "db (loop 0): done"]);
});

test("special characters are stored unchanged, and invalid text gets 400", async (t) => {
  const { url, runSql } = await startNotes(t);
  const texts = ["'); drop table notes; --", '"\\x00 $1 \\', "100%_", "naïve 🍻\n\u0001", "", "long ".repeat(2e5)];
  for (const noteText of texts) {
    const { id } = await (await createNote(url, noteText)).json();
    assert.equal((await fetchJson(`${url}/notes/${id}`)).text, noteText);
  }
  for (const body of ['{"text":"a\\u0000b"}', Buffer.from('{"text":"\xff"}', "latin1"), "{}"]) {
    assert.equal((await postNote(url, body)).status, 400, `${body}`);
  }
  for (const search of ["a%00b", "%ff"]) assert.equal(await fetchStatus(`${url}/notes?search=${search}`), 400, search);
  for (const [search, id] of Object.entries({ "');": 1, "%": 3, _: 3, "🍻": 4 })) {
    const matches: { id: number }[] = await fetchJson(`${url}/notes?search=${encodeURIComponent(search)}`);
    assert.deepEqual(
      matches.map((note) => note.id),
      [id],
    );
  }
  assert.deepEqual(await runSql("select text from notes order by id"), texts);
  assert.equal((await (await createNote(url, "half 🍻".slice(0, -1))).json()).text, "half \uFFFD");
});

test("a query result over TLS is read completely for any size of its last record", async (t) => {
  const { url, runSql } = await startNotes(t, { DATABASE_URL: await startTlsRelay(postgres.url) });
  for (let size = 1500; size < 1700; size += 10) {
    await runSql(`delete from notes; insert into notes (text) select repeat('x', ${size}) from generate_series(1, 20)`);
    const response = await fetch(`${url}/notes?search=x`);
    assert.equal(response.status, 200, `notes of ${size} bytes`);
    assert.equal((await response.json()).length, 20);
  }
});

test("a note whose job cannot be stored is rolled back", async (t) => {
  const { url, runSql } = await startNotes(t, { THREADS: "1", POOL_SIZE: "1" });
  await runSql("alter table jobs add check (note_id <> 1)");
  assert.equal((await createNote(url, "lost")).status, 500);
  assert.equal((await createNote(url, "stored")).status, 201);
  assert.deepEqual(await runSql("select text from notes"), ["stored"]);
});

test("a failing job does not block the next one", async (t) => {
  const { url, runSql, waitForLogRecord, fetchMetric } = await startNotes(t, { ADMIN_PORT: "0" });
  await createJobTrigger(runSql, "assert new.text <> 'poison'");
  await createNote(url, "poison");
  await createNote(url, "two words");
  await waitUntil(async () => (await fetchJson(`${url}/notes/2`)).words === 2);
  assert.deepEqual(await runSql("select note_id from jobs"), ["1"]);
  assert.equal((await waitForLogRecord("job failed")).job, "1");
  assert.ok((await fetchMetric('notes_jobs_total{outcome="failed"}')) >= 1);
  await waitUntil(async () => (await fetchMetric('notes_jobs_total{outcome="done"}')) === 1);
});

test("the worker finishes its current job in a drain, and claims no other", async (t) => {
  const { url, runSql, beginStop, waitForReport } = await startNotes(t);
  await createJobTrigger(runSql, "perform pg_advisory_xact_lock(1)");
  await runSql("select pg_advisory_lock(1)");
  await createNote(url, "locked");
  await createNote(url, "left for the next process");
  await waitForBlockedStatements(runSql, 1);
  await beginStop();
  await runSql("select pg_advisory_unlock(1)");
  await waitForReport();
  assert.deepEqual(await runSql("select words from notes order by id"), [1, null]);
  assert.deepEqual(await runSql("select note_id from jobs"), ["2"]);
});

test("a second worker skips the job that the first one has locked", async (t) => {
  const { url, runSql } = await startNotes(t);
  await createJobTrigger(runSql, "perform pg_advisory_xact_lock(new.id)");
  await runSql("select pg_advisory_lock(1)");
  await createNote(url, "locked");
  await createNote(url, "next job");
  await waitForBlockedStatements(runSql, 1);
  await startExample(t, "lastcall-notes", notesEnvironment);
  await waitUntil(async () => (await fetchJson(`${url}/notes/2`)).words === 2);
  assert.equal(await countBlockedStatements(runSql), 1);
});

test("a query that is running at the cut is cancelled on the server", async (t) => {
  // This option overrides the example's, so that PostgreSQL never detects the disconnect of a blocked client.
  const DATABASE_URL = `${postgres.url}?options=-cclient_connection_check_interval%3D0`;
  const env = { DATABASE_URL, QUERY_TIMEOUT_MS: "1m", GRACE_MS: "3200", CLEANUP_MS: "3000" };
  const { url, runSql, beginStop, waitForReport } = await startNotes(t, env);
  await lockNotesTable(t);
  const pendingStatus = fetchStatus(`${url}/notes/1`);
  await waitForBlockedStatements(runSql, 1, readStatementPattern);
  await beginStop();
  assert.equal(await pendingStatus, 500);
  const { cut, stuck } = await waitForReport(1);
  assert.deepEqual([cut.length, cut[0].name, stuck], [1, "GET /notes/{id}", undefined]);
  const listSessions = () => runSql("select pid from pg_stat_activity where application_name = 'notes'");
  await waitUntil(async () => (await listSessions()).length === 0);
  await postgres.log.waitForMatch(/canceling statement due to user request.*\n.*STATEMENT: +select id, text/);
});

test("query timeouts release every pooled connection, and leave no stale result for the next request", async (t) => {
  const { url, runSql } = await startNotes(t, { THREADS: "1", POOL_SIZE: "2", QUERY_TIMEOUT_MS: "1500" });
  await runSql("insert into notes (text) select 'note ' || n from generate_series(1, 8) n");
  const ids = [1, 2, 3, 4, 5, 6, 7, 8];
  const unlockTable = await lockNotesTable(t);
  const statuses = await Promise.all(ids.map((id) => fetchStatus(`${url}/notes/${id}`)));
  assert.deepEqual(
    statuses,
    ids.map(() => 504),
  );
  await waitForBlockedStatements(runSql, 0, readStatementPattern);
  await unlockTable();
  const notes = await Promise.all(ids.map((id) => fetchJson(`${url}/notes/${id}`)));
  assert.deepEqual(
    notes.map((note) => note.text),
    ids.map((id) => `note ${id}`),
  );
});

test("the service is unready but live while PostgreSQL is down, and recovers automatically", async (t) => {
  const { url, beginStop, waitForReport } = await startNotes(t);
  await createNote(url, "before");
  await postgres.stop();
  await waitUntil(async () => (await fetchStatus(`${url}/readyz`)) === 503);
  assert.equal(await fetchStatus(`${url}/livez`), 200);
  assert.equal((await createNote(url, "during")).status, 503);
  await postgres.start();
  assert.equal((await createNote(url, "and after")).status, 201);
  await waitUntil(async () => (await fetchStatus(`${url}/readyz`)) === 200);
  const runSql = await openSession(t);
  await waitForEmptyJobQueue(runSql);
  assert.deepEqual(await runSql("select words from notes order by id"), [1, 2]);
  await beginStop();
  await waitForReport();
});

test("searches use the replica, and fall back to the primary in the degraded state", async (t) => {
  const standby = await postgres.createStandby();
  t.after(() => standby.stop());
  const { url } = await startNotes(t, { REPLICA_URL: standby.url });
  const countMatches = async () => (await fetchJson(`${url}/notes?search=needle`)).length;
  await createNote(url, "needle");
  const isReplicaPassing = async () => (await fetchJson(`${url}/readyz`)).checks.replica === "passing";
  await waitUntil(async () => (await isReplicaPassing()) && (await countMatches()) === 1);

  const runStandbySql = await openSession(t, standby.url);
  await runStandbySql("select pg_wal_replay_pause()");
  await waitUntil(async () => (await runStandbySql("select pg_get_wal_replay_pause_state()"))[0] === "paused");
  await createNote(url, "needle that the replica lacks");
  await waitUntil(async () => (await countMatches()) === 1);

  await standby.stop();
  await waitUntil(async () => (await fetchJson(`${url}/readyz`)).degraded);
  assert.equal(await fetchStatus(`${url}/readyz`), 200);
  assert.equal(await countMatches(), 2);
});

test("an unreachable database at start-up closes the opened resources, and gives exit code 1", async (t) => {
  const DATABASE_URL = ` 'postgresql://notes:${password}@127.0.0.1:${await findFreePort()}/notes'\n`;
  const env = { ...notesEnvironment, THREADS: "1", DATABASE_URL, REPLICA_URL: postgres.url };
  const { waitForReport, log } = spawnExample(t, "lastcall-notes", env);
  const { failure, resources } = await waitForReport(1);
  assert.match(failure, /could not open db: .*Connection refused/);
  assert.deepEqual(formatOutcomes(resources), ["replica: done"]);
  assert.ok(!log.text.includes(password), log.text);
});

test("an unresponsive database blocks neither the event loop nor a stop", async (t) => {
  const { server, port } = await startUnresponsiveServer();
  const DATABASE_URL = `postgresql://127.0.0.1:${port}`;
  const env = { ...notesEnvironment, THREADS: "1", DATABASE_URL };
  const { waitForLogRecord, beginStop, waitForReport } = spawnExample(t, "lastcall-notes", env);
  const [{ url }] = await Promise.all([waitForLogRecord("listening"), once(server, "connection")]);
  assert.equal(await fetchStatus(`${url}/livez`), 200);
  await beginStop();
  await waitForReport();
});

test("neither an invalid setting nor --help reveals the password", async (t) => {
  const port = await findFreePort();
  const malformedUrls = [
    `postgresql://notes:${password}@[127.0.0.1:${port}/notes`,
    `postgresql://notes:${password}%zz@127.0.0.1:${port}/notes`,
    `postgresql://notes:x@${password}@127.0.0.1:${port}/notes`,
    `postgresql://notes:${password}/x@127.0.0.1:${port}/notes`,
    `postgresql://127.0.0.1:${password}`,
    `postgresql//notes:${password}@127.0.0.1:${port}/notes`,
    `host=127.0.0.1 port=${port} password=x ${password}`,
    `host=127.0.0.1 port=${port} user= password=${password}`,
  ];
  const errorCases: [Environment, number, RegExp][] = [
    [{ DATABASE_URL: postgres.url.replace(password, `${password}0`) }, 1, /password authentication failed/],
    [{ REPLICA_URL: malformedUrls[0] }, 2, /REPLICA_URL must be like/],
    [{ API_TOKEN: '""' }, 2, /must not be blank/],
    [{ POOL_SIZE: "0" }, 2, /POOL_SIZE must be/],
  ];
  for (const DATABASE_URL of malformedUrls) errorCases.push([{ DATABASE_URL }, 2, /DATABASE_URL must be like/]);
  for (const [env, expectedExitCode, expectedError] of errorCases) {
    // With these variables libpq resolves no host name and tries no other port, however it parses an invalid URL.
    const loopbackOnly = { PGHOSTADDR: "127.0.0.1", PGPORT: `${port}` };
    const { exitCode, log } = spawnExample(t, "lastcall-notes", { ...notesEnvironment, ...loopbackOnly, ...env });
    assert.equal(await exitCode, expectedExitCode);
    assert.match(log.text, expectedError);
    assert.ok(!log.text.includes(password), log.text);
  }

  const { stdout, exitCode, log } = spawnExample(t, "lastcall-notes", notesEnvironment, ["--help"]);
  const help = await text(stdout);
  assert.equal(await exitCode, 0);
  assert.match(help, /--database-url/);
  assert.doesNotMatch(help + log.text, new RegExp(`${password}|${apiToken}`));
});
