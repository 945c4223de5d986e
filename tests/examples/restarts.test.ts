import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { getProgramPath, startExample, waitUntil } from "./example.ts";
import { createJobTrigger, createNote, notesEnvironment, startNotes, waitForEmptyJobQueue } from "./notes.ts";

const restartCount = 20;
const writerCount = 4;

test("20 restarts and a stop store exactly the acknowledged writes, and run each job once", async (t) => {
  // The first process only creates the tables. The sequence counts job attempts, including rolled-back ones.
  const { runSql, ...first } = await startNotes(t);
  await first.beginStop();
  await first.waitForReport();
  await runSql("create sequence attempts; create table runs (note bigint, attempt bigint)");
  await createJobTrigger(runSql, "insert into runs values (new.id, nextval('attempts'))");

  const args = ["run", "--", getProgramPath("lastcall-notes")];
  const supervisor = await startExample(t, "lastcall", notesEnvironment, args);
  const acknowledged: string[] = [];
  const failures: string[] = [];
  let isStopping = false;
  async function writeUntilRefused(writerIndex: number) {
    for (let count = 0; ; ++count) {
      const text = `${writerIndex} ${count}`;
      try {
        const response = await createNote(supervisor.url, text);
        assert.equal(response.status, 201);
        acknowledged.push(`${(await response.json()).id}: ${text}`);
      } catch (error) {
        const cause = (error as { cause?: { code: string } }).cause;
        if (!isStopping || cause?.code !== "ECONNREFUSED") failures.push(`${text}: ${cause ?? error}`);
        return;
      }
      await setTimeout(count % 5); // The pause keeps the job queue short.
    }
  }
  const load = Promise.all(Array.from({ length: writerCount }, (_, writerIndex) => writeUntilRefused(writerIndex)));
  function waitForMoreWrites(): Promise<void> {
    const targetCount = acknowledged.length + 20;
    return waitUntil(() => {
      assert.deepEqual(failures, []);
      return acknowledged.length >= targetCount;
    });
  }

  for (let generation = 2; generation <= restartCount + 1; ++generation) {
    await waitForMoreWrites();
    supervisor.child.kill("SIGHUP");
    await waitUntil(() => supervisor.log.text.includes(`"took over","generation":${generation},`));
  }
  await waitForMoreWrites();
  isStopping = true;
  supervisor.child.kill("SIGTERM");
  await load;
  assert.equal(await supervisor.exitCode, 0, supervisor.log.text);
  assert.deepEqual(failures, []);
  assert.equal(supervisor.log.text.match(/"message":"stopped","exit_code":0/g)?.length, restartCount + 1);
  assert.deepEqual((await runSql("select id || ': ' || text from notes")).toSorted(), acknowledged.toSorted());

  // A new process runs the jobs that the stop left in the queue.
  const last = await startExample(t, "lastcall-notes", notesEnvironment);
  await waitForEmptyJobQueue(runSql);
  await last.beginStop();
  await last.waitForReport();
  assert.deepEqual(await runSql("select note from runs order by 1"), await runSql("select id from notes order by 1"));
  assert.deepEqual(await runSql("select last_value::int from attempts"), [acknowledged.length]);
  assert.deepEqual(await runSql("select distinct words from notes"), [2]);
  t.diagnostic(`${acknowledged.length} writes`);
});
