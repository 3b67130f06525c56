import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { defineProcessor, fileSink, tableSink, tableSource, updateRows } from "../../shared/index.js";
import { saved, useTables } from "../etl/support.js";
import { numbers, range, step } from "../support/harness.js";

const scratch = useTables();
const COLUMNS = "Id int NOT NULL PRIMARY KEY, N int NOT NULL";
const numbered = () =>
  scratch.filled(
    COLUMNS,
    range(9).map((id) => `${id}, 0`),
  );
const values = async (table) => (await scratch.rows(table)).map(([, n]) => n);
const REFUSED = { code: "repeats-writes", options: ["repeatWrites"] };

/** A task that has failed once, after a step of three records. */
function halfDone(definition, options) {
  let steps = 0;
  const throttle = () => (++steps === (options?.partitions ? 3 : 2) ? Promise.reject(new Error("boom")) : undefined);
  return scratch.run({ producerBatchSize: 3, throttle, ...definition }, options);
}

async function retried({ queue, id }, options) {
  await queue.retry(id, options);
  await queue.drain();
  return queue.get(id);
}

describe("going back", () => {
  const adding = (table) => ({ steps: updateRows({ table, set: "N = N + 1" }) });
  const copying = async (table, mode) => ({
    source: tableSource({ table }),
    sink: tableSink({ table: await scratch.createTable(COLUMNS), mode }),
  });
  const writingBack = (table) => ({
    source: tableSource({ table }),
    transform: ({ Id, N }) => ({ Id, N: N + 1 }),
    sink: tableSink({ table, mode: "update" }),
  });

  test.each([
    ["N = N + 1", adding],
    ["an insert", copying],
    ["an update that is made from its own row", writingBack],
    [
      "an update that its transform has read the target for",
      (table) => ({
        source: numbers(9),
        transform: async (Id, { database }) =>
          (await database.query(`SELECT Id, N + 1 AS N FROM ${table} WHERE Id = ${Id}`))[0],
        sink: tableSink({ table, mode: "update" }),
      }),
    ],
    ["a sink that has not said", () => ({ source: numbers(9), sink: { write() {} } })],
    [
      "a transactional handler",
      (table) => ({
        source: numbers(9),
        handle: (_, { database }) => database.execute(`UPDATE ${table} SET N = N + 1`),
        transactional: true,
      }),
    ],
  ])("over %s is refused, and changes nothing", async (_, define) => {
    const { queue, id, task } = await halfDone(await define(await numbered()));
    for (const cursor of [null, task.cursor.replace("3", "1")])
      await expect(queue.retry(id, { cursor })).rejects.toMatchObject(REFUSED);
    expect(await queue.get(id)).toMatchObject({ state: "failed", cursor: task.cursor, readCount: 3 });
  });

  test.each([
    ["N = 7", (table) => ({ steps: updateRows({ table, set: "N = 7" }) })],
    ["an upsert", (table) => copying(table, "upsert")],
    [
      "a handler that is not transactional",
      (table) => ({ source: numbers(9), handle: (_, { database }) => database.execute(`UPDATE ${table} SET N = 1`) }),
    ],
  ])("over %s is allowed", async (_, define) => {
    expect(await retried(await halfDone(await define(await numbered())), { cursor: null })).toMatchObject({
      state: "completed",
      readCount: 9,
    });
  });

  test("is done when it is asked for", async () => {
    const table = await numbered();
    await retried(await halfDone(adding(table)), { cursor: null, repeatWrites: true });
    expect(await values(table)).toEqual([2, 2, 2, 1, 1, 1, 1, 1, 1]);
  });

  test("is refused for a whole whose partitions have written", async () => {
    const { queue, id } = await halfDone(adding(await numbered()), { partitions: 2 });
    await expect(queue.retry(id, { cursor: null })).rejects.toMatchObject(REFUSED);
    expect((await retried({ queue, id })).completedCount).toBe(9);
  });

  test("is not what a later cursor does", async () => {
    const table = await numbered();
    await retried(await halfDone(adding(table)), { cursor: "[5]" });
    expect(await values(table)).toEqual([1, 1, 1, 0, 0, 1, 1, 1, 1]);
  });

  test("takes an export to its beginning, and to no earlier cursor", async () => {
    const run = await halfDone({
      source: tableSource({ table: await numbered() }),
      sink: fileSink({ file: join(dirname(saved("")), "a.csv") }),
    });
    await expect(run.queue.retry(run.id, { cursor: "[1]" })).rejects.toMatchObject(REFUSED);
    expect((await retried(run, { cursor: null })).completedCount).toBe(9);
  });

  test("is what a plain retry would do once another run has saved a state", async () => {
    const table = await numbered();
    const { queue, id, task } = await halfDone({ ...adding(table), exclusive: true });
    await queue.setState(task.recordType, undefined, "newer");
    await expect(queue.retry(id)).rejects.toMatchObject(REFUSED);
    expect((await retried({ queue, id }, { repeatWrites: true })).state).toBe("completed");
  });
});

test("a table that was dropped and made again stops the task that was filling it", async () => {
  const table = await scratch.createTable(COLUMNS);
  const run = await halfDone({ source: tableSource({ table: await numbered() }), sink: tableSink({ table }) });
  for (const sql of [`DROP TABLE ${table}`, `CREATE TABLE ${table} (${COLUMNS})`]) await scratch.database.query(sql);
  expect([(await retried(run)).lastError.code, await values(table)]).toEqual(["changed", []]);
  await retried(run, { cursor: null, repeatWrites: true });
  expect(await values(table)).toHaveLength(9);
});

