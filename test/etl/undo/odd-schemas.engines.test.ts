import { describe, expect, test } from "vitest";
import { copyRows, deleteRows, tableSink, updateRows } from "../../../shared/index.js";
import { bare } from "../ranges/support.js";
import { either } from "../support.js";
import { useUndo } from "./support.js";

const scratch = useUndo();
const onSqlite = either(false, true);
const ACCOUNT = "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL";
const NONE = { conflicts: 0 };

/** Runs the steps and undoes them. Gives the task, once the tables have been found as they were. */
async function thereAndBack(steps, tables) {
  const read = () => Promise.all(tables.map((table) => scratch.rows(table)));
  const before = await read();
  const run = await scratch.take(steps);
  expect(run.task.state).toBe("completed");
  expect([(await scratch.undo(run)).task.result, await read()]).toMatchObject([NONE, before]);
  return run.task;
}

describe("values of another type than those that they are compared with:", () => {
  test.runIf(onSqlite).each(["text", ""])("children that refer to an integer with a '%s' column", async (type) => {
    const table = await scratch.numbered("Id INTEGER PRIMARY KEY", 20, String);
    const kids = await scratch.numbered(
      `Id int NOT NULL PRIMARY KEY, Above ${type} REFERENCES ${table} ON DELETE CASCADE`,
      20,
      (n) => `${n}, '${n}'`,
    );
    const task = await thereAndBack(deleteRows({ table, where: "Id <= 15", undo: true }), [table, kids]);
    expect(task.result.tables[1]).toMatchObject({ table: kids, rows: 15 });
  });

  test("copies whose key is text", async () => {
    const table = await scratch.accounts(20);
    const into = await scratch.filled("Id varchar(30) NOT NULL PRIMARY KEY, Balance int", ["'01', 5"]);
    expect((await thereAndBack(copyRows({ table, into, undo: true }), [into])).undo.rows).toBe(20);
  });

  test("an archive whose type changes them", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Code varchar(9), N int", [
      "1, '007', 3",
      "2, '', 4",
    ]);
    const archiveTo = await scratch.createTable(`Id int, Code ${either("char(9)", "date")}, N int`);
    await thereAndBack(deleteRows({ table, where: "Id = 1", archiveTo, undo: true }), [table, archiveTo]);
  });
});

test.each(["table", "archive"])("an undo is refused once an archived column has gone from the %s", async (side) => {
  const [table, archive] = [await scratch.accounts(3), await scratch.createTable(ACCOUNT)];
  const { queue, id } = await scratch.take(deleteRows({ table, where: "Id < 3", archiveTo: archive, undo: true }));
  await scratch.execute(`ALTER TABLE ${{ table, archive }[side]} DROP COLUMN Balance`);
  await expect(queue.undo(id)).rejects.toThrow("no longer has the column 'Balance'");
  expect(await scratch.count(archive)).toBe(2);
});

test("a copy stays if a column that was added since has been written", async () => {
  const [table, into] = [await scratch.accounts(4), await scratch.createTable(ACCOUNT)];
  const run = await scratch.take(copyRows({ table, into, undo: true }));
  await scratch.execute(
    `ALTER TABLE ${into} ADD Note varchar(9)`,
    `ALTER TABLE ${into} ADD Stars int NOT NULL DEFAULT 3`,
    `UPDATE ${into} SET Note = 'new' WHERE Id = 2`,
    `UPDATE ${into} SET Stars = 5 WHERE Id = 4`,
  );
  await scratch.undo(run);
  expect(await scratch.column(`SELECT Id FROM ${into} ORDER BY Id`)).toEqual([2, 4]);
});

test("no undo is kept of a change that a foreign key passes on, and the plan has the table that it reaches", async () => {
  const table = await scratch.accounts(2);
  const kids = await scratch.filled(
    `Id int NOT NULL PRIMARY KEY, Above int UNIQUE REFERENCES ${table} (Id) ON DELETE SET NULL`,
    ["1, 1", "2, 2"],
  );
  const toys = await scratch.filled(`Above int REFERENCES ${kids} (Above) ON UPDATE CASCADE`, ["1", "2"]);
  const purge = { table, where: "Id = 1" };
  for (const steps of [
    deleteRows({ ...purge, undo: true }),
    updateRows({ table: kids, set: "Above = NULL", undo: true }),
  ])
    expect((await scratch.take(steps)).task.lastError.message).toContain("No undo can be kept");
  const { task } = await scratch.take(deleteRows(purge));
  expect(task.result.tables.at(-1)).toMatchObject({
    table: expect.stringMatching(new RegExp(`^${bare(toys)}$`, "i")),
    action: "update",
    rows: 1,
  });
});

test("children with no foreign key do not come back to another row that has their parent's key", async () => {
  const table = await scratch.accounts(3);
  const kids = await scratch.filled("Id int NOT NULL PRIMARY KEY, Above int", ["1, 1", "2, 2", "3, 3"]);
  await scratch.index(kids, "Above");
  const run = await scratch.take(
    deleteRows({ table, where: "Id > 1", children: [{ table: kids, on: "Above" }], undo: true }),
  );
  await scratch.execute(`INSERT INTO ${table} VALUES (2, 77)`);
  expect((await scratch.undo(run)).task.result.conflicts).toBe(2);
  expect(await scratch.column(`SELECT Above FROM ${kids} ORDER BY Id`)).toEqual([1, 3]);
});

test.runIf(onSqlite).each(["CASCADE", "SET NULL"])(
  "a child with NULL in its key stops a purge, at %s",
  async (rule) => {
    const table = await scratch.accounts(2);
    const refers = `int REFERENCES ${table} ON DELETE ${rule}`;
    const kids = await scratch.filled(`Code text PRIMARY KEY, A ${refers}, B ${refers}`, ["NULL, 1, 2"]);
    const { task } = await scratch.take(deleteRows({ table, where: "1 = 1", undo: true }));
    expect([task.lastError.message, await scratch.rows(kids)]).toEqual([
      expect.stringContaining("NULL in its key column 'Code'"),
      [[null, 1, 2]],
    ]);
  },
);

test.runIf(onSqlite)("a change to the row id, by that name, is undone", async () => {
  const table = await scratch.numbered("Id INTEGER PRIMARY KEY, Code int NOT NULL UNIQUE", 9, (n) => `${n}, ${n}`);
  await thereAndBack(updateRows({ table, key: "Code", set: "rowid = rowid + 100", undo: true }), [table]);
});

describe("a load's undo finds no false conflict", () => {
  const load = (table, mode, records) =>
    scratch.run({
      source: { fetch: () => ({ records, nextCursor: null }) },
      sink: tableSink({ table, mode, undo: true }),
    });

  test("where a new row has taken an updated one's unique value", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Code int NOT NULL UNIQUE", ["1, 1"]);
    const run = await load(table, "upsert", [
      { Id: 1, Code: 9 },
      { Id: 2, Code: 1 },
    ]);
    expect([(await scratch.undo(run)).task.result, await scratch.rows(table)]).toEqual([
      { restored: 2, ...NONE },
      [[1, 1]],
    ]);
  });

  test("in a column that only another record had", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, A int, B int", ["1, 1, 1", "2, 2, 2"]);
    const run = await load(table, "update", [
      { Id: 1, A: 9 },
      { Id: 2, B: 9 },
    ]);
    await scratch.execute(`UPDATE ${table} SET B = 77 WHERE Id = 1`);
    await scratch.undo(run);
    expect(await scratch.rows(table)).toEqual([
      [1, 1, 77],
      [2, 2, 2],
    ]);
  });
});
