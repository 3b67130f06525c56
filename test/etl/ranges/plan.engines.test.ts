import { describe, expect, test } from "vitest";
import { copyRows, defineProcessor, deleteRows, updateRows } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { bare, useRanges } from "./support.js";

const scratch = useRanges();
const ACCOUNT = "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL";
const planOf = (steps, more) => scratch.queue([defineProcessor({ recordType: "Job", steps, ...more })]).preview("Job");
/** Babelfish gives the name of a table that it finds by a foreign key in lower case. */
const named = (pattern) => expect.stringMatching(new RegExp(pattern, "i"));
const exactly = (table, action, rows) => ({ table: named(`^${bare(table)}$`), action, rows, exact: true });

describe("a plan", () => {
  test("tells a few rows from all, an archive from none, and work that would fail from work that would not", async () => {
    const table = await scratch.accounts(3000);
    const [archive, fussy] = [
      await scratch.createTable(ACCOUNT),
      await scratch.createTable(`${ACCOUNT}, CHECK (Id <> 2900)`),
    ];
    const plans = [];
    for (const options of [{ where: "Id % 300 = 0 OR Id = 1" }, {}, { archiveTo: archive }, { archiveTo: fussy }])
      plans.push(await planOf(deleteRows({ table, where: "1 = 1", ...options })));

    const all = `Would delete 3,000 of 3,000 rows of ${bare(table)} (100%)`;
    expect(plans).toMatchObject([
      { summary: `Would delete 11 of 3,000 rows of ${bare(table)} (0.4%).`, wouldFail: null },
      { summary: `${all}.`, tables: [exactly(table, "delete", 3000)], wouldFail: null },
      { summary: `${all}, and archive them.`, tables: [{}, exactly(archive, "archive", 3000)], wouldFail: null },
      { summary: `${all}, and archive them. It would fail.`, wouldFail: expect.stringContaining('{"Id":2900}') },
    ]);
    expect([await scratch.count(table), await scratch.count(archive)]).toEqual([3000, 0]);
  });

  test("names the rows that a cascade takes, and so does the result", async () => {
    const table = await scratch.accounts(3);
    const invoices = await scratch.numbered(
      `Id int PRIMARY KEY, Of_ int REFERENCES ${table} (Id) ON DELETE CASCADE`,
      1200,
      (n) => `${n}, ${n > 1000 ? 1 : 2}`,
    );
    const steps = deleteRows({ table, where: "Id = 2" });
    const tables = [exactly(table, "delete", 1), exactly(invoices, "delete", 1000)];

    expect(await planOf(steps)).toMatchObject({
      tables,
      summary: named(`and 1,000 of ${bare(invoices)}`),
    });
    expect((await scratch.take(steps)).task.result).toEqual({ tables });
  });

  test("says which table would keep the rows from going", async () => {
    const table = await scratch.accounts(3);
    const invoices = await scratch.filled(`Id int PRIMARY KEY, Of_ int REFERENCES ${table} (Id)`, ["1, 2", "2, 2"]);
    expect((await planOf(deleteRows({ table, where: "Id > 1" }))).wouldFail).toMatch(
      new RegExp(`2 rows of '${bare(invoices)}'.*children`, "i"),
    );
  });

  test("is an estimate, from ranges all over the key, once its time is up", async () => {
    const table = await scratch.numbered(ACCOUNT, 9000, (n) => `${n}, ${Number(n > 6000)}`);
    const steps = updateRows({ table, set: "Balance = 2", where: "Balance = 1" });
    const { tables, summary } = await planOf({ ...steps, forecast: (context) => steps.forecast(context, 0) });

    expect(tables).toEqual([{ table: bare(table), action: "update", rows: expect.closeTo(3000, -3.2), exact: false }]);
    expect(summary).toMatch(/^Would update about [\d,]+ of 9,000 rows/);
  });

  test("of a task in partitions is the sum of theirs", async () => {
    const [table, archiveTo] = [await scratch.accounts(90), await scratch.createTable(ACCOUNT)];
    const { task } = await scratch.take(deleteRows({ table, where: "Id % 2 = 0", archiveTo }), { partitions: 3 });
    expect(task.result).toEqual({ tables: [exactly(table, "delete", 45), exactly(archiveTo, "archive", 45)] });
  });
});

test.skipIf(onSqlServer)("a copy that replaces rows counts those that it adds", async () => {
  const table = await scratch.numbered(ACCOUNT, 3, (n) => `${n}, ${n % 2}`);
  const into = await scratch.createTable("Id int, Balance int UNIQUE ON CONFLICT REPLACE");
  const { task } = await scratch.take(copyRows({ table, into }));
  expect([task.completedCount, await scratch.count(into)]).toEqual([2, 2]);
});

test("a `where` on the key walks only those keys", async () => {
  const table = await scratch.accounts(500);
  const { task } = await scratch.take(
    deleteRows({ table, where: "Id IN (@one, 400) AND Balance = 0", values: { one: 7 } }),
  );
  expect([task.readCount, task.completedCount, await scratch.count(table)]).toEqual([2, 2, 498]);
});

describe("maxChanged", () => {
  const adding = (table, maxChanged) =>
    updateRows({ table, set: "Balance = Balance + 1", where: "Id % 2 = 0", maxChanged });
  const changed = (table) => scratch.count(`${table} WHERE Balance > 0`);

  test.each([49, "49%", "49.9%", 0])("of %s refuses a task of 50 rows in 100, and changes nothing", async (limit) => {
    const table = await scratch.accounts(100);
    expect((await planOf(adding(table, limit))).wouldFail).toContain("would change 50 rows");
    for (const partitions of [undefined, 2])
      expect((await scratch.take(adding(table, limit), { partitions })).error).toMatch(/50 rows.*Nothing was changed/);
    expect(await changed(table)).toBe(0);
  });

  test.each([50, "50%"])("of %s allows it", async (limit) => {
    const table = await scratch.accounts(100);
    expect([(await scratch.take(adding(table, limit))).task.state, await changed(table)]).toEqual(["completed", 50]);
  });

  test.each([undefined, 3])(
    "stops before the step that would pass it, with %s partitions, until it is tuned",
    async (partitions) => {
      const table = await scratch.numbered(ACCOUNT, 100, (n) => `${n}, ${n <= 10 ? 0 : 5}`);
      const steps = updateRows({ table, set: "Balance = -1", where: "Balance = 0", maxChanged: 20 });
      const throttle = async () =>
        void (
          (await scratch.count(`${table} WHERE Balance = -1`)) > 0 &&
          (await scratch.database.query(`UPDATE ${table} SET Balance = 0 WHERE Balance = 5`))
        );
      const { queue, id, task } = await scratch.take(steps, { throttle, partitions });
      expect(task.state).toBe("failed");
      expect(await scratch.count(`${table} WHERE Balance = -1`)).toBeLessThanOrEqual(20);

      await queue.tune(id, { maxChanged: "100%" });
      await queue.retry(id);
      await queue.drain();
      expect((await queue.get(id)).state).toBe("completed");
      expect(await scratch.count(`${table} WHERE Balance = -1`)).toBeGreaterThan(20);
    },
  );

  test.each([-1, 1.5, "5", "101%", "five%", "", Number.NaN])("of %j is refused at once", async (limit) => {
    expect(() => adding("T", limit)).toThrow(/maxChanged/);
    const queue = scratch.queue([defineProcessor({ recordType: "Job", steps: adding("T") })]);
    await expect(queue.tune(await queue.enqueue("Job"), { maxChanged: limit })).rejects.toThrow(/maxChanged/);
  });
});
