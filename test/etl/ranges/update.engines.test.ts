import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Relation } from "../../../shared/etl/tables/relation.js";
import { defineProcessor, eachRange, RejectRecord, RetryLater, updateRows } from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { gate, onSqlServer, range } from "../../support/harness.js";
import { useRanges } from "./support.js";

const scratch = useRanges();
const { accounts, numbered, take, count } = scratch;
const addOne = (table, more) => updateRows({ table, set: "Balance = Balance + 1", ...more });
const balances = (table) => scratch.column(`SELECT DISTINCT Balance FROM ${table} ORDER BY 1`);

/** `addOne` by hand, with a look at each range first. */
const watched = (table, look, more) =>
  eachRange({
    table,
    ...more,
    async run(range, context) {
      const sql = `UPDATE ${table} SET Balance = Balance + 1 WHERE ${range.condition}`;
      const changed = await context.database.execute(sql, range.values);
      await look(changed, context);
      return changed;
    },
  });

test("it changes the rows that match, counts those as completed, and follows the rows walked", async () => {
  const table = await accounts(50);
  const steps = ({ parameters }) => addOne(table, { where: "Id % @every = 0 -- a comment", values: parameters });
  const { task } = await take(steps, { parameters: { every: 5 } });
  expect(task).toMatchObject({
    state: "completed",
    readCount: 50,
    completedCount: 10,
    droppedCount: 40,
    totalCount: 50,
  });
  expect(await scratch.column(`SELECT Id FROM ${table} WHERE Balance = 1 ORDER BY Id`)).toEqual(
    range(10).map((n) => n * 5),
  );
});

test("an empty table completes, whole or split", async () => {
  const table = await accounts(0);
  for (const partitions of [undefined, 3]) {
    expect((await take(addOne(table), { partitions })).task).toMatchObject({ state: "completed", readCount: 0 });
  }
});

test("each row changes once, though every step is cut off before its checkpoint and resumed by another claim", async () => {
  let sums;
  const { claims } = await runProcessor(defineProcessor({ recordType: "Job", steps: addOne("Accounts") }), {
    arrange: (database) =>
      database.query(
        `CREATE TABLE Accounts (Id INTEGER PRIMARY KEY, Balance); INSERT INTO Accounts VALUES (${range(20).join(", 0), (")}, 0)`,
      ),
    assert: async (database) =>
      (sums = await database.query("SELECT MIN(Balance) AS least, MAX(Balance) AS most FROM Accounts")),
  });
  expect(sums).toEqual([{ least: 1, most: 1 }]);
  expect(claims).toBeGreaterThan(10);
});

test("for any composite key, step size and partitions, each row is in exactly one range of at most that size", async () => {
  const table = await scratch.createTable(
    "A int NOT NULL, B nvarchar(5) NOT NULL, C int NOT NULL, Balance int NOT NULL, PRIMARY KEY (A, B, C)",
  );
  const key = fc.tuple(fc.nat(3), fc.constantFrom("a", "b", "c"), fc.nat(4));
  const keys = fc.uniqueArray(key, { selector: String, minLength: 1, maxLength: 50, size: "max" });
  const check = async (keys, producerBatchSize, partitions) => {
    await scratch.database.query(`DELETE FROM ${table}`);
    await scratch.insert(
      table,
      keys.map(([a, b, c]) => `${a}, '${b}', ${c}, 0`),
    );
    const sizes = [];
    const { task } = await take(
      watched(table, (changed) => sizes.push(changed)),
      { producerBatchSize, partitions },
    );
    expect([task.readCount, task.completedCount, await balances(table)]).toEqual([keys.length, keys.length, [1]]);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(producerBatchSize);
  };
  const property = fc.asyncProperty(
    keys,
    fc.integer({ min: 1, max: 20 }),
    fc.constantFrom(undefined, undefined, 3),
    check,
  );
  await fc.assert(property, { seed: 11, numRuns: onSqlServer ? 5 : 60 });
});

