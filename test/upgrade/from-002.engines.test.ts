// The fixtures are the rows that the build of commit 1aff9c3, whose last script is 002, left when record-002.js ran it:
// one on SQLite, and one on Babelfish. They stand for databases in the field, so never edit them to make a test pass.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import * as spillway from "../../shared/index.js";
import { loggerFrom } from "../../shared/reporting/logging.js";
import { readScript, SCRIPTS } from "../../shared/store/schema.js";
import { engine } from "../support/harness.js";
import { openScratch } from "../support/scratch.js";
import { applyScripts, load, readCopies } from "./fixture.js";
import { BAD_IDS, createData, enqueueAll, IDS, processorsFor, ROWS } from "./workload-002.js";

const fixture = JSON.parse(readFileSync(new URL(`schema-002.${engine}.json`, import.meta.url), "utf8"));
const { workflow, jobs } = fixture.ids;
const GOOD_IDS = IDS.filter((id) => !BAD_IDS.includes(id));

async function releasedDatabase() {
  const scratch = await openScratch(spillway, engine, { migrated: false });
  onTestFinished(() => scratch.close());
  const { database, schemaName } = scratch;
  const names = { schemaName, tableName: "DataTaskRequests" };
  await applyScripts(scratch, await Promise.all(SCRIPTS.slice(0, 2).map((name) => readScript(engine, name, names))));
  await createData(scratch);
  await load(scratch, fixture);
  const processors = processorsFor(spillway, scratch);
  const queue = spillway.createQueue({ database, schemaName, processors, lanes: 1, logger: loggerFrom(() => {}) });
  return { scratch, queue, migrate: () => spillway.migrate(database, { schemaName }) };
}

async function viewsOf(queue) {
  const views = {};
  for (const [job, id] of Object.entries(jobs)) views[job] = await queue.get(id);
  return views;
}

test("the old schema is refused until it is migrated, and then each task stands as it was left", async () => {
  const { queue, migrate } = await releasedDatabase();
  await expect(queue.drain()).rejects.toThrow(/has an older schema.*003_AddStepState\.sql/);

  expect(await migrate()).toEqual(SCRIPTS.slice(2));

  expect(await viewsOf(queue)).toMatchObject({
    completed: { state: "completed", completedCount: ROWS },
    stopped: { state: "queued", completedCount: 6 },
    paused: { state: "paused", completedCount: 9 },
    partitioned: { state: "queued", completedCount: 13 },
    crashed: { state: "queued", completedCount: 12 },
    file: { state: "queued", completedCount: 5, rejectedCount: 1 },
    before: { state: "completed", completedCount: ROWS },
    failed: { state: "failed", completedCount: 6, lastError: { message: expect.stringContaining("An outage") } },
    after: { state: "skipped", completedCount: 0 },
  });
});

test("a request that is repeated after the upgrade finds its task by its idempotency key", async () => {
  const { queue, migrate } = await releasedDatabase();
  await migrate();

  expect(await enqueueAll(queue)).toEqual(fixture.ids);
});

test("the work that was half done is finished, with every row written exactly once", async () => {
  const { scratch, queue, migrate } = await releasedDatabase();
  await migrate();

  await queue.drain();
  const unattended = { stopped: IDS, partitioned: IDS, crashed: IDS, file: GOOD_IDS };
  expect(await readCopies(scratch)).toEqual({ ...fixture.copies, ...unattended });

  await queue.resume(jobs.paused);
  await queue.retry(jobs.failed);
  await queue.drain();

  const copies = await readCopies(scratch);
  for (const [job, view] of Object.entries(await viewsOf(queue))) {
    const ids = job === "file" ? GOOD_IDS : IDS;
    expect(copies[job], job).toEqual(ids);
    expect(view, job).toMatchObject({
      state: "completed",
      readCount: ROWS,
      completedCount: ids.length,
      rejectedCount: ROWS - ids.length,
    });
  }
  expect((await queue.getWorkflow(workflow)).state).toBe("completed");
  const { items } = await queue.rejected(jobs.file);
  expect(items).toMatchObject(BAD_IDS.map((id) => ({ position: id + 1, record: { Id: `bad${id}` } })));
});
