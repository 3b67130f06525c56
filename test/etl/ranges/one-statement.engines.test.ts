import { describe, expect, test } from "vitest";
import { copyRows, deleteRows, updateRows } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { either } from "../support.js";
import { useUndo } from "../undo/support.js";
import { bare } from "./support.js";

const scratch = useUndo();
const ids = (table) => scratch.column(`SELECT Id FROM ${table} ORDER BY Id`);
const { index } = scratch;
const first = (count, columns, rest) =>
  either(`SELECT TOP ${count} ${columns} ${rest}`, `SELECT ${columns} ${rest} LIMIT ${count}`);
const IN_HUNDREDS = { producerBatchSize: 100 };

describe("SQL that reads what the task changes gives what one statement would:", () => {
  test("a copy of all that is newer than the target's newest", async () => {
    const table = await scratch.numbered("Id int PRIMARY KEY, Stamp int", 1000, (n) => `${n}, ${1 + ((n * 7) % 1000)}`);
    const into = await scratch.filled("Id int, Stamp int", ["0, 0"]);
    const { task } = await scratch.take(
      copyRows({ table, into, where: `Stamp > (SELECT MAX(Stamp) FROM ${into})` }),
      IN_HUNDREDS,
    );
    expect([task.completedCount, await scratch.count(into)]).toEqual([1000, 1001]);
  });

  test("a purge of the oldest 600, by their children", async () => {
    const table = await scratch.accounts(1000);
    const lines = await scratch.numbered(
      `Id int PRIMARY KEY, Above int REFERENCES ${table} (Id)`,
      1000,
      (n) => `${n}, ${n}`,
    );
    await index(lines, "Above");
    const where = `Id IN (${first(600, "Above", `FROM ${lines} ORDER BY Id`)})`;
    const { task } = await scratch.take(
      deleteRows({ table, where, children: [{ table: lines, on: "Above" }] }),
      IN_HUNDREDS,
    );
    expect([task.readCount, await ids(table), await ids(lines)]).toEqual([1000, range(400, 601), range(400, 601)]);
  });

  test("a purge of duplicates", async () => {
    const table = await scratch.numbered("Id int PRIMARY KEY, Mail int", 30, (n) => `${n}, ${n % 4}`);
    await scratch.take(
      deleteRows({
        table,
        where: `EXISTS (SELECT 1 FROM ${table} o WHERE o.Mail = ${bare(table)}.Mail AND o.Id > ${bare(table)}.Id)`,
      }),
    );
    expect(await ids(table)).toEqual([27, 28, 29, 30]);
  });

  test("a row that the application changes in between is left alone, and listed", async () => {
    const table = await scratch.numbered("Id int PRIMARY KEY, N int, Other int", 20, (n) => `${n}, ${n}, 0`);
    async function throttle() {
      if ((await scratch.count(`${table} WHERE N > 20`)) !== 7) return;
      await scratch.database.query(`UPDATE ${table} SET N = -1 WHERE Id = 15`);
      await scratch.database.query(`UPDATE ${table} SET Other = 1 WHERE Id = 16`);
    }
    const { task, rejected } = await scratch.take(updateRows({ table, set: `N = N + (SELECT MAX(N) FROM ${table})` }), {
      throttle,
    });

    expect(await scratch.rows(table)).toEqual(range(20).map((n) => [n, n === 15 ? -1 : n + 20, Number(n === 16)]));
    expect(task).toMatchObject({ state: "completed", completedCount: 19, result: { conflicts: 1 } });
    expect(rejected).toMatchObject([{ record: { key: { Id: 15 }, expected: { N: 15 }, found: { N: -1 } } }]);
  });
});

test("a subquery that reads other columns, or other tables, runs range by range and records nothing", async () => {
  const [table, other] = [await scratch.accounts(20), await scratch.accounts(5)];
  const kept = [];
  const throttle = async () => void kept.push(await scratch.count(`${scratch.tasks}KeptRows`));
  await scratch.take(updateRows({ table, set: `Balance = (SELECT MAX(a.Id) FROM ${table} a)` }), { throttle });
  await scratch.take(deleteRows({ table, where: `EXISTS (SELECT 1 FROM ${other} o WHERE o.Id = ${bare(table)}.Id)` }), {
    throttle,
  });
  expect([await scratch.count(table), await scratch.count(`${table} WHERE Balance = 20`), new Set(kept)]).toEqual([
    15,
    15,
    new Set([0]),
  ]);
});

describe("rows that refer to their own table go", () => {
  async function tree(count, references) {
    const table = await scratch.numbered("Id int PRIMARY KEY, Up int NULL", count, (n) => `${n}, NULL`);
    const own = `${table}Own`;
    await scratch.database.query(`CREATE TABLE ${own} (Id int PRIMARY KEY, Up int NULL REFERENCES ${own} (Id))`);
    await scratch.database.query(`INSERT INTO ${own} SELECT * FROM ${table}`);
    await index(own, "Up");
    await scratch.database.query(`UPDATE ${own} SET Up = ${references}`);
    return own;
  }

  // A circle takes a round for each of its rows, all in one step, which a slow server must end within its timeout.
  const size = either(50, 200);
  const half = size / 2;

  test.each([
    ["with a late row that refers to an early one", `CASE WHEN Id = ${size - 3} THEN 3 END`],
    ["in a chain upward", `CASE WHEN Id < ${size} THEN Id + 1 END`],
    [
      "in a chain that turns at every row",
      `CASE WHEN Id < ${half} THEN ${size + 1} - Id WHEN Id > ${half + 1} THEN ${size + 2} - Id END`,
    ],
    ["in one circle", `Id % ${size} + 1`],
  ])("%s, and come back", async (_, references) => {
    const table = await tree(size, references);
    const before = await scratch.rows(table);
    const { queue, id, task } = await scratch.take(deleteRows({ table, where: "1 = 1", undo: true }), {
      producerBatchSize: size / 5,
    });
    expect([task.state, task.completedCount, await scratch.count(table)], task.lastError?.message).toEqual([
      "completed",
      size,
      0,
    ]);

    const { error, conflicts } = await scratch.undo({ queue, id });
    expect([error, conflicts, await scratch.rows(table)]).toEqual([undefined, [], before]);
  });

  test("but for one that a row which stays refers to", async () => {
    const table = await tree(20, "CASE WHEN Id = 20 THEN 3 END");
    const { rejected } = await scratch.take(deleteRows({ table, where: "Id < 20" }), { maxRejected: 1 });
    expect([await ids(table), rejected]).toMatchObject([[3, 20], [{ record: { Id: 3 } }]]);
  });
});

test("`children` may name the tables, and needs every table on the way", async () => {
  const table = await scratch.accounts(2);
  const kids = await scratch.filled(`Id int PRIMARY KEY, Above int REFERENCES ${table} (Id)`, ["1, 1", "2, 2"]);
  const toys = await scratch.filled(`Id int PRIMARY KEY, Above int REFERENCES ${kids} (Id)`, ["1, 1", "2, 2"]);
  expect((await scratch.take(deleteRows({ table, where: "Id = 1", children: [toys] }))).error).toContain(
    "No foreign key leads",
  );
  await scratch.take(deleteRows({ table, where: "Id = 1", children: [toys, kids] }));
  expect([await ids(table), await ids(kids), await ids(toys)]).toEqual([[2], [2], [2]]);
});
