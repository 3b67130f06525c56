import { expect, test } from "vitest";
import { RejectRecord, tableSource } from "../../../shared/index.js";
import { numbers, range, runOnce, step, useScratch } from "../../support/harness.js";

const scratch = useScratch();
const told = async (queue, id) => (await queue.history(id)).items.map(({ kind, message }) => `${kind}: ${message}`);

test("the history outlives a retry and completion, pages newest first, and is pruned with its task", async () => {
  let broken = true;
  const run = () => broken && Promise.reject(new Error("boom"));
  const { queue, id, task } = await runOnce(scratch, { run, maxAttempts: 1 });
  broken = false;
  await queue.tune(id, { priority: 3 });
  await queue.retry(id);
  await scratch.database.query(`UPDATE ${scratch.tasks} SET Owner = 'gone'`);
  await queue.drain();
  expect(await told(queue, id)).toEqual([
    "completion: Completed.",
    expect.stringMatching(/^crash: Its worker vanished/),
    "control: Retried by an operator.",
    "tuning: Tuned by an operator: priority 3.",
    "failure: Failed in run: boom",
    expect.stringMatching(/^start: Started on /),
  ]);
  const { next } = await queue.history(id, { limit: 5 });
  expect(await queue.history(id, { after: next })).toMatchObject({ items: [{ kind: "start" }], next: null });
  expect(await queue.get(id)).toMatchObject({ state: "completed", startedAt: task.startedAt });
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  expect(await scratch.column(`SELECT Kind FROM ${scratch.tasks}History`)).toEqual([]);
});

test("slices add nothing to it, and it keeps only the latest 500 events", async () => {
  let broken = false;
  const handle = () => (broken ? Promise.reject(new Error("boom")) : new Promise((resolve) => setTimeout(resolve, 2)));
  const sliced = { source: numbers(10), handle, sliceMilliseconds: 1, producerBatchSize: 1 };
  const { queue, id, report } = await runOnce(scratch, sliced);
  expect([report.claims > 3, (await told(queue, id)).length]).toEqual([true, 2]);

  broken = true;
  const failing = await queue.enqueue("Job", { maxAttempts: 1 });
  const event = `('${failing}', '${failing}', '2026-01-01T00:00:00Z', 'control', 'old')`;
  await scratch.database.query(
    `INSERT INTO ${scratch.tasks}History (WholeId, DataTaskId, HappenedAt, Kind, Message) VALUES ${range(600).map(() => event)}`,
  );
  await queue.drain();
  const { items } = await queue.history(failing, { limit: 1000 });
  expect([items.length, items[0].kind]).toEqual([501, "failure"]);
});

test("starting over forgets counts and rejections", async () => {
  let broken = true;
  function handle(n) {
    if (n <= 25) throw new RejectRecord("Bad.");
    if (n === 150 && broken) throw new Error("boom");
  }
  const { queue, id } = await runOnce(scratch, { source: numbers(300), handle, maxRejected: 30, maxAttempts: 1 });
  broken = false;
  expect(await queue.retry(id, { cursor: null })).toMatchObject({
    readCount: 0,
    startedAt: null,
    replacedCursor: null,
  });
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", readCount: 300, rejectedCount: 25 });
  expect((await queue.rejected(id)).items).toHaveLength(25);
});

test("the checkpoint that a mistyped cursor replaced is in the history, and is offered back", async () => {
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY");
  await scratch.database.query(`INSERT INTO ${table} VALUES (1), (2), (3), (4)`);
  let broken = true;
  const handle = ({ Id }) => broken && Id === 3 && Promise.reject(new Error("boom"));
  const { queue, id } = await runOnce(scratch, {
    source: tableSource({ table }),
    handle,
    producerBatchSize: 2,
    maxAttempts: 1,
  });
  broken = false;
  for (const cursor of ["2", '["7OO"]']) {
    await queue.retry(id, { cursor });
    await queue.drain();
    expect(await queue.get(id)).toMatchObject({ state: "failed", replacedCursor: "[2]" });
  }
  expect(await told(queue, id)).toContain("control: Retried by an operator from the cursor 2. Its checkpoint was [2]");
  await queue.retry(id, { cursor: "[2]" });
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", readCount: 4, replacedCursor: null });
});

test("a retry keeps a due time that the caller chose, and not the delay after a failure", async () => {
  const queue = scratch.queue([step("Job", () => Promise.reject(new Error("boom")))], {
    retryDelayMilliseconds: 3_600_000,
  });
  const [later, failing] = await queue.enqueueMany("Job", [{ runAt: "2999-01-01T00:00:00Z" }, { maxAttempts: 1 }]);
  await queue.drain();
  await queue.cancel(later);
  expect((await queue.retry(later)).dueAt).toBe("2999-01-01T00:00:00.000Z");
  await queue.retry(failing);
  expect((await queue.drain()).claims).toBe(1);
});

test("a search finds the end of an id, and part of a type or a name", async () => {
  const queue = scratch.queue([step("FillTotals"), step("Other")]);
  const id = await queue.enqueue("FillTotals");
  const { tasks } = await queue.enqueueWorkflow({ tasks: { "100%_sure": { recordType: "Other" } } });
  const found = async (search) => (await queue.list({ search })).items.map((task) => task.id);
  expect([await found(id.slice(-8).toUpperCase()), await found("ltot"), await found("%_")]).toEqual([
    [id],
    [id],
    Object.values(tasks),
  ]);
});