test("the walk ends at the highest key that the task began with, in every later claim and partition", async () => {
  for (const partitions of [undefined, 2]) {
    const table = await accounts(20);
    let added = 100;
    const steps = watched(table, async (_, { database, scope }) => {
      if (scope.steps++ > 0) throw new RetryLater({ at: 0 });
      await database.query(`INSERT INTO ${table} VALUES (${++added}, 0)`);
    });
    const { queue, id } = await take(steps, { partitions, setup: () => ({ steps: 0 }) });
    while ((await queue.drain()).claims > 0);
    expect(await queue.get(id)).toMatchObject({ state: "completed", completedCount: 20 });
    expect([
      await count(`${table} WHERE Id <= 20 AND Balance = 1`),
      await count(`${table} WHERE Id > 20 AND Balance > 0`),
    ]).toEqual([20, 0]);
  }
});

test("a large table's total is an estimate until the end", async () => {
  const table = await numbered("Id int NOT NULL PRIMARY KEY, Balance int NOT NULL", 10_500, (n) => `${n * 1000}, 0`);
  const query = vi.spyOn(Relation.prototype, "query");
  const { task } = await take(addOne(table), { producerBatchSize: undefined });
  const counts = query.mock.calls.map(([, sql]) => sql).filter((sql) => /COUNT(_BIG)?\(\*\) AS Total/.test(sql));
  query.mockRestore();
  expect(counts).toEqual([expect.stringMatching(/LIMIT 10000|NEXT 10000 ROWS/)]);
  expect(task).toMatchObject({ completedCount: 10_500, totalCount: 10_500 });
});

describe("a row that makes the statement fail", () => {
  const checked = () =>
    numbered(
      "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL CHECK (Balance < 10)",
      60,
      (n) => `${n}, ${[1, 30, 31, 60].includes(n) ? 9 : 0}`,
    );

  test("is set aside under its key, and its neighbours change once", async () => {
    const table = await checked();
    const { task, rejected } = await take(addOne(table), { maxRejected: 4, producerBatchSize: 25 });
    expect(task).toMatchObject({
      state: "completed",
      attempts: 0,
      readCount: 60,
      completedCount: 56,
      rejectedCount: 4,
      droppedCount: 0,
    });
    expect(rejected).toEqual(
      [1, 30, 31, 60].map((Id) => ({ position: Id, record: { Id }, error: expect.stringMatching(/check/i) })),
    );
    expect(await balances(table)).toEqual([1, 9]);
  });

  test("past maxRejected fails the task by name, and a retry after mending goes on from it", async () => {
    const table = await checked();
    const { queue, id, task, error } = await take(addOne(table), { maxRejected: 3 });
    expect([task.state, error]).toEqual(["failed", expect.stringContaining('The row {"Id":60}')]);
    await scratch.database.query(`UPDATE ${table} SET Balance = 0 WHERE Id = 60`);
    await queue.retry(id);
    await queue.drain();
    expect([(await queue.get(id)).completedCount, await balances(table)]).toEqual([57, [1, 9]]);
  });

  test("is found when eachRange's own function rejects it, and keeps none of its writes", async () => {
    const table = await accounts(20);
    const steps = watched(table, async (_, { database }) => {
      if ((await database.query(`SELECT 1 AS One FROM ${table} WHERE Id = 13 AND Balance > 0`)).length > 0)
        throw new RejectRecord("unlucky");
    });
    const { rejected } = await take(steps, { maxRejected: 1 });
    expect([rejected, await count(`${table} WHERE Balance = 1`)]).toEqual([
      [{ position: 13, record: { Id: 13 }, error: "unlucky" }],
      19,
    ]);
  });
});

