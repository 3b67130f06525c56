import { describe, expect, test } from "vitest";
import { copyRows, deleteRows, updateRows } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { bare } from "../ranges/support.js";
import { either, IDENTITY } from "../support.js";
import { useUndo } from "./support.js";

const scratch = useUndo();
const ACCOUNT = "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL";
const adding = (table, more) => updateRows({ table, set: "Balance = Balance + 1", undo: true, ...more });
const balances = (table) => scratch.column(`SELECT DISTINCT Balance FROM ${table} ORDER BY Balance`);

test("an undo has a preview, needs no processor, and changes nothing the second time", async () => {
  const table = await scratch.accounts(20);
  const { id, task } = await scratch.take(adding(table, { where: "Id > 5" }));
  expect(task).toMatchObject({
    undo: { rows: 15, bytes: expect.toSatisfy((bytes) => bytes > 100) },
    controls: expect.arrayContaining(["undo"]),
  });
  const queue = scratch.queue([]);
  expect(await queue.previewUndo(id, { limit: 1 })).toMatchObject({
    tables: [{ table: bare(table), action: "update", rows: 15 }],
    changes: [{ before: { Balance: 1 }, after: { Balance: 0 } }],
  });
  expect(await balances(table)).toEqual([0, 1]);

  const undone = await scratch.undo({ queue, id });
  expect([undone.task.result, await balances(table)]).toEqual([{ restored: 15, conflicts: 0 }, [0]]);
  await scratch.execute(`UPDATE ${table} SET Balance = 1`);
  expect([(await scratch.undo({ queue, id })).task.id, await balances(table)]).toEqual([undone.task.id, [1]]);
  expect([await queue.get(id), await scratch.keptRows()]).toMatchObject([
    { undo: null, undoTaskId: undone.task.id },
    0,
  ]);
});

test("two requests at once make one undo", async () => {
  const { queue, id } = await scratch.take(adding(await scratch.accounts(3)));
  expect(new Set(await Promise.all([queue.undo(id), queue.undo(id)])).size).toBe(1);
});

test("a task that failed halfway is undone, and can then only start over", async () => {
  const table = await scratch.numbered(`${ACCOUNT}, CHECK (Balance < 9)`, 20, (n) => `${n}, ${n === 18 ? 8 : 0}`);
  const run = await scratch.take(adding(table));
  const { queue, id } = run;
  expect([run.task.state, (await scratch.undo(run)).task.result.restored]).toEqual(["failed", 17]);
  await scratch.execute(`UPDATE ${table} SET Balance = 0 WHERE Id = 18`);
  await expect(queue.retry(id)).rejects.toThrow("cursor: null");

  await queue.retry(id, { cursor: null });
  await queue.drain();
  expect(await balances(table)).toEqual([1]);
  expect([(await scratch.undo(run)).task.result, await balances(table)]).toEqual([{ restored: 20, conflicts: 0 }, [0]]);
});

test("deleted rows come back with their generated keys, parents first, and leave the archive", async () => {
  const table = await scratch.createTable(`Id ${IDENTITY}, Name varchar(9)`);
  const lines = await scratch.createTable(`Id ${IDENTITY}, Above int NOT NULL REFERENCES ${table} (Id)`);
  const old = (name) => scratch.table(`Old${bare(name)}`);
  await scratch.execute(
    `INSERT INTO ${table} (Name) VALUES ('a'), ('b'), ('c')`,
    `INSERT INTO ${lines} (Above) VALUES (3), (2), (2), (1)`,
    `CREATE INDEX ${bare(lines)}_Above ON ${lines} (Above)`,
    `CREATE TABLE ${old(table)} (Id int, Name varchar(9))`,
    `CREATE TABLE ${old(lines)} (Id int, Above int)`,
    `INSERT INTO ${old(table)} VALUES (99, 'earlier')`,
  );
  const all = () => Promise.all([table, lines, old(table), old(lines)].map((name) => scratch.rows(name)));
  const before = await all();
  const run = await scratch.take(
    deleteRows({ table, where: "Id > 1", children: "all", archiveTo: scratch.table("Old{table}"), undo: true }),
  );
  expect((await all()).map(({ length }) => length)).toEqual([1, 1, 3, 3]);
  expect([(await scratch.undo(run)).task.result, await all()]).toEqual([{ restored: 5, conflicts: 0 }, before]);
});

