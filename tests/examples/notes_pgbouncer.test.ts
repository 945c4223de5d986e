import assert from "node:assert/strict";
import { test } from "node:test";

import { fetchJson, fetchStatus } from "./example.ts";
import { createNote, lockNotesTable, postgres, readStatementPattern, startNotes } from "./notes.ts";
import { waitForBlockedStatements, waitForEmptyJobQueue } from "./notes.ts";
import { startPgBouncer } from "./pgbouncer.ts";

// With transaction pooling, the service's 8 connections share 3 server sessions.
for (const [poolMode, poolSize] of Object.entries({ session: 20, transaction: 3 })) {
  test(`concurrent requests and jobs succeed through PgBouncer with ${poolMode} pooling`, async (t) => {
    const DATABASE_URL = await startPgBouncer(t, postgres.url, poolMode, poolSize);
    const { url, runSql, beginStop, waitForReport, log } = await startNotes(t, { DATABASE_URL, POOL_SIZE: "4" });
    const texts = Array.from({ length: 40 }, (_, index) => `note number ${index}.`);
    await Promise.all(
      texts.map(async (text) => {
        const created = await createNote(url, text);
        assert.equal(created.status, 201, log.text);
        const note = await fetchJson(url + created.headers.get("location"));
        assert.equal(note.text, text);
        const matches: { id: number }[] = await fetchJson(`${url}/notes?search=${text}`);
        assert.deepEqual(
          matches.map(({ id }) => id),
          [note.id],
        );
      }),
    );
    await waitForEmptyJobQueue(runSql);
    assert.deepEqual(
      await runSql("select words from notes"),
      texts.map(() => 3),
    );
    await beginStop();
    await waitForReport();
    assert.doesNotMatch(log.text, /job failed|cannot read the job queue/);
  });

  test(`a timeout cancels its statement through PgBouncer with ${poolMode} pooling`, async (t) => {
    const DATABASE_URL = await startPgBouncer(t, postgres.url, poolMode, poolSize);
    const { url, runSql } = await startNotes(t, { DATABASE_URL, QUERY_TIMEOUT_MS: "1500" });
    await runSql("insert into notes (text) values ('locked')");
    const unlockTable = await lockNotesTable(t);
    const pendingStatus = fetchStatus(`${url}/notes/1`);
    await waitForBlockedStatements(runSql, 1, readStatementPattern);
    assert.equal(await pendingStatus, 504);
    await waitForBlockedStatements(runSql, 0, readStatementPattern);
    await unlockTable();
    assert.equal(await fetchStatus(`${url}/notes/1`), 200);
  });
}