describe("bad input fails before any row changes, and says which", () => {
  test.each([
    [{ set: "Balanse = 1" }, /SQL in `set` does not run.*balanse/i],
    [{ set: "Balance = = 1" }, /SQL in `set` does not run/],
    [{ where: "Nope = 1" }, /SQL in `where` does not run.*nope/i],
    [{ where: "Id > @missing" }, /SQL in `where` does not run.*missing/i],
    [{ where: "Id = 1) OR (1 = 1" }, /`where` closes a bracket/],
    [{ where: "WHERE Id = 1" }, /`where` has the word WHERE/],
    [{ set: "Balance = 1 /* the rest" }, /`set` has a \/\* that is never closed/],
    [{ set: "Balance = 1; SELECT 1" }, /`set` has a semicolon/],
    [{ set: "Balance = 1 WHERE Id = 3" }, /`set` has the word WHERE/],
    [{ set: "Balance = 1, [id] = Id + 100" }, /changes the key column 'Id'/],
    [{ key: "Balance" }, /key \(Balance\).*is not unique/],
    [{ key: "Nope" }, /no column 'Nope'/],
    [{ table: "Nowhere" }, /'Nowhere' does not exist/],
  ])("%j", async (change, message) => {
    const table = await accounts(10);
    const { task, error } = await take(addOne(table, change), { maxAttempts: 5, maxRejected: 100 });
    expect([task.state, error, await balances(table)]).toEqual(["failed", expect.stringMatching(message), [0]]);
  });

  test("what only looks like those is allowed", async () => {
    const table = await numbered(
      "Id int NOT NULL PRIMARY KEY, Note nvarchar(50), Balance int",
      3,
      (n) => `${n}, NULL, 0`,
    );
    const set =
      "Note = 'it''s; ) Id = 1 --' /* Id = 2; */, Balance = CASE WHEN Id = 2 THEN (SELECT 5 WHERE 1 = 1) ELSE Id END";
    await take(updateRows({ table, set }));
    expect(await scratch.rows(table)).toEqual([1, 5, 3].map((balance, at) => [at + 1, "it's; ) Id = 1 --", balance]));
  });

  test("options and definitions are refused where they are written", () => {
    const steps = addOne("T");
    expect(() => addOne("T", { where: " " })).toThrow("where");
    expect(() => addOne("T", { values: { spillway_end0: 1 } })).toThrow("reserved");
    expect(() => defineProcessor({ recordType: "Job", steps, run() {} })).toThrow("steps");
    expect(() => defineProcessor({ recordType: "Job", steps, transactional: false, parameters: z.any() })).toThrow(
      "transactional",
    );
  });

  test("eachRange must say how many rows it changed", async () => {
    const { error } = await take(eachRange({ table: await accounts(1), run() {} }));
    expect(error).toContain("number of rows");
  });
});

describe.runIf(onSqlServer)("the application comes first", () => {
  test("a step that loses a deadlock runs again smaller, at no attempt", async () => {
    const table = await accounts(16);
    const sizes = [];
    const steps = watched(table, (changed) => {
      if (sizes.push(changed) <= 2) throw Object.assign(new Error("Chosen as the deadlock victim."), { number: 1205 });
    });
    const { task } = await take(steps, { producerBatchSize: 16 });
    expect([sizes.slice(0, 3), task.attempts, await balances(table)]).toEqual([[16, 8, 4], 0, [1]]);
  });

  test("a step gives up a long lock wait, and the rows before the locked one are not kept waiting", async () => {
    const table = await accounts(16);
    const [locked, release] = [gate(), gate()];
    const application = scratch.database.transaction(async () => {
      await scratch.database.query(`UPDATE ${table} SET Balance = 100 WHERE Id = 12`);
      locked.open();
      await release.opened;
    });
    await locked.opened;
    const queue = scratch.queue([defineProcessor({ recordType: "Job", steps: addOne(table), producerBatchSize: 16 })]);
    const id = await queue.enqueue("Job");
    const draining = queue.drain();
    await expect
      .poll(async () => (await queue.get(id)).completedCount)
      .toBeGreaterThanOrEqual(8)
      .finally(release.open);
    await Promise.all([application, draining]);
    expect([await queue.get(id), await balances(table)]).toMatchObject([{ state: "completed", attempts: 0 }, [1, 101]]);
  });
});