test("a wide row comes back in every type and digit", async () => {
  const typed = either(
    {
      "decimal(38, 20)": "123456789012345678.12345678901234567891",
      ...{
        money: "922337203685477.5806",
        bigint: "9223372036854775807",
        bit: "1",
        float: "0.1e0 + 0.2e0",
        real: "0.1",
      },
      ...{
        "datetime2(6)": "'2026-01-01T10:00:00.000001'",
        datetime: "'2026-01-01T10:00:00.003'",
        date: "'0001-01-01'",
      },
      ...{ "datetimeoffset(3)": "'2026-01-01T10:00:00.001+14:00'", "time(3)": "'23:59:59.999'", "char(3)": "'a'" },
      ...{ "nvarchar(9)": "N'日本 '", "varchar(9)": "''", "varbinary(9)": "0x0100", "binary(3)": "0x01" },
      ...{
        "nvarchar(max)": `N'${"é".repeat(5000)}'`,
        "varchar(max)": "' '",
        "varchar(5000)": "'a'",
        "varbinary(max)": "0x00",
      },
      uniqueidentifier: "'6f9619ff-8b86-d011-b42d-00c04fc964ff'",
    },
    {
      INTEGER: "9223372036854775807",
      REAL: "0.1 + 0.2",
      TEXT: "''",
      BLOB: "x'0100'",
      "": "1.0",
      NUMERIC: "'x '",
      "varchar(9)": "'007'",
    },
  );
  const [types, literals] = [Object.keys(typed), Object.values(typed)];
  const table = await scratch.filled(`Id int PRIMARY KEY, ${types.map((type, at) => `C${at} ${type} NULL`)}`, [
    `1, ${literals}`,
    `2, ${types.map(() => "NULL")}`,
  ]);
  const read = async () =>
    either(
      async () => (await scratch.read({ table })).records,
      () => scratch.rows(table, `Id, ${types.map((_, at) => `quote(C${at})`)}`),
    )();
  const before = await read();

  for (const steps of [
    updateRows({ table, set: types.map((_, at) => `C${at} = NULL`).join(), undo: true }),
    updateRows({ table, set: literals.map((literal, at) => `C${at} = ${literal}`).join(), undo: true }),
    deleteRows({ table, where: "1 = 1", undo: true }),
  ]) {
    const run = await scratch.take(steps);
    expect([run.error, await read()]).toEqual([undefined, expect.not.arrayContaining(before)]);
    const { task, error } = await scratch.undo(run);
    expect([error, task.result, await read()]).toEqual([undefined, { restored: 2, conflicts: 0 }, before]);
  }
});

describe("a newer write stays:", () => {
  test("in a column that the task set, though it differs only in case or spaces", async () => {
    const table = await scratch.numbered("Id int PRIMARY KEY, Name nvarchar(9), Other int", 6, (n) => `${n}, 'old', 0`);
    const run = await scratch.take(updateRows({ table, set: "Name = 'new'", undo: true }));
    const writes = ["Name = 'NEW'", "Name = 'new '", "Name = NULL", "Other = 1"];
    await scratch.execute(
      ...writes.map((set, at) => `UPDATE ${table} SET ${set} WHERE Id = ${at + 1}`),
      `DELETE FROM ${table} WHERE Id = 5`,
    );
    const { task, conflicts } = await scratch.undo(run);

    expect(await scratch.rows(table)).toEqual([
      [1, "NEW", 0],
      [2, "new ", 0],
      [3, null, 0],
      [4, "old", 1],
      [6, "old", 0],
    ]);
    expect(task).toMatchObject({ state: "completed", result: { restored: 2, conflicts: 4 } });
    expect(conflicts.map(({ record }) => record).toSorted((a, b) => a.key.Id - b.key.Id)).toMatchObject([
      { expected: { Name: "new" }, found: { Name: "NEW" }, original: { Name: "old" } },
      { key: { Id: 2 } },
      { key: { Id: 3 } },
      { key: { Id: 5 }, found: null },
    ]);
  });

  test("a row that refers to a copied one, even by a cascade", async () => {
    const [table, into] = [await scratch.accounts(3), await scratch.createTable(ACCOUNT)];
    const run = await scratch.take(copyRows({ table, into, undo: true }));
    const notes = await scratch.filled(`Above int REFERENCES ${into} (Id) ON DELETE CASCADE`, ["2"]);
    const { conflicts } = await scratch.undo(run);
    expect([await scratch.rows(into), await scratch.rows(notes), conflicts]).toMatchObject([
      [[2, 0]],
      [[2]],
      [{ error: expect.stringContaining("refers to it") }],
    ]);
  });

  test("a row that has taken a deleted key, which does not get that one's children", async () => {
    const table = await scratch.accounts(2);
    const lines = await scratch.filled(`Id int PRIMARY KEY, Above int REFERENCES ${table} (Id)`, ["1, 1", "2, 2"]);
    await scratch.index(lines, "Above");
    const run = await scratch.take(deleteRows({ table, where: "1 = 1", children: "all", undo: true }));
    await scratch.execute(`INSERT INTO ${table} VALUES (1, 77)`);
    const { task } = await scratch.undo(run);
    expect([task.result, await scratch.rows(table), await scratch.rows(lines)]).toEqual([
      { restored: 2, conflicts: 2 },
      [
        [1, 77],
        [2, 0],
      ],
      [[2, 2]],
    ]);
  });

  test("a unique value that another row has taken", async () => {
    const table = await scratch.numbered("Id int PRIMARY KEY, Code int NOT NULL UNIQUE", 9, (n) => `${n}, ${n}`);
    const run = await scratch.take(updateRows({ table, set: "Code = Code + 100", undo: true }));
    await scratch.execute(`INSERT INTO ${table} VALUES (10, 4)`);
    expect((await scratch.undo(run)).conflicts).toMatchObject([{ record: { key: { Id: 4 } } }]);
    expect(await scratch.rows(table)).toEqual([...range(9).map((n) => [n, n === 4 ? 104 : n]), [10, 4]]);
  });
});
