import { describe, expect, test } from "vitest";
import { copyRows, deleteRows, updateRows } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { useRanges } from "./support.js";

const scratch = useRanges();
const { take, count } = scratch;

/** Runs of whole numbers, long enough for steps of 7 to stop reading keys, with a small gap and a large one. */
const IDS = [...range(40).map((n) => n - 20), ...range(40).map((n) => n + 22), ...range(40).map((n) => n + 1e9)];
const SKIPPED = "Id NOT IN (10, 55)";

describe.each(["int", "bigint"])("when a run of %s keys ends, or a row is skipped, the counts stay exact", (type) => {
  const columns = `Id ${type} NOT NULL PRIMARY KEY, N int NOT NULL`;
  const create = () => scratch.numbered(columns, IDS.length, (n) => `${IDS[n - 1]}, 0`);
  const counts = { state: "completed", readCount: 120, completedCount: 118, droppedCount: 2 };

  test("for an update", async () => {
    const table = await create();
    expect((await take(updateRows({ table, set: "N = N + 1", where: SKIPPED }))).task).toMatchObject(counts);
    expect(await count(`${table} WHERE N = 1`)).toBe(118);
  });

  test("for a deletion", async () => {
    const table = await create();
    expect((await take(deleteRows({ table, where: SKIPPED }))).task).toMatchObject(counts);
    expect(await count(table)).toBe(2);
  });

  test("for a copy", async () => {
    const [table, into] = [await create(), await scratch.createTable(columns)];
    expect((await take(copyRows({ table, into, where: SKIPPED }))).task).toMatchObject(counts);
    expect(await count(into)).toBe(118);
  });
});

test("a bad row is found in a range whose keys were not read", async () => {
  const columns = "Id int NOT NULL PRIMARY KEY, N int NOT NULL CHECK (N < 10)";
  const table = await scratch.numbered(columns, 60, (n) => `${n}, ${n === 33 ? 9 : 0}`);
  const { task } = await take(updateRows({ table, set: "N = N + 1" }), { maxRejected: 1 });
  expect(task).toMatchObject({ state: "completed", readCount: 60, completedCount: 59, rejectedCount: 1 });
  expect(await count(`${table} WHERE N = 1`)).toBe(59);
});