test("so it does for a partition that has no checkpoint of its own", async () => {
  const table = await scratch.createTable(`${COLUMNS} , CHECK (Id <> 9)`);
  const run = await scratch.run(
    { source: tableSource({ table: await numbered() }), sink: tableSink({ table }) },
    { partitions: 2 },
  );
  expect(await values(table)).toHaveLength(4);
  for (const sql of [`DROP TABLE ${table}`, `CREATE TABLE ${table} (${COLUMNS})`]) await scratch.database.query(sql);
  expect([(await retried(run)).lastError.code, await values(table)]).toEqual(["changed", []]);
});

test("a source that has gained a column stops a copy", async () => {
  const table = await numbered();
  const run = await halfDone({
    source: tableSource({ table }),
    sink: tableSink({ table: await scratch.createTable(`${COLUMNS}, Note int`) }),
  });
  await scratch.database.query(`ALTER TABLE ${table} ADD Note int NULL`);
  expect((await retried(run)).lastError.changes).toMatchObject([{ name: "columns" }]);
});

test("a target that has only gained a column does not", async () => {
  const table = await scratch.createTable(COLUMNS);
  const run = await halfDone({ source: tableSource({ table: await numbered() }), sink: tableSink({ table }) });
  await scratch.database.query(`ALTER TABLE ${table} ADD Note int NULL`);
  expect((await retried(run)).state).toBe("completed");
});

describe("a workflow's retry", () => {
  async function failedWith(when, run) {
    const queue = scratch.queue([
      step("Load", () => Promise.reject(new Error("boom")), { maxAttempts: 1 }),
      step("Handler", run),
    ]);
    const { id, tasks } = await queue.enqueueWorkflow({
      tasks: { load: { recordType: "Load" }, tidy: { recordType: "Handler", dependsOn: ["load"], when } },
    });
    for (const _ of range(2)) await queue.drain();
    expect((await queue.get(tasks.tidy)).state).toBe("completed");
    return { queue, id, tasks };
  }
  const emptying =
    (table) =>
    ({ database }) =>
      database.execute(`DELETE FROM ${table}`);

  test.each([
    ["an `always` handler has run", "always", () => () => {}],
    ["a `failed` handler has written", "failed", emptying],
  ])("is refused once %s, and so is that of its task", async (_, when, handler) => {
    const { queue, id, tasks } = await failedWith(when, handler(await numbered()));
    for (const each of [id, tasks.load])
      await expect(queue.retry(each)).rejects.toMatchObject({ ...REFUSED, message: expect.stringContaining("'tidy'") });
    expect((await queue.retry(id, { repeatWrites: true })).tasks.load.state).toBe("queued");
  });

  test("is refused once a task that follows a handler has written", async () => {
    const processors = [
      step("Load", () => Promise.reject(new Error("boom")), { maxAttempts: 1 }),
      step("Alert"),
      step("Tidy", emptying(await numbered())),
    ];
    const queue = scratch.queue(processors);
    const { id } = await queue.enqueueWorkflow({
      tasks: {
        load: { recordType: "Load" },
        alert: { recordType: "Alert", dependsOn: ["load"], when: "failed" },
        tidy: { recordType: "Tidy", dependsOn: ["alert"] },
      },
    });
    for (const _ of range(3)) await queue.drain();
    await expect(queue.retry(id)).rejects.toMatchObject(REFUSED);
  });

  test("goes ahead after a `failed` handler that only reads and reports", async () => {
    const { queue, id } = await failedWith("failed", ({ database }) => database.query("SELECT 1 AS One"));
    expect((await queue.retry(id)).tasks.load.state).toBe("queued");
  });

  test("cannot accept a change for all its tasks at once", async () => {
    const { queue, id } = await failedWith("failed", () => {});
    await expect(queue.retry(id, { acceptChange: true })).rejects.toMatchObject({ code: "invalid-request" });
  });
});

test("a deployment that changes how the exclusive key is made does not let two runs of one tenant overlap", async () => {
  const events = [];
  const deployed = (exclusive) =>
    scratch.queue([
      defineProcessor({
        recordType: "Pull",
        exclusive,
        source: numbers(2),
        producerBatchSize: 1,
        throttle: ({ parameters }) => (parameters.run === 1 && events.length === 1 ? "Held." : undefined),
        handle: (_, { parameters }) => events.push(parameters.run),
      }),
    ]);
  const before = deployed(({ tenant }) => tenant);
  await before.enqueue("Pull", { parameters: { tenant: 7, run: 1 } });
  await before.drain();
  const after = deployed(({ tenant }) => `tenant-${tenant}`);
  const second = await after.enqueue("Pull", { parameters: { tenant: 7, run: 2 } });
  await after.drain();
  expect([events, (await after.get(second)).reason]).toEqual([[1], expect.stringContaining("another exclusive key")]);
});

test("a result that is set in clean-up is kept", async () => {
  const { task } = await scratch.run({ run: ({ defer, setResult }) => defer(() => setResult("late")) });
  expect(task).toMatchObject({ state: "completed", result: "late" });
});

test("exclusive tasks from one list run in its order", async () => {
  const order = [];
  const processor = step("InTurn", ({ parameters }) => order.push(parameters), { exclusive: true });
  const queue = scratch.queue([processor]);
  await queue.enqueueMany(
    processor,
    range(30).map((parameters) => ({ parameters })),
  );
  while ((await queue.drain()).claims > 0);
  expect(order).toEqual(range(30));
});
