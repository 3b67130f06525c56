import { once } from "node:events";
import { expect, test } from "vitest";
import { defineMigration, tableSink, updateRows } from "../../../shared/index.js";
import { bare } from "../../etl/ranges/support.js";
import { range } from "../../support/harness.js";
import { appending, statesOf, useMigrations, viewOf } from "./support.js";

const scratch = useMigrations();
const { host, balances, migrate } = scratch;

/** A migration whose `verify` meets a row that an old writer has put back to 0. */
async function overtaken(work) {
  const table = await scratch.accounts(20);
  let isWriting = true;
  const write = (database) => isWriting && database.execute(`UPDATE ${table} SET Balance = 0 WHERE Id = 2`);
  const queue = host([
    defineMigration({
      name: "m1",
      ...work(table, write),
      verify: [
        { table, none: "Balance < 0" },
        { table, none: "Balance = 0" },
      ],
    }),
  ]);
  expect(await migrate(queue)).toEqual(["failed"]);
  isWriting = false;
  return { queue, table, ...(await viewOf(queue, "m1")) };
}

const ONES = range(20).map((Id) => ({ Id, Balance: 1 }));
const behindTheWalk = (write) => ({ throttle: async ({ database }) => void (await write(database)) });

test.each([
  ["steps", (table) => ({ steps: updateRows({ table, set: "Balance = 1", where: "Balance = 0" }) })],
  [
    "a sink",
    (table) => ({
      source: { fetch: ({ cursor }) => ({ records: cursor ? [] : ONES, nextCursor: cursor ? null : "end" }) },
      sink: tableSink({ table, mode: "update" }),
    }),
  ],
])("rows that match fail it and are listed, and %s that may be repeated then mend them", async (_, work) => {
  const { queue, table, reason, taskId } = await overtaken((table, write) => ({
    ...work(table),
    ...behindTheWalk(write),
  }));
  expect(reason).toMatch(/found 1 row of .* where Balance = 0\..*deploy the writer first.*once more/);
  expect((await queue.rejected(taskId)).items).toMatchObject([{ record: { table: bare(table), key: { Id: 2 } } }]);
  expect(await queue.get(taskId)).toMatchObject({
    summary: "20 updated.",
    rejectedHeading: "Rows that failed verification",
  });
  expect([await migrate(queue), await balances(table)]).toEqual([["done"], [1]]);
});

test.each([
  [
    "steps",
    (table, write) => ({ steps: updateRows({ table, set: "Balance = Balance + 1" }), ...behindTheWalk(write) }),
  ],
  [
    "a run",
    (table, write) => ({
      run: ({ database }) => database.execute(`UPDATE ${table} SET Balance = Balance + 1`).then(() => write(database)),
    }),
  ],
])("%s that may not be repeated only verify again, even once the task has been removed", async (_, work) => {
  const { queue, table, reason, taskId } = await overtaken(work);
  expect([reason, await migrate(queue)]).toEqual([expect.stringContaining("only verifies"), ["failed"]]);
  await queue.remove(taskId);
  expect([await migrate(queue), await balances(table)]).toEqual([["failed"], [0, 1]]);
  await scratch.execute(`UPDATE ${table} SET Balance = 7 WHERE Id = 2`);
  expect([await migrate(queue), await balances(table)]).toEqual([["done"], [1, 7]]);
});

test("a list with both rejected rows and rows that match says so", async () => {
  const table = await scratch.createTable("Id int PRIMARY KEY, N int, CHECK (Id <> 1 OR N IS NULL)");
  await scratch.execute(`INSERT INTO ${table} (Id) VALUES (1), (2), (3)`);
  const steps = updateRows({ table, set: "N = Id", where: "Id < 3" });
  const queue = host([defineMigration({ name: "m1", steps, maxRejected: 1, verify: { table, none: "N IS NULL" } })]);
  expect(await migrate(queue)).toEqual(["failed"]);
  const { taskId } = await viewOf(queue, "m1");
  expect(await queue.get(taskId)).toMatchObject({
    rejectedCount: 1,
    rejectedHeading: "Rejected records, then rows that failed verification",
  });
  expect((await queue.rejected(taskId)).items).toHaveLength(3);
});

test("a long one goes on over many claims, counts every row, and after a failure begins again", async () => {
  const table = await scratch.accounts(3500);
  const verify = { table, none: "Id > 3300 AND Balance = 0 OR Balance = 9" };
  const setup = ({ sliceOver }) => sliceOver.aborted || once(sliceOver, "abort");
  const queue = host([defineMigration({ name: "m1", setup, run() {}, verify })], { sliceMilliseconds: 1 });
  await queue.startMigrations();
  expect((await queue.drain()).ends).toMatchObject({ failed: 1, yielded: expect.toSatisfy((claims) => claims > 0) });
  const { reason, taskId } = await viewOf(queue, "m1");
  expect([reason, (await queue.rejected(taskId, { limit: 1000 })).items.length]).toEqual([
    expect.stringContaining("200 rows"),
    100,
  ]);
  await scratch.execute(`UPDATE ${table} SET Balance = CASE WHEN Id = 1 THEN 9 ELSE 1 END`);
  await migrate(queue);
  expect((await viewOf(queue, "m1")).reason).toContain("found 1 row");
});

test("one that is not needed is verified all the same", async () => {
  const table = await scratch.accounts(3);
  const queue = host([appending(table, 1, { needed: () => false, verify: { table, none: "Balance = 0" } })]);
  expect([await migrate(queue), await balances(table)]).toEqual([["failed"], [0]]);
});

test.each([
  ["a missing table", () => ({ table: scratch.table("Missing"), none: "1 = 1" })],
  ["wrong SQL", (table) => ({ table, none: "Blance = 0" })],
])("%s is refused before a row changes, and by the preview", async (_, verifyOf) => {
  const table = await scratch.accounts(3);
  const queue = host([appending(table, 1, { verify: verifyOf(table) })]);
  await expect(queue.previewMigration()).rejects.toThrow("`verify` cannot be used");
  await migrate(queue);
  expect([await statesOf(queue), await balances(table)]).toEqual([["failed"], [0]]);
});
