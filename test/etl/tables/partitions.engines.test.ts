import { expect, test } from "vitest";
import { csvSource, tableSink, tableSource } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { saved, useTables } from "../support.js";

const scratch = useTables();

/** Gives the `Id`s that each partition read. */
async function split(source, partitions, { beforeReading, ...options } = {}) {
  const parts = new Map();
  const { queue, id } = await scratch.run(
    {
      setup: ({ partition }) => partition && beforeReading?.(),
      source: tableSource(source),
      handle: ({ Id }, { taskId }) => parts.set(taskId, [...(parts.get(taskId) ?? []), Id]),
      producerBatchSize: 4,
      ...options,
    },
    { partitions },
  );
  await queue.drain();
  return { task: await queue.get(id), parts: [...parts.values()].sort((a, b) => a[0] - b[0]) };
}

test("skewed keys are split by rows, and not by value", async () => {
  const keys = [...range(37), 1_000_000, 1_000_001, 2_000_000_000];
  const { task, parts } = await split({ table: await scratch.filled("Id int NOT NULL PRIMARY KEY", keys) }, 4);
  expect(parts).toEqual([0, 10, 20, 30].map((start) => keys.slice(start, start + 10)));
  expect(task).toMatchObject({ state: "completed", readCount: 40, completedCount: 40, totalCount: 40 });
});

test("a composite key is cut inside its one large tenant", async () => {
  const table = await scratch.filled(
    "Tenant nvarchar(5) NOT NULL, Place int NOT NULL, Id int NOT NULL, PRIMARY KEY (Tenant, Place)",
    range(30).map((id) =>
      id <= 2 ? `'a', ${id + 90}, ${id}` : id <= 28 ? `'b', ${id}, ${id}` : `'c', ${id - 28}, ${id}`,
    ),
  );
  const { task, parts } = await split({ table }, 3);
  expect(parts).toEqual([range(10), range(10, 11), range(10, 21)]);
  expect(task.totalCount).toBe(30);
});

test("bigint and time keys are cut exactly", async () => {
  const table = await scratch.filled(
    "At datetime2(6) NOT NULL, Big bigint NOT NULL, Id int NOT NULL, PRIMARY KEY (At, Big)",
    range(9).map((id) => `'2026-01-01T00:00:00.00000${id < 5 ? 1 : 2}', ${2n ** 60n + BigInt(id)}, ${id}`),
  );
  expect((await split({ table }, 3)).parts).toEqual([range(3), range(3, 4), range(3, 7)]);
});

test("only the rows that `where` keeps are shared out, and the shares differ by one at most", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY", range(50));
  const { parts } = await split({ table, where: "Id > @least OR Id = 1", values: { least: 40 } }, 3);
  expect(parts).toEqual([[1, 41, 42], range(4, 43), range(4, 47)]);
});

test("more partitions than rows, or no rows at all, still completes", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY", [1, 2]);
  expect(await split({ table }, 8)).toMatchObject({ task: { state: "completed" }, parts: [[1], [2]] });
  expect(await split({ table, where: "Id > 2" }, 8)).toMatchObject({ task: { state: "completed" }, parts: [] });
});

test("a handler, which may be adding rows itself, is given none above the highest key of the beginning", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY", range(4));
  const once = {};
  const beforeReading = () => (once.added ??= scratch.database.query(`INSERT INTO ${table} VALUES (0), (99)`));
  expect((await split({ table }, 2, { beforeReading })).parts).toEqual([range(3, 0), [3, 4]]);
});

test("partitions of a copy write each row once, and their rejections add up", async () => {
  const from = await scratch.filled("Id int NOT NULL PRIMARY KEY", range(40));
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY CHECK (Id % 10 <> 5)");
  const copy = { source: tableSource({ table: from }), sink: tableSink({ table }), transactional: true };
  const { queue, id } = await scratch.run({ ...copy, maxRejected: 4 }, { partitions: 4 });
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", completedCount: 36, rejectedCount: 4 });
  expect((await scratch.rows(table)).flat()).toEqual(range(40).filter((id) => id % 10 !== 5));
  const { items } = await queue.rejected(id);
  expect(items.map(({ record }) => record.Id).sort((a, b) => a - b)).toEqual([5, 15, 25, 35]);
});

test("a file cannot be split, and enqueue says so", async () => {
  const source = csvSource({ file: saved("Id\n1\n") });
  await expect(scratch.run({ source, handle() {} }, { partitions: 2 })).rejects.toThrow(/has no split/);
});
