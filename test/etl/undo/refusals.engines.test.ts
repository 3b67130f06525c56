import { describe, expect, test } from "vitest";
import { defineProcessor, tableSink, tableSource, updateRows } from "../../../shared/index.js";
import { useUndo } from "./support.js";

const scratch = useUndo();
const adding = (table, undo = true) => updateRows({ table, set: "Balance = Balance + 1", undo });

async function expectRefusal({ queue, id }, reason) {
  const tasks = (await queue.list()).items.length;
  for (const ask of [queue.undo, queue.previewUndo])
    await expect(ask(id)).rejects.toMatchObject({ code: "conflict", message: expect.stringMatching(reason) });
  expect((await queue.list()).items).toHaveLength(tasks);
}

describe("an undo is refused, with the reason, for a task", () => {
  test("that kept none", async () => {
    await expectRefusal(await scratch.take(adding(await scratch.accounts(3), false)), /kept no undo/);
  });

  test("that may still run, until it is cancelled", async () => {
    const table = await scratch.accounts(20);
    const throttle = async () =>
      void ((await scratch.count(`${table} WHERE Balance = 1`)) > 0 && (await queue.pause(id)));
    const queue = scratch.queue([
      defineProcessor({ recordType: "Job", steps: adding(table), producerBatchSize: 5, throttle }),
    ]);
    const id = await queue.enqueue("Job");
    await queue.drain();
    await expectRefusal({ queue, id }, /may still run/);

    await queue.cancel(id);
    expect((await scratch.undo({ queue, id })).task.result.restored).toBeGreaterThan(0);
    expect(await scratch.count(`${table} WHERE Balance = 0`)).toBe(20);
  });

  test("whose undo has expired, and its old values are gone", async () => {
    const run = await scratch.take(adding(await scratch.accounts(3)));
    await run.queue.drain();
    expect(await scratch.keptRows()).toBe(3);
    await scratch.queue([], { undoRetentionDays: 0 }).drain();
    await expectRefusal(run, /expired/);
    expect([await scratch.keptRows(), (await run.queue.get(run.id)).undo]).toEqual([0, null]);
  });

  test.each([
    ["is gone", (table) => [`DROP TABLE ${table}`], /is gone/],
    [
      "has been made again",
      (table) => [`DROP TABLE ${table}`, `CREATE TABLE ${table} (Id int NOT NULL PRIMARY KEY, Balance int NOT NULL)`],
      /made again/,
    ],
    [
      "has lost the column",
      (table) => [`ALTER TABLE ${table} DROP COLUMN Balance`],
      /no longer has the column 'Balance'/,
    ],
    [
      "has the column anew",
      (table) => [`ALTER TABLE ${table} DROP COLUMN Balance`, `ALTER TABLE ${table} ADD Balance varchar(9)`],
      /column 'Balance'/,
    ],
  ])("whose table %s", async (_, change, reason) => {
    const table = await scratch.accounts(3);
    const run = await scratch.take(adding(table));
    await scratch.execute(...change(table));
    await expectRefusal(run, reason);
  });
});

test("old values go when their task is removed, and are in no log", async () => {
  const table = await scratch.filled("Id int PRIMARY KEY, Name varchar(9)", ["1, 'private'", "2, 'private'"]);
  const hide = () => scratch.take(updateRows({ table, set: "Name = 'x'", undo: true }));
  const undone = await hide();
  await scratch.execute(`UPDATE ${table} SET Name = 'y' WHERE Id = 1`);
  expect((await scratch.undo(undone)).conflicts).toHaveLength(1);
  for (const { queue, id } of [undone, await hide()]) await queue.remove(id);

  expect([await scratch.keptRows(), await scratch.count(`${scratch.tasks}Rejections`)]).toEqual([0, 0]);
  expect(JSON.stringify(scratch.logs)).not.toContain("private");
});

test("an undo outlives a shorter retention of outcomes", async () => {
  const table = await scratch.accounts(3);
  const { id } = await scratch.take(adding(table));
  const queue = scratch.queue([], { outcomeRetentionDays: 0 });
  await queue.drain();
  await queue.undo(id);
  await queue.drain();
  expect(await scratch.count(`${table} WHERE Balance = 0`)).toBe(3);
});

test.each([
  ["has no key", "Id int, Balance int", true, /no key/],
  ["does not commit with its checkpoint", "Id int PRIMARY KEY, Balance int", false, /not transactional/],
])("a sink that %s writes nothing, and does not go on without the undo", async (_, columns, transactional, reason) => {
  const table = await scratch.createTable(columns);
  const source = tableSource({ table: await scratch.accounts(3) });
  const { error } = await scratch.run({
    source,
    sink: tableSink({ table, mode: "insert", undo: true }),
    transactional,
  });
  expect([error, await scratch.count(table)]).toEqual([expect.stringMatching(reason), 0]);
});
